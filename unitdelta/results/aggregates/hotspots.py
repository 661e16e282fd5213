"""--hotspots: search a bounded sample of the units, and report each rule over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.causes import Cause
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk
from unitdelta.results.rules import selects
from unitdelta.results.search import Rule, confirmed_rules
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.names import find
from unitdelta.snapshots.pairing import Pair, take

_SAMPLE = 120_000
_CELLS = 2**23  # a wide sample is shorter
_COLUMNS = (
    {"cause": str, "rule": str, "units": int}
    | dict.fromkeys(("fraction", "mean", "rest_mean", "excess", "p_value"), float)
    | {"top_cause": str}
)


class Hotspots(Aggregate):
    """The sample's columns and figures, and the sums over all units."""

    tables = {"hotspots": "csv"}

    def __post_init__(self) -> None:
        self._sought()

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.output.hotspots)

    def _sought(self) -> list[str]:
        known = {cause.subject: cause.name for cause in self.schema.players if cause.subject}
        known |= {name: name for name in self.schema.names}
        for name in self.options.output.hotspots:
            if find(name, known) is None:
                raise UnitdeltaError(
                    f"--hotspots names {name}, which is no cause.", suggestion(name, known)
                )
        return list(
            dict.fromkeys(known[find(name, known) or ""] for name in self.options.output.hotspots)
        )

    def _leaders(self) -> list[Cause]:
        """What a group's leading cause is chosen among: the players, and the mechanism's parts."""
        parts = (cause for cause in self.schema.causes if cause.parent == "mechanism")
        return [*self.schema.players, *parts]

    def _leader(self, sought: str, gaps: Floats) -> str:
        causes = self._leaders()
        inner = np.array([cause.parent == "mechanism" for cause in causes])
        among = inner if sought.startswith("mechanism") and inner.any() else ~inner
        return causes[int(np.where(among, np.sign(gaps[0]) * gaps[1:], -np.inf).argmax())].name

    def _frame(self, pair: Pair) -> pd.DataFrame:
        frame = pair.bg if self.schema.paired else pair.fg
        return frame[
            [n for n in dict.fromkeys([*self.schema.values, *self.schema.described]) if n in frame]
        ]

    def _figures(self, chunk: Chunk) -> Floats:
        """(units, 2 + causes): the two weights, the sought causes and the leaders."""
        names = [*self._sought(), *(cause.name for cause in self._leaders())]
        weights = np.ones((2, len(chunk))) if chunk.weights is None else chunk.weights[[0, -1]]
        return np.array([*weights, *(chunk.causes[name] for name in names)]).T

    def _sums(self, figures: Floats) -> Floats:
        """(sought, 3, 2 + leaders): plain and under each weight, where that cause is known."""
        count, sums = len(self._sought()), []
        for values in figures[:, 2 : 2 + count].T:
            known = ~np.isnan(values)
            weights = np.array([known, *(known * figures[:, :2].T)])
            own = (
                weights.sum(axis=1),
                weights @ np.nan_to_num(values),
                weights @ figures[:, 2 + count :],
            )
            sums.append(np.column_stack(own))
        return np.array(sums)

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return None
        frame, figures = self._frame(chunk.rows), self._figures(chunk)
        lots = chances(chunk.rows.keys, self.options.method.seed, 0, 1)
        kept = lots < min(_SAMPLE, _CELLS // max(1, frame.shape[1])) / self.schema.rows
        return (
            take(frame, kept),
            pd.DataFrame(np.column_stack([lots[kept], figures[kept]])),
            self._sums(figures),
        )

    def finish(self, state: Any, found: Findings) -> None:
        frame, figures, whole = state
        order = np.argsort(figures[0].to_numpy())  # a random order, and the same on a cluster
        frame, figures = take(frame, order), figures.to_numpy()[order, 1:]
        weights, sought, rules = (
            (abs(figures[:, :2]) / abs(figures[:, :2]).sum(axis=0)).sum(axis=1),
            self._sought(),
            [],
        )
        for place, values in enumerate(figures[:, 2 : 2 + len(sought)].T):
            known = ~np.isnan(values)
            first, top = np.arange(known.sum()) % 2 == 0, self.options.output.top
            own = confirmed_rules(
                take(frame, known), weights[known], values[known], first, top, len(sought)
            )
            rules += [(place, *entry) for entry in own]
        groups = _Groups(self.schema, self.options, rules, whole)
        if rules and len(frame) < found.record["counts"]["attributed"]:
            found.second_looks.append((groups.where, groups))
        else:
            groups.finish(groups.sums(frame, figures), found)


@dataclass(frozen=True)
class _Groups(Hotspots):
    """The sums over each rule's units."""

    rules: Sequence[tuple[int, Rule, float]]  # each with its cause's place and its p-value
    whole: Floats

    def where(self, pair: Pair) -> Bools:
        return np.logical_or.reduce([selects(rule, self._frame(pair)) for _, rule, _ in self.rules])

    def sums(self, frame: pd.DataFrame, figures: Floats) -> list[Floats]:
        return [self._sums(figures[selects(rule, frame)])[place] for place, rule, _ in self.rules]

    def measure(self, chunk: Chunk) -> Any:
        return (
            self.sums(self._frame(chunk.rows), self._figures(chunk)) if chunk.attributed else None
        )

    def finish(self, state: Any, found: Findings) -> None:
        rows = []
        for (place, rule, p_value), own in zip(self.rules, state, strict=True):
            whole = self.whole[place]
            # A unit weighs its mean share of the two snapshots' weights, as in the summary.
            inside, rest = ((sums[1:] / whole[1:, :1]).sum(axis=0) for sums in (own, whole - own))
            means, others = inside[1:] / inside[0], rest[1:] / rest[0]
            gaps = means - others
            rows.append(
                {
                    "cause": self._sought()[place],
                    "rule": " and ".join(condition.query() for condition in rule),
                    "units": int(own[0, 0]),
                    "fraction": own[0, 0] / whole[0, 0],
                    "mean": means[0],
                    "rest_mean": others[0],
                    "excess": own[0, 0] * gaps[0],
                    "p_value": p_value,
                    "top_cause": self._leader(self._sought()[place], gaps),
                    "words": " and ".join(condition.words() for condition in rule),
                }
            )
        rows.sort(key=lambda row: (self._sought().index(row["cause"]), -_explained(row)))
        found.record["hotspots"] = {
            name: [row for row in rows if row["cause"] == name] for name in self._sought()
        }
        found.tables["hotspots"] = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(
            {n: "string" if t is str else t for n, t in _COLUMNS.items()}
        )


def _explained(row: dict[str, Any]) -> float:
    """The sum of squares between a rule's units and the rest."""
    return float(row["excess"] * (row["mean"] - row["rest_mean"]) * (1 - row["fraction"]))
