"""Choose each input's levels: its own values, or ranges that are cut on both snapshots together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.comparing.bins.rare_levels import PooledSample, levels_to_keep
from unitdelta.comparing.default_inputs import is_named_like_an_id
from unitdelta.comparing.populations import FEW_ROWS
from unitdelta.comparing.row_set import RowSet
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.snapshots.bins import Bins
from unitdelta.snapshots.columns import as_numbers

MOST_RANGES = 10
_ROWS_PER_RANGE = 30  # in the shorter snapshot; a short one gets fewer ranges
_ROWS_PER_TERM = 5
_LEVELS_IN_ALL = 2_000  # past this, solving the fit takes longer than a pass over the rows
_MOST_LEVELS = 1_000  # of one input
_FEWEST_LEVELS = 10  # that an input may keep, however many others there are
_MOST_SLOPED_INPUTS = 20
_REACH = 6
_EVEN_POINTS = 10_007  # of equal weight, among which the edges are chosen


@dataclass(frozen=True)
class Levelling:
    """How one input is divided into levels. The last level is that of the missing values."""

    column: str
    bins: Bins
    is_ordered: bool  # the levels are numbers, dates or ranges, in rising order
    # Per level, the value from which the slope within its range is measured. None without slopes.
    centres: Floats | None = None
    # The slopes end here, or one stray value, such as 9999, would flatten that of its range.
    reach: tuple[float, float] = (-np.inf, np.inf)
    shift: float = 0.0  # how far its values moved between the snapshots, from 0 to 1
    joined_levels: int = 0  # rare values, which share the level "(other)"
    separates: bool = False  # the snapshots share none of its values, so it can tell nothing

    def __len__(self) -> int:
        return len(self.bins.labels)

    def codes(self, frame: pd.DataFrame) -> Ints:
        """Each row's level."""
        return self.bins.codes(frame[self.column]).astype(np.int16)

    def offsets(self, frame: pd.DataFrame, codes: Ints) -> Floats | None:
        """How far each row lies from its range's centre. It is 0 for a missing value."""
        if self.centres is None:
            return None
        offsets = as_numbers(frame[self.column]).clip(*self.reach) - self.centres[codes]
        return np.where(abs(offsets) < limits.LARGEST**0.5, offsets, 0.0)


def levellings_to_fit(rows: RowSet) -> list[Levelling]:
    """The levels of each input, in as much detail as the rows and the other inputs allow."""
    columns, _ = _pooled(rows)
    ranged_count = sum(_is_ranged(column, MOST_RANGES) for column in columns)
    fewest_rows = rows.totals.rows.min()
    affordable = min(fewest_rows / _ROWS_PER_TERM, _LEVELS_IN_ALL) / max(ranged_count, 1)
    ranges = int(np.clip(min(affordable, fewest_rows / _ROWS_PER_RANGE), 2, MOST_RANGES))

    most_levels = _MOST_LEVELS
    levellings = choose_levellings(rows, MOST_RANGES, ranges, most_levels)
    while sum(map(len, levellings)) > _LEVELS_IN_ALL and most_levels > _FEWEST_LEVELS:
        most_levels = min(most_levels, max(map(len, levellings))) * 2 // 3
        levellings = choose_levellings(rows, MOST_RANGES, ranges, max(most_levels, _FEWEST_LEVELS))
    _refuse_too_many(levellings)
    return _with_few_slopes(levellings)


def choose_levellings(
    rows: RowSet, most_values: int, ranges: int, most_levels: int = _MOST_LEVELS
) -> list[Levelling]:
    """The levels of each input. Numbers with more than `most_values` values get `ranges`."""
    columns, sample = _pooled(rows)

    def levelling_of(column: pd.Series) -> Levelling:
        if _is_ranged(column, most_values):
            return _in_ranges(column, sample, ranges)
        return _in_levels(column, sample, most_levels)

    if len(sample.sides) < FEW_ROWS:
        return [levelling_of(column) for column in columns]
    return on_threads(levelling_of, columns)


def _pooled(rows: RowSet) -> tuple[list[pd.Series], PooledSample]:
    """The inputs of both snapshots' samples end to end, and what else is known of those rows."""
    samples = rows.samples
    frames = [sample.rows.frame[list(rows.inputs)] for sample in samples]
    frame = pd.concat(frames, ignore_index=True)
    row_counts = [len(sample.rows) for sample in samples]
    sides = np.repeat([BG, FG], row_counts)
    shares = np.concatenate([sample.shares for sample in samples]) / 2
    stands_for = np.concatenate([sample.stands_for for sample in samples])
    values = np.concatenate([sample.rows.values for sample in samples])
    deviations = values - rows.totals.means[sides]
    columns = [column for _, column in frame.items()]
    return columns, PooledSample(sides, shares, stands_for, deviations)


