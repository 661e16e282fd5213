"""The units whose own output moved furthest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from unitdelta.arrays import Floats
from unitdelta.causes import Causes
from unitdelta.findings.base import TOP_LEVEL, Finding, Meter
from unitdelta.findings.figure_movers import FigureMovers
from unitdelta.findings.mover_list import MoverList
from unitdelta.findings.observed import Observed
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.largest import Largest, largest_positions
from unitdelta.findings.shared.leading import Contribution, leading_cells
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column


@dataclass(frozen=True)
class Mover:
    """One unit's two outputs, and the cause that did most between them."""

    id: str
    start: float
    end: float
    delta: float
    cause: str
    contribution: float
    part: Contribution | None = None  # the leading part of the mechanism


@dataclass(frozen=True)
class Movers(Finding):
    """The units with the largest delta, in size."""

    movers: tuple[Mover, ...]

    key = TOP_LEVEL

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "MoversMeter":
        return MoversMeter(schema.causes, options.findings.top)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        """The list of these units, each with its leading cause."""
        # Where a bridge leads, the units that did most to its figure are shown instead.
        if run.steps[0].find(FigureMovers):
            return
        columns = [Column("top cause", is_text=True), Column("")]
        movers = MoverList(run, _measure(run), columns, run.unit_numbers, run.unit_numbers)
        largest = run.largest_over_steps(
            lambda step: step.get(Movers).movers, lambda mover: mover.delta, room.units
        )
        for mover, period in largest:
            leader = leading_cells(run, Contribution(mover.cause, mover.contribution), mover.part)
            movers.add(mover.id, period, (mover.start, mover.end), mover.delta, leader)
        yield from movers.blocks(room)


def _measure(run: FinishedRun) -> str:
    """What delta is called, where a plain "change" could be taken for something else."""
    # A weighted run lists its units by their effect on the figure instead. It gets here only from
    # an older run folder, which lacks that list.
    if run.figure.is_weighted:
        return "unweighted change"
    return "predicted change" if run.steps[0].find(Observed) else "change"


@dataclass(frozen=True)
class MoversMeter(Meter[Largest[Mover]]):
    """Keeps each chunk's largest deltas."""

    causes: Causes
    top: int

    def measure(self, chunk: Chunk) -> Largest[Mover]:
        """The chunk's units with the largest deltas."""
        deltas = chunk.causes["delta"]
        output_bg, output_fg = chunk.outputs
        units = largest_positions(deltas, self.top)
        movers = []
        for unit, unit_id in zip(units, chunk.ids_of(units), strict=True):
            leader = _leader(chunk.causes, self.causes.players, unit)
            part = _leader(chunk.causes, self.causes.parts, unit) if self.causes.parts else None
            mover = Mover(
                id=unit_id,
                start=output_bg[unit],
                end=output_fg[unit],
                delta=deltas[unit],
                cause=leader.cause,
                contribution=leader.contribution,
                part=part,
            )
            movers.append(mover)
        return Largest(movers, deltas[units].tolist(), self.top)

    def finish(self, tally: Largest[Mover], results: StepResults) -> Movers:
        return Movers(tuple(tally.entries))


def _leader(contributions: Mapping[str, Floats], among: Sequence[str], unit: int) -> Contribution:
    """Which of these causes did most to one unit."""
    cause = max(among, key=lambda name: abs(contributions[name][unit]))
    return Contribution(cause, contributions[cause][unit])
