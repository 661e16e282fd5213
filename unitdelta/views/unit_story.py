"""One unit's share of a run, in words and as a waterfall."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from unitdelta.errors import UnitdeltaError
from unitdelta.results.run import Record, Run, steps
from unitdelta.views import story
from unitdelta.views.review import crossing_sentence
from unitdelta.views.story import Bar, Waterfall, period
from unitdelta.views.text import cause_name, cell, endpoints, listed, number, safe, signed, span
from unitdelta.views.totals import step_name


@dataclass(frozen=True)
class Unit:
    """All that a run knows about one id. A series has an entry per step in each list."""

    id: str
    record: Record
    rows: list[Record]
    values: list[Record]
    excluded: list[Record]
    ledger: list[Record]

    @property
    def name(self) -> str:
        return safe(f"{' / '.join(self.record['options']['id'])} {self.id}")

    def waterfalls(self) -> list[Waterfall]:
        values = {period(own): own for own in self.values}
        return [self._waterfall(row, values.get(period(row), {})) for row in self.rows]

    def whole(self) -> Waterfall:
        """A series' steps added up. Steps that the unit missed show as a bar of their own."""
        falls = self.waterfalls()
        if len(falls) == 1:
            return falls[0]
        row = {
            cause: sum(row[cause] for row in self.rows)
            for cause in [*self.record["causes"], *story.parts_of(self.record, "mechanism")]
        }
        ends = {key: value for key, value in self.rows[0].items() if key.endswith("_bg")}
        ends |= {key: value for key, value in self.rows[-1].items() if key.endswith("_fg")}
        fall = self._waterfall(row | ends, {})
        missed = sum(after.start - before.end for before, after in pairwise(falls))
        if self.excluded and missed:
            fall.bars.append(Bar("steps it missed", missed))
        return fall

    def exclusions(self) -> list[str]:
        meanings = {
            "entered": ": it is only in the foreground",
            "left": ": it is only in the background",
        }
        return [
            f"{self.name} was not attributed{f' from {period(row)}' if period(row) else ''} "
            f"({safe(row['reason'])}{meanings.get(row['reason'], '')})."
            for row in self.excluded
        ]

    def amounts(self) -> list[str]:
        """What the unit adds to the total, and through which steps."""
        lines = []
        for row in self.ledger:
            flows = [
                f"{step_name(self.record, step)} {signed(row[step])}"
                for step in steps(self.record)[0]["waterfall"]["steps"]
                if row[step] and step not in ("bg", "fg")
            ]
            when, ends = f", {period(row)}" if period(row) else "", endpoints(row["bg"], row["fg"])
            lines.append(
                f"In the ledger{when}: {' to '.join(ends)} ({', '.join(flows) or 'no change'})."
            )
        return lines

    def as_dict(self) -> dict[str, Any]:
        sentences = [waterfall.sentence for waterfall in self.waterfalls()] + self.exclusions()
        return {
            "id": self.id,
            "text": " ".join(sentences),
            "rows": self.rows,
            "values": self.values,
            "excluded": self.excluded,
        }

    def _waterfall(self, row: Record, values: Record) -> Waterfall:
        record = self.record
        kind = "observed" if record["command"] == "causal" else "prediction"
        start, end = row[f"{kind}_bg"], row[f"{kind}_fg"]
        bars, idle = [], []
        for cause in sorted(record["causes"], key=lambda cause: -abs(row[cause])):
            before, after = (
                self._values(record["causes"][cause], values, side) for side in ("bg", "fg")
            )
            if row[cause] or before != after:
                bar = Bar(cause_name(record, cause), row[cause], before, after, _margin(row, cause))
                bars.append(story.with_parts(record, cause, bar, row))
            else:
                idle.append(cause_name(record, cause))
        output = story.output_name(record)
        if kind == "prediction" and "observed_bg" in row and record["scale"] == "value":
            output = f"the predicted {output}"
        sentence = f"For {self.name}, {output} {story.movement(record, start, end, '')}"
        if bars and (first := bars[0]).value:
            what = "cause"
            if record.get("same_rows") and first.parts:  # the cause could be nothing else
                what, first = "part", first.parts[0]
            moved = f", from {first.before} to {first.after}" if first.before != first.after else ""
            sentence += (
                f"; the largest {what} is {story.noun(first.label)} ({signed(first.value)}{moved})"
            )
        sentence = f"{sentence}. {crossing_sentence(record, row) or ''}".strip()
        title = self.name + (f", {period(row)}" if period(row) else "")
        labels = story.end_labels(record, row)
        return Waterfall(title, sentence, labels, start, end, bars, self._notes(row, idle))

    def _notes(self, row: Record, idle: list[str]) -> list[str]:
        record, notes = self.record, []
        if idle and not record.get("same_rows"):
            notes.append(f"No contribution: {listed(idle, 12)}.")
        if row.get("unexplained") is not None:
            before, after = endpoints(row["observed_bg"], row["observed_fg"])
            change = f"{before} to {after}, which leaves {signed(row['unexplained'])} unexplained"
            notes.append(f"Observed: {after if record.get('same_rows') else change}.")
        if "reason_1" in row:
            named = (f"reason_{number + 1}" for number in range(record["options"]["reasons"]))
            reasons = [
                f"{safe(row[own])} ({signed(row[f'{own}_effect'])})" for own in named if row[own]
            ]
            notes.append(f"Reasons: {', '.join(reasons) or 'none'}.")
        return notes

    def _values(self, columns: Sequence[str], values: Record, side: str) -> str:
        if side == "bg" and values and "reference" in self.record:
            values = {
                f"bg_{name}": value for name, value in self.record["reference"]["typical"].items()
            }
        return ", ".join(
            cell(values[f"{side}_{name}"]) for name in columns if f"{side}_{name}" in values
        )


def _margin(row: Record, cause: str) -> str:
    parts = [f"se {number(row[f'se_{cause}'], 2)}"] if row.get(f"se_{cause}") else []
    if f"low_{cause}" in row:
        parts.append(span(row[f"low_{cause}"], row[f"high_{cause}"]))
    return ", ".join(parts)


def look_up(run: Run, ids: Sequence[Any]) -> list[Unit]:
    spelled = [run.spell(unit) for unit in ids]
    tables = [run.rows(table, spelled) for table in ("units", "values", "excluded", "ledger")]
    rows, _, excluded, _ = tables
    places = {period(step): place for place, step in enumerate(steps(run.record))}
    for unit in spelled:
        rows[unit].sort(key=lambda row: places.get(period(row), 0))  # the file may be re-sorted
        if not rows[unit] and not excluded[unit]:
            columns = run.record["options"]["id"]
            raise UnitdeltaError(
                f"This run has no unit with {' / '.join(columns)} {unit}.",
                "Give the id as the unit table has it"
                + (", its columns joined by ' / '." if columns[1:] else "."),
            )
    return [Unit(unit, run.record, *(table[unit] for table in tables)) for unit in spelled]
