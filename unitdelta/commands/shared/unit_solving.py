"""How the commands that explain single units go from their rows to their findings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from unitdelta import findings
from unitdelta.commands.base import Job, OpenedSnapshots, Preparation, Study
from unitdelta.commands.shared.first_pass import first_pass
from unitdelta.engine.bootstrap import Bootstrap, Replicate, draw_replicates
from unitdelta.engine.chunks import ChunkWork
from unitdelta.engine.plan import Plan
from unitdelta.engine.steps import schema_of, solve_step
from unitdelta.figures import figure_of
from unitdelta.findings.base import AnyMeter
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.mechanisms.fitting.base import Fitter, Resample
from unitdelta.memory import memory_for
from unitdelta.metrics.performance.task import Task
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.survey import Survey

_FEW_ROWS = 20_000  # smaller linear fits hold the GIL, and are faster one after another


@dataclass(frozen=True)
class UnitPlans:
    """The models, fitted or loaded, and a plan for each step that has units."""

    plans: Sequence[Plan]
    # For the bootstrap: each of the plans again, with the models fitted to a resample.
    refit: Callable[[Sequence[Plan], Resample], list[Replicate]]
    record: Record  # what run.json says of the models and their output
    resolved: Record  # the options that defaults filled in
    fitter: Fitter | None = None  # if one fitter made all the mechanisms
    p_value: Callable[[Step], float] | None = None  # of a step's two fits being one
    task: Task | None = None  # if loaded models are to be judged by a target


def study_units(
    job: Job,
    snapshots: OpenedSnapshots,
    request: Request,
    make_plans: Callable[[Partitions, Survey], UnitPlans],
) -> Study:
    """The study that reads `request`, checks the ids, and solves the plans unit by unit."""

    def prepare(data: Partitions) -> Preparation:
        surveyed = first_pass(job, data, request.inputs, snapshots.steps, with_units=True)
        planned = make_plans(data, surveyed)
        schema = schema_of(request, figure_of(job.options), data, planned.plans, planned.task)
        schema = replace(schema, same_rows=snapshots.one_file and schema.paired)
        solver = _Solver(job, schema, planned, data, surveyed, _meters(job.options, schema))
        return Preparation(schema, solver.solve, planned.record, planned.resolved, planned.p_value)

    return Study(request, prepare)


def _meters(options: Options, schema: Schema) -> list[AnyMeter]:
    """A meter for each finding of this run that has to be measured. Any may refuse the run."""
    meters = [kind.meter(options, schema) for kind in findings.wanted_findings(options)]
    return [meter for meter in meters if meter is not None]


@dataclass(frozen=True)
class _Solver:
    """Solves each planned step, and has the meters measure it."""

    job: Job
    schema: Schema
    planned: UnitPlans
    data: Partitions
    surveyed: Survey
    meters: Sequence[AnyMeter]

    def solve(self, store: Store) -> Iterator[StepResults]:
        """The results of each step that has any."""
        eager = self.job.options.running.jobs is not None
        plans = [self._calibrated(plan) for plan in self.planned.plans]
        for plan, bootstrap in zip(plans, self._bootstraps(plans), strict=True):
            work = ChunkWork(plan, self.schema, self.meters, bootstrap, eager)
            results = solve_step(work, self.data, self.surveyed, store, self.job.notes)
            if results is not None:
                yield results

    def _calibrated(self, plan: Plan) -> Plan:
        sample = self.surveyed.sample(plan.step)
        return plan.calibrated(self.data, sample, self.job.options.method.seed, self.job.notes)

    def _bootstraps(self, plans: Sequence[Plan]) -> list[Bootstrap | None]:
        """Each plan's replicates, if --bootstrap asks for any."""
        options = self.job.options
        if not options.intervals.bootstrap:
            return [None for _ in plans]
        in_parallel = max(self.data.rows) >= _FEW_ROWS or options.models.fit == "gbm"
        stage = f"refitting the models for --bootstrap {options.intervals.bootstrap}"
        fix = "Every replicate's models stay in memory. Use a smaller --bootstrap, or fewer --jobs."
        with memory_for(stage, fix):
            by_step = draw_replicates(
                partial(self.planned.refit, plans),
                count=options.intervals.bootstrap,
                seed=options.method.seed,
                in_parallel=in_parallel,
                notes=self.job.notes,
            )
            return [
                Bootstrap.of(replicates, options.intervals.confidence, plan, self.planned.fitter)
                for replicates, plan in zip(by_step, plans, strict=True)
            ]
