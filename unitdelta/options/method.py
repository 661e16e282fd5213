"""The options that say how a change is divided among its causes, and how sure that is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import (
    WITH_UNIT_MODELS,
    WITH_UNITS,
    OptionGroup,
    in_compare,
    in_review,
    not_in_review,
    option,
)


def _as_groups(given: object) -> object:
    """In Python and in a config file, --group may map each name to its columns."""
    if not isinstance(given, Mapping):
        return given
    groups = []
    for name, members in given.items():
        if not isinstance(members, str):
            members = ",".join(map(str, members))
        groups.append(f"{name}={members}")
    return groups


def _split_at_commas(given: object) -> object:
    """--order a,b means the same as --order a --order b."""
    if isinstance(given, str):
        given = [given]
    if not isinstance(given, Iterable) or isinstance(given, Mapping | set):
        return given
    return [name.strip() for item in given for name in str(item).split(",")]


def _in_british_spelling(given: object) -> object:
    return "neighbourhood" if given == "neighborhood" else given


@dataclass(frozen=True)
class MethodOptions(OptionGroup):
    """What the causes are, and how their Shapley values are computed."""

    panel = "Method"

    detail: bool = option(
        False,
        "Also show what changed inside the model. "
        "Splits the mechanism, the model's own contribution, by input, level and calibration.",
        bool,
        commands=not_in_review(WITH_UNIT_MODELS),
        common=True,
        defaults={"review": True},
    )
    origin: str = option(
        "average",
        "Where --detail measures each input from. zero gives the Oaxaca-Blinder table.",
        choices=("average", "zero"),
        commands=not_in_review(WITH_UNIT_MODELS),
    )
    group: tuple[str, ...] = option(
        (),
        "Treat these inputs as one cause, with this name.",
        metavar="NAME=COL,COL",
        many=True,
        normalise=_as_groups,
    )
    order: tuple[str, ...] = option(
        (),
        "Let these causes change first, in this order, instead of averaging over all orders.",
        metavar="A,B",
        many=True,
        normalise=_split_at_commas,
        commands=not_in_review(WITH_UNITS),
    )
    reference: str = option(
        "marginal",
        "Which background rows a row is compared with. marginal: all. "
        "conditional: those that agree with its known inputs. neighbourhood: similar ones.",
        choices=("marginal", "conditional", "neighbourhood"),
        commands=("explain",),
        normalise=_in_british_spelling,
    )
    reference_size: int | None = option(
        None,
        "How many background rows to compare with. Fewer are faster, and less accurate.",
        int,
        bounds=(1, limits.REFERENCE_ROWS),
        commands=("explain",),
    )
    bandwidth: float | None = option(
        None,
        "How far --reference neighbourhood reaches, in standard deviations.",
        float,
        bounds=(1e-12, 1e100),
        commands=("explain",),
    )
    method: str = option(
        "auto",
        "How to divide the change. coarse: all inputs are one cause. "
        "linear: a cause per input, for additive models. fine: a cause per input, for any model.",
        choices=("auto", "coarse", "linear", "fine"),
        commands=not_in_review(WITH_UNIT_MODELS),
    )
    solver: str = option(
        "auto",
        "How --method fine computes. exact: tries every set of causes. tree: walks a tree model. "
        "sampled: estimates, within --budget.",
        choices=("auto", "exact", "tree", "sampled"),
        commands=not_in_review(WITH_UNITS),
    )
    budget: int = option(
        1024,
        "How many model evaluations to spend on a unit. "
        "Where results are sampled, more is more accurate.",
        int,
        bounds=(1, limits.BUDGET),
        variants=in_compare(
            "How much work to spend where pairs of rows are sampled. More is more accurate."
        ),
    )
    seed: int = option(0, "The seed for all random draws.", int, bounds=(0, 2**32 - 1))

    def check(self) -> None:
        if self.detail and self.method == "coarse":
            raise UnitdeltaError(
                "--detail and --reasons need a cause per input, "
                "and --method coarse has one for all.",
                "Drop one of them.",
            )
        if self.solver != "auto" and self.method in ("coarse", "linear"):
            raise UnitdeltaError(
                f"--solver applies to --method fine, not {self.method}.", "Drop one of them."
            )
        if self.method == "coarse" and self.group:
            raise UnitdeltaError(
                "--method coarse already treats all inputs as one.", "Drop --group."
            )
        if self.bandwidth is not None and self.reference != "neighbourhood":
            raise UnitdeltaError(
                "--bandwidth applies to --reference neighbourhood only.",
                "Add that, or drop --bandwidth.",
            )


@dataclass(frozen=True)
class IntervalOptions(OptionGroup):
    """The intervals, and the bootstrap that gives one to every unit's contributions."""

    panel = "Intervals"

    bootstrap: int = option(
        0,
        "Give each contribution an interval, by fitting the models again this many times.",
        int,
        bounds=(0, limits.REPLICATES),
        commands=not_in_review(WITH_UNITS),
    )
    confidence: float = option(
        0.95,
        "The confidence level of the intervals, such as those of --bootstrap.",
        float,
        bounds=(0.01, 0.9999),
        variants=in_compare(
            "The confidence level of the intervals. "
            "A driver or a hotspot is shown if it is as sure."
        )
        | in_review("The confidence level of the intervals, and so of the verdicts."),
    )

    def check(self) -> None:
        if self.bootstrap == 1:
            raise UnitdeltaError("One replicate gives no interval.", "Try --bootstrap 200.")
