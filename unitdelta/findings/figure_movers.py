"""The units that did most to a total or to a weighted mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.figures import figure_of
from unitdelta.figures.amounts import Sums
from unitdelta.figures.base import AnyFigure
from unitdelta.findings.base import Finding, Meter
from unitdelta.findings.mover_list import MoverList
from unitdelta.findings.reference_used import population_of
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.largest import largest_positions
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import breakdown
from unitdelta.merging import merged
from unitdelta.options import Options
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column
from unitdelta.snapshots.pairing import id_text, take

_SPARE_UNITS = 1000  # kept beyond --top, where the ranking can still change
_CAUSES_EACH = 3


@dataclass(frozen=True)
class FigureMover:
    """One unit's effect on the figure."""

    id: str
    weights: tuple[float, ...]  # in the background and the foreground
    values: tuple[float, ...]
    change: float  # to the figure
    steps: Mapping[str, float]  # the larger steps of that


@dataclass(frozen=True)
class FigureMovers(Finding):
    """The units that are in both snapshots, ranked by their effect on the figure."""

    movers: tuple[FigureMover, ...]

    key = "waterfall"

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return figure_of(options).leads_with_bridge

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "FigureMoversMeter":
        return FigureMoversMeter(schema.figure, schema.causes.bridged, options.findings.top)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        """The list of these units, each with the steps that make up its effect."""
        if not run.steps[0].find(FigureMovers):
            return
        # Only in a total of paired units is a unit's effect the change in its own weight × value.
        # Otherwise the two ends that are shown are its plain values.
        shows_amounts = run.figure.is_sum and run.figure.paired
        measure = "change" if shows_amounts else f"effect on {run.figure.noun}"
        ends_style = run.numbers if shows_amounts else run.unit_numbers
        steps_column = Column("steps", is_text=True, wraps=True)
        movers = MoverList(run, measure, [steps_column], ends_style, run.numbers)
        largest = run.largest_over_steps(
            lambda step: step.get(FigureMovers).movers, lambda mover: mover.change, room.units
        )
        for mover, period in largest:
            start, end = mover.values
            if shows_amounts:
                start *= mover.weights[BG]
                end *= mover.weights[FG]
            steps = breakdown(run, mover.steps, mover.change)
            movers.add(mover.id, period, (start, end), mover.change, [steps])
        yield from movers.blocks(room)


@dataclass(frozen=True)
class Candidates:
    """Some units, with what it takes to work out their effects. The last axes are over units."""

    ids: pd.DataFrame
    weights: Floats  # (2, units)
    values: Floats  # (2, units)
    counted: Bools  # it was attributed and both its values are known, so it has causes
    leading_causes: Ints  # (few, units): the positions of each unit's largest causes
    leading_contributions: Floats

    def take(self, units: Ints) -> "Candidates":
        """The units at these positions."""
        arrays = [array[..., units] for array in self._arrays]
        return Candidates(take(self.ids, units), *arrays)

    def merge(self, other: "Candidates") -> "Candidates":
        """These units, and after them the others."""
        arrays = [np.hstack(pair) for pair in zip(self._arrays, other._arrays, strict=True)]
        return Candidates(merged(self.ids, other.ids), *arrays)

    @property
    def _arrays(self) -> list[np.ndarray]:
        """The fields after the ids, in their order."""
        return [getattr(self, field.name) for field in fields(self) if field.name != "ids"]


@dataclass(frozen=True)
class Shortlist:
    """The units that may have done most to the figure, of all that were seen so far."""

    figure: AnyFigure
    top: int
    whole: Sums  # over all those units
    candidates: Candidates

    def merge(self, other: "Shortlist") -> "Shortlist":
        """Join two shortlists, and cut the result back under the joined sums."""
        whole = merged(self.whole, other.whole)
        candidates = self.candidates.merge(other.candidates)
        kept = _worth_keeping(self.figure, candidates.weights, candidates.values, whole, self.top)
        return replace(self, whole=whole, candidates=candidates.take(kept))


