"""Catch the subtotal rows of a report, which would count every other row twice.

A word such as Total makes a row a suspect, and the numbers that the run reads confirm it: a
company may be called Total, but its revenue is not that of the rows above it. What is certain
stops the run, and what could be chance is a warning.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, listing, shorten
from unitdelta.notes import Notes
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.names import find
from unitdelta.snapshots.pivot_groups import subtotal_rows
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.subtotal_evidence import Evidence, evidence_of_means, evidence_of_sums
from unitdelta.snapshots.text_cells import TOTAL_LABEL, bad_cell
from unitdelta.snapshots.total_rows import MOST_ROWS

_AVERAGE_LABEL = r"(?i)\S\s+(average|mean|avg|mittelwert|moyenne)$"  # as in North Average
_FIRST_ROWS = 20_000  # subtotals recur, so a long file shows them in its first rows
_MOST_SUBTOTALS = 0.5  # of the rows; more blanks than that are just a column with gaps
_LONGEST_PIVOT = 2_000  # rows
_LARGEST_PARQUET = 2**24  # bytes; a larger file is no report, and its unread columns cost time
_ADVICE = "If those are subtotals, remove them: they count other rows twice."


def check_subtotals(
    source: Source, used: Collection[str], trusted: Collection[str], notes: Notes
) -> None:
    """Refuse a snapshot that has subtotal rows, or warn if it only seems to.

    `used` are the columns whose values the run uses, and `trusted` the user's --categorical.
    """
    # Under --sum, look at the rows as they were before they were added up.
    source = source.before_sum or source
    # So large a file is no report, and reading its unused columns would cost time.
    if source.format == "parquet" and (source.size or 0) > _LARGEST_PARQUET:
        return
    source = _rows_to_check(source)
    # Most files have no suspect, so their numbers are parsed only when one turns up.
    numbers = cache(lambda: _numbers(source, used))
    warnings = [
        _check_column(source, name, labels, numbers)
        for name, labels in _text_columns(source)
        if not find(name, trusted)
    ]
    first_warning = next(filter(None, warnings), None)
    warning = first_warning or _pivot_warning(source, numbers)
    if warning:
        notes.warn(f"{warning} {_ADVICE}")


def _check_column(
    source: Source, name: str, labels: pa.ChunkedArray, numbers: Callable[[], dict[str, Floats]]
) -> str | None:
    """Raise if these labels certainly mark subtotals, and word a warning if they may.

    `numbers` gives the numeric columns that can bear the labels out.
    """

    def evidence(suspects: Bools, weigh: Callable[[Floats, Bools], Evidence]) -> Evidence:
        if not suspects.any():
            return Evidence.NONE
        strengths = [weigh(values, suspects) for values in numbers().values()]
        return max(strengths, default=Evidence.NONE)

    for pattern, weigh in ((TOTAL_LABEL, evidence_of_sums), (_AVERAGE_LABEL, evidence_of_means)):
        suspects = _matching(labels, pattern)
        strength = evidence(suspects, weigh)
        example = labels[int(suspects.argmax())].as_py()
        if strength == Evidence.CERTAIN:
            fault = "looks like a row of totals, which would count other rows twice"
            fix = f"Remove such rows or, if they are units, use --categorical '{name}'."
            raise bad_cell(source, name, example, fault, fix)
        if strength == Evidence.LIKELY:
            return f"In {source.name}, rows such as '{shorten(example, 60)}' seem to sum others."
    # SQL's ROLLUP leaves the label of a subtotal blank.
    blanks = pc.equal(labels, "").fill_null(True).to_numpy()
    are_few_enough = blanks.mean() <= _MOST_SUBTOTALS
    if are_few_enough and evidence(blanks, evidence_of_sums) == Evidence.CERTAIN:
        return f"In {source.name}, the rows with no {name} sum the others."
    return None


def _pivot_warning(source: Source, numbers: Callable[[], dict[str, Floats]]) -> str | None:
    """Word a warning if a column of numbers is laid out like a pivot table's.

    Such a table heads each group with its name alone, so only the numbers can tell.
    """
    # A pivot table is short, and comes as a CSV or a workbook, which both have this format.
    if source.format != "csv" or source.rows > _LONGEST_PIVOT:
        return None
    for name, values in numbers().items():
        rows = subtotal_rows(values)
        if rows:
            listed = listing((row + 1 for row in rows), 4)
            return f"In {source.name}, the {name} of data rows {listed} sums the rows beside each."
    return None


def _rows_to_check(source: Source) -> Source:
    """Cut a long source to its first rows, in which subtotals usually show, since they recur.

    If no label there looks like a total, they may all stand at the end. The source is then kept
    whole, unless it is too long to be a report.
    """
    if source.rows <= _FIRST_ROWS:
        return source

    def read_first_rows(position: int) -> pa.ChunkedArray:
        return source.read(position)[:_FIRST_ROWS]

    first = replace(source, rows=_FIRST_ROWS, read=read_first_rows)
    has_suspects = any(_matching(labels, TOTAL_LABEL).any() for _, labels in _text_columns(first))
    return first if has_suspects or source.rows > MOST_ROWS else source


def _matching(labels: pa.ChunkedArray, pattern: str) -> Bools:
    return pc.match_substring_regex(labels, pattern).fill_null(False).to_numpy()


def _text_columns(source: Source) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield each column that has words, used or not: a subtotal's label may stand in any."""
    for name in source.positions:
        if source.type_of(name) not in (pa.string(), pa.large_string()):
            continue
        column = source.column_if_readable(name)
        if column is not None and is_text(column) and any(map(_has_letters, column.chunks)):
            yield name, column


def _has_letters(text: pa.Array) -> bool:
    """Whether any byte could be a letter. This rules out a CSV's numbers faster than a search."""
    _validity, _offsets, text_bytes = text.buffers()
    characters = np.frombuffer(text_bytes or b"", np.uint8)
    # Digits, signs, points and commas all come before A, and every byte beyond ASCII after it.
    return characters.max(initial=0) >= ord("A")


def _numbers(source: Source, names: Collection[str]) -> dict[str, Floats]:
    """Read those of the named columns that hold numbers, with 0 for a gap."""
    columns = {}
    present = [name for name in dict.fromkeys(names) if name in source.positions]
    for name in present:
        with contextlib.suppress(UnitdeltaError):  # the reading itself will report that
            columns[name] = np.nan_to_num(numbers_in(name, source, None), posinf=0, neginf=0)
    return columns
