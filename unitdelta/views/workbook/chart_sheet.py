"""A waterfall as one of Excel's own charts: stacked columns on an invisible base.

The sheet Chart holds its numbers, so that the chart can be copied into a slide and restyled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.sections.number_style import PLAIN
from unitdelta.sections.text import Numeral, safe
from unitdelta.sections.waterfall import Waterfall
from unitdelta.views.workbook.writing import Book, number_format, write_row

if TYPE_CHECKING:
    from xlsxwriter.chart import Chart
    from xlsxwriter.worksheet import Worksheet

HEIGHT = 380  # pixels
_WIDTH = 920
_MOST_BARS = 14
_INK = "#1f2933"
# Each series of columns, with its colour. Excel stacks what is below 0 apart from what is above, so
# a bar that spans 0 has a piece on either side.
_COLOURS = {
    "base": None,
    "total": "#52606d",
    "total below 0": "#52606d",
    "up": "#0072B2",
    "up below 0": "#0072B2",
    "down": "#D55E00",
    "down below 0": "#D55E00",
}
_FIRST_SERIES_COLUMN = 2  # after the steps' names and their amounts
_TOP = "top"  # the series of invisible points that carry the data labels


@dataclass(frozen=True)
class _Column:
    """One column of the chart."""

    label: str
    kind: str  # total, up or down
    start: float
    amount: float
    shown: str  # the amount, as the views write it

    @property
    def pieces(self) -> dict[str, float]:
        """Its value in each series that it has a part in."""
        low, high = sorted((self.start, self.start + self.amount))
        gap_to_zero = max(low, 0) + min(high, 0)
        above_zero = max(high, 0) - max(low, 0)
        below_zero = min(low, 0) - min(high, 0)
        return {
            "base": gap_to_zero,
            self.kind: above_zero,
            f"{self.kind} below 0": below_zero,
            _TOP: high,
        }


class WaterfallChart:
    """A waterfall's numbers on a sheet of their own, from which charts can be made."""

    def __init__(self, book: Book, sheet: "Worksheet", waterfall: Waterfall) -> None:
        self._book = book
        self._sheet = sheet
        self._waterfall = waterfall
        self._columns = _columns_of(waterfall)
        all_series = {name: self._values_in(name) for name in _COLOURS}
        self._series = {name: values for name, values in all_series.items() if any(values)}
        self._series[_TOP] = self._values_in(_TOP)

    def _values_in(self, series: str) -> list[float]:
        return [column.pieces.get(series, 0.0) for column in self._columns]

    def fill_sheet(self) -> None:
        """Write a row for each column of the chart, and put the chart below them."""
        sheet = self._sheet
        sheet.set_column(0, 0, 24)
        sheet.set_column(1, 1 + len(self._series), 14, self._book.style(num_format=self._format))
        write_row(sheet, 0, ["step", "amount", *self._series], self._book.style(bold=True))
        for position, column in enumerate(self._columns):
            pieces = [values[position] for values in self._series.values()]
            write_row(sheet, position + 1, [column.label, column.amount, *pieces])
        sheet.insert_chart(len(self._columns) + 2, 0, self.new_chart())

    @property
    def _format(self) -> str:
        """The Excel format of the figure."""
        start = self._columns[0].shown
        if self._waterfall.numbers is PLAIN and not self._waterfall.start:
            start = self._columns[-1].shown  # a plain 0 does not show how many decimals are needed
        return number_format(start) if isinstance(start, Numeral) else "General"

    def new_chart(self) -> "Chart":
        """The chart. Each place that shows it needs one of its own."""
        chart = self._book.workbook.add_chart({"type": "column", "subtype": "stacked"})
        for name in self._series:
            if name != _TOP:
                fill = {"color": _COLOURS[name]} if _COLOURS[name] else {"none": True}
                chart.add_series(self._ranges_of(name) | {"fill": fill, "gap": 40})
        if not chart.series:  # every level is 0, and Excel refuses a chart without columns
            chart.add_series(self._ranges_of(_TOP))
        chart.combine(self._data_labels())

        grey_line = {"color": "#cbd2d9"}
        chart.set_x_axis({"label_position": "low", "line": grey_line, "major_tick_mark": "none"})
        chart.set_y_axis(
            {
                "min": _foot_of_axis(self._columns),
                "num_format": self._format,
                "num_font": {"color": "#52606d"},
                "line": {"none": True},
                "major_gridlines": {"visible": True, "line": {"color": "#eef0f2"}},
            }
        )
        chart.set_legend({"none": True})
        chart.set_title({"none": True})
        chart.set_chartarea({"border": {"none": True}})
        chart.set_size({"width": _WIDTH, "height": HEIGHT})
        return chart

    def _data_labels(self) -> "Chart":
        """An invisible line along the columns' tops, since stacked columns take no label above."""
        # XlsxWriter takes text such as Sheet!A1 for a formula. A word joiner does not show.
        texts = [column.shown.replace("!", "!\N{WORD JOINER}") for column in self._columns]
        labels = {
            "value": True,
            "position": "above",
            "custom": [{"value": text} for text in texts],
            "font": {"color": _INK, "bold": True},
        }
        line = self._book.workbook.add_chart({"type": "line"})
        line.add_series(self._ranges_of(_TOP) | {"line": {"none": True}, "data_labels": labels})
        return line

    def _ranges_of(self, series: str) -> dict[str, object]:
        """Where a series stands on the sheet, and a copy for viewers that do not read the cells."""
        column = _FIRST_SERIES_COLUMN + list(self._series).index(series)
        last_row = len(self._columns)

        def below_header(sheet_column: int) -> list[str | int]:
            """A range, which XlsxWriter takes as a sheet and the row and column of two corners."""
            return [self._sheet.name, 1, sheet_column, last_row, sheet_column]

        return {
            "name": series,
            "categories": below_header(0),
            "categories_data": [bar.label for bar in self._columns],
            "values": below_header(column),
            "values_data": self._series[series],
        }


def _columns_of(waterfall: Waterfall) -> list[_Column]:
    """A column for each of the two ends, and between them one for each step."""
    shown_start, shown_end = waterfall.numbers.ends(waterfall.start, waterfall.end)
    columns = [_Column(safe(waterfall.start_label), "total", 0, waterfall.start, shown_start)]
    for step in waterfall.placed(_MOST_BARS):
        if not step.is_part:
            bar = step.bar
            kind = "up" if bar.value > 0 else "down"
            shown = waterfall.numbers.change(bar.value)
            columns.append(_Column(safe(bar.label), kind, step.start, bar.value, shown))
    columns.append(_Column(safe(waterfall.end_label), "total", 0, waterfall.end, shown_end))
    return columns


def _foot_of_axis(columns: Sequence[_Column]) -> float | None:
    """A round number a little below the lowest level, if steps would be slivers beside the ends."""
    levels = [column.start + column.amount for column in columns]
    spread = max(levels) - min(levels)
    foot = min(levels) - spread / 2
    if not (spread > 0 and foot > 0):  # this is also so if a level is not a number
        return None
    unit = 10 ** math.floor(math.log10(spread))
    return math.floor(foot / unit) * unit
