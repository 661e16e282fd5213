"""Write cells so that text stays text and numbers are numbers."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from unitdelta.sections.text import Numeral

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet


class Book:
    """A workbook that is being written. Each sheet must be filled from the top down."""

    def __init__(self, workbook: "Workbook") -> None:
        self.workbook = workbook
        self.tables: dict[int, pd.DataFrame] = {}  # by their sheet's number, from 1
        self._styles: dict[tuple[tuple[str, object], ...], Format] = {}

    def add_sheet(self, name: str) -> "Worksheet":
        return self.workbook.add_worksheet(name)

    def add_table(self, sheet: "Worksheet", table: pd.DataFrame) -> None:
        """Keep rows that go below the sheet's header when the archive is finished.

        Each of their columns must have been given a style, which its cells then take.
        """
        number = self.workbook.worksheets().index(sheet) + 1
        self.tables[number] = table

    def style(self, **properties: object) -> "Format":
        """The cell format with these of XlsxWriter's properties. Each is made only once."""
        key = tuple(sorted(properties.items()))
        if key not in self._styles:
            self._styles[key] = self.workbook.add_format(properties)
        return self._styles[key]


def write_row(
    sheet: "Worksheet", row: int, values: Iterable[object], style: "Format | None" = None
) -> None:
    """Write a row from its first column on. A missing value leaves its cell empty."""
    for column, value in enumerate(values):
        if isinstance(value, str):
            # XlsxWriter's `write` would take text such as {=1} for a formula.
            sheet.write_string(row, column, value, style)
        elif not pd.isna(value):
            sheet.write(row, column, value, style)


def number_format(numeral: Numeral) -> str:
    """The Excel format that shows a number as the other views write it.

    "1,234.50" gives "#,##0.00", "12.5%" gives "0.0%", and "1.23e-07" gives "0.00E+00".
    """
    digits = numeral.digits
    fraction = re.search(r"\.\d+", digits)
    decimals = "." + "0" * (len(fraction[0]) - 1) if fraction else ""
    if digits.endswith("%"):
        pattern = f"0{decimals}%"
    elif "e" in digits:
        pattern = f"0{decimals}E+00"
    else:
        pattern = f"#,##0{decimals}"
    pattern = _as_literal(numeral.before) + pattern + _as_literal(numeral.after)
    # After the semicolon comes the form of a negative number, should someone edit the cell.
    return f"+{pattern};-{pattern}" if digits.startswith("+") else pattern


def _as_literal(text: str) -> str:
    """Text for a number format, with each character escaped so that Excel shows it as it is."""
    return "".join(f"\\{character}" for character in text)
