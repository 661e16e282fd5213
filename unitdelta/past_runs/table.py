"""history.csv: a row for each value of each step of each run."""

from collections.abc import Sequence

import pyarrow as pa

from unitdelta.past_runs.timelines import Timeline

_TEXT_COLUMNS = ("run", "created", "figure", "time_bg", "time_fg", "statistic", "of")
SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXT_COLUMNS), ("value", pa.float64())])


def history_table(timelines: Sequence[Timeline]) -> pa.Table:
    """The rows, figure by figure, and within a figure in the order of time."""
    columns: dict[str, list[object]] = {name: [] for name in SCHEMA.names}
    for timeline in timelines:
        for entry in timeline.entries:
            time_bg, time_fg = entry.times or (None, None)
            shared = {
                "run": entry.run.name,
                "created": entry.run.created,
                "figure": timeline.figure,
                "time_bg": time_bg,
                "time_fg": time_fg,
            }
            for name, text in shared.items():
                columns[name] += [text] * len(entry.values)
            columns["statistic"] += [statistic for statistic, _ in entry.values]
            columns["of"] += [subject for _, subject in entry.values]
            columns["value"] += entry.values.values()
    return pa.table(columns, SCHEMA)
