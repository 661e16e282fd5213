"""Tables and pages laid out for the console's width and height."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from unitdelta.sections.table import Gauge, Table
from unitdelta.sections.text import clipped, safe

_NUMBER = re.compile(r"-?[\d.,]{1,19}(e[-+]\d+)?")
_GAP = "  "
_INDENT = "  "
# Widths in characters.
_WANTED_FOR_GAUGES = 16
_NARROWEST_GAUGE = 4
_READABLE_TEXT = 20
_NARROWEST_TEXT = 6


@dataclass(frozen=True)
class Grid:
    """A table on the console. Text gives way to the numbers, and gauges take what is spare."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        """Give rich the table's lines, for the width that it has."""
        rows = [list(map(safe, row.indented(_INDENT))) for row in self.table.rows]
        header = list(map(safe, self.table.header))
        widths = self._widths([header, *rows], options.max_width)
        spare = options.max_width - sum(widths) - len(_GAP) * len(widths)
        has_depth = any(row.depth for row in self.table.rows)

        yield Text(self._line(header, widths), "bold")
        for row, cells in zip(self.table.rows, rows, strict=True):
            first_line, *more_lines = self._wrapped(cells, widths)
            leads_others = has_depth and not row.depth
            line = Text(self._line(first_line, widths), "bold" if leads_others else "")
            if row.gauge is not None and spare >= _NARROWEST_GAUGE:
                line += Text(_GAP) + _drawn(row.gauge, spare, options.ascii_only)
            yield line
            for cells in more_lines:
                yield Text(self._line(cells, widths))

    def _wrapped(self, cells: list[str], widths: Sequence[int]) -> list[list[str]]:
        """A row's lines. There are several if its last cell wraps, and is too long for one."""
        if not self.table.columns[-1].wraps:
            return [cells]
        *others, last = cells
        first_piece, *more_pieces = textwrap.wrap(last, widths[-1]) or [""]
        blanks = ["" for _ in others]
        return [[*others, first_piece], *([*blanks, piece] for piece in more_pieces)]

    def _widths(self, lines: Sequence[Sequence[str]], room: int) -> list[int]:
        """Each column's width. The widest text columns are narrowed until the table fits."""
        columns = list(zip(*lines, strict=True))
        widths = [min(room, max(map(cell_len, cells))) for cells in columns]
        # A text column may hold numbers, such as an input's values, and those are never cut.
        longest_numbers = {
            position: max((len(cell) for cell in cells if _NUMBER.fullmatch(cell)), default=0)
            for position, cells in enumerate(columns)
            if self.table.columns[position].is_text
        }

        def narrow(limit: int, least: int) -> None:
            """Narrow text columns, to no less than `least`, until all widths add up to `limit`."""
            while sum(widths) > limit:
                can_shrink = [
                    position
                    for position, longest_number in longest_numbers.items()
                    if widths[position] > max(least, longest_number)
                ]
                if not can_shrink:
                    return
                widest = max(can_shrink, key=widths.__getitem__)
                widths[widest] -= 1

        room -= len(_GAP) * (len(widths) - 1)
        has_gauges = any(row.gauge for row in self.table.rows)
        # First make room for the gauges too, as long as the text stays readable. Cut it further
        # only if the table itself does not fit.
        narrow(room - _WANTED_FOR_GAUGES if has_gauges else room, _READABLE_TEXT)
        narrow(room, _NARROWEST_TEXT)
        return widths

    def _line(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        """One line of cells, each cut or padded to its column's width."""
        fitted = []
        for cell, column, width in zip(cells, self.table.columns, widths, strict=True):
            shown = _cut_to(width, cell)
            padding = " " * (width - cell_len(shown))
            fitted.append(shown + padding if column.is_text else padding + shown)
        return _GAP.join(fitted)


def _cut_to(width: int, text: str) -> str:
    """Text that takes at most this many cells of the terminal. Some letters take two."""
    shown = text
    letters = width
    while cell_len(shown) > width:
        shown = clipped(text, letters)
        letters -= 1
    return shown


def _drawn(gauge: Gauge, width: int, ascii_only: bool) -> Text:
    """A gauge as blocks, in blue and orange, which colour-blind readers can tell apart."""
    block, sliver, mark = "#||" if ascii_only else "█▏│"
    low, high = sorted((gauge.start * width, gauge.end * width))
    indent = " " * min(round(low), width - 1)
    if gauge.is_level:
        return Text(indent + mark)
    bar = block * (round(high) - round(low))
    if not bar and high > low:
        bar = sliver
    return Text(indent + bar, "dark_orange" if gauge.falls else "dodger_blue1")


@dataclass(frozen=True)
class Page:
    """Blocks with a blank line between them, and no padding at the ends of lines."""

    blocks: Sequence[RenderableType]
    recap: Text | None = None  # said again at the end if the top has scrolled off the terminal

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        """Give rich the page's lines."""
        lines: list[Text] = []
        for block in self.blocks:
            if lines:
                lines.append(Text())
            for segments in console.render_lines(block, options, pad=False):
                line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
                line.rstrip()
                lines.append(line)
        yield from lines
        if self.recap and console.file.isatty() and len(lines) >= console.height:
            yield Text()
            yield self.recap
