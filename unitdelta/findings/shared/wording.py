"""Phrases that several findings use."""

from collections.abc import Iterable, Mapping

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.sections.number_style import NumberStyle
from unitdelta.sections.text import cell, clipped, safe

_LONGEST_TIME = 32
_MOST_STEPS = 5  # in a breakdown
_LAST_DIGIT = 1e-15


def output_name(run: FinishedRun) -> str:
    """What the explained output is called.

    If it has no better name than "the output" and the only model is an expression, a run that leads
    with a bridge calls it by that, as in "The total of (price * quantity)".
    """
    if run.labels.get("output"):
        return _labelled_output(run)
    name = run.output
    specs = [str(spec) for spec in run.options.models.model]
    is_lone_expression = len(specs) == 1 and specs[0].startswith("expr:")
    has_a_name = name != "the output"
    if has_a_name or not is_lone_expression or not run.figure.leads_with_bridge:
        return safe(name)
    expression = clipped(specs[0].removeprefix("expr:").strip(), 80)
    return expression if expression.isidentifier() else f"({expression})"


def _labelled_output(run: FinishedRun) -> str:
    """The user's label names the figure. If that is a weighted total, the output is its rate."""
    label = run.labels.get("output")
    if run.figure.is_sum and run.figure.is_weighted:
        return safe(f"{label} per {run.figure.weight}")
    return label


def figure_title(run: FinishedRun) -> str:
    """The figure as the subject of a sentence: "The total of revenue", or the user's label."""
    label = run.labels.get("output")
    if label:
        return label
    if run.labels.get("title") and not run.figure.amount:  # it says more than a formula would
        return f"The {run.figure.noun}"
    return run.figure.title(output_name(run))


def as_noun(label: str) -> str:
    """A cause's label as it stands in a sentence."""
    return f"the {label}" if label in ("mechanism", "inputs") else label


def end_labels(run: FinishedRun, times: tuple[str, str] | None = None) -> tuple[str, str]:
    """What the two ends of a waterfall are called. By default they are those of the whole run."""
    if times is not None:
        return short_time(times[0]), short_time(times[1])
    return with_users_ends(run, _own_end_labels(run))


def _own_end_labels(run: FinishedRun) -> tuple[str, str]:
    if not run.figure.paired:  # `explain`, whose rows start from the reference and not from a past
        return "reference", "prediction"
    if run.same_rows:
        return "old model", "new model"
    if run.is_series or run.options.filters.differ_by_side:
        return snapshot_labels(run)
    return "background", "foreground"


def snapshot_labels(run: FinishedRun) -> tuple[str, str]:
    """The first and the last snapshot's short names, such as their times."""
    return short_time(run.snapshots[0].label), short_time(run.snapshots[-1].label)


def with_users_ends(run: FinishedRun, ends: tuple[str, str]) -> tuple[str, str]:
    """These names of the background and the foreground, unless --label gives others."""
    return run.labels.get("bg", ends[0]), run.labels.get("fg", ends[1])


def short_time(time: str) -> str:
    return clipped(time, _LONGEST_TIME)


def interval_title(run: FinishedRun) -> str:
    return f"{run.options.intervals.confidence * 100:g}% interval"


def segments_title(run: FinishedRun) -> str:
    return safe(f"By {', '.join(run.options.findings.by)}")


def segment_name(values: Iterable[object]) -> str:
    return ", ".join(map(cell, values))


def movement(
    run: FinishedRun,
    numbers: NumberStyle,
    start: float,
    end: float,
    qualifier: str = "",
    relative: str = "",
) -> str:
    """How a figure moved, as the rest of a sentence: "rose by 2 on average, from 5 to 7".

    `qualifier` is the " on average" there. `relative` is the change as a percentage, if wanted.
    """
    before, after = numbers.ends(start, end)
    size = numbers.size_in_words(abs(end - start))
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
    if step not in run.causes:  # one of the bridge's own steps, or two of them as in volume+mix
        return "+".join(run.labels.get(name, name) for name in step.split("+"))
    ours = {*run.figure.steps(causes=()), *end_labels(run), "volume+mix", "rest"}
    if run.label(step) in ours:
        return safe(step)
    return run.label(step)


def with_volume_and_mix_joined(steps: Mapping[str, float]) -> dict[str, float]:
    """The steps of a unit or a segment, whose volume and mix mostly offset each other."""
    joined = dict(steps)
    if joined.get("volume") and joined.get("mix"):
        joined["volume+mix"] = joined.pop("volume") + joined.pop("mix")
    return joined


def breakdown(run: FinishedRun, steps: Mapping[str, float], change: float) -> str:
    """A unit's or a segment's largest steps and the rest, so that they add up to its change.

    For example: "price +12.0, volume+mix -3.00, rest +0.500".
    """
    steps = with_volume_and_mix_joined(steps)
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
        shown.append(f"{clipped(step_label(run, step), 24)} {run.numbers.change(steps[step])}")
        rest -= steps[step]
        smallest_shown = abs(steps[step])
    if abs(rest) > rounding:
        shown.append(f"rest {run.numbers.change(rest)}")
    return ", ".join(shown)
