"""One unit's share of a run, looked up by its id and told as a waterfall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.findings.bridge import Bridge
from unitdelta.findings.cause_table import part_bars
from unitdelta.findings.crossings import crossing_sentence
from unitdelta.findings.reasons import reasons_note
from unitdelta.findings.reference_used import Reference
from unitdelta.findings.shared.finished_run import FinishedRun, period_between
from unitdelta.findings.shared.wording import as_noun, end_labels, movement, output_name, step_label
from unitdelta.records import Record, to_json
from unitdelta.sections.number_style import NumberStyle
from unitdelta.sections.text import cell, listed, safe
from unitdelta.sections.waterfall import Bar, Waterfall
from unitdelta.snapshots.labels import label_of

_ID_JOINER = " / "
_EXCLUSIONS = {
    "entered": "entered: it is only in the foreground",
    "left": "left: it is only in the background",
}
# Under --amount a unit may have rows, and still be absent for want of a weight.
_EXCLUSIONS_BY_WEIGHT = {
    "entered": "entered: it has a weight only in the foreground",
    "left": "left: it has a weight only in the background",
    "unpriced": "unpriced: it has no weight in either snapshot",
}


@dataclass(frozen=True)
class Story:
    """One unit's way through one step."""

    period: str
    sentence: str
    waterfall: Waterfall


