"""Cut a column into a few ranges of about equal size, with edges that a person would choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Loader, Partition, Partitions, loader_of
from unitdelta.snapshots.snapshot import Snapshot

_SAMPLE_ROWS = 100_000  # from which the edges of --bins are chosen
_MOST_LEVELS = 30
_FLOAT_DIGITS = 17  # the significant digits that tell any two floats apart
_SECONDS_PER_DAY = 86_400
_SLACK_DIVISOR = 25  # to be rounder, an edge may move past a 25th of a range's rows
_FEW_EDGES = 16  # below this, comparing with each edge is several times faster than a search


def roundest(low: float, high: float, *, whole: bool = False) -> float:
    """Find the number with the fewest digits that is above `low` and at most `high`.

    With `whole`, it is rounded no further than to a whole number. That suits a count of days,
    where a multiple of 100 is no rounder a date than any other.
    """
    if low < 0 <= high:
        return 0.0
    middle = (low + high) / 2
    # The tiny floor keeps the logarithm finite when both ends are 0.
    magnitude = max(abs(low), abs(high), 1e-300)
    digits_before_point = int(np.log10(magnitude)) + 1
    # Negative decimals round to tens, hundreds and so on. The coarsest rounding is tried first.
    fewest_decimals = 0 if whole else -digits_before_point
    for decimals in range(fewest_decimals, _FLOAT_DIGITS - digits_before_point):
        for candidate in (round(middle, decimals), round(high, decimals)):
            if low < candidate <= high:
                return float(candidate)
    return float(high)


def edge_text(value: float, *, dates: bool) -> str:
    """Write an edge as a number or, with `dates`, as the date that many days after 1970 began."""
    if not dates:
        return label_of(float(value))
    moment = np.datetime64(round(value * _SECONDS_PER_DAY), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")


@dataclass(frozen=True)
class Bins:
    """A division of a column's values, either into ranges or into single levels.

    A range holds its lower edge. Levels are followed by a bin for all other values. Either way,
    the last bin holds the missing values.
    """

    labels: tuple[str, ...]  # one per bin
    edges: tuple[float, ...] = ()  # between the ranges, rising; empty for levels
    levels: tuple[object, ...] = ()  # empty for ranges
    dates: bool = False  # whether the edges are days since 1970

    @classmethod
    def of(cls, sample: pd.Series, most: int) -> "Bins":
        """Choose at most `most` ranges, or levels if the sample has labels or only a few values."""
        dates = sample.dtype.kind == "M"
        sample = sample.dropna()
        if sample.dtype == "category" or sample.nunique() <= most:
            return cls._of_commonest_levels(sample, max(most, _MOST_LEVELS))
        return cls.of_ranges(np.sort(as_numbers(sample)), most, dates=dates)

    @classmethod
    def of_ranges(cls, ordered: Floats, most: int, *, dates: bool) -> "Bins":
        """Cut sorted values into at most `most` ranges that each hold about as many."""
        edges = _round_edges(ordered, most, dates=dates)
        if not edges:  # the values are all the same
            return cls.of_levels([])
        labels = _range_labels(edges, dates=dates)
        return cls((*labels, "(missing)"), edges=tuple(edges), dates=dates)

    @classmethod
    def of_levels(cls, levels: Sequence[object]) -> "Bins":
        """Give each of these values a bin, and add "(other)" and "(missing)"."""
        labels = [label_of(level).removesuffix(" 00:00:00") for level in levels]
        return cls((*labels, "(other)", "(missing)"), levels=tuple(levels))

    @classmethod
    def _of_commonest_levels(cls, sample: pd.Series, most: int) -> "Bins":
        """Give each of the `most` commonest values a bin."""
        counts = sample.value_counts().sort_index()
        commonest = counts[counts > 0].nlargest(most)
        return cls.of_levels(list(commonest.sort_index().index))

    def codes(self, column: pd.Series) -> Ints:
        """Give each row's bin, as a position in `labels`."""
        codes = self._range_codes(column) if self.edges else self._level_codes(column)
        if column.hasnans:
            return np.where(column.isna(), len(self.labels) - 1, codes)
        return codes

    def _level_codes(self, column: pd.Series) -> Ints:
        """Give each row's position in `levels`, or that of "(other)" if it is not among them."""
        positions = pd.Index(self.levels).get_indexer(column)
        # Any other value has the position -1, which wraps round to the bin after the levels.
        return positions % (len(self.levels) + 1)

    def _range_codes(self, column: pd.Series) -> Ints:
        """Give each row's range, as the number of edges that are at or below its value."""
        values = as_numbers(column)
        if len(self.edges) >= _FEW_EDGES:
            return np.searchsorted(self.edges, values, "right")
        # With few edges, comparing with each is several times faster than that search.
        edges_passed = np.zeros(len(column), np.int8)
        for edge in self.edges:
            edges_passed += values >= edge
        return edges_passed

    def merge(self, _same: "Bins") -> "Bins":
        """Keep these bins when two chunks' measures are merged, since both have the same."""
        return self


