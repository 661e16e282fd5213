"""The names and order of a run's output columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError

STATISTICS = ("total", "mean", "mean_abs", "share", "gross_share")
INTERVAL = ("low", "high")
TIMES = ("time_bg", "time_fg")
TOTALS = ("delta", "unexplained")  # summary rows that are no contribution


@dataclass(frozen=True)
class Layout:
    players: tuple[str, ...]
    ids: tuple[str, ...]
    by: tuple[str, ...]
    observed: bool = False  # there is a target on the models' scale
    errors: bool = False  # the route is able to sample
    confidence: float | None = None  # with --bootstrap

    def __post_init__(self) -> None:
        ours = {*self.causes, *self.ends, "observed_bg", "observed_fg", *TIMES}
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
        return self.players[0] != "mechanism"

    @property
    def ends(self) -> tuple[str, str]:
        return ("observed_bg", "observed_fg") if self.causal else ("prediction_bg", "prediction_fg")

    @cached_property
    def causes(self) -> tuple[str, ...]:
        """The summary's rows."""
        named = (
            self.players if self.causal else dict.fromkeys(("mechanism", "inputs", *self.players))
        )
        return (*named, *TOTALS[: 1 + self.observed])

    def cause_values(
        self, contributions: Floats, delta: Floats, observed: Floats | None
    ) -> list[Floats]:
        """One array per entry of `causes`. `observed` is the observed change."""
        rows = list(contributions)
        if not self.causal and "inputs" not in self.players:
            rows.insert(1, contributions[1:].sum(axis=0))
        return [*rows, delta, *([] if observed is None else [observed - delta])]

    @cached_property
    def gross(self) -> np.ndarray:
        """Which causes make up the denominator of gross_share."""
        return np.isin(self.causes, self.players)
