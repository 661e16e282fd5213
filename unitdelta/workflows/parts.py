"""What a worker does with one part of the joined snapshots. Every step is safe to repeat."""

import contextlib
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unitdelta.arrays import Floats, Ints
from unitdelta.games.rules import Rules
from unitdelta.mechanisms.fitting.base import Training
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.mechanisms.fitting.stability import PooledFit
from unitdelta.results.tables import TableWriter
from unitdelta.results.tally import Tally
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.pairing import Pair, Pairing, duplicates_error, pair_up, repeated_ids
from unitdelta.snapshots.partitions import Packing
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.workflows import route, solving
from unitdelta.workflows.target import Target
from unitdelta.workflows.task import Task

_EXAMPLES = 7


@dataclass(frozen=True)
class Survey:
    """The first look at the joined rows. Each list has an entry per snapshot."""

    duplicates: list[int]
    examples: list[pd.DataFrame]
    moments: list[Moments]  # none without a fit
    paired: int
    fullest: tuple[int, int]  # the most paired units in one part, and which part that is

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            [a + b for a, b in zip(self.duplicates, other.duplicates, strict=True)],
            [
                pd.concat(both).head(_EXAMPLES)
                for both in zip(self.examples, other.examples, strict=True)
            ],
            [Moments.merge(both) for both in zip(self.moments, other.moments, strict=True)],
            self.paired + other.paired,
            max(self.fullest, other.fullest),
        )

    def check(self, names: Sequence[str]) -> None:
        for name, examples, count in zip(names, self.examples, self.duplicates, strict=True):
            if count:
                raise duplicates_error(name, examples, count)
        if not self.paired:
            raise solving.nothing_in_common(names[0], names[1], None)


@dataclass(frozen=True)
class Parts:
    bg: Packing
    fg: Packing
    numbers: range
    scratch: Path

    def survey(self, fitter: LinearFitter | None, target: Target | None, part: int) -> Survey:
        snapshots = self._snapshots(part)
        repeated = [repeated_ids(snapshot.ids) for snapshot in snapshots]
        paired = 0 if any(map(len, repeated)) else len(pair_up(*snapshots))
        moments = (
            [fitter.moments(_training(s, target)) for s in snapshots] if fitter and target else []
        )
        examples = [ids.head(_EXAMPLES) for ids in repeated]
        return Survey(list(map(len, repeated)), examples, moments, paired, (paired, part))

    def sample(self, part: int) -> Pair:
        return route.sample_of(self._pairing(part))

    def histogram(self, rules: Rules, part: int) -> Ints:
        return np.bincount(
            route.count_movers(rules, self._pairing(part)), minlength=len(rules.players) + 1
        )

    def calibration_pair(self, rules: Rules, sizes: Sequence[int], seed: int, part: int) -> Pair:
        pairing = self._pairing(part)
        return route.calibration_pair(pairing, route.count_movers(rules, pairing), sizes, seed)

    def scores(self, pooled: PooledFit, target: Target, part: int) -> Floats:
        return np.array(
            [pooled.scores(_training(s, target), hash_ids(s.ids)) for s in self._snapshots(part)]
        )

    def solve(self, task: Task, part: int) -> Tally:
        """A part's files appear by rename, so a second attempt replaces the first one's."""
        pairing, tally = self._pairing(part), Tally(task.top)
        movers = route.count_movers(task.rules, pairing) if task.route.black_box else None
        drafts: dict[str, tuple[Path, TableWriter]] = {}
        with contextlib.ExitStack() as open_files:
            for piece in solving.pieces(task, pairing, movers):
                tally.merge(piece.tally)
                for name, table in piece.tables:
                    if name not in drafts:
                        path = self.scratch / f"{uuid.uuid4().hex}.parquet"
                        drafts[name] = path, TableWriter(path, table.schema)
                        open_files.callback(drafts[name][1].close)
                    drafts[name][1].append(table)
        for name, (path, _) in drafts.items():
            os.replace(path, self._output(name, part))
        return tally

    def excluded(self, part: int) -> list[tuple[str, pa.Table]]:
        """For the client, which writes all parts' excluded units into one CSV."""
        return [("excluded", pq.read_table(self._output("excluded", part)))]

    def _output(self, table: str, part: int) -> Path:
        if table == "excluded":
            return self.scratch / f"excluded-{part}.parquet"
        return self.scratch.parent / f"{table}.parquet" / f"part-{part:05}.parquet"

    def _snapshots(self, part: int) -> tuple[Snapshot, Snapshot]:
        return self.bg.snapshot(part), self.fg.snapshot(part)

    def _pairing(self, part: int) -> Pairing:
        return pair_up(*self._snapshots(part))


def _training(snapshot: Snapshot, target: Target) -> Training:
    return Training(snapshot.name, snapshot.frame, target.values(snapshot.frame))
