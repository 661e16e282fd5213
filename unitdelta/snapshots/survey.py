"""The first pass over the partitions: check that the ids pair, and pick rows to try models on."""

import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.input_samples import InputSampler, InputSamples, StepSample
from unitdelta.snapshots.pairing import DuplicateIds, Pair, Pairing, id_text, take
from unitdelta.snapshots.partitions import Partition, Partitions, Step
from unitdelta.snapshots.segment_columns import count_switched
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.total_rows import MOST_ROWS, TotalClues, warn_of_totals

_CHECK_ROWS = 1000  # from each snapshot
_MOST_LEVELS_CHECKED = 50  # of each column
_MOST_GAPS_CHECKED = 10  # of each column
_MOST_UNPAIRED = 100_000  # ids without a partner that are searched for near misses
_EXAMPLES = 7  # one more than a message lists, so that it can show that there are more
_WHOLE_NUMBER = r"\d[\d,]*|\d(\.\d+)?[eE]\+\d\d"


class Survey(NamedTuple):
    """What the rest of a run needs from the first pass."""

    units: dict[Step, int]  # the number of paired units, for each step that has any
    samples: list[pd.DataFrame]  # rows of each snapshot, on which models are checked
    input_samples: dict[Step, StepSample]  # larger and random, if a finding asked for those

    def sample(self, step: Step) -> Pair:
        """Set the samples of a step's snapshots side by side, repeating the shorter one.

        The two sides need not be the same units.
        """
        bg_sample = self.samples[step.bg]
        fg_sample = self.samples[step.fg]
        rows = np.arange(max(len(bg_sample), len(fg_sample)))
        bg = take(bg_sample, rows % len(bg_sample))
        fg = take(fg_sample, rows % len(fg_sample))
        return Pair(ids=bg[[]], bg=bg, fg=fg, segments=bg[[]])


# The next three are NamedTuples, which `merged` joins over the partitions field by field.


class _IdOverlap(NamedTuple):
    """How many ids the two snapshots of a step share, and some of those that only one has."""

    paired_units: int
    left_ids: pd.DataFrame
    entered_ids: pd.DataFrame

    @classmethod
    def of(cls, pairing: Pairing, most_unpaired: int) -> "_IdOverlap":
        """Count a pairing's units, and keep up to `most_unpaired` unpaired ids of each side."""
        left_ids = take(pairing.bg.ids, pairing.left[:most_unpaired])
        entered_ids = take(pairing.fg.ids, pairing.entered[:most_unpaired])
        return cls(len(pairing), left_ids, entered_ids)


class _Duplicates(NamedTuple):
    """The ids that appear more than once in a snapshot."""

    id_count: int
    examples: pd.DataFrame

    @classmethod
    def of(cls, snapshot: Snapshot) -> "_Duplicates":
        repeated = snapshot.ids[snapshot.ids.duplicated()].drop_duplicates()
        return cls(len(repeated), repeated[:_EXAMPLES])


class _Observations(NamedTuple):
    """What the pass saw. A partition that has duplicate ids reports nothing but those."""

    duplicates: list[_Duplicates] | None = None  # per snapshot
    overlaps: list[_IdOverlap] | None = None  # per step
    samples: list[pd.DataFrame] | None = None  # per snapshot
    total_clues: list[TotalClues] | None = None  # per snapshot, if none is too long for a report
    switched_units: int = 0  # that changed segment, over all steps
    input_samples: InputSamples | None = None


def survey(
    data: Partitions, steps: Sequence[Step], sampler: InputSampler | None, notes: Notes
) -> Survey:
    """Pair the rows for every step, and refuse or warn of whatever is wrong with the ids.

    A `sampler` is run on the way, which spares a cluster another pass over its partitions.
    """
    observe = partial(
        _observe,
        steps=steps,
        sampler=sampler,
        headers=[set(source.positions) for source in data.sources],
        partition_count=len(data.loaders),
        look_for_totals=max(data.rows) <= MOST_ROWS,
    )
    observed = data.gather(observe)
    if observed.duplicates:
        _refuse_duplicates(data.names, observed.duplicates)

    units = {}
    for step, overlap in zip(steps, observed.overlaps or (), strict=True):
        if step.is_reported:
            _check_overlap(overlap, data.names[step.bg], data.names[step.fg], notes)
        if overlap.paired_units:
            units[step] = overlap.paired_units
    if observed.switched_units:
        warning = _switch_warning(
            observed.switched_units, is_series=len(steps) > 1, has_ranges=bool(data.ranges)
        )
        notes.warn(warning)
    warn_of_totals(observed.total_clues or (), notes)
    input_samples = {}
    if sampler and observed.input_samples:
        input_samples = observed.input_samples.by_step(sampler.steps, data)
    return Survey(units, observed.samples or [], input_samples)


