"""One unit's waterfall on the console."""

from rich.console import RenderableType
from rich.text import Text

from unitdelta.views.unit_story import Unit
from unitdelta.views.widgets import Page, falling

_MOST_BARS = 25


def unit_view(unit: Unit) -> Page:
    blocks: list[RenderableType] = []
    for waterfall in unit.waterfalls():
        blocks += [
            Text(waterfall.sentence, "bold"),
            falling(waterfall, _MOST_BARS, "reference" in unit.record),
        ]
    return Page(blocks + [Text(line) for line in unit.exclusions() + unit.amounts()])
