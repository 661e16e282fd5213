"""One unit's waterfall on the console."""

from rich.console import RenderableType
from rich.text import Text

from unitdelta.views import tables
from unitdelta.views.unit_story import Unit
from unitdelta.views.widgets import Grid, Page

_MOST_BARS = 25


def unit_view(unit: Unit) -> Page:
    blocks: list[RenderableType] = []
    for fall in unit.waterfalls():
        blocks += [
            Text(fall.sentence, "bold"),
            Grid(tables.waterfall(unit.record, fall, _MOST_BARS)),
        ]
    return Page(blocks + [Text(line) for line in unit.exclusions() + unit.amounts()])
