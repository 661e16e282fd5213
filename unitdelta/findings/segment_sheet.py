"""The bridge by segment as a spreadsheet has it: a column per step, with subtotals and a total."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.findings.bridge import Bridge, bridge_ends
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.segment_tree import branches
from unitdelta.findings.shared.wording import segments_title, step_label
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import cell

_MOST_SEGMENTS = 300  # more would bury all that stands below them
_MOST_STEPS = 9
_ROUNDING = 1e-12  # of the two ends' size


def segment_sheet(run: FinishedRun) -> Table | None:
    """Every segment's bridge, for a series in its latest step. None if there are too many."""
    rows = _latest_rows(run)
    steps = list(run.steps[-1].get(Bridge).steps)
    if rows is None or len(rows) > _MOST_SEGMENTS * len(steps):
        return None
    first_rows = rows[list(run.options.findings.by)][:: len(steps)]
    keys = [
        tuple(None if pd.isna(value) else value for value in key)
        for key in first_rows.itertuples(index=False)
    ]
    sums = rows["value"].to_numpy().reshape(len(keys), len(steps))
    titles, sums = _with_few_steps([step_label(run, step) for step in steps], sums)

    shown = []
    for top in branches(keys, sums):
        for branch in top.from_the_top():
            cells = [cell(branch.key[-1]), *_figures(run, branch.sums)]
            shown.append(Row(cells, depth=len(branch.key) - 1, is_sum=bool(branch.parts)))
    shown.append(Row(["Total", *_figures(run, sums.sum(axis=0))], is_sum=True))

    start, end = run.steps[-1].times or bridge_ends(run)
    columns = [Column(segments_title(run), is_text=True)]
    columns += map(Column, [start, *titles[1:-1], end, "change"])
    return Table(columns, shown).without_empty_columns()


def _latest_rows(run: FinishedRun) -> pd.DataFrame | None:
    rows = run.table("bridge_segments")
    if rows is None or not run.is_series:
        return rows
    return rows[rows["time_fg"] == run.snapshots[-1].label]


def _with_few_steps(titles: Sequence[str], sums: Floats) -> tuple[list[str], Floats]:
    """The steps' titles and sums, with the smallest of many joined into one before the end."""
    sizes = abs(sums[:, 1:-1]).sum(axis=0)
    if np.count_nonzero(sizes) <= _MOST_STEPS:
        return list(titles), sums
    largest_first = 1 + np.argsort(-sizes, kind="stable")
    kept = [0, *sorted(largest_first[: _MOST_STEPS - 1])]
    others = sums[:, largest_first[_MOST_STEPS - 1 :]].sum(axis=1)
    joined = np.column_stack([sums[:, kept], others, sums[:, -1]])
    return [*(titles[step] for step in kept), "others", titles[-1]], joined


def _figures(run: FinishedRun, bridge: Floats) -> list[str]:
    """A row's start, its steps, its end and its change. A step that did nothing is left empty."""
    start, *steps, end = bridge
    rounding = _ROUNDING * (abs(start) + abs(end))
    numbers = run.numbers
    step_cells = [numbers.change(step) if abs(step) > rounding else "" for step in steps]
    return [numbers.level(start), *step_cells, numbers.level(end), numbers.change(end - start)]
