"""A table's rows as the XML of a sheet, spelled as XlsxWriter spells them."""

import datetime
import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from html import escape

import pandas as pd

from unitdelta.errors import optional

_CELLS_AT_ONCE = 2**16
_LONGEST_TEXT = 32_767  # Excel's limit for a cell, in UTF-16's units of two bytes
# Excel spells a character that XML forbids as _x0001_. Where text already looks like that, its
# first underscore is spelled that way too.
_NEEDS_SPELLING = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def rows_xml(table: pd.DataFrame, letters: Sequence[str], styles: Sequence[str]) -> Iterator[str]:
    """The <row> elements that go below the header, each with a <c> for every value it has.

    `letters` are the columns' names in Excel, and `styles` the numbers of their formats.
    """
    rows_at_once = _CELLS_AT_ONCE // table.shape[1]
    for first in range(0, len(table), rows_at_once):
        rows = table.iloc[first : first + rows_at_once]
        # Excel counts from 1, and the header comes first.
        numbers = [str(first + offset + 2) for offset in range(len(rows))]
        columns = [
            _column_xml(values, letter, style, numbers)
            for (_name, values), letter, style in zip(rows.items(), letters, styles, strict=True)
        ]
        for number, *cells in zip(numbers, *columns, strict=True):
            yield f'<row r="{number}">{"".join(cells)}</row>'


def _column_xml(values: pd.Series, letter: str, style: str, numbers: Sequence[str]) -> list[str]:
    """A column's <c> element in each of the rows with these numbers, or "" for a missing value."""
    cells = zip(numbers, values.tolist(), values.isna().tolist(), strict=True)
    return [
        "" if is_missing else f'<c r="{letter}{number}" s="{style}"{_content(value)}</c>'
        for number, value, is_missing in cells
    ]


def _content(value: object) -> str:
    """The rest of a cell's opening tag, which gives the value's type, and then the value."""
    if isinstance(value, float):
        return f"><v>{value:.16G}</v>" if math.isfinite(value) else _infinity(value)
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    if isinstance(value, int | Decimal):
        return _content(float(value))
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        days = optional("openpyxl.utils.datetime", "excel").to_excel(value)
        return _content(days)
    return _text(str(value))


def _infinity(value: float) -> str:
    """Excel has no infinity, so the cell shows the error of a division by 0."""
    division = "1/0" if value > 0 else "-1/0"
    return f' t="e"><f>{division}</f><v>#DIV/0!</v>'


def _text(text: str) -> str:
    """An inline string, which Excel never takes for a formula, a number or a link."""
    what_fits = text.encode("utf-16-le")[: 2 * _LONGEST_TEXT]
    text = what_fits.decode("utf-16-le", errors="ignore")  # the cut may have halved a character
    text = _NEEDS_SPELLING.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    keep_spaces = "" if text == text.strip() else ' xml:space="preserve"'
    return f' t="inlineStr"><is><t{keep_spaces}>{escape(text, quote=False)}</t></is>'
