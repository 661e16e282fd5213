"""The ways in which people write numbers, such as 1,234.5, 1.234,5 €, (300) and 12%.

These functions recognise and rewrite text. Refusing a cell is left to text_cells.py.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.labels import all_match, blank_as_null, matching
from unitdelta.snapshots.notation import THOUSANDS_BESIDE, TWO_READINGS, Notation

# Whatever was probably meant as a number, including much that cannot be read as one, such as <5.
NUMBERLIKE = (
    r"(?i)^[-+\x{2212}(<>~=']?\s*(\p{Sc}|usd|eur|gbp|chf|r\$)?\s*[-+\x{2212}(]?"
    r"([.,]?\d[\d.,'\x{2019}\p{Zs}]*(e[-+]?\d+)?|inf|infinity|\x{221e})"
    r"\)?\p{Zs}*(%|\p{Sc}|usd|eur|gbp|chf)?[-)]?$"
)

# A number with the decimal mark M, whose thousands may be separated by any character of T.
_WELL_FORMED = r"^[-+]?(\d+|[1-9]\d{0,2}([T]\d{3})+)?(M\d*)?([eE][-+]?\d+)?$"
_SPACES_AND_APOSTROPHES = "\u00a0\u202f\u2009 '\u2019"  # these separate thousands in any notation
_UNIT = r"(?i:r\$|usd|eur|gbp|chf)|\p{Sc}|%"
_CURRENCY_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
_ACCOUNTING_ZERO = r"^\p{Sc}\p{Zs}*-$|^-\p{Zs}*\p{Sc}$"  # Excel shows a dash beside the currency
_ACCOUNTING_NEGATIVE = r"^\(\s*([\d.,][^()]*?)\s*\)$|^([\d.,][^-]*)-$"  # (300) or 300-
_TRIAL_CELLS = 64  # tried before the whole column, which they usually rule out
_CELLS_FOR_NOTATION = 1000


def plain_numbers(text: pa.ChunkedArray, notation: Notation) -> pa.ChunkedArray | None:
    """Read the common case, numbers such as -1234.5, in one cast. Give None for any other text."""
    point_is_certain = notation.mark == "." and "." not in notation.doubtful_marks
    if not point_is_certain:  # the cast would read 1.234 as a fraction, where it may mean 1234
        return None
    text = blank_as_null(text)
    try:
        # A cast that fails still visits every cell, so the first few are tried on their own.
        text.slice(0, _TRIAL_CELLS).cast(pa.float64())
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return _whole_if_written_so(text, numbers)


def unit_examples(cells: pa.ChunkedArray) -> dict[str, str]:
    """Map each currency or % in these cells to the first cell that has it. "" stands for none."""
    matches = pc.extract_regex(cells, f"(?P<unit>{_UNIT})")
    units = pc.struct_field(matches, 0).fill_null("")
    examples: dict[str, str] = {}
    for unit in pc.unique(units).to_pylist():
        first_row = pc.index(units, unit).as_py()
        symbol = _CURRENCY_SYMBOLS.get(unit.upper(), unit.upper())
        examples.setdefault(symbol, cells[first_row].as_py())
    return examples


def bare_digits(written: pa.ChunkedArray, unit: str | None) -> pa.ChunkedArray:
    """Take the column's `unit` off each number, and write every minus as a leading hyphen.

    The unit is a currency or %. Accountants' forms are rewritten too: $ - as 0, and (300) or 300-
    as -300.
    """
    text = pc.replace_substring(written, "\N{MINUS SIGN}", "-")
    if unit:
        text = pc.replace_substring_regex(text, _ACCOUNTING_ZERO, "0")
        text = pc.replace_substring_regex(text, rf"[\s\p{{Zs}}]*(?:{_UNIT})[\s\p{{Zs}}]*", "")
    # Group 1 has the digits of (300), and group 2 those of 300-. The other one is empty.
    return pc.replace_substring_regex(text, _ACCOUNTING_NEGATIVE, r"-\1\2")


def are_true_numbers(written: pa.ChunkedArray, notation: Notation) -> pa.ChunkedArray:
    """Flag the cells with a fraction that a workbook stored as numbers, and not as text.

    Those are written with a point, whatever decimal mark the text cells use. They never look like
    1.234, which could mean 1234, since the workbook's reader writes that number as 1.2340.
    """
    if not notation.has_true_numbers:
        return pa.chunked_array([pa.repeat(False, len(written))])
    has_point = pc.match_substring_regex(written, r"^-?\d+\.\d+(e[-+]\d+)?$")
    has_two_readings = pc.match_substring_regex(written, TWO_READINGS)
    return pc.and_not(has_point, has_two_readings)


def column_notation(typed: pa.ChunkedArray, unit: str | None, of_file: Notation) -> Notation:
    """Choose the notation of one column, from the cells that were `typed` into it as text.

    `unit` is its currency or %, if it has one, and `of_file` is the whole file's notation.
    """
    marked = matching(typed, "[.,]")[:_CELLS_FOR_NOTATION].to_pylist()
    notation = of_file.of_column(marked)
    if unit in (None, "%"):
        return notation
    return notation.of_money(unit, marked)


def are_well_formed(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Flag the cells that are numbers with this decimal mark, with or without separators."""
    # In the template, T stands for the thousands separators and M for the decimal mark.
    pattern = _WELL_FORMED.replace("T", _thousands_separators(mark))
    pattern = pattern.replace("M", re.escape(mark))
    fits_pattern = pc.match_substring_regex(text, pattern)
    has_digit = pc.match_substring_regex(text, r"^[^eE]*\d")  # the pattern alone would take "-."
    return pc.and_(fits_pattern, has_digit)


def ambiguous_example(text: pa.ChunkedArray, notation: Notation) -> str | None:
    """Find a cell such as 1,234 or 1.234, if no other cell rules out one of its two readings."""
    if not notation.doubtful_marks:
        return None
    marked = matching(text, "[.,]")
    ambiguous = rf"^[-+]?[1-9]\d{{0,2}}[{notation.doubtful_marks}]\d{{3}}$"
    if len(marked) and all_match(marked, ambiguous):
        return marked[0].as_py()
    return None


def without_separators(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Drop the thousands separators and plus signs of well-formed numbers."""
    return pc.replace_substring_regex(text, f"[{_thousands_separators(mark)}+]", "")


def cast_to_numbers(text: pa.ChunkedArray, unit: str | None) -> pa.ChunkedArray:
    """Cast text such as -1234.5 to numbers. Percentages become fractions."""
    numbers = text.cast(pa.float64())
    if unit == "%":
        return pc.divide(numbers, 100.0)
    return _whole_if_written_so(text, numbers)


def _thousands_separators(mark: str) -> str:
    """The characters that may separate thousands where `mark` is the decimal mark."""
    return _SPACES_AND_APOSTROPHES + THOUSANDS_BESIDE[mark]


def _whole_if_written_so(text: pa.ChunkedArray, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give int64 if every cell is written as a whole number that fits, or else `numbers`."""
    # The first cells usually rule that out, which spares a pass. Any 18 digits fit in int64.
    starts_whole = all_match(text.slice(0, _TRIAL_CELLS), r"^-?\d+$")
    if starts_whole and all_match(text, r"^-?\d{1,18}$"):
        return text.cast(pa.int64())
    return numbers
