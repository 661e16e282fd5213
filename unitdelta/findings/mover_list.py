"""A list of the units that moved most, in as much detail as there is room for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from unitdelta.findings.one_unit import look_up
from unitdelta.findings.shared.finished_run import FinishedRun, in_period
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.number_style import NumberStyle
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import safe

_MOST_BARS = 12  # in each unit's own waterfall


class _Entry(NamedTuple):
    """One unit of the list, with its row of the table."""

    id: str
    period: str
    change: float
    row: Row


@dataclass
class MoverList:
    """The units that moved most, which `add` collects and `blocks` shows.

    That takes one line on a crowded screen, and a table elsewhere. A full report adds a waterfall
    for each unit.
    """

    run: FinishedRun
    measure: str  # what the units are ranked by
    more_columns: Sequence[Column]  # after the unit, its two ends and that measure
    ends_style: NumberStyle
    change_style: NumberStyle
    _entries: list[_Entry] = field(default_factory=list)

    def add(
        self,
        unit_id: str,
        period: str,
        ends: tuple[float, float],
        change: float,
        more_cells: Sequence[str],
    ) -> None:
        """Add a unit, with its figure at both `ends` and the `change` that it is ranked by."""
        name = in_period(safe(unit_id), period)
        row = Row(
            [name, *self.ends_style.ends(*ends), self.change_style.change(change), *more_cells]
        )
        self._entries.append(_Entry(unit_id, period, change, row))

    def blocks(self, room: Room) -> Iterator[Block]:
        """The list as it suits the room. An empty list shows nothing."""
        if not self._entries:
            return
        # In `explain` a row does not move: it lies some way from the reference.
        title = "Moved most" if self.run.figure.paired else "Furthest out"
        if room.crowded:
            yield Fact(title, self._in_one_line())
            return
        columns = [Column(title, is_text=True), *map(Column, ["from", "to", self.measure])]
        table = Table([*columns, *self.more_columns], [entry.row for entry in self._entries])
        yield Section(table=table.without_empty_columns(), topic=Topic.MOVERS)
        if room.in_full and not self.run.options.explains_rate_alone:  # else each has one bar
            yield from self._waterfalls()

    def _in_one_line(self) -> str:
        written = self.change_style.change
        phrases = [f"{entry.row.cells[0]} by {written(entry.change)}" for entry in self._entries]
        text = ", ".join(phrases)
        return text if self.measure == "change" else f"{text} ({self.measure})"

    def _waterfalls(self) -> Iterator[Section]:
        """Each listed unit's own waterfall, for the step in which it is listed."""
        units = look_up(self.run, [entry.id for entry in self._entries])
        for entry, unit in zip(self._entries, units, strict=True):
            for story in unit.stories():
                if story.period == entry.period:
                    yield Section(
                        heading=story.waterfall.title,
                        text=story.sentence,
                        table=story.waterfall.as_table(_MOST_BARS),
                        charts=[story.waterfall],
                        notes=unit.ledger_lines()[:_MOST_BARS],
                        topic=Topic.MOVERS,
                    )
