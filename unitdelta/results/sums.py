"""Sums over units, per segment, that merge across chunks and machines into summary rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.results.layout import TOTALS, Layout

Key = tuple[Any, ...]

_COUNT, _TOTAL, _ABSOLUTE, _REPLICATES = range(4)
_ROUNDING = 1e-12


@dataclass
class Sums:
    """Per segment and cause: the count, total and absolute total, then each replicate's total."""

    by_segment: dict[Key, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls, segments: pd.DataFrame | None, causes: Sequence[Floats], replicates: Floats | None
    ) -> "Sums":
        """`replicates` is (replicates, causes, units). Without `segments` the one key is ()."""
        if segments is None:
            keys: list[Key] = [()]

            def add(values: Any) -> Any:
                return values.sum(axis=-1)[None]
        else:
            codes = segments.groupby(list(segments), dropna=False, sort=False).ngroup().to_numpy()
            order = np.argsort(codes, kind="stable")
            starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
            firsts = segments.iloc[order[starts]].astype(object)
            keys = list(firsts.where(firsts.notna(), None).itertuples(index=False, name=None))

            def add(values: Any) -> Any:
                return np.moveaxis(np.add.reduceat(values[..., order], starts, -1, float), -1, 0)

        sums = np.zeros(
            (len(keys), _REPLICATES + (0 if replicates is None else len(replicates)), len(causes))
        )
        for place, values in enumerate(causes):
            known = ~np.isnan(values)  # `unexplained` is missing where the target is
            values = values if known.all() else np.where(known, values, 0)
            sums[:, :_REPLICATES, place] = np.array([add(known), add(values), add(abs(values))]).T
        if replicates is not None:
            sums[:, _REPLICATES:] = add(np.nan_to_num(replicates))
        return cls(dict(zip(keys, sums, strict=True)))

    def merge(self, other: "Sums") -> None:
        for key, sums in other.by_segment.items():
            self.by_segment[key] = self.by_segment.get(key, 0) + sums
        check_segment_count(len(self.by_segment))

    def summary(self, layout: Layout) -> pd.DataFrame:
        """One row per segment and cause. It has the `units` and segment columns unless keyed ()."""
        keys = sorted(self.by_segment, key=lambda key: [(value is None, value) for value in key])
        sums = np.array([self.by_segment[key] for key in keys])
        counts, totals, absolute = sums[:, _COUNT], sums[:, _TOTAL], sums[:, _ABSOLUTE]
        delta = layout.causes.index("delta")
        gross = absolute[:, layout.gross].sum(axis=1, keepdims=True)
        net = totals[:, [delta]]
        with np.errstate(all="ignore"):
            columns = {
                "total": np.where(counts > 0, totals, np.nan),
                "mean": totals / counts,
                "mean_abs": absolute / counts,
                "share": np.where(
                    (abs(net) > _ROUNDING * gross) & (counts > 0), totals / net + 0.0, np.nan
                ),
                "gross_share": np.where(gross > 0, np.minimum(absolute / gross, 1), 0.0),
            }
            if layout.confidence is not None:
                bounds = interval(np.moveaxis(sums[:, _REPLICATES:], 1, 0), layout.confidence)
                columns["low"], columns["high"] = bounds / counts
        columns["gross_share"][:, np.isin(layout.causes, TOTALS)] = np.nan
        table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
        table.insert(0, "cause", layout.causes * len(keys))
        if keys != [()]:
            table.insert(0, "units", counts[:, delta].astype(np.int64).repeat(len(layout.causes)))
            for place, name in enumerate(layout.by):
                labels = pd.array([key[place] for key in keys])
                table.insert(place, name, labels.repeat(len(layout.causes)))
        return table


def interval(replicates: Floats, confidence: float) -> Floats:
    """The percentile interval over the first axis, as (2, ...)."""
    return np.quantile(replicates, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)


def check_segment_count(count: int) -> None:
    if count > limits.SEGMENTS:
        raise UnitdeltaError(
            f"--by gives more than {limits.SEGMENTS:,} segments, which is the limit.",
            "Segment by a column with fewer values.",
        )
