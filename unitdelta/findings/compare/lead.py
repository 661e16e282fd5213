"""The sentence and the picture that every view of `compare` opens with."""

from collections.abc import Sequence

from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.compare.common import cause_words, latest_step, output_of, side_labels
from unitdelta.findings.compare.effects import Effect, EffectSummary
from unitdelta.findings.compare.population_bridge import (
    PopulationBridge,
    has_mechanism,
    lines_in_time,
    waterfall_of,
)
from unitdelta.findings.performance.finding import Performance
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import rose_or_fell
from unitdelta.sections.document import Lead
from unitdelta.sections.text import clipped, safe
from unitdelta.sections.waterfall import Waterfall

_PICTURED_INPUTS = 6
_LONGEST_NAME = 30
_WORTH_NAMING = 0.05  # of the change


def lead_of_comparison(run: FinishedRun) -> Lead:
    """What the run found, at a glance. Many snapshots are pictured over time."""
    bridge = latest_step(run).get(PopulationBridge)
    summary = latest_step(run).get(EffectSummary)
    if summary.is_blank:
        return _lead_without_a_change(run, bridge)
    waterfall = waterfall_of(run, _PICTURED_INPUTS)
    sentences = [_movement(run, bridge, summary["delta"]), _causes(run, summary)]
    chart = lines_in_time(run) if run.is_series else waterfall
    return Lead(safe(" ".join(filter(None, sentences))), chart, waterfall)


def _lead_without_a_change(run: FinishedRun, bridge: PopulationBridge) -> Lead:
    """Why a performance metric has no change to explain. The picture has only its two ends."""
    title = _figure_title(run)
    why = latest_step(run).get(Performance).why_blank
    waterfall = Waterfall("Cause", *side_labels(run), bridge.steps["bg"], bridge.steps["fg"], [])
    return Lead(safe(f"{title} cannot be compared, since {why}."), waterfall, waterfall)


def _figure_title(run: FinishedRun) -> str:
    """The figure as the subject of a sentence, or the user's label for it."""
    return run.labels.get("output") or PopulationFigure.of(run.options).title(output_of(run))


def _movement(run: FinishedRun, bridge: PopulationBridge, delta: Effect) -> str:
    """How far the figure moved, and whether that is beyond chance."""
    title = _figure_title(run)
    before, after = run.numbers.ends(bridge.steps["bg"], bridge.steps["fg"])
    if run.is_series:
        first_time, latest_time = side_labels(run)
        before += f" in {first_time}"
        after += f" in {latest_time}"
    if not delta.effect and bridge.is_all_delta:
        return f"{title} did not move, staying at {before}."

    change = bridge.change
    size = run.numbers.size_in_words(abs(change))
    moved = f"{title} {rose_or_fell(change)} by {size}, from {before} to {after}"
    if not change:
        moved = f"{title} did not move, staying at {before}"
    interval = delta.interval(run.numbers)
    if not interval:  # the rows are too few or too alike to show what chance does
        return f"{moved}."
    verdict = "is beyond chance" if delta.is_beyond_chance else "could be chance"
    if bridge.is_all_delta:
        return f"{moved}, which {verdict} ({interval})."
    # Chance is judged only for what the causes add up to.
    apart = "Without the rows that are skipped or unpriced,"
    if bridge.steps.get("volume"):
        apart = f"Apart from the change in {run.options.figure.weight or 'the number of rows'},"
    return f"{moved}. {apart} it moved by {run.numbers.change(delta.effect)}, which {verdict}."


def _causes(run: FinishedRun, summary: EffectSummary) -> str:
    """How much is mix, along which input, and how much is rate."""
    if not any(row.effect for row in summary.summary) or not run.causes.inputs:
        return ""
    if "outcome" in run.causes:
        return _causes_of_performance(run, summary)
    leader = summary.largest_first(run.causes.inputs)[0]
    name = clipped(run.label(leader.cause), _LONGEST_NAME)
    if not has_mechanism(run):
        if not leader.is_beyond_chance:
            return ""
        return f"The largest cause is {name}, with {run.numbers.change(leader.effect)}."

    mix, rate = cause_words(run)
    matters = abs(leader.effect) >= _WORTH_NAMING * abs(summary["delta"].effect)
    along = f", led by {name}," if leader.is_beyond_chance and matters else ","
    of_inputs = run.numbers.change(summary["inputs"].effect)
    of_mechanism = run.numbers.change(summary["mechanism"].effect)
    if run.options.models.loads:
        return f"The {mix} account for {of_inputs}{along} and the {rate} for {of_mechanism}."
    subject = mix[0].upper() + mix[1:]  # the rest of a user's label keeps its capitals
    return f"{subject} accounts for {of_inputs}{along} and {rate} for {of_mechanism}."


def _causes_of_performance(run: FinishedRun, summary: EffectSummary) -> str:
    """How much comes from the inputs, from the outcome's relation to them, and from the model."""

    def amount(whole: str, parts: Sequence[str]) -> str:
        """A cause's effect, and the input that leads it if one surely does."""
        leader = summary.largest_first(parts)[0]
        effect = summary[whole].effect
        matters = abs(effect) >= _WORTH_NAMING * abs(summary["delta"].effect)
        leads = leader.is_beyond_chance and leader.effect * effect > 0
        subject = run.causes[leader.cause].subject  # the outcome's level has none
        if not (matters and leads and subject):
            return run.numbers.change(effect)
        return f"{run.numbers.change(effect)} (led by {clipped(subject, _LONGEST_NAME)})"

    of_inputs = f"The inputs account for {amount('inputs', run.causes.inputs)}"
    of_outcome = f"the outcome's relation to them for {amount('outcome', run.causes.outcome_parts)}"
    if not has_mechanism(run):
        return f"{of_inputs}, and {of_outcome}."
    of_model = run.numbers.change(summary["mechanism"].effect)
    return f"{of_inputs}, {of_outcome}, and the model for {of_model}."
