"""The first sheet: the run's headline and its chart, and below them the rest of its outline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.sections.blocks import Fact, Section, Topic
from unitdelta.sections.document import Document
from unitdelta.sections.table import Table
from unitdelta.sections.text import Numeral, safe
from unitdelta.views.workbook.chart_sheet import HEIGHT as CHART_HEIGHT
from unitdelta.views.workbook.writing import Book, number_format

if TYPE_CHECKING:
    from xlsxwriter.chart import Chart
    from xlsxwriter.worksheet import Worksheet

_LABEL_WIDTH = 26  # characters
_COLUMN_WIDTH = 13
_TEXT_COLUMNS = 8  # a sentence runs across this many, beside its label
_WIDEST_TABLE = 14  # columns
_FONT_SIZE = 11  # points, as is a line's height
_LINE_HEIGHT = 15
_PIXELS_PER_LINE = 20
_MUTED = "#52606d"
_SHADED = "#eef0f2"


def fill_overview(
    book: Book, sheet: "Worksheet", document: Document, chart: "Chart", cut_sheets: Sequence[str]
) -> None:
    """Write the headline, the gates and warnings, the chart, the sections and the facts.

    `cut_sheets` are warnings of tables that did not fit their sheets.
    """
    _set_up_page(sheet)
    writer = _Writer(book, sheet)
    if document.title:
        writer.sentence(document.title, bold=True, font_size=18)
    writer.sentence(document.lead.sentence, bold=True, font_size=12)
    writer.sentence(document.sources, font_color=_MUTED)
    for gate in document.gates:
        writer.fact(Fact("Gate failed" if gate.failed else "Gate passed", gate.text))
    for warning in [*cut_sheets, *document.warnings]:
        writer.fact(Fact("Warning", warning))
    writer.chart(chart)
    # The chart has shown the whole, so the segments come next.
    for section in sorted(document.sections, key=lambda section: section.topic != Topic.SEGMENTS):
        writer.skip_row()
        writer.section(section)
    writer.skip_row()
    for fact in [*document.facts, *document.origins]:
        writer.fact(fact)


def _set_up_page(sheet: "Worksheet") -> None:
    sheet.set_column(0, 0, _LABEL_WIDTH)
    sheet.set_column(1, _WIDEST_TABLE, _COLUMN_WIDTH)
    sheet.hide_gridlines(2)  # 2 is both on the screen and in print
    sheet.fit_to_pages(1, 0)  # one page wide, and as long as it takes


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
        self.sentence(fact.text, first_column=1)

    def section(self, section: Section) -> None:
        """Write a section, without its charts."""
        if section.heading:
            self.sentence(section.heading, bold=True)
        if section.text:
            self.sentence(section.text)
        for bullet in section.bullets:
            self.sentence(f"• {bullet}")
        if section.table:
            self._table(section.table)
        for note in section.all_notes:
            self.sentence(note)

    def chart(self, chart: "Chart") -> None:
        self.sheet.insert_chart(self.row + 1, 0, chart)
        self.row += 1 + math.ceil(CHART_HEIGHT / _PIXELS_PER_LINE)

    def sentence(
        self, text: str, first_column: int = 0, font_size: int = _FONT_SIZE, **font: object
    ) -> None:
        """Write text across the sheet's width. Excel does not fit a merged cell's height itself."""
        scale = font_size / _FONT_SIZE
        lines = math.ceil(scale * len(text) / (_TEXT_COLUMNS * _COLUMN_WIDTH)) or 1
        self.sheet.set_row(self.row, scale * _LINE_HEIGHT * lines)
        style = self.book.style(text_wrap=True, valign="top", font_size=font_size, **font)
        self.sheet.merge_range(self.row, first_column, self.row, _TEXT_COLUMNS, "", style)
        self.sheet.write_string(self.row, first_column, safe(text), style)
        self.row += 1

    def _table(self, table: Table) -> None:
        """Write a table's header and its rows."""
        for position, column in enumerate(table.columns):
            self._cell(table, position, column.title, bold=True, bottom=1, text_wrap=True)
        self.row += 1
        for row in table.rows:
            emphasis = {"bold": True, "bg_color": _SHADED} if row.is_sum else {}
            label, *figures = row.cells
            self._cell(table, 0, label, indent=row.depth, **emphasis)
            for position, cell in enumerate(figures, start=1):
                self._cell(table, position, cell, **emphasis)
            self.row += 1

    def _cell(self, table: Table, position: int, cell: str, **style: object) -> None:
        """Write one cell of the current row: as a number if it is one, and otherwise as text."""
        is_text = table.columns[position].is_text
        style["align"] = "left" if is_text else "right"
        if is_text and position:  # or it would touch the number on its left
            style["indent"] = 1
        if isinstance(cell, Numeral):
            number_style = self.book.style(num_format=number_format(cell), **style)
            self.sheet.write_number(self.row, position, cell.value, number_style)
        elif cell:
            self.sheet.write_string(self.row, position, safe(cell), self.book.style(**style))
        else:
            self.sheet.write_blank(self.row, position, None, self.book.style(**style))
