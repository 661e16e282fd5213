"""Catch the subtotal rows of a report, which would count every other row twice.

A word such as Total makes a row a suspect, and arithmetic confirms it: a company may be called
Total, but its revenue is not that of the rows above it.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.cells import TOTAL_LABEL, bad_cell
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.totals import MOST_ROWS

_AVERAGE_LABEL = r"(?i)\S\s+(average|mean|avg|mittelwert|moyenne)$"  # as in North Average
_ROWS_OF_LONG_FILE = 20_000  # subtotals recur, so a long file shows them in its first rows
_LARGEST_PARQUET = 2**24  # bytes; a larger file is no report, and its unread columns cost time
_ROUNDING = 1e-3
_MOST_LEVELS = 4  # of subtotals within subtotals


def refuse_subtotals(source: Source, trusted: Sequence[str]) -> None:
    """`trusted` are the columns that the user said hold labels."""
    if source.format == "parquet" and (source.size or 0) > _LARGEST_PARQUET:
        return
    source = _first_rows(source)
    for name, labels in _text_columns(source):
        if find(name, trusted):
            continue
        for pattern, confirms in ((TOTAL_LABEL, _are_sums), (_AVERAGE_LABEL, _are_means)):
            suspects = pc.match_substring_regex(labels, pattern).fill_null(False).to_numpy()
            if suspects.any() and any(confirms(values, suspects) for values in _numbers(source)):
                raise bad_cell(
                    source,
                    name,
                    labels[int(suspects.argmax())],
                    "looks like a row of totals, which would count other rows twice",
                    f"Remove such rows or, if they are units, use --categorical '{name}'.",
                )


def _first_rows(source: Source) -> Source:
    if source.rows <= MOST_ROWS:
        return source
    rows = _ROWS_OF_LONG_FILE
    return replace(source, rows=rows, read=lambda position: source.read(position)[:rows])


def _text_columns(source: Source) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Even those that the run does not read, since a subtotal's label may stand in any."""
    for name in source.positions:
        if source.type_of(name) not in (pa.string(), pa.large_string()):
            continue
        with contextlib.suppress(UnitdeltaError):
            column = source.column(name)
            if is_text(column) and not _are_all_numbers(column):
                yield name, column


def _are_all_numbers(text: pa.ChunkedArray) -> bool:
    """Far quicker than a search for words, on the many columns of a CSV that have none."""
    return all(_has_no_letters(chunk) for chunk in text.chunks)


def _has_no_letters(text: pa.Array) -> bool:
    characters = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return characters.max(initial=0) < ord("A")


def _numbers(source: Source) -> Iterator[Floats]:
    """Each column that can be read as numbers, with 0 for a gap."""
    for name in source.positions:
        with contextlib.suppress(UnitdeltaError):
            yield np.nan_to_num(numbers_in(name, source, None), posinf=0, neginf=0)


def _are_sums(values: Floats, suspects: Bools) -> bool:
    """Whether the suspects add up the other rows, in whatever order or block by block."""
    others = values[~suspects]
    levels = np.arange(1, min(_MOST_LEVELS, suspects.sum()) + 1)
    if np.count_nonzero(others) > 1 and _close(values[suspects].sum(), levels * others.sum()).any():
        return True
    for step in (1, -1):  # a subtotal stands below its rows, or above them
        claimed, sums, sizes = _blocks(values[::step], suspects[::step])
        matches = _close(claimed, sums)
        if 2 * matches.sum() > len(matches) and (sizes[matches] > 1).any():
            return True
    return False


def _are_means(values: Floats, suspects: Bools) -> bool:
    """A value is some rows' mean by chance far more often, so every suspect has to be one."""
    for step in (1, -1):
        claimed, sums, sizes = _blocks(values[::step], suspects[::step])
        varied = len(np.unique(claimed)) > 1 and (sizes > 1).sum() > 1
        if varied and _close(claimed, sums / sizes).all() and not _repeats(values, suspects):
            return True
    return False


def _repeats(values: Floats, suspects: Bools) -> bool:
    """Whether each suspect only repeats a neighbour's value, as in a sorted column of years."""
    is_repeat = (values == np.roll(values, 1)) | (values == np.roll(values, -1))
    return bool(is_repeat[suspects].all())


def _blocks(values: Floats, suspects: Bools) -> tuple[Floats, Floats, Ints]:
    """Each suspect's value, with the sum and the count of the values since the suspect before.

    Zeros do not count, and a suspect that is 0 or follows nothing but zeros is left out.
    """
    claimed = values[suspects]
    block = np.cumsum(suspects)[~suspects]
    others = values[~suspects]
    sums = np.bincount(block, others, len(claimed) + 1)[:-1]
    sizes = np.bincount(block[others != 0], minlength=len(claimed) + 1)[:-1]
    telling = (claimed != 0) & (sizes > 0)
    return claimed[telling], sums[telling], sizes[telling]


def _close(claimed: Floats, computed: Floats) -> Bools:
    return (claimed != 0) & (abs(claimed - computed) <= _ROUNDING * abs(claimed))


def warn_of_unnamed_subtotals(
    ids: pd.DataFrame, frame: pd.DataFrame, source: Source, notes: Notes
) -> None:
    """A pivot table heads each group with its name alone. Without a word, this is only likely."""
    if source.format != "csv" or len(frame) > MOST_ROWS:
        return
    for name, column in frame.select_dtypes("number").items():
        values = np.nan_to_num(column.to_numpy(np.float64))
        heads = _heads_of_groups(values)
        feet = [len(values) - 1 - row for row in reversed(_heads_of_groups(values[::-1]))]
        if rows := heads or feet:
            units = (" / ".join(map(str, ids.iloc[row])) for row in rows)
            notes.warn(
                f"In {source.name}, the {name} of {listing(units, 4)} is each time the sum of the "
                "rows next to it. If those are subtotals, remove them: they count the others twice."
            )
            return


def _heads_of_groups(values: Floats) -> list[int]:
    """The rows that each sum the rows up to the next, if the whole column is made up so."""
    if len(values) < 6 or values.min() < 0:
        return []
    running = np.cumsum(values)
    heads, sizes, row = [], [], 0
    while row < len(values):
        target = running[row] + values[row]
        last = np.searchsorted(running, target + 1e-6 * values[row], side="right") - 1
        if last == row or not np.isclose(running[last] - running[row], values[row], rtol=1e-6):
            return []
        heads.append(row)
        sizes.append(np.count_nonzero(values[row + 1 : last + 1]))
        row = int(last) + 1
    real_groups = sum(size > 1 for size in sizes)
    return heads if real_groups > 1 and 2 * real_groups >= len(heads) else []
