"""How compare goes from its rows to its findings, for each snapshot against the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unitdelta import findings
from unitdelta.arrays import BG, FG, Bools
from unitdelta.commands.base import Job
from unitdelta.commands.shared.population_checks import RowChecks
from unitdelta.comparing.bins.explainer import BinsExplainer
from unitdelta.comparing.cautions import warn_of_weak_evidence
from unitdelta.comparing.comparison import Comparison
from unitdelta.comparing.decomposition import Decomposer, NarrowedRows
from unitdelta.comparing.effects import Explainer
from unitdelta.comparing.populations import populations_in
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.mechanisms.fitting.base import Fitter
from unitdelta.mechanisms.roles import Roles
from unitdelta.mechanisms.snapshot_models import SnapshotModels, choose_fitter
from unitdelta.mechanisms.target import Target
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.conditions import StoredAs, stored_as
from unitdelta.snapshots.partitions import Partition, Partitions, Step
from unitdelta.snapshots.survey import Survey
from unitdelta.snapshots.weights import weights_of


@dataclass(frozen=True)
class PopulationSolver:
    """Compares each step's two snapshots, and has each finding read the comparison."""

    job: Job
    roles: Roles
    data: Partitions
    surveyed: Survey
    steps: Sequence[Step]
    models: SnapshotModels  # without mechanisms, unless they were loaded
    players: Players
    schema: Schema

    def solve(self, store: Store) -> Iterator[StepResults]:
        """The results of each step."""
        options = self.job.options
        notes = self.job.notes
        checks = RowChecks(options, self.roles, self.data.names)
        for done, step in enumerate(self.steps):
            notes.progress("Comparing", done, len(self.steps))
            comparison = self._compare(step, checks)
            results = StepResults(step, notes, input_sample=self.surveyed.input_samples.get(step))
            for kind in findings.wanted_findings(options):
                if comparison.decomposition.is_blank and kind.needs_a_change:
                    continue
                finding = kind.of_comparison(comparison, options, self.schema, results)
                if finding is not None:
                    results.add(finding)
            store.add_results(results)
            yield results
        checks.warn_of_skipped(notes)

    def _compare(self, step: Step, checks: RowChecks) -> Comparison:
        """Divide one step's change among its causes."""
        options = self.job.options
        figure = PopulationFigure.of(options)
        explainer, rows = self._explainer_and_rows(step, figure)
        rows_read = rows.totals.rows
        rows = rows.where(_is_in_the_figure)
        checks.require_values(step, rows)
        narrowed = NarrowedRows.of(rows, explainer)
        checks.count_skipped(step, rows_read, narrowed)
        if figure.metric.needs_targets:
            narrowed = narrowed.labelled()

        decomposer = Decomposer(figure, self.schema.causes, explainer, options.intervals.confidence)
        decomposition = decomposer.decompose(narrowed, self.job.notes)
        if not decomposition.is_blank:
            warn_of_weak_evidence(decomposition, self.players, self.job.notes)
        counts = rows_read.astype(int).tolist()
        stored = partial(self._stored_as, step.fg)
        return Comparison(
            decomposer, decomposition, self.players, rows, counts, stored, self.job.notes
        )

    def _stored_as(self, position: int, column: str) -> StoredAs:
        return stored_as(column, self.data.frames[position][column], self.data.sources[position])

    def _explainer_and_rows(self, step: Step, figure: PopulationFigure) -> tuple[Explainer, RowSet]:
        """Where the step's effects come from, and its rows with their values."""
        weight = self.roles.request.weight
        target = self.models.target if figure.amount or not self.roles.loaded else None
        outcome = self.models.target if self.schema.task else None
        blocks_of = partial(_blocks, step, target, outcome, weight, figure.amount is not None)
        rows = RowSet(
            populations_in(self.data, blocks_of),
            inputs=list(self.players.owner),
            metric=figure.metric,
            is_weighted=weight is not None,
            may_be_cells=not figure.metric.needs_targets,
        )
        if not self.roles.loaded:
            return self._fitting_explainer(step), rows

        from unitdelta.comparing.models.loaded import LoadedExplainer  # a fit need not import it

        notes = self.job.notes
        mechanisms = [self.models.mechanisms[step.bg], self.models.mechanisms[step.fg]]
        models = Models.examined(mechanisms, self.data, step, self.surveyed.sample(step), notes)
        samples = [self.surveyed.samples[step.bg], self.surveyed.samples[step.fg]]
        method = self.job.options.method
        explainer = LoadedExplainer.of(models, self.players, samples, method, notes)
        frames = (self.data.frames[step.bg], self.data.frames[step.fg])
        in_both = [name for name in rows.inputs if all(name in frame for frame in frames)]
        inputs = [name for name in in_both if name not in models.held]
        scored = rows.populations.changed(explainer.scored, threads=False)
        rows = replace(rows, populations=scored, inputs=inputs)
        if not isinstance(figure.metric, PerformanceMetric):
            return explainer, rows

        from unitdelta.comparing.outcomes.explainer import OutcomeExplainer

        assert self.schema.task is not None
        return OutcomeExplainer(explainer, figure.metric, self.schema.task), rows

    def _fitting_explainer(self, step: Step) -> Explainer:
        """The explainer for --fit."""
        options = self.job.options
        names = [self.data.names[step.bg], self.data.names[step.fg]]
        if options.models.fit == "bins":
            return BinsExplainer(self.players, names)

        from unitdelta.comparing.models.fitted import FittedExplainer

        return FittedExplainer(self._fitter, self.players, names, self.data, options.method)

    def _fitter(self, for_flags: bool) -> Fitter:
        """The fitter that --fit asks for. `for_flags` says that the values are all 0 or 1."""
        options = self.job.options
        assert self.models.target is not None
        target = replace(self.models.target, label=1 if for_flags else None)
        inputs = [name for name in self.players.owner if name not in self.roles.only_offsets]
        return choose_fitter(
            self.roles, target, inputs, self.data, options.models, options.score, options.method
        )


def _blocks(
    step: Step,
    target: Target | None,
    outcome: Target | None,
    weight: str | None,
    is_amount: bool,
    partition: Partition,
) -> list[Rows]:
    """A partition's rows in a step's snapshots. Without a `target`, they have no values yet.

    An `outcome` is the target that loaded models are judged by.
    """
    blocks = []
    for side, position in ((BG, step.bg), (FG, step.fg)):
        snapshot = partition.snapshots[position]
        frame = snapshot.frame
        weights = weights_of(frame, weight)
        observed = np.full(len(frame), np.nan) if target is None else target.values(frame)
        rows = Rows(side, frame, snapshot.segments, snapshot.content_keys, weights, observed)
        if is_amount:
            rows = replace(rows, values=observed / weights, amounts=observed)
        if outcome is not None:
            rows = replace(rows, targets=outcome.outcomes(frame))
        blocks += rows.blocks()
    return blocks


def _is_in_the_figure(rows: Rows) -> Bools:
    """Which rows count. A mean passes over a missing value, but a sum of weights has them all."""
    if rows.amounts is not None:
        return np.ones(len(rows), dtype=bool)
    return ~np.isnan(rows.values)
