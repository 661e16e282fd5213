"""Bars, grids and waterfalls for the console. Users' text only ever goes in as Text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.measure import Measurement
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from unitdelta.views.story import Waterfall
from unitdelta.views.text import (
    clipped,
    endpoints,
    safe,
    signed,
)


@dataclass(frozen=True)
class Span:
    """A bar between two fractions of its cell's width."""

    start: float
    end: float
    style: str
    mark: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        low, high = sorted((self.start * width, self.end * width))
        block, sliver = "#|" if options.ascii_only else "█│" if self.mark else "█▏"
        first, length = min(round(low), width - 1), round(high) - round(low)
        bar = block * length or (sliver if self.mark or high > low else "")
        yield Text(" " * first + bar, self.style, no_wrap=True, overflow="crop")

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(4, 4)


@dataclass(frozen=True)
class Name:
    """A label that gives way to the numbers beside it."""

    text: str
    share: float = 0.3  # of the console's width

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text(clipped(self.text, options.max_width), no_wrap=True, overflow="crop")

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(4, min(Text(safe(self.text)).cell_len, int(console.width * self.share)))


@dataclass(frozen=True)
class Page:
    """Blocks with a blank line between them, and no padding at the ends of lines."""

    blocks: Sequence[RenderableType]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Any]:
        for place, block in enumerate(self.blocks):
            yield from [Segment.line()] * bool(place)
            for line in console.render_lines(block, options, pad=False):
                text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
                text.rstrip()
                yield text


def colour(value: float | None) -> str:
    """Blue and orange, which colour-blind structures can tell apart."""
    return "dark_orange" if (value or 0) < 0 else "dodger_blue1"


def grid(*headers: str, left: Sequence[int] = (0,), bars: bool = False) -> Table:
    """Labels on the left, numbers on the right. With `bars`, a last column takes what is spare."""
    table = Table(box=None, pad_edge=False, header_style="bold", expand=bars)
    for place, header in enumerate(headers):
        labels = place in left
        table.add_column(
            Name(header), justify="left" if labels else "right", no_wrap=not labels, overflow="fold"
        )
    if bars:
        table.add_column("", ratio=1)
    return table


def falling(waterfall: Waterfall, most: int, against_population: bool = False) -> Group:
    rows = waterfall.rows(most)
    bars = [row.bar for row in rows]
    levels = [
        waterfall.start,
        *(v for row in rows for v in (row.start, row.start + row.bar.value)),
        waterfall.end,
    ]
    low, high = min(levels), max(levels)
    places = [(level - low) / ((high - low) or 1) for level in levels]
    values = any(bar.before or bar.after for bar in bars)
    margins = any(bar.margin for bar in bars)
    sides = ("typical", "this row") if against_population else ("old", "new")
    headers = (waterfall.title, *sides * values, "effect", *["uncertainty"] * margins)
    table = grid(*headers, left=(0, 1, 2) if values else (0,), bars=True)
    room = 0.11 if margins else 0.18

    def add(label: str, before: str, after: str, figure: str, margin: str, span: Span) -> None:
        cells = [
            Name(label, 0.2 if margins else 0.34),
            *[_value(before, room), _value(after, room)] * values,
        ]
        table.add_row(
            *cells, figure, *[margin] * margins, span, style="bold" if span.mark else None
        )

    start, end = endpoints(waterfall.start, waterfall.end)
    add(waterfall.labels[0], "", "", start, "", Span(places[0], places[0], "", mark=True))
    for (bar, _, nested), here, there in zip(rows, places[1::2], places[2::2], strict=False):
        add(
            "  " * (1 + nested) + bar.label,
            bar.before,
            bar.after,
            signed(bar.value),
            bar.margin,
            Span(here, there, colour(bar.value)),
        )
    add(waterfall.labels[1], "", "", end, "", Span(places[-1], places[-1], "", mark=True))
    return Group(table, *map(Text, waterfall.notes))


def _value(text: str, room: float) -> RenderableType:
    """A label may be cut short, but not a number."""
    return (
        Text(text, no_wrap=True)
        if re.fullmatch(r"-?[\d.,]{1,19}(e[-+]\d+)?", text)
        else Name(text, room)
    )
