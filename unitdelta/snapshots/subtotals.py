"""Catch the subtotal rows of a report, which would count every other row twice.

A word such as Total makes a row a suspect, and the numbers that the run reads confirm it: a
company may be called Total, but its revenue is not that of the rows above it. What is certain
stops the run, and what could be chance is a warning.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, listing, shorten
from unitdelta.notes import Notes
from unitdelta.snapshots.cells import TOTAL_LABEL, bad_cell
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.names import find
from unitdelta.snapshots.pivot_groups import subtotal_rows
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.totals import MOST_ROWS

_AVERAGE_LABEL = r"(?i)\S\s+(average|mean|avg|mittelwert|moyenne)$"  # as in North Average
_FIRST_ROWS = 20_000  # subtotals recur, so a long file shows them in its first rows
_LONGEST_PIVOT = 2_000  # rows
_LARGEST_PARQUET = 2**24  # bytes; a larger file is no report, and its unread columns cost time
_ROUNDING = 1e-3
_MOST_LEVELS = 4  # of subtotals within subtotals
_MANY_MATCHES = 5  # too many for chance, wherever they stand
_ADVICE = "If those are subtotals, remove them: they count other rows twice."


class _Evidence(IntEnum):
    """How strongly a column of numbers says that the suspects are subtotals."""

    NONE = 0
    LIKELY = 1
    CERTAIN = 2


def check_subtotals(
    source: Source, read: Collection[str], trusted: Collection[str], notes: Notes
) -> None:
    """`read` are the columns whose values the run uses, and `trusted` the user's --categorical."""
    source = source.lines or source
    if source.format == "parquet" and (source.size or 0) > _LARGEST_PARQUET:
        return
    source = _rows_to_check(source)
    numbers = cache(lambda: _numbers(source, read))
    warnings = [
        _check_column(source, name, labels, numbers)
        for name, labels in _text_columns(source)
        if not find(name, trusted)
    ]
    if warning := next(filter(None, warnings), None) or _pivot_warning(source, numbers):
        notes.warn(f"{warning} {_ADVICE}")


def _check_column(
    source: Source, name: str, labels: pa.ChunkedArray, numbers: Callable[[], dict[str, Floats]]
) -> str | None:
    """Raises if these labels certainly mark subtotals, and gives a warning if they may."""

    def evidence(suspects: Bools, weigh: Callable[[Floats, Bools], _Evidence]) -> _Evidence:
        columns = numbers().values() if suspects.any() else ()
        return max((weigh(values, suspects) for values in columns), default=_Evidence.NONE)

    for pattern, weigh in ((TOTAL_LABEL, _evidence_of_sums), (_AVERAGE_LABEL, _evidence_of_means)):
        suspects = _matching(labels, pattern)
        strength = evidence(suspects, weigh)
        example = labels[int(suspects.argmax())].as_py()
        if strength == _Evidence.CERTAIN:
            fault = "looks like a row of totals, which would count other rows twice"
            fix = f"Remove such rows or, if they are units, use --categorical '{name}'."
            raise bad_cell(source, name, example, fault, fix)
        if strength == _Evidence.LIKELY:
            return f"In {source.name}, rows such as '{shorten(example, 60)}' seem to sum others."
    # SQL's ROLLUP leaves the label of a subtotal blank.
    blanks = pc.equal(labels, "").fill_null(True).to_numpy()
    if evidence(blanks, _evidence_of_sums) == _Evidence.CERTAIN:
        return f"In {source.name}, the rows with no {name} sum the others."
    return None


def _pivot_warning(source: Source, numbers: Callable[[], dict[str, Floats]]) -> str | None:
    """A pivot table heads each group with its name alone, so only the numbers can tell."""
    if source.format != "csv" or source.rows > _LONGEST_PIVOT:
        return None
    for name, values in numbers().items():
        if rows := subtotal_rows(values):
            places = listing((row + 1 for row in rows), 4)
            return f"In {source.name}, the {name} of data rows {places} sums the rows beside each."
    return None


def _rows_to_check(source: Source) -> Source:
    """The first rows, unless the subtotals could all stand at the end of a report."""
    if source.rows <= _FIRST_ROWS:
        return source
    first = replace(source, rows=_FIRST_ROWS, read=lambda place: source.read(place)[:_FIRST_ROWS])
    has_suspects = any(_matching(labels, TOTAL_LABEL).any() for _, labels in _text_columns(first))
    return first if has_suspects or source.rows > MOST_ROWS else source


def _matching(labels: pa.ChunkedArray, pattern: str) -> Bools:
    return pc.match_substring_regex(labels, pattern).fill_null(False).to_numpy()


