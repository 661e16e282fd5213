"""The one pass that every command makes, on one machine or on a cluster."""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from unitdelta.commands import command_named
from unitdelta.execution.local import using_cores
from unitdelta.mechanisms.provenance import provenance
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.aggregates import AGGREGATES
from unitdelta.results.gates import Gate, offered
from unitdelta.results.record import run_record
from unitdelta.results.run import Run
from unitdelta.results.store import open_store
from unitdelta.snapshots.reading import read_partitions
from unitdelta.snapshots.survey import survey
from unitdelta.solving.bootstrap import Bootstrap, replicates
from unitdelta.solving.chunks import ChunkWork
from unitdelta.solving.findings import findings, schema_of


def run(
    options: Options,
    arguments: Sequence[Any],
    notes: Notes,
    render: Callable[[Run], bytes],
    keep_tables: bool,
) -> Run:
    # Check.
    began, gates = time.perf_counter(), list(map(Gate.parse, options.output.fail_if))
    command = command_named(options.command)(options, arguments, notes)
    options, seed = command.options, options.method.seed
    with using_cores(options.execution.jobs), contextlib.ExitStack() as stack:
        # Read and pair.
        notes.progress("Reading", 0, 0)
        sources = command.open()
        store = stack.enter_context(open_store(options, sources, keep_tables))
        roles = command.roles(sources)
        reading = read_partitions(roles.request, sources, options, store.scratch, notes)
        with reading as data:
            seen = survey(data, command.steps(sources), notes)

            # Fit or load, and choose each step's route.
            lineup = command.line_up(roles, data)
            plans = command.plans(roles, lineup, data, seen)
            schema = schema_of(roles.request, data, plans)
            aggregates = [kind(schema, options) for kind in AGGREGATES if kind.wanted(options)]
            offers = offered(aggregates, command.tests_mechanism(lineup))
            for gate in gates:
                gate.check(offers, lineup.description()["scale"] == "probability", notes)
            plans = [plan.calibrated(data, seen.sample(plan.step), seed, notes) for plan in plans]
            refits = replicates(
                options, max(data.rows), partial(command.refit, lineup, plans, data), notes
            )

            # Solve, aggregate and judge.
            steps = []
            for number, plan in enumerate(plans):
                bootstrap = (
                    Bootstrap.of(refits[number], options, plan, lineup.fitter) if refits else None
                )
                work = ChunkWork(plan, aggregates, bootstrap)
                if (found := findings(work, data, store, seen.units[plan.step], notes)) is None:
                    continue
                if plan.step.written and any(gate.needs_p_value for gate in gates):
                    found.values["p_value", "mechanism"] = command.p_value(lineup, data, plan.step)
                verdicts = [gate.judge(offers, found) for gate in gates if plan.step.written]
                steps.append(found.record | {"gates": verdicts})

        # Write.
        notes.progress("Writing", 0, 0)
        results = (
            provenance([*roles.loaded, *roles.noise])
            | lineup.description()
            | command.conclude(steps, store)
        )
        resolved = command.resolved(roles, lineup, data) | {"format": store.format}
        seconds = time.perf_counter() - began
        record = run_record(
            options, resolved, sources, schema, lineup.reports, results, notes, seconds
        )
        return store.finish(record, render if options.output.report else None)
