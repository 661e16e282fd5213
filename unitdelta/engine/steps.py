"""Before a step is solved, the shape of its results; afterwards, its findings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from unitdelta.arrays import Bools
from unitdelta.causes import Causes
from unitdelta.engine.chunks import ChunkWork
from unitdelta.engine.plan import Plan
from unitdelta.figures.base import AnyFigure
from unitdelta.findings.base import Meter, Tally
from unitdelta.findings.counts import NothingAttributed
from unitdelta.findings.exactness import DetailRoute, Exactness
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.records import from_record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.ids import ROW
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.survey import Survey


def schema_of(
    request: Request, figure: AnyFigure, data: Partitions, plans: Sequence[Plan], task: Task | None
) -> Schema:
    """The shape of the results, which all steps share."""
    plan = plans[0]  # every step has the same causes
    parts = plan.detail.causes if plan.detail else ()
    players = plan.game.players.causes
    causes = Causes.of(players, parts, has_target=plan.target is not None)
    if not plan.lists_inputs:
        causes = causes.without_inputs()
    input_types = _input_types(request.inputs, data)
    can_sample = any(plan.route.can_sample for plan in plans)
    ids = request.ids or (ROW,)  # without id columns, a unit is known by its row number
    return Schema(
        causes=causes,
        figure=figure.spelled_as_in(request),
        ids=ids,
        by=request.by,
        input_types=input_types,
        can_sample=can_sample,
        logged=request.logged,
        typed_by=request.typed_by,
        ranges=data.ranges,
        rows=max(data.rows),
        task=task,
        has_outcomes=plan.outcome is not None,
    )


def _input_types(inputs: Sequence[str], data: Partitions) -> dict[str, pa.DataType]:
    """The type that each input is stored with. Labels are stored as text."""
    dtypes = {}
    for frame in data.frames:
        dtypes.update(frame.dtypes.items())
    types = {}
    for name in inputs:
        if name in dtypes:
            is_numpy = isinstance(dtypes[name], np.dtype)
            types[name] = pa.from_numpy_dtype(dtypes[name]) if is_numpy else pa.string()
    return types


def solve_step(
    work: ChunkWork, data: Partitions, surveyed: Survey, store: Store, notes: Notes
) -> StepResults | None:
    """Solve one step, finish its findings and store its tables.

    Returns None for a series' first-to-last step if none of its units can be scored.
    """
    plan = work.plan
    units = surveyed.units[plan.step]

    def measure_again(meter: Meter[Tally], where: Callable[[Pair], Bools]) -> Tally:
        second_pass = replace(work, meters=[meter], bootstrap=None, where=where)
        (tally,) = second_pass.run(data, store, units, notes)
        return tally

    results = StepResults(plan.step, notes, measure_again, surveyed.input_samples.get(plan.step))
    results.add(_planned_route(plan))
    if plan.reference is not None:
        results.add(plan.reference)

    tallies = work.run(data, store, units, notes)
    for meter, tally in zip(work.meters, tallies, strict=True):
        try:
            finding = meter.finish(tally, results)
        except NothingAttributed:
            return None
        if finding is not None:
            results.add(finding)

    if plan.step.is_reported:
        store.add_results(results)
    return results


def _planned_route(plan: Plan) -> Exactness:
    """The route as it was planned. Whether any unit had to be sampled shows only afterwards."""
    route = plan.route
    # Only `explain` has a reference. If that is a sample of the background, so is the result.
    exact = plan.reference is None or not plan.reference.sampled
    detail = from_record(DetailRoute, plan.detail.record) if plan.detail else None
    return Exactness(route.method, route.solver, route.why, exact, sampling=None, detail=detail)