def _effects(figure: AnyFigure, weights: Floats, values: Floats, whole: Sums) -> Floats:
    """Each unit's effect on the figure: (units,).

    `weights` and `values` are (2, units), and `whole` sums up all the units that stayed.
    """
    weights, values = figure.effect_terms(weights, values, whole)
    return weights[FG] * values[FG] - weights[BG] * values[BG]


def _worth_keeping(
    figure: AnyFigure, weights: Floats, values: Floats, whole: Sums, top: int
) -> Ints:
    """The positions of the units that could end among the `top`, in their present order.

    The effect on a mean depends on sums that are known only at the end. So for a mean this keeps
    many more units than are shown, and the heaviest as well.
    """
    effects = _effects(figure, weights, values, whole)
    if figure.is_sum:
        return np.sort(largest_positions(effects, top))
    most = top + _SPARE_UNITS
    heaviest = largest_positions(weights.max(axis=0), most)
    return np.union1d(largest_positions(effects, most), heaviest)


@dataclass(frozen=True)
class FigureMoversMeter(Meter[Shortlist]):
    """Keeps a shortlist of units, and ranks it once the whole run's sums are known."""

    figure: AnyFigure
    causes: Sequence[str]
    top: int
    sees_all_units = True

    def measure(self, chunk: Chunk) -> Shortlist | None:
        """Shortlist the chunk's units, each with its few largest causes."""
        amounts = chunk.amounts
        if not amounts.stayed:
            return None  # the bridge has its own list of the units that left or entered
        weights = self.figure.effect_weights(amounts)
        # Where every unit is counted, the bridge has made the very same sums already.
        whole = amounts.sums if amounts.counted.all() else Sums.of(weights, amounts.values)
        units = _worth_keeping(self.figure, weights, amounts.values, whole, self.top)

        contributions = np.array([values[units] for values in amounts.causes])
        leading = np.argsort(-abs(contributions), axis=0, kind="stable")[:_CAUSES_EACH]
        leading_contributions = np.take_along_axis(contributions, leading, axis=0)
        candidates = Candidates(
            ids=take(chunk.rows.ids, units),
            weights=weights[:, units],
            values=amounts.values[:, units],
            counted=amounts.counted[units],
            leading_causes=leading,
            leading_contributions=leading_contributions,
        )
        return Shortlist(self.figure, self.top, whole, candidates)

    def finish(self, tally: Shortlist, results: StepResults) -> FigureMovers:
        """Rank the shortlist by the final sums, and describe the `top` of it."""
        scale = self.figure.effect_scale(tally.whole, population_of(results))
        candidates = tally.candidates
        effects = scale * _effects(self.figure, candidates.weights, candidates.values, tally.whole)
        order = largest_positions(effects, self.top)
        ranked = candidates.take(order)

        movers = []
        for unit, unit_id in enumerate(id_text(ranked.ids)):
            change = effects[order[unit]]
            # A unit that is not counted has no causes, so its whole effect is in this one step.
            steps = {"skipped": change}
            if ranked.counted[unit]:
                steps = self._steps(ranked, unit, tally.whole, scale)
            weights = tuple(ranked.weights[:, unit])
            values = tuple(ranked.values[:, unit])
            movers.append(FigureMover(unit_id, weights, values, change, steps))
        return FigureMovers(tuple(movers))

    def _steps(self, units: Candidates, unit: int, whole: Sums, scale: float) -> dict[str, float]:
        """What one counted unit did through its weight, and through each of its leading causes."""
        weights, values = self.figure.effect_terms(units.weights, units.values, whole)
        weight_bg, weight_fg = weights[:, unit]
        held_value = float(self.figure.convention.for_weight_change(values[:, unit]))
        held_weight = self.figure.convention.for_value_change(weights[:, unit])
        steps = {self.figure.shift_step: (weight_fg - weight_bg) * held_value}
        leading = zip(
            units.leading_causes[:, unit], units.leading_contributions[:, unit], strict=True
        )
        for cause, contribution in leading:
            steps[self.causes[cause]] = held_weight * contribution * scale
        return steps
