"""The sentence and the picture that every view opens with."""

from unitdelta.errors import counted
from unitdelta.findings.bridge import bridge_lines, bridge_sentence, bridge_waterfall, has_bridge
from unitdelta.findings.cause_table import mean_lines, mean_waterfall, steps_have_other_units
from unitdelta.findings.compare.lead import lead_of_comparison
from unitdelta.findings.counts import Counts
from unitdelta.findings.means import Means
from unitdelta.findings.observed import Observed
from unitdelta.findings.review.lead import lead_of_review
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import as_noun, movement, output_name, rose_or_fell
from unitdelta.findings.summary import CauseTotals, Summary
from unitdelta.sections.charts import Chart
from unitdelta.sections.document import Lead
from unitdelta.sections.text import percent, safe

_ROUNDING = 1e-12
_CLOSE_ENOUGH = 0.002  # of the change: within this, a model's mean is the target's


def lead(run: FinishedRun) -> Lead:
    """What the run found, at a glance. A series is pictured over time, so that a break shows."""
    if not run.has_units:
        return lead_of_comparison(run)
    if run.is_review:
        return lead_of_review(run)
    waterfall = bridge_waterfall(run) if has_bridge(run) else mean_waterfall(run)
    chart: Chart
    if run.figure.leads_with_bridge:
        chart = bridge_lines(run) if run.is_series else waterfall
        return Lead(bridge_sentence(run), chart, waterfall)
    chart = mean_lines(run) if run.is_series else mean_waterfall(run)
    return Lead(_mean_sentence(run), chart, waterfall)


def _mean_sentence(run: FinishedRun) -> str:
    """How far the attributed units' mean moved, and through what."""
    start = run.steps[0].get(Means).attributed_bg
    change = _real_change(run)
    if not steps_have_other_units(run):
        moved = movement(run, run.unit_numbers, start, start + change, " on average")
    elif change:
        moved = (
            f"{rose_or_fell(change)} by {run.unit_numbers.size_in_words(abs(change))} on average"
        )
        moved += ", for each step's own units"
    else:
        moved = "did not move on average, for each step's own units"

    if len(run.steps) > 1:
        extent = counted(len(run.steps), "step")
    else:
        extent = run.labels.naming_units(counted(run.get(Counts).attributed, "unit"))

    subject = output_name(run)
    observed = _how_the_target_differs(run, start, change)
    if observed:  # so the target's own name must not stand for the model's output
        subject = f"the predicted {subject}"
    sentences = [
        f"{_in_sentence_case(subject)} {moved}, over {extent}.",
        _verdict(run, change),
        observed,
        _against_the_tide(run, change),
    ]
    return " ".join(filter(None, sentences))


def _real_change(run: FinishedRun) -> float:
    """The attributed units' mean change, or 0 if that is only rounding."""
    # Delta's share of itself is 1, unless its total is only rounding: then the share is blank.
    moved_steps = [step for step in run.steps if step.get(Summary)["delta"].share == 1]
    changes = [step.get(Means).attributed for step in moved_steps]
    # Steps that are each real may still cancel.
    is_real = abs(sum(changes)) > _ROUNDING * sum(map(abs, changes))
    return run.get(Means).attributed if is_real else 0.0


def _in_sentence_case(subject: str) -> str:
    """The subject with a capital. A column's name keeps its spelling."""
    if subject.startswith("the "):
        return safe("The " + subject.removeprefix("the "))
    return safe(subject)


def _how_the_target_differs(run: FinishedRun, start: float, change: float) -> str:
    """A sentence on the target's own mean, if the models' mean does not follow it.

    `start` is the models' mean output in the background, and `change` how far that moved.
    """
    # The two can be compared only on the target's own scale, and if every step has a target.
    if run.scale != "value" or not all(step.find(Observed) for step in run.steps):
        return ""
    steps = [step.get(Observed) for step in run.steps]
    observed_change = sum(step.mean for step in steps)
    gap = abs(observed_change - change)
    if len(steps) == 1 and steps[0].mean_bg is not None:
        gap = max(gap, abs(steps[0].mean_bg - start))
    movement_size = CauseTotals.of(run).size_of(run.causes.players)
    rounding = 1e-9 * movement_size + 1e-14 * abs(start)
    if gap <= _CLOSE_ENOUGH * abs(change) + rounding:
        return ""

    if abs(observed_change) <= rounding:
        observed_change = 0.0
    if run.same_rows:  # one file has one observed mean, which cannot move
        return f"The observed mean is {run.unit_numbers.level(steps[0].mean_bg)}."
    if len(steps) > 1:
        return f"The steps' observed changes add up to {run.unit_numbers.change(observed_change)}."
    verb = "moved" if run.figure.paired else "differs"
    return f"The observed mean {verb} by {run.unit_numbers.change(observed_change)}."


def _against_the_tide(run: FinishedRun, change: float) -> str:
    """A sentence for when entry and exit turned the mean over all rows the other way.

    `change` is that of the attributed units' mean.
    """
    means = run.get(Means)
    same_direction = change * (means.mean_fg - means.mean_bg) >= 0
    if not run.figure.paired or same_direction:  # in `explain`, no row enters or leaves
        return ""
    return (
        "That is for the units that stayed: over all rows the mean went the other way, "
        f"and {movement(run, run.unit_numbers, means.mean_bg, means.mean_fg)}."
    )


def _verdict(run: FinishedRun, change: float) -> str:
    """Which causes account for the mean's change."""
    totals = CauseTotals.of(run)
    players = run.causes.players
    if not totals.size_of(players):
        return "No cause contributed anything."
    if run.same_rows:  # two models on one file: the mechanism is the only cause
        size = run.unit_numbers.size_in_words(totals.sizes["mechanism"])
        return f"For a single unit the two differ by {size} on average."
    if totals.largely_cancel(change, players):
        return _verdict_where_causes_cancel(run, totals, change)
    if totals.means.get("mechanism"):
        share = totals.means["mechanism"] / change
        return (
            f"The mechanism accounts for {percent(share)} of that, "
            f"and the inputs for {percent(1 - share)}."
        )

    leader = totals.by_mean(players)[0]
    largest = (
        f"largest cause is {run.label(leader)}, with {percent(totals.means[leader] / change)}."
    )
    if "mechanism" not in run.causes:  # a causal graph
        return f"The {largest}"
    if leader == "inputs":  # they are one cause, as with --method coarse, so none can be named
        return "The inputs account for all of that."
    return f"The inputs account for all of that; the {largest}"


def _verdict_where_causes_cancel(run: FinishedRun, totals: CauseTotals, change: float) -> str:
    """Shares of so small a change would be huge, so this names the causes of the movement."""
    players = run.causes.players
    widest = totals.by_size(players)[0]
    share = percent(totals.sizes[widest] / totals.size_of(players))
    text = (
        "From unit to unit the contributions largely cancel; the biggest are those of "
        f"{as_noun(run.label(widest))}, with {share} of all movement."
    )
    # In `explain`, so small a change may be no more than the chance in a sampled reference.
    if not change or not run.figure.paired:
        return text
    # Dividing by the change picks the cause that pushed furthest in its direction.
    driver = max(players, key=lambda cause: totals.means[cause] / change)
    return (
        f"The mean {rose_or_fell(change)} most through {as_noun(run.label(driver))} "
        f"({run.unit_numbers.change(totals.means[driver])}). {text}"
    )
