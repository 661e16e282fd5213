"""How far the new model moves the scores, in all and through each input."""

import math
from collections.abc import Iterator

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.bridge import Bridge
from unitdelta.findings.review.metric_causes import part_name
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import movement, output_name
from unitdelta.findings.summary import CauseTotals, Summary
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Bars
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Gauge, Row, Table
from unitdelta.sections.text import more_in_file, safe

_ROUNDING = 1e-10  # of the mechanism's size
_ROWS_ON_A_SCREEN = 5
_MOST_BARS = 12


class Differences(Finding):
    """A view of `Summary`, with the mechanism's parts ranked by their mean size."""

    key = TOP_LEVEL
    commands = ("review",)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The ranking. With a target, a screen has the causes of the metric in its place."""
        parts = _ranked_parts(run)
        has_target = run.options.columns.target is not None
        if not parts or (room.brief and has_target):
            return
        if room.brief:
            yield Section(table=_table(run, parts, _ROWS_ON_A_SCREEN), topic=Topic.WHY)
            return
        # Without a target, the headline has said this already.
        text = scores_in_words(run) if has_target else ""
        table = _table(run, parts, room.causes)
        yield Section(text=text, table=table, charts=[size_bars(run)], topic=Topic.MODEL)


def scores_in_words(run: FinishedRun) -> str:
    """How the mean output moved, and how far a single unit's did."""
    steps = run.get(Bridge).steps
    moved = movement(run, run.unit_numbers, steps["bg"], steps["fg"], " on average")
    name = output_name(run)
    subject = name.removeprefix("the ") if name.startswith("the ") else f"predicted {name}"
    size = run.unit_numbers.size(run.get(Summary)["mechanism"].mean_abs)
    return safe(f"The {subject} {moved}. For a single unit the two differ by {size} on average.")


def size_bars(run: FinishedRun) -> Bars:
    """A bar for each of the largest parts, as long as its mean size."""
    parts = _ranked_parts(run)[:_MOST_BARS]
    sizes = CauseTotals.of(run).sizes
    return Bars(
        labels=[part_name(run, part) for part in parts],
        values=[sizes[part] for part in parts],
        caption="How far the new treatment of each input moves a unit's score, up or down",
        are_sizes=True,
        numbers=run.unit_numbers,
    )


def _ranked_parts(run: FinishedRun) -> list[str]:
    """The parts that do anything, largest first."""
    totals = CauseTotals.of(run)
    least_size = _ROUNDING * totals.sizes["mechanism"]
    return [part for part in totals.by_size(run.causes.parts) if totals.sizes[part] > least_size]


def _table(run: FinishedRun, parts: list[str], most: int) -> Table:
    """A row for each of the first parts: its mean size, and that under retraining alone."""
    summary = run.get(Summary)
    largest_size = summary[parts[0]].mean_abs
    rows = []
    for part in parts[:most]:
        row = summary[part]
        noises = [
            "" if noise is None or math.isnan(noise) else run.unit_numbers.size(noise)
            for noise in (row.noise, row.noise_fg)
        ]
        gauge = Gauge(0.0, row.mean_abs / largest_size)
        rows.append(
            Row([part_name(run, part), run.unit_numbers.size(row.mean_abs), *noises], gauge=gauge)
        )
    titles = ["mean size", "retraining old", "retraining new"]
    columns = [Column("Moves the scores", is_text=True), *map(Column, titles)]
    notes = more_in_file(len(rows), len(parts), "summary.csv")
    return Table(columns, rows, notes).without_empty_columns()
