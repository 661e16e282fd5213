"""A waterfall: steps that lead from one figure to another. It shows as a chart or as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unitdelta.sections.number_style import PLAIN, NumberStyle
from unitdelta.sections.table import Column, Gauge, Row, Table


@dataclass(frozen=True)
class Bar:
    """One step of a waterfall."""

    label: str
    value: float
    before: str = ""  # for one unit, the input's old value
    after: str = ""
    uncertainty: str = ""  # an interval or a standard error
    parts: Sequence["Bar"] = ()  # that it is the sum of, largest first
    size: float | None = None  # the mean size, where the mean hides moves in both directions


class PlacedBar(NamedTuple):
    """A bar with the level at which it starts."""

    bar: Bar
    start: float
    is_part: bool  # it retraces some of the bar above it

    @property
    def end(self) -> float:
        return self.start + self.bar.value


@dataclass(frozen=True)
class Waterfall:
    """From one figure to another, a bar at a time."""

    title: str
    start_label: str
    end_label: str
    start: float
    end: float
    bars: Sequence[Bar]  # largest first, unless `ordered`
    ordered: bool = False  # the bars' order has a meaning, so the smallest may be anywhere
    notes: Sequence[str] = ()
    value_titles: tuple[str, str] = ("old", "new")  # of the bars' `before` and `after`
    caption: str = ""
    numbers: NumberStyle = PLAIN

    def placed(self, most: int) -> list[PlacedBar]:
        """At most this many bars, each followed by its parts. The smallest are joined into one."""
        most_parts = most // 2 + 1  # of each bar; they do not count toward `most`
        placed = []
        level = self.start
        for bar in _joined(self.bars, most, ordered=self.ordered):
            placed.append(PlacedBar(bar, level, is_part=False))
            part_level = level
            for part in _joined(bar.parts, most_parts, ordered=False):
                placed.append(PlacedBar(part, part_level, is_part=True))
                part_level += part.value
            level += bar.value
        return placed

    def as_table(self, most: int) -> Table:
        """The same bars as rows, between a row for each end."""
        placed = self.placed(most)
        levels = [self.start, self.end]
        for step in placed:
            levels += [step.start, step.end]
        lowest = min(levels)
        width = max(levels) - lowest or 1

        def position(level: float) -> float:
            return (level - lowest) / width

        def end_row(label: str, level: float, shown: str) -> Row:
            gauge = Gauge(position(level), position(level), is_level=True)
            return Row([label, "", "", shown, ""], gauge=gauge)

        shown_start, shown_end = self.numbers.ends(self.start, self.end)
        rows = [end_row(self.start_label, self.start, shown_start)]
        for step in placed:
            bar = step.bar
            cells = [
                bar.label,
                bar.before,
                bar.after,
                self.numbers.change(bar.value),
                bar.uncertainty,
            ]
            gauge = Gauge(position(step.start), position(step.end), falls=bar.value < 0)
            rows.append(Row(cells, depth=2 if step.is_part else 1, gauge=gauge))
        rows.append(end_row(self.end_label, self.end, shown_end))

        columns = [Column(title, is_text=True) for title in (self.title, *self.value_titles)]
        columns += [Column("effect"), Column("uncertainty")]
        return Table(columns, rows, self.notes).without_empty_columns()


def _joined(bars: Sequence[Bar], most: int, ordered: bool) -> list[Bar]:
    """At most this many bars, with the smallest joined into one.

    Bars that have parts are kept before any other. Unless they are `ordered` by their meaning, the
    bars already come largest first.
    """
    if len(bars) <= most:
        return list(bars)
    ranked = list(range(len(bars)))
    if ordered:
        ranked.sort(key=lambda index: -abs(bars[index].value))
    ranked.sort(key=lambda index: not bars[index].parts)
    kept = [bars[index] for index in sorted(ranked[: most - 1])]
    others = [bars[index].value for index in ranked[most - 1 :]]
    return [*kept, Bar(f"{len(others)} others", sum(others))]
