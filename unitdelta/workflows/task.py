"""The work on one chunk of units. The same object runs on a thread, a process or a cluster."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Floats, Objects
from unitdelta.games.rules import BG, FG, Rules
from unitdelta.mechanisms.fitting.design import evaluating_once
from unitdelta.mechanisms.scorer import unobstructed, unsteady
from unitdelta.results.layout import Layout
from unitdelta.results.sums import Sums, interval
from unitdelta.results.tally import Comoments, Tally
from unitdelta.snapshots.pairing import Pair, id_text, take
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.solvers.game import Solution
from unitdelta.workflows.route import Route
from unitdelta.workflows.target import Target

_ARITHMETIC = 1e-9  # how closely the contributions must add up
_REPEATABLE = 1e-4  # how closely a model must repeat itself; float32 output varies with the batch


@dataclass
class Piece:
    tally: Tally
    tables: list[tuple[str, pa.Table]] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    rules: Rules
    route: Route
    layout: Layout
    top: int
    values: Mapping[str, pa.DataType]  # the columns of values.parquet, without their prefix
    target: Target | None = None
    population_target: float | None = None  # observed_bg, for units that have no past
    replicates: Sequence[Rules] = ()
    times: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, pair: Pair) -> Piece:
        piece = Piece(Tally(self.top))
        obstacles = self.rules.obstacles(pair)
        playable = unobstructed(obstacles, len(pair))
        while playable.any():
            playing = pair if playable.all() else pair.take(playable)
            solution = self.route.solve(self.rules, playing)
            defined = np.isfinite(
                solution.contributions.sum(axis=0) + solution.start + solution.end
            )
            if defined.all():
                self._check(playing, solution)
                self._record(playing, solution, piece)
                break
            playable[playable] = defined
        if not playable.all():
            reasons = np.full(len(pair), "the output is not a finite number", dtype=object)
            for reason, rows in reversed(obstacles):
                reasons[rows] = reason
            self._skip(pair.take(~playable), reasons[~playable], piece)
        return piece

    def absent(self, snapshot: Snapshot, side: int, rows: Any) -> Piece:
        """The units that only one snapshot has."""
        kind = ("left", "entered")[side]
        piece = Piece(Tally(self.top, counts=Counter({kind: len(rows)})))
        piece.tally.others[side].merge(
            Comoments.of(self.rules.output(side, take(snapshot.frame, rows)))
        )
        piece.tables.append(
            ("excluded", self._excluded(take(snapshot.ids, rows), [kind] * len(rows)))
        )
        return piece

    def _check(self, pair: Pair, solution: Solution) -> None:
        """Completeness, against the solver's own ends and then against the models' outputs."""
        start, end, contributions = solution.start, solution.end, solution.contributions
        size = abs(start) + abs(end)
        gap = abs(end - start - contributions.sum(axis=0))
        suspects = np.flatnonzero(gap > _ARITHMETIC * size)
        size = size[suspects] + abs(contributions[:, suspects]).sum(axis=0) + size.mean()
        if (gap[suspects] > _ARITHMETIC * size).any():
            raise AssertionError(f"the contributions miss delta by up to {gap.max()}")
        if self.route.black_box is not None:
            allowed = _REPEATABLE * max(abs(start).max(), abs(end).max(), abs(contributions).max())
            for side, frame, claimed in [(FG, pair.fg, end), (BG, pair.bg, start)][
                : 1 + self.rules.has_past
            ]:
                if (abs(self.rules.output(side, frame) - claimed) > allowed).any():
                    raise unsteady(f"for the {('background', 'foreground')[side]}")

    def _record(self, pair: Pair, solution: Solution, piece: Piece) -> None:
        layout, tally = self.layout, piece.tally
        columns: dict[str, Any] = dict(
            zip(layout.ends, (solution.start, solution.end), strict=True)
        )
        observed = self._observed(pair)
        change = observed["observed_fg"] - observed["observed_bg"] if observed else None
        causes = dict(zip(layout.causes, self._causes(solution, change), strict=True))
        columns |= {
            "delta": causes["delta"],
            **{c: v for c, v in causes.items() if c != "unexplained"},
        }
        if change is not None:
            columns |= {**observed, "unexplained": causes["unexplained"]}
            tally.tracking = Comoments.of(causes["delta"], change)
        if layout.errors:
            errors = (
                solution.errors if solution.errors is not None else 0 * abs(solution.contributions)
            )
            columns |= {f"se_{name}": row for name, row in zip(layout.players, errors, strict=True)}
            tally.error_total = float(errors.sum())
        replicates = None
        if layout.confidence is not None:
            replicates = np.empty((len(self.replicates), len(causes), len(pair)))
            with evaluating_once(pair.bg, pair.fg):
                for rules, row in zip(self.replicates, replicates, strict=True):
                    row[:] = self._causes(self.route.solve(rules, pair), change)
            for name, low, high in zip(
                causes, *interval(replicates, layout.confidence), strict=True
            ):
                columns |= {f"low_{name}": low, f"high_{name}": high}

        segments = {name: pair.segments[name] for name in layout.by}
        piece.tables.append(("units", self._table(pair.ids, segments | columns)))
        if self.values:
            piece.tables.append(("values", self._values(pair)))
        tally.counts.update(attributed=len(pair), sampled=solution.sampled)
        tally.overall = Sums.of(None, list(causes.values()), replicates)
        if layout.by:
            tally.segments = Sums.of(pair.segments, list(causes.values()), replicates)
        tally.ends = Comoments.of(solution.start, solution.end)
        tally.movers = self._movers(pair, solution, causes["delta"])

    def _causes(self, solution: Solution, observed_change: Floats | None) -> list[Floats]:
        # Adding 0 turns a negative zero into the plain 0 that Dummy promises.
        contributions = np.add(solution.contributions, 0.0, out=solution.contributions)
        return self.layout.cause_values(
            contributions, solution.end - solution.start, observed_change
        )

    def _observed(self, pair: Pair) -> dict[str, Floats]:
        if self.target is None:
            return {}
        bg = (
            self.target.values(pair.bg)
            if self.rules.has_past
            else np.full(len(pair), self.population_target)
        )
        return {"observed_bg": bg, "observed_fg": self.target.values(pair.fg)}

    def _movers(self, pair: Pair, solution: Solution, delta: Floats) -> list[dict[str, Any]]:
        top, size = min(self.top, len(pair)), abs(delta)
        if not top:
            return []
        units = np.flatnonzero((size >= np.partition(size, -top)[-top]) & (size > 0))
        units = units[np.argsort(-size[units], kind="stable")[:top]]
        leading = abs(solution.contributions[:, units]).argmax(axis=0)
        return [
            {
                "id": text,
                "start": solution.start[unit],
                "end": solution.end[unit],
                "delta": delta[unit],
                "cause": self.layout.players[player],
                "contribution": solution.contributions[player, unit],
            }
            for text, unit, player in zip(
                id_text(take(pair.ids, units)), units, leading, strict=True
            )
        ]

    def _skip(self, pair: Pair, reasons: Objects, piece: Piece) -> None:
        piece.tally.counts["skipped"] = len(pair)
        piece.tally.skipped.update(reasons.tolist())
        for side, frame in [(FG, pair.fg), (BG, pair.bg)][: 1 + self.rules.has_past]:
            piece.tally.others[side].merge(Comoments.of(self.rules.output(side, frame)))
        piece.tables.append(
            ("excluded", self._excluded(pair.ids, ("skipped: " + reasons).tolist()))
        )

    def _excluded(self, ids: pd.DataFrame, reasons: list[str]) -> pa.Table:
        return self._table(ids, {"reason": pa.array(reasons, pa.string())})

    def _values(self, pair: Pair) -> pa.Table:
        columns = {
            f"{prefix}_{name}": pa.array(frame[name]).cast(kind)
            if name in frame
            else pa.nulls(len(pair), kind)
            for name, kind in self.values.items()
            for prefix, frame in (("bg", pair.bg), ("fg", pair.fg))
        }
        return self._table(pair.ids, columns)

    def _table(self, ids: pd.DataFrame, columns: Mapping[str, Any]) -> pa.Table:
        times = {name: pa.repeat(label, len(ids)) for name, label in self.times.items()}
        everything = {**dict(ids.items()), **times, **columns}
        return pa.table({name: _as_arrow(values) for name, values in everything.items()})


def _as_arrow(values: Any) -> Any:
    """NaN becomes null. Without any, a float column is shared rather than scanned and copied."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    return pa.array(
        values, from_pandas=not isinstance(values, np.ndarray) or np.isnan(values.sum())
    )


def value_types(frames: Sequence[pd.DataFrame], names: Sequence[str]) -> dict[str, pa.DataType]:
    dtypes = {name: dtype for frame in frames for name, dtype in frame.dtypes.items()}
    return {
        name: pa.from_numpy_dtype(dtypes[name])
        if isinstance(dtypes[name], np.dtype)
        else pa.string()
        for name in names
        if name in dtypes
    }
