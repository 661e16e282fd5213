"""Each snapshot's plain mean output, and how far entry and exit moved it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unitdelta.findings.base import Finding, Meter
from unitdelta.findings.reference_used import Reference
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.comoments import Comoments
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.waterfall import Bar, Waterfall


@dataclass(frozen=True)
class Means(Finding):
    """mean_bg + left + attributed + entered = mean_fg, in unweighted means of the output.

    The two ends are over every row that its own snapshot's model can score.
    """

    mean_bg: float
    left: float
    attributed: float  # the mean delta
    entered: float
    mean_fg: float

    key = "bridge"

    @property
    def attributed_bg(self) -> float:
        """The attributed units' mean output in the background."""
        return self.mean_bg + self.left

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "MeansMeter":
        return MeansMeter()

    @classmethod
    def over_steps(cls, steps: Sequence["Means"]) -> "Means":
        """From the first snapshot's mean to the last one's, with the steps added up."""
        left = sum(step.left for step in steps)
        attributed = sum(step.attributed for step in steps)
        entered = sum(step.entered for step in steps)
        return Means(steps[0].mean_bg, left, attributed, entered, steps[-1].mean_fg)

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A waterfall of entry and exit, in a full report that has no bridge to show them."""
        if not room.in_full or run.figure.leads_with_bridge or run.same_rows:
            return
        waterfall = Waterfall(
            title="From one snapshot's mean to the other's",
            start_label="background mean",
            end_label="foreground mean",
            start=self.mean_bg,
            end=self.mean_fg,
            bars=self._bars(run),
            numbers=run.unit_numbers,
        )
        yield Section(text=self.sentence(run), charts=[waterfall], topic=Topic.ENTRY_AND_EXIT)

    def sentence(self, run: FinishedRun) -> str:
        before, after = run.unit_numbers.ends(self.mean_bg, self.mean_fg)
        steps = ", ".join(
            f"{run.unit_numbers.change(bar.value)} from {bar.label}" for bar in self._bars(run)
        )
        return f"The mean over all rows went from {before} to {after}: {steps}."

    def _bars(self, run: FinishedRun) -> list[Bar]:
        """The three steps, in words that suit the command."""
        if run.figure.paired:
            labels = ("units that left", "units that stayed", "units that entered")
        else:
            # In `explain` no row leaves or enters. The first step leads from the whole background's
            # mean to the reference's, and the last adds the rows that were skipped.
            labels = ("choice of reference", "explained rows", "skipped rows")
        values = (self.left, self.attributed, self.entered)
        return [
            Bar(run.labels.naming_units(label), value)
            for label, value in zip(labels, values, strict=True)
        ]


@dataclass(frozen=True)
class MeansTally:
    """The mean outputs of three sets of rows, each None if the set is empty."""

    attributed: Comoments | None = None  # of the two outputs and delta
    other_bg: Comoments | None = None  # of the output of the background's other rows
    other_fg: Comoments | None = None


class MeansMeter(Meter[MeansTally]):
    """Averages the outputs of the attributed units, and apart from them those of all others."""

    sees_all_units = True

    def measure(self, chunk: Chunk) -> MeansTally:
        output_bg, output_fg = chunk.outputs
        if chunk.attributed:
            return MeansTally(Comoments.of(output_bg, output_fg, chunk.causes["delta"]))
        return MeansTally(other_bg=Comoments.of(output_bg), other_fg=Comoments.of(output_fg))

    def finish(self, tally: MeansTally, results: StepResults) -> Means:
        """Find how far the rows that were not attributed pull each snapshot's mean."""
        assert tally.attributed is not None, "Counts stops a step that has no attributed units"
        attributed_bg, attributed_fg, delta = tally.attributed.means
        units = tally.attributed.count
        pull_bg = _pull(tally.other_bg, attributed_bg, units)
        pull_fg = _pull(tally.other_fg, attributed_fg, units)
        reference = results.find(Reference)
        if reference is not None:
            # No unit leaves in explain. `left` is then the gap between the whole background's mean
            # and that of the reference, from which the explained rows start.
            pull_bg = reference.mean - attributed_bg
        return Means(
            mean_bg=attributed_bg + pull_bg,
            left=0.0 - pull_bg,  # a plain minus would give -0.0
            attributed=delta,
            entered=pull_fg + 0.0,  # adding 0 turns -0.0 into 0.0
            mean_fg=attributed_fg + pull_fg,
        )


def _pull(others: Comoments | None, attributed_mean: float, attributed_units: int) -> float:
    """How far a snapshot's other rows pull its mean away from that of the attributed units."""
    if others is None:
        return 0.0
    gap = others.means[0] - attributed_mean
    return others.count * gap / (others.count + attributed_units)
