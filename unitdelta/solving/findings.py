"""Before a step is solved, the shape of its results; afterwards, the results."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from unitdelta.notes import Notes
from unitdelta.results.aggregates.base import Findings
from unitdelta.results.schema import Schema
from unitdelta.results.store import Store
from unitdelta.snapshots.ids import ROW
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.snapshot import Request
from unitdelta.solving.chunks import ChunkWork
from unitdelta.solving.plan import Plan


def schema_of(request: Request, data: Partitions, plans: Sequence[Plan]) -> Schema:
    dtypes = {name: dtype for frame in data.frames for name, dtype in frame.dtypes.items()}
    return Schema(
        players=plans[0].game.players.causes,
        ids=request.ids or (ROW,),
        by=request.by,
        values={
            name: pa.from_numpy_dtype(dtypes[name])
            if isinstance(dtypes[name], np.dtype)
            else pa.string()
            for name in request.inputs
            if name in dtypes
        },
        observed=plans[0].target is not None,
        errors=any(plan.route.can_sample for plan in plans),
        paired=request.paired,
        logged=request.logged,
        weight=request.weight,
        parts=plans[0].detail.causes if plans[0].detail else (),
        described=request.described,
        ranges=data.ranges,
        rows=max(data.rows),
    )


def findings(
    work: ChunkWork, data: Partitions, store: Store, units: int, notes: Notes
) -> Findings | None:
    """None for a series' first-to-last step if none of its units can be scored."""
    plan, step = work.plan, work.plan.step
    route = {"method": plan.route.method, "solver": plan.route.solver, "why": plan.route.why}
    record = {**step.times, **route, "exact": True, "sampling": None, **plan.record}
    record |= {"detail": dict(plan.detail.record)} if plan.detail else {}
    found = Findings(step, notes, record)
    for aggregate, state in zip(work.aggregates, work.run(data, store, units, notes), strict=True):
        aggregate.finish(state, found)
        if record.get("counts", {}).get("attributed") == 0:
            return None
    for where, aggregate in found.second_looks:
        (state,) = ChunkWork(plan, [aggregate], None, where).run(data, store, units, notes)
        aggregate.finish(state, found)
    for name, complete in found.completions.items():
        store.complete(name, complete)
    for name, table in found.tables.items() if step.written else ():
        store.append(name, table.assign(**step.times)[[*step.times, *table.columns]])
    return found