def _is_ordered(column: pd.Series) -> bool:
    return column.dtype.kind in "ifM" and not is_named_like_an_id(str(column.name))


def _is_ranged(column: pd.Series, most_values: int) -> bool:
    if not _is_ordered(column):
        return False
    # The first rows usually show that there are many values, which spares counting them all.
    return column.iloc[:1000].nunique() > most_values or column.nunique() > most_values


def _in_levels(column: pd.Series, sample: PooledSample, most: int) -> Levelling:
    """A level for each value that is not rare."""
    codes, values = pd.factorize(column, sort=True)
    in_both = np.intersect1d(codes[sample.sides == BG], codes[sample.sides == FG])
    if not len(in_both):
        return _separating(column)
    kept = levels_to_keep(codes, len(values), sample, most)
    bins = Bins.of_levels(values[kept].tolist())
    joined_levels = len(values) - len(kept)
    return Levelling(str(column.name), bins, _is_ordered(column), joined_levels=joined_levels)


def _in_ranges(column: pd.Series, sample: PooledSample, ranges: int) -> Levelling:
    """Ranges that each hold about the same weight."""
    numbers = as_numbers(column)
    known = np.flatnonzero(np.isfinite(numbers))
    in_order = known[np.argsort(numbers[known])]
    numbers = numbers[in_order]
    sides = sample.sides[in_order]
    if _lie_apart(numbers[sides == BG], numbers[sides == FG]):
        return _separating(column)

    shares = sample.shares[in_order]
    running_share = np.cumsum(shares) / shares.sum()
    even_shares = (np.arange(_EVEN_POINTS) + 0.5) / _EVEN_POINTS
    even_points = numbers[np.searchsorted(running_share, even_shares)]
    bins = Bins.of_ranges(even_points, ranges, dates=column.dtype.kind == "M")

    bounds = np.searchsorted(numbers, [-np.inf, *bins.edges, np.inf])
    middles = np.minimum((bounds[:-1] + bounds[1:]) // 2, len(numbers) - 1)
    centres = np.zeros(len(bins.labels))
    centres[: len(middles)] = numbers[middles]
    # The largest gap between the two snapshots' shares below a value.
    gaps = np.cumsum(np.where(sides == BG, shares, -shares))
    shift = 2 * abs(gaps[np.append(np.diff(numbers) > 0, True)]).max()
    reach = _reach(numbers[middles])
    name = str(column.name)
    return Levelling(name, bins, is_ordered=True, centres=centres, reach=reach, shift=shift)


def _reach(centres: Floats) -> tuple[float, float]:
    """How far the outermost slopes go: several times as far as the last two centres lie apart."""
    if len(centres) < 2:
        return centres[0], centres[0]
    low = centres[0] - _REACH * (centres[1] - centres[0])
    high = centres[-1] + _REACH * (centres[-1] - centres[-2])
    return low, high


def _lie_apart(bg: Floats, fg: Floats) -> bool:
    """Whether all of one snapshot's numbers are below all of the other's. Both are sorted."""
    if not len(bg) or not len(fg):
        return True
    return bool(bg[-1] < fg[0] or fg[-1] < bg[0])


def _separating(column: pd.Series) -> Levelling:
    """No levels of its own, for an input whose effect cannot be told from the mechanism's."""
    return Levelling(str(column.name), Bins.of_levels([]), is_ordered=False, separates=True)


def _with_few_slopes(levellings: Sequence[Levelling]) -> list[Levelling]:
    """Keep the slopes of the inputs that moved most. They cost time, and matter only for those."""
    by_shift = sorted(levellings, key=lambda levelling: -round(levelling.shift, 9))
    sloped = {levelling.column for levelling in by_shift[:_MOST_SLOPED_INPUTS]}
    return [
        levelling if levelling.column in sloped else replace(levelling, centres=None)
        for levelling in levellings
    ]


def _refuse_too_many(levellings: Sequence[Levelling]) -> None:
    level_count = sum(map(len, levellings))
    if level_count > limits.DESIGN_COLUMNS:
        raise UnitdeltaError(
            f"The {len(levellings):,} inputs have {level_count:,} levels in all; "
            f"the limit is {limits.DESIGN_COLUMNS:,}.",
            "Choose fewer with --input or --ignore.",
        )
