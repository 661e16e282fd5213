"""The options that say which columns and rows are read, and how."""

from dataclasses import dataclass

from unitdelta.database_uri import DatabaseUri, as_database_uri
from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import (
    WITH_MODELS,
    WITH_TWO_SNAPSHOTS,
    WITH_UNITS,
    OptionGroup,
    as_assignments,
    columns_option,
    in_compare,
    in_review,
    not_in_review,
    option,
)


@dataclass(frozen=True)
class ColumnOptions(OptionGroup):
    """What each column is for."""

    panel = "Columns"

    id: tuple[str, ...] = columns_option(
        "The column that identifies a unit, such as a customer. `row` pairs the rows by position.",
        common=True,
        variants=in_compare("A column of ids, which is no input. None is needed.", common=False)
        | in_review("The column that identifies a unit. None is needed.", common=False),
    )
    target: str | None = option(
        None,
        "The column that holds the observed output. "
        "A fit predicts it. With a given model, it shows what that leaves unexplained.",
        metavar="COL",
        common=True,
        variants=in_compare(
            "The column whose figure is explained, if no model is given. "
            "With one, it holds the real outcomes."
        )
        | in_review("The column of real outcomes, to judge the models by."),
    )
    input: tuple[str, ...] = columns_option(
        "Use this column as an input. Only those named are used, in the order given.",
        commands=WITH_MODELS,
    )
    ignore: tuple[str, ...] = columns_option(
        "Do not use this column as an input.", commands=WITH_MODELS
    )
    categorical: tuple[str, ...] = columns_option(
        "Read this column as labels, even if it holds numbers."
    )


@dataclass(frozen=True)
class FilterOptions(OptionGroup):
    """Which rows of the files count."""

    panel = "Filters"

    where: tuple[str, ...] = option(
        (),
        "Keep only the rows for which this holds, as in \"region in ('north', 'east')\".",
        metavar="EXPR",
        many=True,
    )
    bg_where: tuple[str, ...] = option(
        (),
        "The same for the background alone. With --fg-where, one file gives both snapshots.",
        metavar="EXPR",
        many=True,
        commands=WITH_TWO_SNAPSHOTS,
    )
    fg_where: tuple[str, ...] = option(
        (),
        "The same for the foreground alone.",
        metavar="EXPR",
        many=True,
        commands=WITH_TWO_SNAPSHOTS,
    )

    @property
    def differ_by_side(self) -> bool:
        return bool(self.bg_where or self.fg_where)


@dataclass(frozen=True)
class PeriodOptions(OptionGroup):
    """How one long file is cut into snapshots."""

    panel = "Long files"

    time: str | None = option(
        None,
        "Split one long file into snapshots by this column.",
        metavar="COL",
        commands=not_in_review(),
        common=True,
    )
    period: str | None = option(
        None,
        "Group the dates in the --time column into periods of this length.",
        choices=("day", "week", "month", "quarter", "year"),
        commands=not_in_review(),
    )
    bg_time: str | None = option(
        None,
        "The --time value of the background's rows, a range A..B, `previous` or `year-ago`.",
        metavar="VALUE",
        commands=WITH_TWO_SNAPSHOTS,
    )
    fg_time: str | None = option(
        None,
        "The --time value of the foreground's rows, a range A..B, or `latest`.",
        metavar="VALUE",
        commands=WITH_TWO_SNAPSHOTS,
    )
    to_date: bool = option(
        False,
        "Cut the background's period at the calendar day that the foreground's has reached.",
        bool,
        commands=WITH_TWO_SNAPSHOTS,
    )

    def check(self) -> None:
        if self.to_date and not self.period:
            raise UnitdeltaError(
                "--to-date needs --time and --period.", "For the year to date, use --period year."
            )
        if self.time:
            return
        if self.period:
            raise UnitdeltaError("--period needs --time.", "Name the column of dates.")
        if self.bg_time is not None or self.fg_time is not None:
            raise UnitdeltaError(
                "--bg-time and --fg-time need --time.", "Name the column that holds the time."
            )


@dataclass(frozen=True)
class DerivedOptions(OptionGroup):
    """Columns that are computed from those of the file."""

    panel = "Computed columns"

    sum: tuple[str, ...] = columns_option(
        "Make one unit of the rows that share an id, adding up this column.",
        commands=not_in_review(WITH_UNITS),
    )
    define: tuple[str, ...] = option(
        (),
        "Compute a new column, as in 'price=revenue/quantity'.",
        metavar="NAME=EXPR",
        many=True,
        normalise=as_assignments,
    )


@dataclass(frozen=True)
class FileOptions(OptionGroup):
    """Where a query runs, and what a file leaves open about how it was written."""

    panel = "Reading files"

    database: DatabaseUri | None = option(
        None,
        "The database on which a snapshot's query runs: "
        "sqlite:///FILE, duckdb:///FILE or postgresql://USER@HOST/NAME.",
        DatabaseUri,
        metavar="URI",
        normalise=as_database_uri,
    )
    sep: str | None = option(
        None, "The character between a CSV's columns; `tab` for tabs.", metavar="CHAR"
    )
    decimal: str | None = option(
        None, "The decimal mark of numbers written as text.", choices=(".", ",")
    )
    date_format: str | None = option(
        None, "How to read dates that could mean two days, as in '%d/%m/%Y'.", metavar="FORMAT"
    )
    encoding: str | None = option(
        None, "The encoding of a text file, such as cp1252.", metavar="NAME"
    )
