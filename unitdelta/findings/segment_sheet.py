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
from unitdelta.snapshots.segment_order import SegmentKey

_MOST_SEGMENTS = 300  # more would bury all that stands below them
_MOST_STEPS = 9
_ROUNDING = 1e-12  # of the two ends' size


def segment_sheet(run: FinishedRun) -> Table | None:
    """Every segment's bridge, for a series in its latest step. None if there are too many."""
    rows = _latest_rows(run)
    steps = list(run.steps[-1].get(Bridge).steps)
    if rows is None or len(rows) > _MOST_SEGMENTS * len(steps):
        return None
    keys, sums = _as_matrix(rows, run.options.findings.by, len(steps))
    titles = [step_label(run, step) for step in steps[1:-1]]
    titles, between = _with_few_steps(titles, sums[:, 1:-1])
    bridges = np.column_stack([sums[:, 0], between, sums[:, -1]])

    shown = []
    for top in branches(keys, bridges):
        for branch in top.from_the_top():
            cells = [cell(branch.key[-1]), *_figures(run, branch.sums)]
            shown.append(Row(cells, depth=len(branch.key) - 1, is_sum=bool(branch.parts)))
    shown.append(Row(["Total", *_figures(run, bridges.sum(axis=0))], is_sum=True))

    start, end = run.steps[-1].times or bridge_ends(run)
    columns = [Column(segments_title(run), is_text=True)]
    columns += map(Column, [start, *titles, end, "change"])
    return Table(columns, shown).without_empty_columns()


def _latest_rows(run: FinishedRun) -> pd.DataFrame | None:
    rows = run.table("bridge_segments")
    if rows is None or not run.is_series:
        return rows
    return rows[rows["time_fg"] == run.snapshots[-1].label]


def _as_matrix(
    rows: pd.DataFrame, by: Sequence[str], step_count: int
) -> tuple[list[SegmentKey], Floats]:
    """The segments, and their values as (segments, steps).

    In bridge_segments.csv each segment's rows follow one another, in the order of the bridge.
    """
    first_rows = rows[list(by)][::step_count]
    keys = [
        tuple(None if pd.isna(value) else value for value in key)
        for key in first_rows.itertuples(index=False)
    ]
    return keys, rows["value"].to_numpy().reshape(len(keys), step_count)


def _with_few_steps(titles: Sequence[str], steps: Floats) -> tuple[list[str], Floats]:
    """The steps' titles and their (segments, steps), with the smallest of many joined into one."""
    sizes = abs(steps).sum(axis=0)
    if np.count_nonzero(sizes) <= _MOST_STEPS:
        return list(titles), steps
    largest_first = np.argsort(-sizes, kind="stable")
    kept = sorted(largest_first[: _MOST_STEPS - 1])
    others = steps[:, largest_first[_MOST_STEPS - 1 :]].sum(axis=1)
    return [*(titles[step] for step in kept), "others"], np.column_stack([steps[:, kept], others])


def _figures(run: FinishedRun, bridge: Floats) -> list[str]:
    """A row's start, its steps, its end and its change. A step that did nothing is left empty."""
    start, *steps, end = bridge
    rounding = _ROUNDING * (abs(start) + abs(end))
    numbers = run.numbers
    step_cells = [numbers.change(step) if abs(step) > rounding else "" for step in steps]
    return [numbers.level(start), *step_cells, numbers.level(end), numbers.change(end - start)]
