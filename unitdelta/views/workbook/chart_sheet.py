"""The second sheet: a waterfall as stacked columns on an invisible base, with its numbers."""

from typing import TYPE_CHECKING

from unitdelta.sections.waterfall import Waterfall
from unitdelta.views.workbook.writing import Book, write_row

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_MOST_BARS = 20
# Each series of the chart, with its colour. Excel stacks what is below 0 apart from what is above,
# so a bar that spans 0 has a piece on either side.
_SERIES = {
    "base": None,
    "total": "#1f2933",
    "total below 0": "#1f2933",
    "up": "#0072B2",
    "up below 0": "#0072B2",
    "down": "#D55E00",
    "down below 0": "#D55E00",
}
_FIRST_SERIES_COLUMN = 2


def fill_chart_sheet(book: Book, sheet: "Worksheet", waterfall: Waterfall) -> None:
    """Write a row for each bar and for both ends, and put the chart below them."""
    rows = [_row(waterfall.start_label, "total", 0, waterfall.start)]
    for step in waterfall.placed(_MOST_BARS):
        if not step.is_part:
            kind = "up" if step.bar.value > 0 else "down"
            rows.append(_row(step.bar.label, kind, step.start, step.bar.value))
    rows.append(_row(waterfall.end_label, "total", 0, waterfall.end))

    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 1 + len(_SERIES), 14, book.style(num_format="#,##0.00##"))
    write_row(sheet, 0, ["step", "amount", *_SERIES], book.style(bold=True))
    for number, row in enumerate(rows, 1):
        write_row(sheet, number, row)
    _insert_chart(book, sheet, waterfall.title, last_row=len(rows))


def _row(label: str, kind: str, start: float, amount: float) -> list[str | float | None]:
    """A row of the sheet: a bar's label, its amount, and its piece in each series of the chart.

    `kind` is "total", "up" or "down". An invisible base reaches from 0 to the bar. Excel stacks
    what is below 0 apart from what is above, so a bar that spans 0 has a piece on either side.
    """
    low, high = sorted((start, start + amount))
    gap_to_zero = max(low, 0) + min(high, 0)
    above_zero = max(high, 0) - max(low, 0)
    below_zero = min(low, 0) - min(high, 0)
    pieces = {"base": gap_to_zero, kind: above_zero, f"{kind} below 0": below_zero}
    return [label, amount, *(pieces.get(series) or None for series in _SERIES)]


def _insert_chart(book: Book, sheet: "Worksheet", title: str, last_row: int) -> None:
    """Chart the sheet's rows up to `last_row`, with a series for each column of pieces."""
    chart = book.workbook.add_chart({"type": "column", "subtype": "stacked"})
    for column, (name, colour) in enumerate(_SERIES.items(), _FIRST_SERIES_COLUMN):
        # A range is [sheet, first row, first column, last row, last column]. Row 0 is the header.
        labels = [sheet.name, 1, 0, last_row, 0]
        values = [sheet.name, 1, column, last_row, column]
        fill = {"color": colour} if colour else {"none": True}
        series = {"name": name, "categories": labels, "values": values, "fill": fill, "gap": 40}
        chart.add_series(series)
    chart.set_legend({"none": True})
    chart.set_title({"name": title})
    chart.set_size({"width": 900, "height": 440})
    sheet.insert_chart(last_row + 2, 0, chart)
