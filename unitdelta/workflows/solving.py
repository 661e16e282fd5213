"""Run a task over one machine's share of the units, in chunks of bounded size and cost."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import map_chunks, on_threads
from unitdelta.games.rules import BG, FG, Rules
from unitdelta.results.tally import Tally
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.pairing import Pairing, near_misses, pair_up
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.workflows import route as routes
from unitdelta.workflows.session import Session
from unitdelta.workflows.task import Piece, Task

_CELLS = 2**20  # units × features in a chunk
_WIDE = 64
_REDRAWS = 20
_REPLICATE_CELLS = 2**23  # units × causes × replicates
_EVALUATIONS = 2**19  # of a black box
_TREE_WALKS = 2**21  # pairs of rows × trees


def paired(bg: Snapshot, fg: Snapshot, session: Session) -> Pairing:
    pairing = pair_up(bg, fg)
    hint = near_misses(pairing)
    if not len(pairing):
        raise nothing_in_common(bg.name, fg.name, hint)
    if hint:
        session.notes.warn(hint)
    return pairing


def nothing_in_common(bg: str, fg: str, hint: str | None) -> UnitdeltaError:
    return UnitdeltaError(
        f"{bg} and {fg} have no ids in common. {hint or ''}".strip(),
        "Check --id. To compare different units with each other, use `unitdelta explain`.",
    )


def prepared(task: Task, pairing: Pairing, seed: int) -> tuple[Task, Ints | None]:
    """The task with its sampler calibrated and, for a black box, each unit's number of movers."""
    if task.route.black_box is None:
        return task, None
    movers = routes.count_movers(task.rules, pairing)
    histogram = np.bincount(movers)
    routes.check_enumerable(task.route, task.rules, histogram)
    if sizes := routes.calibration_sizes(task.route, histogram):
        pair = routes.calibration_pair(pairing, movers, sizes, seed)
        task = replace(task, route=routes.calibrated(task.route, task.rules, pair))
    return task, movers


def solve(
    session: Session, task: Task, pairing: Pairing, movers: Ints | None, write: bool = True
) -> Tally:
    eager = session.options.execution.jobs is not None
    label = " to ".join(task.times.values()) or "Attributing"
    with contextlib.closing(pieces(task, pairing, movers, eager)) as results:
        return session.collect(results, len(pairing), label, write)


def pieces(
    task: Task, pairing: Pairing, movers: Ints | None, eager: bool = False
) -> Generator[Piece, None, None]:
    spans = _spans(task, len(pairing), movers)
    if task.route.black_box is None:  # on threads, which can gather their own rows
        yield from map_chunks(
            lambda span: task(pairing.pair(span)), spans, len(spans), threads=True
        )
    else:
        yield from map_chunks(task, map(pairing.pair, spans), len(spans), eager=eager)
    for side, snapshot, rows in ((BG, pairing.bg, pairing.left), (FG, pairing.fg, pairing.entered)):
        # At least once for the foreground, so that excluded.csv always has its header.
        for first in range(0, max(len(rows), side), 2**16):
            yield task.absent(snapshot, side, rows[first : first + 2**16])


def _spans(task: Task, units: int, movers: Ints | None) -> list[slice]:
    """These depend on the data and the options, never on --jobs, and so neither does any sum."""
    readers = task.rules.models.readers if task.rules.models else ()
    width = max([len(task.layout.causes), *(len(reader.divider.owners) for reader in readers)])
    # However wide, a chunk has enough units to outweigh what pandas spends on each column.
    share = min(width, _WIDE) if width <= 16 * _WIDE else width / 16
    size = np.full(units, max(share / _CELLS, width * len(task.replicates) / _REPLICATE_CELLS))
    rounds = task.rules.cost * (1 + len(task.replicates))
    if movers is not None and task.route.black_box is not None:
        evaluations = [
            task.route.black_box.evaluations(n) for n in range(movers.max(initial=0) + 1)
        ]
        size = np.maximum(size, np.array(evaluations)[movers] * (rounds / _EVALUATIONS))
    elif trees := sum(len(getattr(reader.structure.model, "trees", ())) for reader in readers):
        size = np.maximum(size, trees * task.rules.cost / _TREE_WALKS)
    total = np.cumsum(np.minimum(size, 1))
    starts = np.flatnonzero(np.diff(np.ceil(total), prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], units]))


def unit_hashes(snapshots: Sequence[Snapshot], same_units: bool) -> list[Ints]:
    """Without `same_units`, every row is a unit of its own."""
    return [
        hash_ids(snapshot.ids if same_units else snapshot.ids.assign(**{"\0snapshot": number}))
        for number, snapshot in enumerate(snapshots)
    ]


def bootstrap(
    session: Session,
    hashes: Callable[[], Sequence[Ints]],
    refit: Callable[[Sequence[Floats]], Sequence[Rules]],
) -> list[Sequence[Rules]]:
    """Per replicate, the rules that `refit` makes from how often each row was drawn."""
    method = session.options.method
    if not method.bootstrap:
        return []
    per_snapshot = hashes()
    distinct, numbers = np.unique(np.concatenate(per_snapshot), return_inverse=True)
    rows = np.split(numbers, np.cumsum(list(map(len, per_snapshot))[:-1]))

    def replicate(number: int) -> Sequence[Rules]:
        session.caller.progress("Refitting", number, method.bootstrap)
        rng = np.random.default_rng([method.seed, number])
        for _ in range(_REDRAWS):
            drawn = rng.integers(len(distinct), size=len(distinct))
            counts = np.bincount(drawn, minlength=len(distinct)).astype(np.float64)
            with contextlib.suppress(UnitdeltaError):
                return refit([counts[own] for own in rows])
            session.notes.warn(
                "Some resamples had too few rows or one class only, and were drawn again. "
                "With so little data the intervals are rough."
            )
        raise UnitdeltaError("The resamples cannot be fitted.", "Drop --bootstrap.")

    replicates = range(method.bootstrap)
    # Small linear fits hold the GIL most of the time, and are faster one after another.
    small = len(distinct) < 20_000 and session.options.mechanism.fit != "gbm"
    return on_threads(replicate, replicates, most=1 if small else None)
