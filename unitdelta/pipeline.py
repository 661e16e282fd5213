"""The one pass that every command makes, on one machine or on a cluster. Start reading here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from unitdelta import findings
from unitdelta.commands import command_named
from unitdelta.commands.base import Job, Preparation
from unitdelta.engine.bootstrap import Bootstrap, draw_replicates
from unitdelta.engine.chunks import ChunkWork
from unitdelta.engine.plan import Plan
from unitdelta.engine.steps import schema_of, solve_step
from unitdelta.execution.local import using_cores
from unitdelta.figures import figure_of
from unitdelta.findings.base import AnyMeter, GateValues
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.verdicts import Verdicts
from unitdelta.gates import P_VALUE, Gate, Offer
from unitdelta.options import ModelOptions
from unitdelta.runfolder.record import run_record
from unitdelta.runfolder.store import Store, open_store, table_files
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.reading import read_partitions
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.survey import Survey, survey
from unitdelta.views import render_report

_LONGEST_PATH = 255  # a longer SPEC or graph is text, and no file
_FEW_ROWS = 20_000  # smaller linear fits hold the GIL, and are faster one after another


def run(job: Job, *, keep_tables: bool) -> FinishedRun:
    """Run a command. With `keep_tables`, the result holds its tables in memory."""
    began = time.perf_counter()
    command = command_named(job.options.command)
    job = command.settle(job)
    options = job.options
    notes = job.notes
    gates = [Gate.parse(rule) for rule in options.results.fail_if]

    with using_cores(options.running.jobs):
        notes.progress("Reading", 0, 0)
        snapshots = command.open(job)
        sources = snapshots.sources
        unit_format = options.results.format or _default_format(sources[-1])
        files = table_files(findings.wanted_findings(options), unit_format)
        inputs = _input_paths(options.models, sources)

        with open_store(options.results, files, inputs, keep_tables) as store:
            study = command.study(job, snapshots)
            reading = read_partitions(study.request, sources, options.running, store.scratch, notes)
            with reading as data:
                surveyed = survey(data, snapshots.steps, notes)
                prepared = study.prepare(data, surveyed)
                schema = schema_of(study.request, figure_of(options), data, prepared.plans)
                solved = _Solver(job, schema, prepared, data, surveyed).solve_and_judge(
                    gates, store
                )

            notes.progress("Writing", 0, 0)
            results = prepared.record | command.conclude(job, solved, store)
            resolved = options.as_dict() | prepared.resolved | {"format": unit_format}
            seconds = time.perf_counter() - began
            record = run_record(options.command, resolved, sources, schema, results, notes, seconds)
            return store.finish(record, render_report if options.results.report else None)


def _default_format(foreground: Source) -> str:
    return "parquet" if foreground.format == "parquet" else "csv"


def _input_paths(models: ModelOptions, sources: Sequence[Source]) -> list[str]:
    """Everything that the run was given and that may be a file."""
    given = [*models.model, models.bg_model, models.fg_model, *models.noise_model, models.graph]
    given += [source.path for source in sources]
    return [path for path in given if isinstance(path, str) and len(path) <= _LONGEST_PATH]


@dataclass(frozen=True)
class _Solver:
    """Solves each planned step, and judges the gates on its findings."""

    job: Job
    schema: Schema
    prepared: Preparation
    data: Partitions
    surveyed: Survey

    def solve_and_judge(self, gates: Sequence[Gate], store: Store) -> list[StepResults]:
        """The results of each step that has any."""
        options = self.job.options
        notes = self.job.notes
        # These two can still refuse the run, and so they come before any long work.
        meters = self._meters()
        offer = self._checked_offer(gates)

        plans = [self._calibrated(plan) for plan in self.prepared.plans]
        solved = []
        for plan, bootstrap in zip(plans, self._bootstraps(plans), strict=True):
            eager = options.running.jobs is not None
            work = ChunkWork(plan, self.schema, meters, bootstrap, eager)
            results = solve_step(work, self.data, store, self.surveyed.units[plan.step], notes)
            if results is not None:
                results.add(self._verdicts(gates if plan.step.is_reported else (), offer, results))
                solved.append(results)
        return solved

    def _meters(self) -> list[AnyMeter]:
        """A meter for each finding of this run that has to be measured."""
        options = self.job.options
        meters = [kind.meter(options, self.schema) for kind in findings.wanted_findings(options)]
        return [meter for meter in meters if meter is not None]

    def _checked_offer(self, gates: Sequence[Gate]) -> Offer:
        """What gates can ask of this run, once it is clear that these ask nothing else."""
        offer = Offer.of(
            self.job.options,
            self.schema,
            has_p_value=self.prepared.p_value is not None,
            is_probability=self.prepared.record["scale"] == "probability",
        )
        for gate in gates:
            gate.check(offer, self.job.notes)
        return offer

    def _calibrated(self, plan: Plan) -> Plan:
        sample = self.surveyed.sample(plan.step)
        return plan.calibrated(self.data, sample, self.job.options.method.seed, self.job.notes)

    def _bootstraps(self, plans: Sequence[Plan]) -> list[Bootstrap | None]:
        """Each plan's replicates, if --bootstrap asks for any."""
        options = self.job.options
        if not options.intervals.bootstrap:
            return [None for _ in plans]
        in_parallel = max(self.data.rows) >= _FEW_ROWS or options.models.fit == "gbm"
        by_step = draw_replicates(
            partial(self.prepared.refit, plans),
            count=options.intervals.bootstrap,
            seed=options.method.seed,
            in_parallel=in_parallel,
            notes=self.job.notes,
        )
        return [
            Bootstrap.of(replicates, options.intervals.confidence, plan, self.prepared.fitter)
            for replicates, plan in zip(by_step, plans, strict=True)
        ]

    def _verdicts(self, gates: Sequence[Gate], offer: Offer, results: StepResults) -> Verdicts:
        """Judge these gates on one step's findings."""
        found = list(results.findings.values())
        values: GateValues = {}
        if gates:
            for finding in found:
                values |= finding.gate_values()
        if self.prepared.p_value and any(gate.needs_p_value for gate in gates):
            values[P_VALUE.name, "mechanism"] = self.prepared.p_value(results.step)
        verdicts = [gate.judge(offer, values, found, results.step.times) for gate in gates]
        return Verdicts(tuple(verdicts))