def _round_edges(ordered: Floats, ranges: int, *, dates: bool) -> list[float]:
    """Choose round edges that cut sorted values into at most this many ranges of similar size."""
    even_cuts = np.arange(1, ranges) * len(ordered) // ranges
    # To be rounder, an edge may move this many rows from its even cut: a small share of a range.
    slack = len(ordered) // (_SLACK_DIVISOR * ranges)
    edges = set()
    for position in even_cuts.tolist():
        low, high = _room_for_edge(ordered, position, slack)
        edges.add(roundest(low, high, whole=dates))
    # An edge at or below the smallest value would leave the first range empty.
    return [edge for edge in sorted(edges) if edge > ordered[0]]


def _room_for_edge(ordered: Floats, position: int, slack: int) -> tuple[float, float]:
    """Give the two values between which an edge falls within `slack` rows of `position`."""
    low = ordered[max(0, position - 1 - slack)]
    high = ordered[min(len(ordered) - 1, position + slack)]
    if low != high:
        return low, high
    # A run of equal values stays whole. The edge goes after it or, if nothing follows, before it.
    after_run = np.searchsorted(ordered, high, "right")
    if after_run < len(ordered):
        return low, ordered[after_run]
    before_run = np.searchsorted(ordered, high) - 1
    return ordered[before_run], high


def _range_labels(edges: Sequence[float], *, dates: bool) -> list[str]:
    """Name the ranges around the edges, as in "under 5", "5 to under 10" and "10 or more"."""
    texts = [edge_text(edge, dates=dates) for edge in edges]
    below = "before" if dates else "under"
    and_above = "or later" if dates else "or more"
    inner = [f"{low} to {below} {high}" for low, high in pairwise(texts)]
    return [f"{below} {texts[0]}", *inner, f"{texts[-1]} {and_above}"]


def binned(data: Partitions, by: tuple[str, ...], most: int | None) -> Partitions:
    """Cut each numeric --by column that has more than `most` values into ranges."""
    if not most:
        return data
    # The dtype kinds i, f and M are integers, floats and dates.
    numeric = [name for name in by if data.frames[-1][name].dtype.kind in "ifM"]
    if not numeric:
        return data

    # The edges are chosen from a sample of about _SAMPLE_ROWS rows, in all snapshots but the first.
    share = _SAMPLE_ROWS / sum(data.rows[1:])
    sample = data.gather(partial(_foreground_sample, numeric, share))
    all_bins = {name: Bins.of(sample[name], most) for name in numeric}
    # A column with few values gets no edges, and keeps those values as its segments.
    ranged = {name: bins for name, bins in all_bins.items() if bins.edges}

    loaders: list[Loader] = [partial(_load_with_ranges, ranged, load) for load in data.loaders]
    if data.scratch is None:  # on one machine, the rows are labelled once and then kept
        loaders = [loader_of(load()) for load in loaders]
    labels = {name: bins.labels for name, bins in ranged.items()}
    return replace(data, loaders=loaders, ranges=labels)


def _foreground_sample(names: list[str], share: float, partition: Partition) -> pd.DataFrame:
    """Draw a share of the rows of every snapshot but the first."""
    samples = []
    for snapshot in partition.snapshots[1:]:
        is_drawn = chances(snapshot.keys, 0) < share
        samples.append(take(snapshot.frame[names], is_drawn))
    return pd.concat(samples)


def _load_with_ranges(ranged: dict[str, Bins], load: Loader) -> Partition:
    """Load a partition, with ranges as the segments of the columns in `ranged`."""
    return Partition([_with_ranges(ranged, snapshot) for snapshot in load().snapshots])


def _with_ranges(ranged: dict[str, Bins], snapshot: Snapshot) -> Snapshot:
    """Replace the values of these segment columns with the labels of their ranges."""
    segments = snapshot.segments.copy(deep=False)
    for name in ranged.keys() & set(segments):
        bins = ranged[name]
        # The last bin holds the missing values, whose segment is blank.
        labels = pd.array([*bins.labels[:-1], None], pd.StringDtype("pyarrow"))
        if name in snapshot.frame:
            codes = bins.codes(snapshot.frame[name])
        else:
            # This snapshot lacks the column, so every row takes the last label, the blank.
            codes = np.full(len(segments), -1)
        segments[name] = labels[codes]
    return replace(snapshot, segments=segments)
