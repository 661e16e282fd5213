"""levels.csv: each input on its own, with every level's share and rate in both snapshots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG
from unitdelta.findings.base import CSV
from unitdelta.findings.compare.common import (
    PopulationFinding,
    described_figure,
    latest_position,
    latest_step,
    side_labels,
)
from unitdelta.findings.compare.drivers import Drivers
from unitdelta.findings.compare.effects import EffectSummary
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import SharesAndRates
from unitdelta.sections.number_style import NumberStyle
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import more_in_file, percent, safe

if TYPE_CHECKING:
    from unitdelta.comparing.bins.fit import BinsFit
    from unitdelta.comparing.comparison import Comparison

_LEADERS = 3  # by mix, and as many by unevenness
_MOST_LEVELS_SHOWN = 12


@dataclass(frozen=True)
class InputLevels(PopulationFinding):
    """How many rows levels.csv has. The full report charts those of the leading inputs."""

    count: int

    key = "levels"
    tables = {"levels": CSV}
    needs_a_change = True

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "InputLevels":
        return cls(len(results.add_table("levels", _levels_table(comparison.bins))))

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        table = run.table("levels") if room.in_full else None
        if table is None:
            return
        if run.is_series:
            table = table[table["time_fg"] == run.snapshots[latest_position(run)].label]
        for name in _leading_inputs(run):
            levels = table[table["input"] == name]
            if len(levels) > 1:
                yield _section(name, levels, run)


def _levels_table(fit: "BinsFit") -> pd.DataFrame:
    """A row for each level that either snapshot has. Each input's rows add up to the change."""
    layout = fit.layout
    levels = slice(1, layout.level_count)  # all but the constant
    rows = np.array([sums.rows[levels] for sums in fit.sums]).round().astype(np.int64)
    shares = fit.column_means[:, levels]
    amounts = np.array([sums.amounts[levels] for sums in fit.sums])
    weights = shares * fit.rows.totals.weight[:, np.newaxis]
    # Like the fit's sums, these means are measured from its origin, which is the mean of the two.
    means = np.where(rows > 0, amounts / weights, np.nan)
    # A level that only one snapshot has keeps that one's mean, and so is all mix.
    filled_means = np.where(rows > 0, means, means[::-1])
    mix = (shares[FG] - shares[BG]) * filled_means.mean(axis=0)
    rate = shares.mean(axis=0) * (filled_means[FG] - filled_means[BG])

    inputs = [levelling.column for levelling in layout.levellings for _ in range(len(levelling))]
    labels = [label for levelling in layout.levellings for label in levelling.bins.labels]
    table = pd.DataFrame({"input": inputs, "level": labels}, dtype="string")
    table["rows_bg"], table["rows_fg"] = rows
    # Adding 0 turns a negative zero into a plain one.
    table["share_bg"], table["share_fg"] = shares + 0.0
    table["bg"], table["fg"] = means + fit.origin
    table["mix"] = mix + 0.0
    table["rate"] = rate + 0.0
    return table[rows.any(axis=0)].reset_index(drop=True)


def _leading_inputs(run: FinishedRun) -> list[str]:
    """The inputs whose mix or unevenness is beyond chance or, if none is, the one of most mix."""
    step = latest_step(run)
    by_mix = step.get(EffectSummary).largest_first(run.causes.inputs)
    leaders = [effect for effect in by_mix if effect.is_beyond_chance][:_LEADERS]
    drivers = step.find(Drivers)
    uneven = drivers.beyond_chance(run)[:_LEADERS] if drivers else []
    if not leaders and not uneven:
        leaders = by_mix[:1]
    names = [name for effect in leaders for name in run.causes[effect.cause].columns[:_LEADERS]]
    return list(dict.fromkeys([*names, *(driver.input for driver in uneven)]))


def _section(name: str, levels: pd.DataFrame, run: FinishedRun) -> Section:
    """One input's levels, or those that did most, as a table and a chart."""
    sizes = levels["mix"].abs() + levels["rate"].abs()
    shown = levels.loc[sizes.nlargest(_MOST_LEVELS_SHOWN).index.sort_values()]
    name = run.labels.of_input(name)
    table = _shown_table(name, shown, len(levels), run.unit_numbers)
    return Section(heading=name, table=table, charts=[_chart(shown, run)], topic=Topic.LEVELS)


def _shown_table(name: str, shown: pd.DataFrame, level_count: int, numbers: NumberStyle) -> Table:
    """A row for each level that is shown, out of the `level_count` that the input has."""
    rows = []
    for level in shown.to_dict("records"):
        shares = f"{percent(level['share_bg'])} to {percent(level['share_fg'])}"
        means = f"{numbers.level(level['bg'])} to {numbers.level(level['fg'])}"
        mix = numbers.change(level["mix"])
        rate = numbers.change(level["rate"])
        rows.append(Row([level["level"], shares, means, mix, rate]))
    columns = [Column(name, is_text=True), *map(Column, ["share", "figure", "mix", "rate"])]
    return Table(columns, rows, more_in_file(len(shown), level_count, "levels.csv"))


def _chart(shown: pd.DataFrame, run: FinishedRun) -> SharesAndRates:
    """These levels' shares and figures, in both snapshots."""
    labels = shown["level"].tolist()
    shares = (shown["share_bg"].tolist(), shown["share_fg"].tolist())
    rates = (shown["bg"].tolist(), shown["fg"].tolist())
    caption = safe(f"Each level's share, and {described_figure(run)} within it")
    return SharesAndRates(labels, side_labels(run), shares, rates, caption)