@dataclass(frozen=True)
class Unit:
    """All that a run's tables hold of one id. A series has a row per step in each list."""

    id: str
    run: FinishedRun
    rows: list[Record]  # of the unit table
    values: list[Record]  # of values.parquet, which has the old and new inputs
    excluded: list[Record]  # of excluded.csv, for the steps in which it was not attributed
    ledger: list[Record]

    @property
    def name(self) -> str:
        return safe(f"{_ID_JOINER.join(self.run.options.columns.id)} {self.id}")

    def stories(self) -> list[Story]:
        """One for each step in which the unit was attributed."""
        values_by_period = {_period(row): self._ours(row) for row in self.values}
        return [
            self._story(self._ours(row), values_by_period.get(_period(row), {}))
            for row in self.rows
        ]

    def whole_story(self) -> Story:
        """A series' steps added up. Steps that the unit missed show as a bar of their own."""
        stories = self.stories()
        if not stories:
            raise UnitdeltaError(" ".join(self.exclusions()))
        if len(stories) == 1:
            return stories[0]
        causes = self.run.causes
        start_column, end_column = causes.ends
        first = self.rows[0]
        last = self.rows[-1]
        added_up = {cause: sum(row[cause] for row in self.rows) for cause in causes.contributions}
        added_up |= {name: first[name] for name in ("time_bg", start_column)}
        added_up |= {name: last[name] for name in ("time_fg", end_column)}
        story = self._story(added_up, {})

        waterfalls = [step.waterfall for step in stories]
        # Where the unit missed a step, one story does not start where the one before it ended.
        missed = sum(after.start - before.end for before, after in pairwise(waterfalls))
        if not (self.excluded and missed):  # if it was never excluded, a gap is only rounding
            return story
        bars = [*story.waterfall.bars, Bar("steps it missed", missed)]
        return replace(story, waterfall=replace(story.waterfall, bars=bars))

    def exclusions(self) -> list[str]:
        """A sentence for each step in which the unit was not attributed."""
        explanations = _EXCLUSIONS_BY_WEIGHT if self.run.figure.amount else _EXCLUSIONS
        sentences = []
        for row in self.excluded:
            when = f" from {_period(row)}" if _period(row) else ""
            why = safe(explanations.get(row["reason"], row["reason"]))
            sentences.append(f"{self.name} was not attributed{when} ({why}).")
        return sentences

    def ledger_lines(self) -> list[str]:
        """What the unit adds to the total in each step, and through which of the bridge's steps."""
        lines = []
        for row in self.ledger:
            names = [
                name for name in self.run.steps[0].get(Bridge).steps if name not in ("bg", "fg")
            ]
            steps = [
                f"{step_label(self.run, name)} {self.run.numbers.change(row[name])}"
                for name in names
                if row[name]
            ]
            when = f", {_period(row)}" if _period(row) else ""
            before, after = self.run.numbers.ends(row["bg"], row["fg"])
            through = ", ".join(steps) or "no change"
            lines.append(f"In the ledger{when}: {before} to {after} ({through}).")
        return lines

    def to_record(self) -> Record:
        """What `show --json` prints of it."""
        sentences = [story.sentence for story in self.stories()] + self.exclusions()
        return {
            "id": self.id,
            "text": " ".join(sentences),
            "rows": self.rows,
            "values": self.values,
            "excluded": self.excluded,
        }

    def _ours(self, row: Record) -> Record:
        """A row without the user's id and --by columns.

        One of those may be called "crossed", say, in a run that has no such column of its own, and
        must not be taken for it.
        """
        options = self.run.options
        theirs = {*options.columns.id, *options.findings.by}
        return {name: value for name, value in row.items() if name not in theirs}

    def _story(self, row: Record, values: Record) -> Story:
        """Tell one step, from its `row` of the unit table and its row of values.parquet."""
        run = self.run
        bars = []
        idle = []
        for cause in sorted(run.causes.players, key=lambda cause: -abs(row[cause])):
            bar = self._bar(cause, row, values)
            input_changed = bar.before != bar.after
            if bar.value or input_changed:
                bars.append(bar)
            elif not (cause == "mechanism" and run.has_one_model):
                idle.append(bar.label)

        period = _period(row)
        start, end = (row[column] for column in run.causes.ends)
        start_label, end_label = end_labels(
            run, (row["time_bg"], row["time_fg"]) if period else None
        )
        title = f"{self.name}, {period}" if period else self.name
        value_titles = ("old", "new") if run.figure.paired else ("typical", "this row")
        waterfall = Waterfall(
            title=title,
            start_label=start_label,
            end_label=end_label,
            start=start,
            end=end,
            bars=bars,
            notes=self._notes(row, idle),
            value_titles=value_titles,
            numbers=run.unit_numbers,
        )
        return Story(period, self._sentence(waterfall, row), waterfall)

    def _bar(self, cause: str, row: Record, values: Record) -> Bar:
        """One cause's contribution, with its inputs' old and new values."""
        columns = self.run.causes[cause].columns
        old = {name: values[f"bg_{name}"] for name in columns if f"bg_{name}" in values}
        new = {name: values[f"fg_{name}"] for name in columns if f"fg_{name}" in values}
        reference = self.run.find(Reference)
        if values and reference is not None:  # a row with no past is shown beside a typical one
            typical = reference.typical or {}
            old = {name: typical[name] for name in columns if name in typical}

        parts = []
        if cause == "mechanism":
            sizes = {part: abs(row[part]) for part in self.run.causes.parts}
            parts = part_bars(self.run, row, sizes)
        if self.run.options.explains_rate_alone:  # its two values are the waterfall's two ends
            old = new = {}
        before = ", ".join(map(cell, old.values()))
        after = ", ".join(map(cell, new.values()))
        uncertainty = _uncertainty(row, cause, self.run.unit_numbers)
        return Bar(self.run.label(cause), row[cause], before, after, uncertainty, parts)

    def _sentence(self, waterfall: Waterfall, row: Record) -> str:
        """How the unit's output moved, its largest cause, and whether it crossed the cut-off."""
        run = self.run
        output = output_name(run)
        is_named_like_the_target = "unexplained" in run.causes and run.scale == "value"
        if is_named_like_the_target:  # so "wage" alone would be read as the observed wage
            output = f"the predicted {output}"
        moved = movement(run, run.unit_numbers, waterfall.start, waterfall.end)
        text = f"For {self.name}, {output} {moved}"
        if waterfall.bars and waterfall.bars[0].value:
            text += f"; the largest {self._largest(waterfall.bars[0])}"
        return f"{text}. {crossing_sentence(run, row)}".strip()

    def _largest(self, bar: Bar) -> str:
        """The leading bar in words, such as "cause is age (+2.00, from 30 to 31)".

        With two models on one file the mechanism is the only cause, so its leading part is named.
        """
        noun = "cause"
        if self.run.same_rows and bar.parts:
            noun = "part"
            bar = bar.parts[0]
        moved = f", from {bar.before} to {bar.after}" if bar.before != bar.after else ""
        return f"{noun} is {as_noun(bar.label)} ({self.run.unit_numbers.change(bar.value)}{moved})"

    def _notes(self, row: Record, idle: Sequence[str]) -> list[str]:
        """The lines below the waterfall: `idle` causes, the observed change and the reasons."""
        notes = []
        if idle and not self.run.same_rows:
            notes.append(f"No contribution: {listed(idle, 12)}.")
        if row.get("unexplained") is not None:
            before, after = self.run.unit_numbers.ends(row["observed_bg"], row["observed_fg"])
            miss = self.run.unit_numbers.change(row["unexplained"])
            change = f"{before} to {after}, which leaves {miss} unexplained"
            # With two models on one file there is one observed value, and no change in it.
            notes.append(f"Observed: {after if self.run.same_rows else change}.")
        if "reason_1" in row:
            notes.append(reasons_note(self.run, row))
        return notes