def _text_columns(source: Source) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Even those that the run does not read, since a subtotal's label may stand in any."""
    for name in source.positions:
        if source.type_of(name) not in (pa.string(), pa.large_string()):
            continue
        with contextlib.suppress(UnitdeltaError):
            column = source.column(name)
            if is_text(column) and any(map(_has_letters, column.chunks)):
                yield name, column


def _has_letters(text: pa.Array) -> bool:
    """Far quicker than a search for words, on the many columns of a CSV that hold numbers."""
    characters = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return characters.max(initial=0) >= ord("A")


def _numbers(source: Source, names: Collection[str]) -> dict[str, Floats]:
    """Those of the columns that can be read as numbers, with 0 for a gap."""
    columns = {}
    for name in filter(source.positions.__contains__, dict.fromkeys(names)):
        with contextlib.suppress(UnitdeltaError):  # the reading itself will report that
            columns[name] = np.nan_to_num(numbers_in(name, source, None), posinf=0, neginf=0)
    return columns


@dataclass(frozen=True)
class _Blocks:
    """Each suspect, beside the rows between it and the suspect before it."""

    claimed: Floats  # the suspects' own values
    sums: Floats
    sizes: Ints  # the number of values that are not 0
    ends_the_file: bool  # as a report's last subtotal does

    @classmethod
    def of(cls, values: Floats, suspects: Bools) -> "_Blocks":
        """A suspect that is 0, or follows nothing but zeros, tells nothing and is left out."""
        claimed = values[suspects]
        others = values[~suspects]
        block_of = np.cumsum(suspects)[~suspects]
        sums = np.bincount(block_of, others, len(claimed) + 1)[:-1]
        sizes = np.bincount(block_of[others != 0], minlength=len(claimed) + 1)[:-1]
        telling = (claimed != 0) & (sizes > 0)
        return cls(claimed[telling], sums[telling], sizes[telling], bool(suspects[-1]))

    @classmethod
    def both_ways(cls, values: Floats, suspects: Bools) -> tuple["_Blocks", "_Blocks"]:
        """A subtotal stands below its rows, or above them."""
        return cls.of(values, suspects), cls.of(values[::-1], suspects[::-1])

    def evidence_of_sums(self) -> _Evidence:
        matches = _close(self.claimed, self.sums)
        most_match = 2 * matches.sum() > len(matches) and (self.sizes[matches] > 1).any()
        is_regular = matches.sum() >= _MANY_MATCHES or (matches.sum() > 1 and self.ends_the_file)
        if most_match and is_regular:
            return _Evidence.CERTAIN
        # Rounded figures come near their subtotal, and suppressed ones leave it larger.
        all_near = (self.sums > 0).all() and (self.claimed >= 0.9 * self.sums).all()
        if most_match or (all_near and (self.sizes > 1).sum() > 1 and self.ends_the_file):
            return _Evidence.LIKELY
        return _Evidence.NONE

    def are_means(self) -> bool:
        """A value is some rows' mean by chance far more often, so every suspect has to be one."""
        varied = len(np.unique(self.claimed)) > 1 and (self.sizes > 1).sum() > 1
        all_match = bool(_close(self.claimed, self.sums / self.sizes).all())
        return bool(varied) and self.ends_the_file and all_match


def _evidence_of_sums(values: Floats, suspects: Bools) -> _Evidence:
    """Whether the suspects add up all the other rows, in whatever order, or block by block."""
    others = values[~suspects]
    for depth in range(1, min(_MOST_LEVELS, suspects.sum()) + 1):
        # Subtotals are fewer than the rows that they sum, where two halves may just be equal.
        are_few = 1.5 * np.count_nonzero(values[suspects]) <= depth * np.count_nonzero(others)
        if are_few and _close(values[suspects].sum(), depth * others.sum()):
            return _Evidence.CERTAIN
    return max(blocks.evidence_of_sums() for blocks in _Blocks.both_ways(values, suspects))


def _evidence_of_means(values: Floats, suspects: Bools) -> _Evidence:
    # In a sorted column of years, every row is the mean of the rows beside it.
    repeats = (values == np.roll(values, 1)) | (values == np.roll(values, -1))
    if repeats[suspects].all():
        return _Evidence.NONE
    found = any(blocks.are_means() for blocks in _Blocks.both_ways(values, suspects))
    return _Evidence.CERTAIN if found else _Evidence.NONE


def _close(claimed: Floats, computed: Floats) -> Bools:
    return (claimed != 0) & (abs(claimed - computed) <= _ROUNDING * abs(claimed))
