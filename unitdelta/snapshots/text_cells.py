"""Read text as numbers, flags or dates, and give a clear error where that would be a guess."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, shorten
from unitdelta.snapshots import numerals
from unitdelta.snapshots.dates import DATELIKE, is_iso, iso_times, readings_by_format
from unitdelta.snapshots.labels import all_match, blank_as_null, matching
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source

# Words for a missing value, but only among numbers, flags and dates. Among labels, NA is Namibia.
MISSING_MARKERS = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", ".", "\\n")

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula whose result the workbook lacks
SUBTOTAL = "#SUBTOTAL!"  # stands for a formula that adds up other rows of its own column

# The label of a row of totals, in several languages.
TOTAL_LABEL = (
    r"(?i)(^|[^a-z])((sub|grand|sous)?-?total(s|e|es|en|t)?|(sub)?totaal|sum|suma|summa|somme"
    r"|(zwischen|gesamt)?summe|(ins)?gesamt|(gesamt|teil)?ergebnis|razem)($|[^a-z])"
    r"|^\s*all\s*$|итог|всего|[合小総总][計计]|汇总"
)

# A number with a short unit after it, as in 5 kg, or before it, as in kr 5,50.
_QUANTITY = (
    r"[-+]?\d[\d.,\s]*?\s?(?P<after>[^\W\d_]{1,4}([./][^\W\d_]{0,3})?)"
    r"|(?P<before>[^\W\d_]{1,3}\.?)\s[-+]?\d[\d\s]*[.,][\d.,]+"
)
_LABELS_SEARCHED_FOR_UNITS = 1000
_FEWEST_WITH_UNIT = 3
_FLAG = "(?i)^(true|false)$"
_SPREADSHEET_ERROR = r"^(#[A-Z/0]+[!?]|#{3,}|Err:\d+)$"


class _Example(NamedTuple):
    """A cell to quote in a message, and the snapshot that has it."""

    source: Source
    cell: str


def bad_cell(source: Source, name: str, value: object, fault: str, fix: str) -> UnitdeltaError:
    """Make the error about one `value` of the column `name`. `fault` ends its sentence."""
    shown = shorten(str(value), 60)
    return UnitdeltaError(f"{source.name}, column {name}: '{shown}' {fault}.", fix)


def refuse_total_among(misfits: pa.ChunkedArray, source: Source, name: str) -> None:
    """Raise if any of these cells, which do not fit their column, is a word such as Total.

    A row of totals is then the real cause, and makes a better message than the wrong type.
    """
    totals = matching(misfits, TOTAL_LABEL)
    if len(totals):
        raise bad_cell(source, name, totals[0], "looks like a row of totals", "Remove that row.")


def markers_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put null in place of each word for a missing value, such as NA."""
    is_marker = pc.is_in(pc.utf8_lower(text), pa.array(MISSING_MARKERS))
    return pc.if_else(is_marker, None, text)