def _period(row: Record) -> str:
    return period_between(row.get("time_bg"), row.get("time_fg"))


def _uncertainty(row: Record, cause: str, numbers: NumberStyle) -> str:
    """A contribution's standard error and interval, where it has them."""
    phrases = []
    if row.get(f"se_{cause}"):
        phrases.append(f"se {numbers.size(row[f'se_{cause}'], 2)}")
    if f"low_{cause}" in row:
        phrases.append(numbers.span(row[f"low_{cause}"], row[f"high_{cause}"]))
    return ", ".join(phrases)


def look_up(run: FinishedRun, typed_ids: Sequence[object]) -> list[Unit]:
    """The units with these ids, as a user types them. Raises UnitdeltaError for an unknown one."""
    run.require_units()
    id_columns = run.options.columns.id
    ids = [_spelled(typed, len(id_columns)) for typed in typed_ids]
    rows = _rows_of(run, "units", ids)
    values = _rows_of(run, "values", ids)
    excluded = _rows_of(run, "excluded", ids)
    ledger = _rows_of(run, "ledger", ids)
    step_order = {step.period: position for position, step in enumerate(run.steps)}

    units = []
    for unit_id in ids:
        if not rows[unit_id] and not excluded[unit_id]:
            raise _no_such_unit(unit_id, id_columns)
        # The user may have sorted the file another way.
        in_order = sorted(rows[unit_id], key=lambda row: step_order.get(_period(row), 0))
        units.append(
            Unit(unit_id, run, in_order, values[unit_id], excluded[unit_id], ledger[unit_id])
        )
    return units


def _spelled(typed: object, columns: int) -> str:
    """An id as one text, with " / " between the values of its `columns` id columns.

    The user may give ("north", 7), "north / 7", "north,7" or "north/7".
    """
    pieces = list(typed) if isinstance(typed, tuple | list) else [typed]
    if columns > 1 and len(pieces) == 1:
        for joiner in (_ID_JOINER, ",", "/"):
            split = str(pieces[0]).split(joiner)
            if len(split) == columns:
                return _ID_JOINER.join(map(label_of, split))
    return _ID_JOINER.join(map(label_of, pieces))


def _rows_of(run: FinishedRun, table: str, ids: Sequence[str]) -> dict[str, list[Record]]:
    """Each id's rows in a table: none, one, or in a series one per step."""
    rows: dict[str, list[Record]] = {unit_id: [] for unit_id in ids}
    wanted = pa.array(ids, pa.string())
    for batch in run.batches(table):
        pieces = [batch[name].cast(pa.string()) for name in run.options.columns.id]
        batch_ids = pc.binary_join_element_wise(*pieces, _ID_JOINER)
        is_wanted = pc.is_in(batch_ids, wanted)
        found_ids = batch_ids.filter(is_wanted).to_pylist()
        for unit_id, row in zip(found_ids, batch.filter(is_wanted).to_pylist(), strict=True):
            rows[unit_id].append(to_json(row))
    return rows


def _no_such_unit(unit_id: str, id_columns: Sequence[str]) -> UnitdeltaError:
    """The error for an id that is in none of the run's tables."""
    fix = "Give the id as the unit table has it"
    if len(id_columns) > 1:
        fix += f", its columns joined by '{_ID_JOINER}'"
    return UnitdeltaError(
        f"This run has no unit with {_ID_JOINER.join(id_columns)} {unit_id}.", f"{fix}."
    )
