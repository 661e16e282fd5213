"""Phrases that several findings use."""

from collections.abc import Iterable, Mapping

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.sections.text import cell, clipped, endpoints, number, safe, signed

_LONGEST_TIME = 24
_MOST_STEPS = 5  # in a breakdown
_LAST_DIGIT = 1e-15


def output_name(run: FinishedRun) -> str:
    """What the explained output is called.

    If it has no better name than "the output" and the only model is an expression, a run that leads
    with a bridge calls it by that, as in "The total of (price * quantity)".
    """
    name = run.output
    specs = [str(spec) for spec in run.options.models.model]
    is_lone_expression = len(specs) == 1 and specs[0].startswith("expr:")
    has_a_name = name != "the output"
    if has_a_name or not is_lone_expression or not run.figure.leads_with_bridge:
        return safe(name)
    expression = clipped(specs[0].removeprefix("expr:").strip(), 80)
    return expression if expression.isidentifier() else f"({expression})"


def as_noun(label: str) -> str:
    """A cause's label as it stands in a sentence."""
    return f"the {label}" if label in ("mechanism", "inputs") else label


def end_labels(run: FinishedRun, times: tuple[str, str] | None = None) -> tuple[str, str]:
    """What the two ends of a waterfall are called. By default they are those of the whole run."""
    if not run.figure.paired:  # `explain`, whose rows start from the reference and not from a past
        return "reference", "prediction"
    if run.same_rows:
        return "old model", "new model"
    if not run.is_series:
        return "background", "foreground"
    start, end = times or (run.snapshots[0].label, run.snapshots[-1].label)
    return short_time(start), short_time(end)


def short_time(time: str) -> str:
    return clipped(time, _LONGEST_TIME)


def interval_title(run: FinishedRun) -> str:
    return f"{run.options.intervals.confidence * 100:g}% interval"


def segments_title(run: FinishedRun) -> str:
    return safe(f"By {', '.join(run.options.findings.by)}")


def segment_name(values: Iterable[object]) -> str:
    return ", ".join(map(cell, values))


def movement(
    run: FinishedRun, start: float, end: float, qualifier: str = "", relative: str = ""
) -> str:
    """How a figure moved, as the rest of a sentence: "rose by 2 on average, from 5 to 7".

    `qualifier` is the " on average" there. `relative` is the change as a percentage, if wanted.
    """
    before, after = endpoints(start, end)
    size = number(abs(end - start))
    if relative:
        size += f" ({relative})"
    stood_still = abs(end - start) <= _LAST_DIGIT * max(abs(start), abs(end))
    rose = end > start
    if run.same_rows:  # two models on one file: they differ, but nothing moved over time
        gap = f"{size} higher than" if rose else f"{size} lower than"
        gap = "the same as" if stood_still else gap
        return f"is {after}{qualifier} with the new model, {gap} the old model's {before}"
    if not run.figure.paired:  # `explain`: a row has no past, and is compared with the reference
        gap = f"{size} above" if rose else f"{size} below"
        gap = "level with" if stood_still else gap
        return f"is {after}{qualifier}, {gap} the reference's {before}"
    if stood_still:
        return f"did not move{qualifier}, staying at {before}"
    return f"{rose_or_fell(end - start)} by {size}{qualifier}, from {before} to {after}"


def rose_or_fell(change: float) -> str:
    return "rose" if change > 0 else "fell"


def step_label(run: FinishedRun, step: str) -> str:
    """What a step of the bridge is called.

    An input that is named like one of the bridge's own steps keeps its full name: an input "volume"
    is shown as "input_volume".
    """
    if step not in run.causes:
        return step
    ours = {*run.figure.steps(causes=()), *end_labels(run), "volume+mix", "rest"}
    if run.causes[step].label in ours:
        return safe(step)
    return run.label(step)


def breakdown(run: FinishedRun, steps: Mapping[str, float], change: float) -> str:
    """A unit's or a segment's largest steps and the rest, so that they add up to its change.

    For example: "price +12.0, volume+mix -3.00, rest +0.500".
    """
    steps = dict(steps)
    if steps.get("volume") and steps.get("mix"):  # apart, they mostly offset each other
        steps["volume+mix"] = steps.pop("volume") + steps.pop("mix")
    rounding = 1e-9 * sum(map(abs, steps.values()))
    ranked = [step for step in steps if abs(steps[step]) > rounding]
    ranked.sort(key=lambda step: -abs(steps[step]))

    shown: list[str] = []
    rest = change
    smallest_shown = 0.0
    for step in ranked[:_MOST_STEPS]:
        # Stop after two steps or more, once the rest is smaller than the last one shown. A single
        # remaining step is named, since "rest" would be no shorter.
        rest_has_several_steps = len(ranked) - len(shown) > 1
        if len(shown) >= 2 and rest_has_several_steps and abs(rest) < smallest_shown:
            break
        shown.append(f"{clipped(step_label(run, step), 18)} {signed(steps[step])}")
        rest -= steps[step]
        smallest_shown = abs(steps[step])
    if abs(rest) > rounding:
        shown.append(f"rest {signed(rest)}")
    return ", ".join(shown)
