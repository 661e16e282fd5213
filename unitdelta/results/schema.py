"""The causes and key columns of a run: the source of every table, gate and view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from unitdelta.causes import Cause
from unitdelta.errors import UnitdeltaError

STATISTICS = ("total", "mean", "mean_abs", "share", "gross_share")
INTERVAL = ("low", "high")
TIMES = ("time_bg", "time_fg")


@dataclass(frozen=True)
class Schema:
    """Built once, when the routes are known."""

    players: tuple[Cause, ...]
    ids: tuple[str, ...]
    by: tuple[str, ...]
    values: Mapping[str, pa.DataType]  # the inputs
    observed: bool  # there is a target on the models' scale
    errors: bool  # some route is able to sample
    paired: bool  # units have a background row of their own
    logged: str | None = None

    def __post_init__(self) -> None:
        ours = {*self.names, *self.ends, "observed_bg", "observed_fg", *TIMES}
        clashes = [name for name in self.ids if name in {*ours, "reason"}]
        clashes += [n for n in self.by if n in {*ours, "units", "cause", *STATISTICS, *INTERVAL}]
        if clashes:
            raise UnitdeltaError(
                f"The output has a column {clashes[0]} of its own, "
                "so --id and --by cannot use that name.",
                "Rename the column.",
            )

    @property
    def causal(self) -> bool:
        return self.players[0].kind == "node"

    @property
    def ends(self) -> tuple[str, str]:
        return ("observed_bg", "observed_fg") if self.causal else ("prediction_bg", "prediction_fg")

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        """The summary's rows."""
        first, *others = self.players
        summed = not self.causal and all(cause.kind == "input" for cause in others)
        totals = map(Cause.plain, ["delta", *["unexplained"] * self.observed])
        return (first, *[Cause.plain("inputs")] * summed, *others, *totals)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(cause.name for cause in self.causes)

    def named(self, *kinds: str) -> list[str]:
        return [cause.name for cause in self.causes if cause.kind in kinds]

    @cached_property
    def contributions(self) -> Sequence[str]:
        """The rows that are a share of delta."""
        return [name for name in self.names if name not in self.named("delta", "unexplained")]
