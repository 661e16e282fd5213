"""One unit's waterfall on the console."""

import re
from itertools import accumulate

from rich.console import Group, RenderableType
from rich.text import Text

from unitdelta.views.console import Name, Page, Span, colour, grid
from unitdelta.views.story import Waterfall
from unitdelta.views.text import endpoints, signed
from unitdelta.views.unit_story import Unit

_MOST_BARS = 25


def unit_view(unit: Unit) -> Page:
    blocks: list[RenderableType] = []
    for waterfall in unit.waterfalls():
        blocks += [
            Text(waterfall.sentence, "bold"),
            _waterfall(waterfall, "reference" in unit.record),
        ]
    return Page(blocks + [Text(line) for line in unit.exclusions()])


def _waterfall(waterfall: Waterfall, against_population: bool) -> Group:
    bars = waterfall.top(_MOST_BARS)
    levels = list(accumulate((bar.value for bar in bars), initial=waterfall.start))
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
            Name(label, 0.2 if margins else 0.28),
            *[_value(before, room), _value(after, room)] * values,
        ]
        table.add_row(
            *cells, figure, *[margin] * margins, span, style="bold" if span.mark else None
        )

    start, end = endpoints(waterfall.start, waterfall.end)
    add(waterfall.labels[0], "", "", start, "", Span(places[0], places[0], "", mark=True))
    for bar, here, there in zip(bars, places, places[1:], strict=False):
        add(
            f"  {bar.label}",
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
