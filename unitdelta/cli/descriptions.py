"""What the help says about each analysis, apart from its options."""

from dataclasses import dataclass

SNAPSHOT_FORMATS = (
    "A snapshot is a CSV, Parquet, Excel, Feather, JSON Lines or Stata file, "
    "a table such as shop.sqlite:orders, or a query: FILE.sql or 'sql:SELECT ...'."
)


@dataclass(frozen=True)
class Argument:
    """A positional argument. As for an option, -h shows the first sentence of its help."""

    name: str
    help: str
    many: bool = False


@dataclass(frozen=True)
class Analysis:
    """A command that reads snapshots and writes a run folder."""

    name: str
    question: str
    usage: str  # what it needs, after its name
    arguments: tuple[Argument, ...]
    examples: tuple[str, ...]  # each after its name; -h shows the first


_BACKGROUND = Argument("bg", "The earlier snapshot (background): a file, a row per unit.")

_ATTRIBUTE = Analysis(
    name="attribute",
    question="Why did each unit's output change between two snapshots?",
    usage="BG [FG]",
    arguments=(
        _BACKGROUND,
        Argument(
            "fg",
            "The later snapshot (foreground). "
            "Leave it out with --time, or to compare two models on BG.",
        ),
    ),
    examples=(
        "last.csv this.csv --id customer --target spend",
        "customers.csv --bg-model live.joblib --fg-model new.joblib",
        "a.csv b.csv --id sku --amount sales --weight qty --total",
    ),
)
_SERIES = Analysis(
    name="series",
    question="Why did each unit's output change from each snapshot to the next?",
    usage="SNAPSHOTS...",
    arguments=(
        Argument("snapshots", "The files, earliest first, or one file with --time.", many=True),
    ),
    examples=("2023.csv 2024.csv 2025.csv", "panel.csv --time year --by region"),
)
_CAUSAL = Analysis(
    name="causal",
    question="At which variable of a causal graph did the change begin?",
    usage="BG [FG] --graph FILE",
    arguments=(
        _BACKGROUND,
        Argument("fg", "The later snapshot (foreground). Leave it out with --time."),
    ),
    examples=("last.csv this.csv --graph shop.dot", "last.csv this.csv --graph 'a -> b -> y'"),
)
_EXPLAIN = Analysis(
    name="explain",
    question="Why does each row's output differ from that of a population?",
    usage="BG [FG]",
    arguments=(
        Argument("bg", "The population to compare with (background): a file."),
        Argument("fg", "The rows to explain (foreground); by default, those of BG."),
    ),
    examples=("men.csv women.csv --target wage", "customers.csv --model live.joblib"),
)
_COMPARE = Analysis(
    name="compare",
    question="Why did a rate or a percentile change, when the rows differ?",
    usage="BG FG...",
    arguments=(
        Argument("bg", "The earlier snapshot (background): a file. It needs no ids."),
        Argument(
            "fg",
            "The later ones, each compared with BG. Leave them out with --time.",
            many=True,
        ),
    ),
    examples=(
        "june.csv september.csv --target on_time",
        "old.csv new.csv --model live.pkl --metric below --cutoff 0.3",
    ),
)
_REVIEW = Analysis(
    name="review",
    question="Is a new model better than the old, and what does it change?",
    usage="DATA --bg-model SPEC --fg-model SPEC",
    arguments=(Argument("data", "The rows that both models score: a file."),),
    examples=(
        "test.csv --bg-model a.pkl --fg-model b.pkl --target y",
        "test.csv --bg-model a.pkl --fg-model b.pkl --cutoff 0.3",
    ),
)

ANALYSES = {
    analysis.name: analysis
    for analysis in (_ATTRIBUTE, _COMPARE, _REVIEW, _SERIES, _CAUSAL, _EXPLAIN)
}
