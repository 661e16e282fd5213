"""Tables and pages laid out for the console. Users' text only ever goes in as Text."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from unitdelta.views.tables import INDENT, Table
from unitdelta.views.text import clipped

_NUMBER = re.compile(r"-?[\d.,]{1,19}(e[-+]\d+)?")
_GAP = "  "
_BARS, _READABLE, _NARROWEST = 16, 20, 6  # characters: for the bars, and for a label


@dataclass(frozen=True)
class Grid:
    """Labels give way to the numbers beside them, and bars take what is spare."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        table, widths = self.table, self._widths(options.max_width)
        spare = options.max_width - sum(widths) - len(_GAP) * len(widths)
        nested = any(row[0].startswith(INDENT) for row in table.rows)
        yield Text(self._line(table.header, widths), "bold")
        for place, row in enumerate(table.rows):
            last, *more = textwrap.wrap(row[-1], widths[-1]) or [""] if table.wraps else row[-1:]
            leads = nested and not row[0].startswith(INDENT)
            line = Text(self._line([*row[:-1], last], widths), "bold" if leads else "")
            if table.bars and spare > 3:
                line += Text(_GAP) + _bar(*table.bars[place], spare, options.ascii_only)
            yield line
            for text in more:
                yield Text(self._line([*("" for _ in row[1:]), text], widths))
        yield from (Text(note) for note in table.notes)

    def _widths(self, room: int) -> list[int]:
        table = self.table
        columns = list(zip(table.header, *table.rows, strict=True))
        widths = [min(room, max(map(cell_len, column))) for column in columns]
        floors = {
            n: max((len(text) for text in columns[n] if _NUMBER.fullmatch(text)), default=0)
            for n in table.labels
        }
        room -= len(_GAP) * (len(widths) - 1)
        for least, limit in ((_READABLE, room - _BARS if table.bars else room), (_NARROWEST, room)):
            while sum(widths) > limit and (
                loose := [n for n in floors if widths[n] > max(least, floors[n])]
            ):
                widths[max(loose, key=widths.__getitem__)] -= 1
        return widths

    def _line(self, row: Sequence[str], widths: Sequence[int]) -> str:
        cells = []
        for place, (text, width) in enumerate(zip(row, widths, strict=True)):
            shown, letters = text, width
            while cell_len(shown) > width:  # some letters are two cells wide
                shown, letters = clipped(text, letters), letters - 1
            padding = " " * (width - cell_len(shown))
            cells.append(shown + padding if place in self.table.labels else padding + shown)
        return _GAP.join(cells)


def _bar(start: float, end: float, value: float | None, width: int, ascii_only: bool) -> Text:
    """In blue and orange, which colour-blind readers can tell apart."""
    low, high = sorted((start * width, end * width))
    block, sliver, mark = "#||" if ascii_only else "█▏│"
    indent = " " * min(round(low), width - 1)
    if value is None:
        return Text(indent + mark)
    bar = block * (round(high) - round(low)) or (sliver if high > low else "")
    return Text(indent + bar, "dark_orange" if value < 0 else "dodger_blue1")


@dataclass(frozen=True)
class Page:
    """Blocks with a blank line between them, and no padding at the ends of lines."""

    blocks: Sequence[RenderableType]
    recap: Text | None = None  # said again if the top has scrolled off the terminal

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        lines: list[Text] = []
        for block in self.blocks:
            for line in [[], *console.render_lines(block, options, pad=False)]:
                lines.append(Text.assemble(*((own.text, own.style or "") for own in line)))
                lines[-1].rstrip()
        yield from lines[1:]
        if self.recap and console.file.isatty() and len(lines) > console.height:
            yield from (Text(), self.recap)
