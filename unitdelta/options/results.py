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
    in_review,
    not_in_review,
    option,
)


@dataclass(frozen=True)
class FigureOptions(OptionGroup):
    """How the rows add up to the figure in the headline."""

    panel = "Totals and weights"

    metric: str = option(
        "mean",
        "The figure, such as mean, median, p90 or auc. Any of p1 to p99 is a percentile. "
        "above and below are the share of rows at or above --cutoff, and below it. "
        "auc, logloss, brier, rmse, mae and bias judge a loaded model by --target.",
        metavar="NAME",
        commands=("compare", "review"),
        common=True,
        variants=in_review(
            "The metric whose change is explained. auc, logloss or brier for classes, rmse or mae "
            "for numbers, or bias. auto is auc for classes, and otherwise rmse."
        ),
        defaults={"review": "auto"},
    )
    total: bool = option(
        False,
        "Explain the sum over all rows, not the mean.",
        bool,
        commands=not_in_review(),
        common=True,
    )
    weight: str | None = option(
        None,
        "Weight the units by this column, as a price is weighted by the quantity sold.",
        metavar="COL",
        variants=in_compare("Weight the rows by this column, such as a count.", common=True)
        | in_review("Weight the units by this column, such as an exposure."),
    )
    amount: str | None = option(
        None,
        "The column that adds up, such as revenue. It and --weight are summed for each unit, and "
        "the output is their ratio.",
        metavar="COL",
        commands=("attribute", "series", "compare"),
        variants=in_compare(
            "Explain the sum of this column over the sum of --weight, as revenue over quantity."
        ),
    )
    convention: str = option(
        "average",
        "textbook values volume and mix at the old prices, and the causes at the new weights. "
        "average values each halfway.",
        choices=("average", "textbook"),
        commands=("attribute", "series", "causal"),
    )

    def check(self) -> None:
        if self.amount and not self.weight:
            raise UnitdeltaError(
                "--amount needs --weight, which it is divided by.",
                "Add --weight COL, such as the quantity. To explain a plain sum, see --total.",
            )
        if self.convention != "average" and not self.weight:
            raise UnitdeltaError(
                f"--convention {self.convention} says how a change in weight is valued.",
                "Add --weight COL, or drop it.",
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
        variants=in_review(
            "Search for groups of units in which this cause stands out: `delta` for the whole "
            "change, or one part of it, such as mechanism_via_age."
        ),
    )
    cutoff: float | None = option(
        None,
        "Mark the units whose output crosses this threshold, and say why.",
        float,
        bounds=(-1e300, 1e300),
        commands=("attribute", "series", "compare", "review"),
        variants=in_compare("The threshold of --metric above or below.")
        | in_review("The output at which a decision flips.", common=True),
    )
    favoured: str | None = option(
        None,
        "The good side of --cutoff: above or below. "
        "With --by, it gives each segment's impact ratio.",
        choices=("above", "below"),
        commands=("review",),
        common=True,
    )
    reasons: int = option(
        0,
        "List this many of each unit's largest reasons. Implies --detail.",
        int,
        bounds=(0, limits.REASONS),
        commands=WITH_UNIT_MODELS,
        variants=in_review("List this many of each unit's largest reasons."),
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
        if self.favoured and self.cutoff is None:
            raise UnitdeltaError(
                "--favoured needs --cutoff.", "Give the threshold of the decision."
            )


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
        )
        | in_review(
            "Exit with 1 if this holds, as in 'impact(fg) < 0.8'. "
            "performance(auc) is the change in a metric, and fraction(crossed) the share of flips."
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
