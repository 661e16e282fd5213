"""The options that say what a run explains, what it reports and what it writes."""

from dataclasses import dataclass

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import (
    WITH_UNIT_MODELS,
    WITH_UNITS,
    OptionGroup,
    columns_option,
    in_compare,
    option,
)


@dataclass(frozen=True)
class FigureOptions(OptionGroup):
    """How the rows add up to the figure in the headline."""

    panel = "Totals and weights"

    metric: str = option(
        "mean",
        "The figure: mean, median, p1 to p99, above or below. "
        "The last two are the share of rows at or above --cutoff, and below it.",
        metavar="NAME",
        commands=("compare",),
        common=True,
    )
    total: bool = option(False, "Explain the sum over all rows, not the mean.", bool, common=True)
    weight: str | None = option(
        None,
        "Weight the units by this column, as a price is weighted by the quantity sold.",
        metavar="COL",
        variants=in_compare("Weight the rows by this column, such as a count.", common=True),
    )
    amount: str | None = option(
        None,
        "Explain the sum of this column over the sum of --weight, as revenue over quantity.",
        metavar="COL",
        commands=("compare",),
    )

    def check(self) -> None:
        if self.amount and not self.weight:
            raise UnitdeltaError(
                "--amount needs --weight, which it is divided by.",
                "Add --weight COL. For the plain sum of a column, use --target COL --total.",
            )


@dataclass(frozen=True)
class FindingOptions(OptionGroup):
    """What a run reports besides the summary."""

    panel = "More findings"

    by: tuple[str, ...] = columns_option(
        "Also break the result down by this column's values.", common=True
    )
    bins: int | None = option(
        None, "Cut each numeric --by column into this many ranges.", int, bounds=(2, limits.BINS)
    )
    hotspots: tuple[str, ...] = option(
        (),
        "Search for groups of units in which this cause stands out: an input, `mechanism`, or "
        "`delta` for the whole change.",
        metavar="CAUSE",
        many=True,
        commands=WITH_UNITS,
    )
    cutoff: float | None = option(
        None,
        "Mark the units whose output crosses this threshold, and say why.",
        float,
        bounds=(-1e300, 1e300),
        commands=("attribute", "series", "compare"),
        variants=in_compare("The threshold of --metric above or below."),
    )
    reasons: int = option(
        0,
        "List this many of each unit's largest reasons. Implies --detail.",
        int,
        bounds=(0, limits.REASONS),
        commands=WITH_UNIT_MODELS,
    )
    top: int = option(
        5,
        "How many units, segments and hotspots to list. More than 5 also gives a longer summary.",
        int,
        bounds=(0, limits.TOP),
        variants=in_compare(
            "How many hotspots and segments to list. More than 5 also gives a longer summary."
        ),
    )

    def check(self) -> None:
        if self.bins and not self.by:
            raise UnitdeltaError("--bins needs --by.", "Name a column.")


@dataclass(frozen=True)
class ResultOptions(OptionGroup):
    """What is written, and what fails a run."""

    panel = "Results"

    out: str | None = option(
        None,
        "The folder for the results; unitdelta-out by default.",
        metavar="DIR",
        short="-o",
        common=True,
    )
    report: bool = option(
        False, "Also write report.html, with charts, into that folder.", bool, common=True
    )
    fail_if: tuple[str, ...] = option(
        (),
        "Exit with 1 if this holds, as in 'mean(delta) > 0.05'. "
        "delta is a unit's change, and a rule can name any cause: 'mean_abs(mechanism) > 0.05'.",
        metavar="RULE",
        many=True,
        common=True,
        variants=in_compare(
            "Exit with 1 if this holds, as in 'high(delta) < 0'. "
            "A rule can ask for the effect, low or high of any cause."
        ),
    )
    max_skipped: float = option(
        0.5,
        "Stop with an error if more than this fraction of the units cannot be scored.",
        float,
        bounds=(0, 1),
        variants=in_compare(
            "Stop with an error if more than this fraction of a snapshot's rows is skipped."
        ),
    )
    format: str | None = option(
        None,
        "The file format of the table of units; by default Parquet if the foreground is, and "
        "otherwise CSV.",
        choices=("csv", "parquet"),
        commands=WITH_UNITS,
    )
    no_values: bool = option(
        False,
        "Do not store the units' old and new inputs with the results.",
        bool,
        commands=WITH_UNITS,
    )

    def check(self) -> None:
        if self.report and not self.out:
            raise UnitdeltaError("report=True writes into the run folder.", "Give out= too.")
