"""A timeline's charts: the figure, its causes, and what each gate was judged on."""

import math
from collections.abc import Sequence

from unitdelta.gates import Gate
from unitdelta.past_runs.entries import Entry
from unitdelta.sections.charts import Lines, Track

_MOST_RULES = 12


def charted(entries: Sequence[Entry]) -> list[Entry]:
    """The entries to draw. Of several series' steps with the same times, that is the latest's.

    So a series that is run each month over all the months so far draws each month once.
    """
    latest: dict[object, Entry] = {}
    for position, entry in enumerate(entries):
        latest[entry.times if entry.run.is_series else position] = entry
    return list(latest.values())


def figure_chart(entries: Sequence[Entry]) -> Track:
    return Track(
        times=_times(entries),
        values=[entry.change.end for entry in entries],
        failed=[bool(entry.failed_gates) for entry in entries],
        warned=[bool(entry.warnings or entry.broken_inputs) for entry in entries],
        caption="The figure, in each run's foreground",
        numbers=entries[-1].change.numbers,
    )


def causes_chart(entries: Sequence[Entry]) -> Lines:
    labels: dict[str, str] = {}
    for entry in entries:
        labels |= entry.labels
    effects = [
        (label, [entry.change.real_effect(cause) for entry in entries])
        for cause, label in labels.items()
    ]
    caption = "Each run's change, by cause"
    return Lines.of_values(_times(entries), effects, caption, "effect", entries[-1].change.numbers)


def gate_charts(entries: Sequence[Entry]) -> list[Track]:
    """A chart for each comparison of each rule, for the rules that were used last."""
    rules = [verdict.rule for entry in reversed(entries) for verdict in entry.verdicts]
    latest_rules = list(dict.fromkeys(rules))[:_MOST_RULES]
    return [chart for rule in latest_rules for chart in _charts_of_rule(rule, entries)]


def _charts_of_rule(rule: str, entries: Sequence[Entry]) -> list[Track]:
    verdicts = [
        next((verdict for verdict in entry.verdicts if verdict.rule == rule), None)
        for entry in entries
    ]
    failed = [verdict is not None and verdict.failed for verdict in verdicts]
    comparisons = Gate.parse(rule).comparisons
    charts = []
    for position, comparison in enumerate(comparisons):
        values = [
            math.nan if verdict is None else verdict.comparisons[position].value
            for verdict in verdicts
        ]
        asked = f"{comparison.statistic.name}({comparison.subject})"
        caption = rule if len(comparisons) == 1 else f"{asked}, in {rule}"
        charts.append(Track(_times(entries), values, failed, (), comparison.threshold, caption))
    return charts


def _times(entries: Sequence[Entry]) -> list[str]:
    """What stands below each entry in a chart."""
    return [entry.times[1] if entry.times else entry.run.name for entry in entries]
