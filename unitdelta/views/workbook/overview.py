"""The first sheet: the run's outline, from its headline down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.sections.blocks import Fact, Section
from unitdelta.sections.document import Document
from unitdelta.sections.table import Table
from unitdelta.sections.text import Numeral, safe
from unitdelta.views.workbook.writing import Book, number_format

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_LABEL_WIDTH = 26  # characters
_COLUMN_WIDTH = 16
_TEXT_COLUMNS = 7  # a sentence runs across this many, beside its label
_LINE_HEIGHT = 15  # points


def fill_overview(
    book: Book, sheet: "Worksheet", document: Document, cut_sheets: Sequence[str]
) -> None:
    """Write the headline, the gates and warnings, the sections and the facts, in that order.

    `cut_sheets` are warnings of tables that did not fit their sheets.
    """
    sheet.set_column(0, 0, _LABEL_WIDTH)
    sheet.set_column(1, _TEXT_COLUMNS, _COLUMN_WIDTH)
    sheet.hide_gridlines(2)  # 2 is both on the screen and in print
    writer = _Writer(book, sheet)
    if document.title:
        writer.section(Section(heading=document.title))
    writer.fact(Fact("Finding", document.lead.sentence))
    for gate in document.gates:
        writer.fact(Fact("Gate failed" if gate.failed else "Gate passed", gate.text))
    for warning in [*cut_sheets, *document.warnings]:
        writer.fact(Fact("Warning", warning))
    for section in document.sections:
        writer.skip_row()
        writer.section(section)
    writer.skip_row()
    for fact in [*document.facts, *document.origins]:
        writer.fact(fact)


@dataclass
class _Writer:
    """Writes blocks one below the other."""

    book: Book
    sheet: "Worksheet"
    row: int = 0

    def skip_row(self) -> None:
        self.row += 1

    def fact(self, fact: Fact) -> None:
        label_style = self.book.style(bold=True, valign="top")
        self.sheet.write_string(self.row, 0, safe(fact.label), label_style)
        self._sentence(fact.text, first_column=1)

    def section(self, section: Section) -> None:
        """Write a section, without its charts."""
        if section.heading:
            self._sentence(section.heading, bold=True)
        if section.text:
            self._sentence(section.text)
        for bullet in section.bullets:
            self._sentence(f"• {bullet}")
        if section.table:
            self._table(section.table)
        for note in section.all_notes:
            self._sentence(note)

    def _sentence(self, text: str, first_column: int = 0, bold: bool = False) -> None:
        """Write text across the sheet's width. Excel does not fit a merged cell's height itself."""
        lines = math.ceil(len(text) / (_TEXT_COLUMNS * _COLUMN_WIDTH)) or 1
        self.sheet.set_row(self.row, _LINE_HEIGHT * lines)
        style = self.book.style(text_wrap=True, valign="top", bold=bold)
        self.sheet.merge_range(self.row, first_column, self.row, _TEXT_COLUMNS, "", style)
        self.sheet.write_string(self.row, first_column, safe(text), style)
        self.row += 1

    def _table(self, table: Table) -> None:
        """Write a table's header and its rows."""
        alignments = ["left" if column.is_text else "right" for column in table.columns]
        for position, title in enumerate(table.header):
            style = self.book.style(bold=True, bottom=1, align=alignments[position])
            self.sheet.write_string(self.row, position, safe(title), style)
        self.row += 1
        for row in table.rows:
            for position, cell in enumerate(row.cells):
                indent = row.depth if position == 0 else 0
                self._cell(position, cell, alignments[position], indent)
            self.row += 1

    def _cell(self, column: int, cell: str, align: str, indent: int) -> None:
        """Write one cell of the current row: as a number if it is one, and otherwise as text."""
        if isinstance(cell, Numeral):
            style = self.book.style(num_format=number_format(cell), align=align)
            self.sheet.write_number(self.row, column, cell.value, style)
        elif cell:
            style = self.book.style(align=align, indent=indent)
            self.sheet.write_string(self.row, column, safe(cell), style)