def _observe(
    partition: Partition,
    *,
    steps: Sequence[Step],
    sampler: InputSampler | None,
    headers: Sequence[Collection[str]],
    partition_count: int,
    look_for_totals: bool,
) -> _Observations:
    """Pair the rows of one partition for every step, and collect what is needed to check them.

    It supplies its share, one in `partition_count`, of the sample rows and of the ids without a
    partner. `headers` has each snapshot's column names.
    """
    snapshots = partition.snapshots
    try:
        pairings = [partition.pairing(step) for step in steps]
    except DuplicateIds:
        return _Observations(duplicates=[_Duplicates.of(snapshot) for snapshot in snapshots])

    most_unpaired = _MOST_UNPAIRED // partition_count
    overlaps = [_IdOverlap.of(pairing, most_unpaired) for pairing in pairings]
    sample_size = math.ceil(_CHECK_ROWS / partition_count)
    frames = [snapshot.frame for snapshot in snapshots]
    samples = [take(frame, rows_to_check(frame, sample_size)) for frame in frames]
    total_clues = None
    if look_for_totals:
        total_clues = [TotalClues.of(snapshot.ids, snapshot.frame) for snapshot in snapshots]
    return _Observations(
        overlaps=overlaps,
        samples=samples,
        total_clues=total_clues,
        switched_units=_switched_units(partition, steps, headers),
        input_samples=sampler(partition) if sampler else None,
    )


def _switched_units(
    partition: Partition, steps: Sequence[Step], headers: Sequence[Collection[str]]
) -> int:
    """Count the units that changed segment, over all steps. `headers` has one per snapshot."""
    by = partition.snapshots[0].segments.columns  # the first snapshot has them only under --total
    count = 0
    for step in steps:
        if step.is_reported:
            # A column that the background lacks is blank there, which is no change of segment.
            in_background = [name for name in by if name in headers[step.bg]]
            count += count_switched(partition.pairing(step), in_background)
    return count


def rows_to_check(frame: pd.DataFrame, most: int) -> Ints:
    """Pick the positions of at most `most` rows on which to try a model.

    Up to half are those likeliest to trip it: the first row with each label, and each column's
    first rows with a missing value. The rest are evenly spaced.
    """
    if len(frame) <= most:
        return np.arange(len(frame))
    telling = [np.empty(0, dtype=np.int64)]
    for _, column in frame.items():
        if column.dtype == "category":
            first_of_each_level = column.cat.codes.drop_duplicates().index.to_numpy()
            telling.append(first_of_each_level[:_MOST_LEVELS_CHECKED])
        if column.hasnans:
            gaps = np.flatnonzero(column.isna())
            telling.append(gaps[:_MOST_GAPS_CHECKED])
    telling_rows = np.concatenate(telling)[: most // 2]
    spaced_rows = np.linspace(0, len(frame) - 1, most - len(telling_rows)).astype(int)
    return np.union1d(telling_rows, spaced_rows)


def _refuse_duplicates(names: Sequence[str], duplicates: Sequence[_Duplicates]) -> None:
    """Raise for the first of the named snapshots in which an id appears more than once."""
    for name, (id_count, examples) in zip(names, duplicates, strict=True):
        if not id_count:
            continue
        appear = "appears" if id_count == 1 else "appear"
        ids = listing(id_text(examples[:_EXAMPLES]))
        raise UnitdeltaError(
            f"{counted(id_count, 'id')} {appear} more than once in "
            f"{name} (column {listing(examples.columns)}): {ids}.",
            "If the rows are transactions, add them up with --sum COL. If a unit needs several "
            "columns to identify it, repeat --id; if the file holds several periods, use "
            "--time. Otherwise remove the duplicates.",
        )


def _check_overlap(overlap: _IdOverlap, bg_name: str, fg_name: str, notes: Notes) -> None:
    """Raise if two snapshots have no ids in common, and warn of ids that nearly match."""
    near_miss = _near_miss(overlap, bg_name, fg_name)
    if not overlap.paired_units:
        raise UnitdeltaError(
            f"{bg_name} and {fg_name} have no ids in common. {near_miss or ''}".strip(),
            "Check --id. If the rows are different ones, use `unitdelta compare`.",
        )
    if near_miss:
        notes.warn(near_miss)


def _near_miss(overlap: _IdOverlap, bg_name: str, fg_name: str) -> str | None:
    """Word a warning if units that left and entered look like the same, spelled differently."""
    # An integer has only one spelling.
    if all(dtype.kind == "i" for dtype in overlap.left_ids.dtypes):
        return None
    left = {_loose_form(text): text for text in id_text(overlap.left_ids)}
    entered = {_loose_form(text): text for text in id_text(overlap.entered_ids)}
    lookalikes = [(left[form], entered[form]) for form in left if form in entered]
    if not lookalikes:
        return None
    bg_id, fg_id = min(lookalikes)
    return (
        f"Ids such as {bg_id} in {bg_name} and {fg_id} in {fg_name} "
        "differ only in case or in how a number is written, and count as different units."
    )


def _loose_form(text: str) -> Decimal | str:
    """Reduce an id to a form that ignores case, and is one for 0100000, 100,000 and R's 1e+05."""
    if re.fullmatch(_WHOLE_NUMBER, text):
        return Decimal(text.replace(",", ""))
    return text.casefold().lstrip("0")


def _switch_warning(units: int, *, is_series: bool, has_ranges: bool) -> str:
    """Word the warning that units changed segment."""
    when = ", over all steps" if is_series else ""
    warning = (
        f"{counted(units, 'unit')} changed segment{when}. A unit counts in its "
        "foreground segment at both ends, so a segment's starting total differs from the "
        "background's own subtotal."
    )
    # The advice does not suit --bins, where a segment is a range and not a column's value.
    if not has_ranges:
        warning += " To keep the subtotals, add the --by columns to --id, beside the present id."
    return warning
