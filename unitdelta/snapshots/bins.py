"""Cut a column into a few ranges of about equal size, with edges that a person would choose."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Part, Partitions

_SAMPLE = 100_000
_MOST_LEVELS = 30


def roundest(low: float, high: float, whole: bool = False) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    middle, top = (low + high) / 2, int(np.log10(max(abs(low), abs(high), 1e-300))) + 1
    for digits in range(0 if whole else -top, 17 - top):
        for value in (round(middle, digits), round(high, digits)):
            if low < value <= high:
                return float(value)
    return float(high)


def spelled(value: float, dates: bool) -> str:
    if dates:
        return (
            str(np.datetime64(round(value * 86_400), "s"))
            .removesuffix("T00:00:00")
            .replace("T", " ")
        )
    return label_of(float(value))


@dataclass(frozen=True)
class Bins:
    """Ranges that each hold their lower edge, or single levels. Missing values come last."""

    labels: tuple[str, ...]
    edges: tuple[float, ...] = ()
    levels: tuple[Any, ...] = ()
    dates: bool = False

    @classmethod
    def of(cls, sample: pd.Series, most: int) -> "Bins":
        sample, dates = sample.dropna(), sample.dtype.kind == "M"
        if sample.dtype == "category" or sample.nunique() <= most:
            counts = sample.value_counts().sort_index()
            levels = counts[counts > 0].nlargest(max(most, _MOST_LEVELS)).sort_index().index
            named = (label_of(level).removesuffix(" 00:00:00") for level in levels)
            return cls((*named, "(other)", "(missing)"), levels=tuple(levels))
        values = np.sort(as_numbers(sample))
        places, slack = np.arange(1, most) * len(values) // most, len(values) // (25 * most)
        cuts = set()
        for place in places.tolist():
            low, high = (
                values[max(0, place - 1 - slack)],
                values[min(len(values) - 1, place + slack)],
            )
            if low == high:  # inside a run of equal values, which stays whole
                after = np.searchsorted(values, high, "right")
                high = values[after] if after < len(values) else high
                low = low if after < len(values) else values[np.searchsorted(values, high) - 1]
            cuts.add(roundest(low, high, dates))
        edges = [edge for edge in sorted(cuts) if edge > values[0]]
        texts = [spelled(edge, dates) for edge in edges]
        words = ("before", "or later") if dates else ("under", "or more")
        inner = (
            f"{low} to {'before' if dates else 'under'} {high}" for low, high in pairwise(texts)
        )
        labels = (f"{words[0]} {texts[0]}", *inner, f"{texts[-1]} {words[1]}", "(missing)")
        return cls(tuple(labels), tuple(edges), (), dates)

    def codes(self, column: pd.Series) -> Ints:
        if not self.edges:
            codes = pd.Index(self.levels).get_indexer(column) % (len(self.levels) + 1)
        elif len(self.edges) < 16:  # several times faster than a search
            values, codes = as_numbers(column), np.zeros(len(column), np.int8)
            for edge in self.edges:
                codes += values >= edge
        else:
            codes = np.searchsorted(self.edges, as_numbers(column), "right")
        return np.where(column.isna(), len(self.labels) - 1, codes) if column.hasnans else codes

    def merge(self, _same: "Bins") -> "Bins":
        return self


def binned(data: Partitions, by: tuple[str, ...], most: int | None) -> Partitions:
    """With each numeric --by column that has more than `most` values cut into ranges."""
    numeric = [name for name in by if most and data.frames[-1][name].dtype.kind in "ifM"]
    if not most or not numeric:
        return data
    share = _SAMPLE / sum(data.rows[1:])

    def sample(part: Part) -> pd.DataFrame:
        return pd.concat(
            take(s.frame[numeric], chances(s.keys, 0) < share) for s in part.snapshots[1:]
        )

    rows = data.gather(sample)
    bins = {name: own for name in numeric if (own := Bins.of(rows[name], most)).edges}
    parts: list[Any] = [partial(_with_ranges, bins, load) for load in data.parts]
    if data.scratch is None:
        parts = [partial(lambda part: part, load()) for load in parts]
    return replace(data, parts=parts, ranges={name: own.labels for name, own in bins.items()})


def _with_ranges(bins: dict[str, Bins], load: Any) -> Part:
    snapshots = []
    for snapshot in load().snapshots:
        segments = snapshot.segments.copy(deep=False)
        for name in bins.keys() & set(segments):
            labels = pd.array([*bins[name].labels[:-1], None], pd.StringDtype("pyarrow"))
            known = name in snapshot.frame
            codes = bins[name].codes(snapshot.frame[name]) if known else np.full(len(segments), -1)
            segments[name] = labels[codes]
        snapshots.append(replace(snapshot, segments=segments))
    return Part(snapshots)