def interpret(text: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    """Read a column of text as flags, dates or numbers, or give it back if it holds labels.

    Most of the cells decide the type, and any cell that does not fit it is an error.
    """
    tally = pc.value_counts(text)
    tally = tally.filter(markers_as_null(tally.field("values")).is_valid())
    distinct = tally.field("values")
    row_counts = tally.field("counts")
    if not len(distinct):
        return pa.chunked_array([pa.nulls(len(text))])

    _refuse_formulas(distinct, source, name)
    if all_match(distinct, _FLAG):
        return pc.equal(pc.utf8_lower(markers_as_null(text)), "true")
    if _mostly_match(distinct, row_counts, DATELIKE):
        return as_dates(markers_as_null(text), source, name)
    if _mostly_match(distinct, row_counts, numerals.NUMBERLIKE):
        return _as_numbers(markers_as_null(text), source, name)

    errors = matching(distinct, _SPREADSHEET_ERROR)
    if len(errors):
        raise bad_cell(source, name, errors[0].as_py(), "is a spreadsheet error", "Correct it.")
    return text


def _mostly_match(distinct: pa.Array, row_counts: pa.Array, pattern: str) -> bool:
    """Whether at least half of the distinct values match, or at least half of the rows.

    `row_counts` says how many rows have each of the `distinct` values.
    """
    matches = pc.match_substring_regex(distinct, pattern)
    if 2 * matches.true_count >= len(distinct):
        return True
    matching_rows = pc.sum(row_counts.filter(matches), min_count=0).as_py()
    all_rows = pc.sum(row_counts).as_py()
    return 2 * matching_rows >= all_rows


def _refuse_formulas(distinct: pa.Array, source: Source, name: str) -> None:
    """Refuse a column in which the workbook's reader marked a formula that is no data."""
    if pc.index(distinct, UNCALCULATED).as_py() >= 0:
        raise UnitdeltaError(
            f"{source.name}, column {name} has formulas that were never calculated.",
            "Open the workbook in a spreadsheet program and save it again.",
        )
    if pc.index(distinct, SUBTOTAL).as_py() >= 0:
        raise UnitdeltaError(
            f"{source.name}, column {name} has a formula that adds up other rows of that column.",
            "Remove each row of totals or subtotals, which would count the others twice.",
        )


def _as_numbers(written: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    """Read numbers that may have a unit, thousands separators or a decimal comma."""
    unit = unit_of(name, [written], [source])
    text = numerals.bare_digits(written, unit)

    # A workbook mixes cells typed as text with true numbers, which are always written with a point.
    # Only the text can show the decimal mark, and the numbers are then rewritten with that mark.
    is_true_number = numerals.are_true_numbers(written, source.notation)
    typed = text.filter(pc.invert(is_true_number))
    notation = numerals.column_notation(typed, unit, source.notation)
    mark = notation.mark
    if source.notation.has_true_numbers:
        text = pc.if_else(is_true_number, pc.replace_substring(text, ".", mark), text)

    is_well_formed = numerals.are_well_formed(text, mark)
    _refuse_malformed(written.filter(pc.invert(is_well_formed)), source, name)
    _refuse_if_ambiguous(typed, notation, source, name)

    text = numerals.without_separators(text, mark)
    text = pc.replace_substring(text, ",", ".")
    return numerals.cast_to_numbers(text, unit)


def _refuse_malformed(malformed: pa.ChunkedArray, source: Source, name: str) -> None:
    """Refuse a numeric column, if it has any of these cells that are no numbers."""
    if not len(malformed):
        return
    refuse_total_among(malformed, source, name)
    fault = "is not a plain number, though the column is numeric"
    fix = (
        "Correct it or leave it blank. For a decimal comma, use --decimal ','; "
        f"if these are labels, use --categorical '{name}'."
    )
    raise bad_cell(source, name, malformed[0].as_py(), fault, fix)


def _refuse_if_ambiguous(
    text: pa.ChunkedArray, notation: Notation, source: Source, name: str
) -> None:
    """Refuse a column of numbers like 1,234, if nothing settles which reading is meant."""
    example = numerals.ambiguous_example(text, notation)
    if example is None:
        return
    if notation.given:
        fix = (
            f"The file's other numbers contradict --decimal '{notation.given}'. "
            "Write them all one way, or --ignore the odd column."
        )
    else:
        fix = "Name the decimal mark: --decimal . or --decimal ,"
    raise bad_cell(source, name, example, "could have a decimal mark or a thousands separator", fix)


def unit_of(name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]) -> str | None:
    """Find the one currency of these numbers, or % if they all have that. A mixture is an error."""
    examples: dict[str, _Example] = {}
    for column, source in zip(columns, sources, strict=True):
        cells = blank_as_null(column.cast(pa.string()))
        cells = markers_as_null(cells).drop_null()
        # The unit "" stands for a bare number.
        for unit, cell in numerals.unit_examples(cells).items():
            examples.setdefault(unit, _Example(source, cell))
    if "%" not in examples:
        examples.pop("", None)  # a bare number may stand among amounts, but not among percentages
    if len(examples) > 1:
        raise _mixed_units(name, examples)
    return next(iter(examples), None)


def _mixed_units(name: str, examples: Mapping[str, _Example]) -> UnitdeltaError:
    """Make the error about a column with several units, from an example of each."""
    first, second, *_ = examples.values()
    mixture = "percentages with other numbers" if "%" in examples else "currencies"
    fault = f"and '{first.cell}' mix {mixture}"
    fix = f"Convert them to one unit, or use --ignore '{name}'."
    return bad_cell(second.source, name, second.cell, fault, fix)


def example_with_unit(labels: Sequence[str]) -> str | None:
    """Find an example, if most of these labels are numbers in one unit, as in 5 kg."""
    sample = labels[:_LABELS_SEARCHED_FOR_UNITS]
    matches = (re.fullmatch(_QUANTITY, label) for label in sample)
    quantities = [match for match in matches if match]
    uses = Counter(quantity["after"] or quantity["before"] for quantity in quantities)
    most_uses = max(uses.values(), default=0)
    if most_uses >= _FEWEST_WITH_UNIT and 2 * most_uses > len(sample):
        return quantities[0].group()
    return None


def as_dates(text: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    """Read a column of dates or times that all have one format. Zoned times are moved to UTC."""
    distinct = pc.unique(text).drop_null()
    _refuse_words_among_dates(distinct, source, name)

    cells = distinct.to_pandas()
    given_format = source.notation.date_format
    expected_form = "the form of the others"
    if is_iso(distinct):
        readings = {"": iso_times(cells).dt.tz_localize(None)}
    else:
        readings = readings_by_format(cells, given_format)
        if given_format:
            expected_form = f"the form {given_format}"

    times = _only_reading(cells, readings, expected_form, source, name)
    distinct_times = pa.chunked_array([pa.array(times)])
    return distinct_times.take(pc.index_in(text, distinct))


def _refuse_words_among_dates(distinct: pa.Array, source: Source, name: str) -> None:
    """Refuse a column of dates that also has a word, such as Total or pending."""
    is_datelike = pc.match_substring_regex(distinct, DATELIKE)
    misfits = distinct.filter(pc.invert(is_datelike))
    refuse_total_among(misfits, source, name)
    # With --date-format, a cell may be a date in a form that the pattern does not know.
    if not len(misfits) or source.notation.date_format:
        return
    example = misfits[0].as_py()
    # A cell with a digit may be a date in another form, which is reported once the dates are read.
    if not re.search(r"\d", example):
        fix = f"Correct it or leave it blank or, if these are labels, use --categorical '{name}'."
        raise bad_cell(source, name, example, "is no date, though the column holds dates", fix)


def _only_reading(
    cells: pd.Series,
    readings: Mapping[str, pd.Series],
    expected_form: str,
    source: Source,
    name: str,
) -> pd.Series:
    """Give the times that `cells` mean, or raise if that is not clear.

    `readings` maps each possible date format to the times that it gives. They must all agree, and
    leave no cell unread. `expected_form` is what the error about an unread cell calls the format.
    """
    fix = (
        f"Give --date-format, as in '%d/%m/%Y', or use --ignore '{name}' or --categorical '{name}'."
    )
    first_format, times = next(iter(readings.items()))
    if times.hasnans:
        unread = cells[times.isna()]
        raise bad_cell(source, name, unread.iloc[0], f"is no date in {expected_form}", fix)
    for other_format, other_times in readings.items():
        differs = other_times != times
        if differs.any():
            fault = f"could be read two ways, as {first_format} or {other_format}"
            raise bad_cell(source, name, cells[differs].iloc[0], fault, fix)
    return times
