"""The causes and key columns of a run: the source of every table, gate and view."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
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
    logged: str | None
    weight: str | None
    parts: tuple[Cause, ...]  # of the mechanism
    described: tuple[str, ...]  # the --by columns whose typed values the rows have too
    ranges: Mapping[str, Sequence[str]]  # of --bins, in order
    rows: int  # of the largest snapshot

    def __post_init__(self) -> None:
        ours = {*self.names, *self.ends, "observed_bg", "observed_fg", *TIMES}
        self.reserve({*ours, "reason"}, {*ours, "units", "cause", *STATISTICS, *INTERVAL})

    def reserve(self, from_ids: Collection[str], from_by: Collection[str]) -> None:
        clashes = [n for n in self.ids if n in from_ids] + [n for n in self.by if n in from_by]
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
        return (first, *[Cause.plain("inputs")] * summed, *others, *self.parts, *totals)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(cause.name for cause in self.causes)

    def named(self, *kinds: str) -> list[str]:
        return [cause.name for cause in self.causes if cause.kind in kinds]

    def in_order(self, segments: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """By value, ranges by their place, and missing values last."""

        def rank(name: str, value: Any) -> tuple[bool, Any]:
            ranged = value is not None and name in self.ranges
            return value is None, self.ranges[name].index(value) if ranged else value

        return sorted(segments, key=lambda key: list(map(rank, self.by, key)))

    def segment_columns(self, segments: Sequence[tuple[Any, ...]], repeats: int) -> dict[str, Any]:
        return {
            name: pd.array([key[n] for key in segments]).repeat(repeats)
            for n, name in enumerate(self.by)
        }

    @cached_property
    def contributions(self) -> Sequence[str]:
        """The rows that are a share of delta."""
        return [name for name in self.names if name not in self.named("delta", "unexplained")]
