"""Decide which breaks moved the output, and warn of those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unitdelta.findings.counts import Counts
from unitdelta.findings.input_changes.movements import Movements
from unitdelta.findings.input_changes.rows import InputRow
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.sections.number_style import NumberStyle

_NEGLIGIBLE = 0.01  # of what the inputs without a break did
_MOST_WARNINGS = 12  # in a run
_TOO_MANY = "There are more breaks that moved the output. inputs.csv has a note on each."


@dataclass(frozen=True)
class Alerts:
    """Judges the breaks of one step."""

    results: StepResults
    movements: Movements
    numbers: NumberStyle  # for an input's effect
    is_fitted: bool  # the models were fitted to these very snapshots, breaks and all

    def marked(self, rows: Sequence[InputRow]) -> list[InputRow]:
        """The rows, with `alert` set in each whose break moved the output, or may have."""
        broken = {row.cause for row in rows if row.note and row.cause}
        sound = {row.cause for row in rows if row.cause} - broken
        # The mechanism and the other breaks are no yardstick: a wild break makes those wild too.
        ordinary_movement = sum(self.movements.sizes[cause] for cause in sorted(sound))
        negligible = max(_NEGLIGIBLE * ordinary_movement, self.movements.rounding)
        return [replace(row, alert=self._matters(row, negligible)) for row in rows]

    def warn(self, rows: Sequence[InputRow]) -> None:
        """Warn of each alert, the largest first, until the run has had enough such warnings."""
        times = self.results.step.times.values()
        when = f" from {' to '.join(times)}" if times else ""
        alerts = [row for row in rows if row.alert]
        for row in sorted(alerts, key=self._size_of, reverse=True):
            sentences = [f"Input {row.input} looks broken{when}: {row.note}.", self._outcome(row)]
            warning = " ".join(filter(None, sentences))
            self.results.notes.warn_up_to(_MOST_WARNINGS, warning, instead=_TOO_MANY)

    @property
    def _counts(self) -> Counts | None:
        """None in `compare`, which has no units."""
        return self.results.find(Counts)

    def _size_of(self, row: InputRow) -> float:
        assert row.cause is not None
        return self.movements.sizes[row.cause]

    def _matters(self, row: InputRow, negligible: float) -> bool:
        if not row.note or row.cause is None:
            return False
        # A fit in `compare` cannot follow an input across a break, and counts its part as rate.
        effect_is_lost = self.is_fitted and self._counts is None
        if effect_is_lost or self._beyond_the_causes(row):
            return True
        # A blank size, as in a period without outcomes, does not clear a break.
        is_negligible = self._size_of(row) <= negligible
        return not is_negligible

    def _beyond_the_causes(self, row: InputRow) -> str:
        """A sentence on a break in units that were not attributed. It is empty for any other."""
        counts = self._counts
        if counts is None:
            return ""
        obstacles = [f"missing {row.input}", f"unseen level of {row.input}"]
        reasons = [f"{obstacle} in the foreground" for obstacle in obstacles]
        if any(reason in (counts.skipped or {}) for reason in reasons):
            return "Such units cannot be scored, so its contribution leaves them out."
        if row.comes_with_new_units and counts.counts["entered"]:
            return "That comes with the units that entered, which its contribution leaves out."
        return ""

    def _outcome(self, row: InputRow) -> str:
        """A sentence on what the break did. It is empty if the effect is blank or 0."""
        assert row.cause is not None
        effect = self.movements.effects[row.cause]
        size = self._size_of(row)
        beyond_the_causes = self._beyond_the_causes(row)
        if beyond_the_causes or not size > self.movements.rounding:
            return beyond_the_causes

        subject = "It" if row.cause == f"input_{row.input}" else "Its group"
        if self._counts is None:
            return f"{subject} moved the figure by {self.numbers.change(effect)}."
        amount = f"by {self.numbers.change(effect)}"
        if abs(effect) < size / 2:
            amount = f"up or down by {self.numbers.size(size)}"
        offset = ", which the new fit may offset" if self.is_fitted else ""
        return f"{subject} moved the output {amount} on average{offset}."
