"""--cutoff: who crossed it, each way, and whether the model or their own data decided that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Digest, Findings
from unitdelta.results.chunk import Chunk

WAYS, DECIDERS = ("up", "down"), ("both", "mechanism", "inputs", "either")
_COLUMNS = ("crossed", "decided_by")
_SUBJECTS = ("crossed", "crossed_up", "crossed_down")
_NEAR = 1e-4  # a solver's outputs differ from the models' own in their last digits


class Crossings(Aggregate):
    """Counts per way and decider. Every verdict rests on the models' own predictions."""

    gates = {f"fraction({subject})": "Add --cutoff X." for subject in _SUBJECTS}

    def __post_init__(self) -> None:
        self.schema.reserve(_COLUMNS, _COLUMNS)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.output.cutoff is not None

    def offers(self) -> Mapping[str, Sequence[str]]:
        return {"fraction": _SUBJECTS}

    def digest(self, chunk: Chunk) -> Digest:
        if not chunk.attributed:
            return Digest()
        gaps = np.array(chunk.outputs) - (cutoff := self.options.output.cutoff or 0.0)
        near = abs(gaps).min(axis=0) <= _NEAR * abs(np.array(chunk.outputs)).max()
        units = np.flatnonzero(near | ((gaps[0] >= 0) != (gaps[1] >= 0)))
        (before, inputs), (mechanism, after) = chunk.corners(chunk.rows.take(units)) >= cutoff
        crossed = before != after
        way, decider = before[crossed] * 1, ((mechanism == after) + 2 * (inputs == after))[crossed]
        codes = np.full((2, len(chunk)), -1)
        codes[:, units[crossed]] = way, decider
        columns = {
            name: pa.array(labels).take(pa.array(own, mask=own < 0))
            for name, labels, own in zip(_COLUMNS, (WAYS, DECIDERS), codes, strict=True)
        }
        sides = np.array([(gaps >= 0).sum(axis=1), (gaps < 0).sum(axis=1)]).sum(axis=1)
        return Digest((np.bincount(4 * way + decider, minlength=8).reshape(2, 4), sides), columns)

    def finish(self, state: Any, found: Findings) -> None:
        (counts, sides), units = state, found.record["counts"]["attributed"]
        found.record["crossings"] = {
            way: {name: int(own[DECIDERS.index(name)]) for name in (*DECIDERS[1:], "both")}
            for way, own in zip(WAYS, counts, strict=True)
        }
        shares = counts.sum() / units, *(counts.sum(axis=1) / units)
        found.values |= {
            ("fraction", name): own for name, own in zip(_SUBJECTS, shares, strict=True)
        }
        if not sides.all() and not counts.any():
            found.notes.warn(
                f"Every output is {'above' if sides[0] else 'below'} --cutoff "
                f"{self.options.output.cutoff:g}. It is on the scale that is explained."
            )
