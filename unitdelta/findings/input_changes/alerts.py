"""Decide which breaks moved the output, and warn of those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from unitdelta.findings.compare.effects import EffectSummary
from unitdelta.findings.compare.population_bridge import PopulationBridge
from unitdelta.findings.input_changes.rows import InputRow
from unitdelta.findings.means import Means
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import Summary
from unitdelta.sections.number_style import NumberStyle

_ROUNDING = 1e-9  # of the output's level
_NEGLIGIBLE = 0.01  # of what the inputs without a break did
_MOST_WARNINGS = 12  # in a run
_LOOKS_BROKEN = " looks broken"


@dataclass(frozen=True)
class Movements:
    """What each cause did in one step: to the units' outputs or, in `compare`, to the figure."""

    effects: Mapping[str, float]
    sizes: Mapping[str, float]  # without letting rises and falls cancel, where there are units
    level: float  # the size of what they moved
    of_units: bool

    @classmethod
    def of(cls, results: StepResults) -> "Movements":
        summary = results.find(Summary)
        if summary is None:
            effects = {row.cause: row.effect for row in results.get(EffectSummary).summary}
            sizes = {cause: abs(effect) for cause, effect in effects.items()}
            level = abs(results.get(PopulationBridge).steps["bg"])
            return cls(effects, sizes, level, of_units=False)
        effects = {row.cause: row.mean for row in summary.summary}
        sizes = {row.cause: row.mean_abs for row in summary.summary}
        return cls(effects, sizes, abs(results.get(Means).mean_bg), of_units=True)

    def largest(self, causes: Sequence[str], most: int) -> list[str]:
        """The `most` largest of these causes by their size, and as many by their effect."""
        by_size = sorted(causes, key=lambda cause: -self.sizes[cause])
        by_effect = sorted(causes, key=lambda cause: -abs(self.effects[cause]))
        return by_size[:most] + by_effect[:most]


def with_alerts(
    rows: Sequence[InputRow], movements: Movements, trusts_effects: bool
) -> list[InputRow]:
    """The rows, with `alert` set in each whose break moved the output, or may have."""
    broken = {row.cause for row in rows if row.note and row.cause}
    sound = {row.cause for row in rows if row.cause} - broken
    # The mechanism and the other breaks are no yardstick, since a wild break makes those wild too.
    ordinary_movement = sum(movements.sizes[cause] for cause in sorted(sound))
    least = max(_NEGLIGIBLE * ordinary_movement, _ROUNDING * movements.level)
    # A blank size, as in a period without outcomes, does not clear a break.
    cleared = {cause for cause in broken if movements.sizes[cause] <= least}
    moving = broken - cleared if trusts_effects else broken
    return [replace(row, alert=True) if row.note and row.cause in moving else row for row in rows]


def warn_of_breaks(
    rows: Sequence[InputRow], movements: Movements, numbers: NumberStyle, results: StepResults
) -> None:
    """Warn of each alert, the largest first, until the run has had enough such warnings."""
    times = results.step.times.values()
    when = f" from {' to '.join(times)}" if times else ""
    alerts = [(row, row.cause) for row in rows if row.alert and row.cause]
    alerts.sort(key=lambda alert: -movements.sizes[alert[1]])
    notes = results.notes
    for row, cause in alerts:
        given = sum(_LOOKS_BROKEN in warning for warning in notes.warnings)
        if given >= _MOST_WARNINGS:
            notes.warn(
                "There are more breaks that moved the output. inputs.csv has a note on each."
            )
            return
        warning = f"Input {row.input}{_LOOKS_BROKEN}{when}: {row.note}."
        notes.warn(warning + _what_it_did(row.input, cause, movements, numbers))


def _what_it_did(name: str, cause: str, movements: Movements, numbers: NumberStyle) -> str:
    """A sentence on the cause's effect, or nothing if that is blank or 0."""
    effect = movements.effects[cause]
    size = movements.sizes[cause]
    subject = "It" if cause == f"input_{name}" else "Its group"
    if not size > _ROUNDING * movements.level:
        return ""
    if not movements.of_units:
        return f" {subject} moved the figure by {numbers.change(effect)}."
    if abs(effect) >= size / 2:
        return f" {subject} moved the output by {numbers.change(effect)} on average."
    return f" {subject} moved the output up or down by {numbers.size(size)} on average."
