"""The one pass that every command makes, on one machine or on a cluster. Start reading here."""

import time
from collections.abc import Sequence

from unitdelta.commands import command_named
from unitdelta.commands.base import Job, Preparation
from unitdelta.execution.local import using_cores
from unitdelta.findings.base import GateValues
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.labels import refuse_unknown_keys
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.verdicts import Verdicts
from unitdelta.gates import P_VALUE, Gate, Offer
from unitdelta.memory import memory_for
from unitdelta.notes import Notes
from unitdelta.options import ModelOptions
from unitdelta.runfolder.record import run_record
from unitdelta.runfolder.store import Store, open_store
from unitdelta.snapshots.reading import read_partitions
from unitdelta.snapshots.source import Source
from unitdelta.views import render_report

_LONGEST_PATH = 255  # a longer SPEC or graph is text, and no file

_FIX_FOR_OPENING = "Give only the rows and columns that the run needs, or use Parquet files."
_FIX_FOR_PREPARING = "Use fewer inputs, smaller models, or --cluster."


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
        with memory_for("opening the snapshots", _FIX_FOR_OPENING):
            snapshots = command.open(job)
        sources = snapshots.sources
        unit_format = options.results.format or _default_format(sources[-1])
        inputs = _input_paths(options.models, sources, notes)

        with open_store(options, unit_format, inputs, keep_tables) as store:
            study = command.study(job, snapshots)
            reading = read_partitions(study.request, sources, options.running, store.scratch, notes)
            with reading as data:
                with memory_for("pairing the rows and preparing the models", _FIX_FOR_PREPARING):
                    prepared = study.prepare(data)
                _check_labels(job, prepared, sources)
                with memory_for("computing the contributions", _fix_for_solving(keep_tables)):
                    solved = _solve_and_judge(job, prepared, gates, store)

            notes.progress("Writing", 0, 0)
            results = prepared.record | command.conclude(job, solved, store)
            resolved = options.as_dict() | prepared.resolved | {"format": unit_format}
            seconds = time.perf_counter() - began
            schema = prepared.schema
            record = run_record(options.command, resolved, sources, schema, results, notes, seconds)
            return store.finish(record, render_report if options.results.report else None)


def _fix_for_solving(keep_tables: bool) -> str:
    fix = "Use fewer --jobs, or --cluster."
    if keep_tables:
        return f"{fix} Or use the command, which does not hold the results in memory."
    return fix


def _default_format(foreground: Source) -> str:
    return "parquet" if foreground.format == "parquet" else "csv"


def _input_paths(models: ModelOptions, sources: Sequence[Source], notes: Notes) -> list[str]:
    """Everything that the run was given and that may be a file."""
    given = [*models.model, models.bg_model, models.fg_model, models.graph]
    given += [*models.noise_model, *models.fg_noise_model]
    given += [source.path for source in sources]
    given += [path for query in notes.queries for path in query.files]
    return [path for path in given if isinstance(path, str) and len(path) <= _LONGEST_PATH]


def _check_labels(job: Job, prepared: Preparation, sources: Sequence[Source]) -> None:
    columns = {name for source in sources for name in source.header}
    refuse_unknown_keys(job.options.words.labels, prepared.schema.causes, columns)


def _solve_and_judge(
    job: Job, prepared: Preparation, gates: Sequence[Gate], store: Store
) -> list[StepResults]:
    """Solve each step, and judge the gates on its findings."""
    offer = Offer.of(
        job.options,
        prepared.schema,
        has_p_value=prepared.p_value is not None,
        is_probability=prepared.record["scale"] == "probability",
    )
    for gate in gates:  # this can still refuse the run, and so it comes before any long work
        gate.check(offer, job.notes)

    solved = []
    for results in prepared.solve(store):
        gates_of_step = gates if results.step.is_reported else ()
        results.add(_verdicts(gates_of_step, offer, prepared, results))
        solved.append(results)
    return solved


def _verdicts(
    gates: Sequence[Gate], offer: Offer, prepared: Preparation, results: StepResults
) -> Verdicts:
    """Judge these gates on one step's findings."""
    found = list(results.findings.values())
    values: GateValues = {}
    if gates:
        for finding in found:
            values |= finding.gate_values()
    if prepared.p_value and any(gate.needs_p_value for gate in gates):
        values[P_VALUE.name, "mechanism"] = prepared.p_value(results.step)
    verdicts = [gate.judge(offer, values, found, results.step.times) for gate in gates]
    return Verdicts(tuple(verdicts))
