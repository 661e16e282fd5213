"""attribute on Dask: the steps of change.py, with every pass over the rows made by the workers.

The client reads footers, witnesses and a thousand rows to check the models on. The workers
shuffle both snapshots by id into matching parts in the staging folder, and each later pass
treats a part as a small run of its own, whose results merge.
"""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.execution.cluster import Cluster, connect
from unitdelta.games.rules import BG, FG
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.fitting.formula import Computed
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.mechanisms.fitting.stability import PooledFit
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.run import Run
from unitdelta.snapshots import partitions
from unitdelta.snapshots.ids import named_ids, parse_id, suffixed_ids
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.parquet import is_parquet
from unitdelta.snapshots.partitions import Packing
from unitdelta.snapshots.segments import segment_type
from unitdelta.snapshots.snapshot import Request, settle_frames
from unitdelta.snapshots.source import Source
from unitdelta.workflows import route as routes
from unitdelta.workflows.casting import cast_columns
from unitdelta.workflows.change import plan_step
from unitdelta.workflows.parts import Parts, Survey
from unitdelta.workflows.reading import two_sources
from unitdelta.workflows.session import Session
from unitdelta.workflows.study import Study
from unitdelta.workflows.task import Piece, Task

_PART_CELLS = 2**22  # of one snapshot: 32 MB
_FEWEST_PARTS = 4


def attribute(session: Session, bg: Any, fg: Any = None) -> Run:
    options, notes = session.options, session.notes
    _refuse_unsupported(options, (bg, fg))
    sources = two_sources(bg, fg, options, notes)
    session.open(sources)
    cast = cast_columns(options, sources, lambda taken: _ids(options, sources, taken, notes), notes)
    assert session.store.staging is not None and options.execution.cluster is not None
    staging = session.store.staging.path.absolute()

    with connect(options.execution.cluster, options.execution.jobs) as cluster:
        stand_ins = [
            _stand_in(cluster, source, cast.request, side) for side, source in enumerate(sources)
        ]
        study = Study.of(
            options, cast, stand_ins, settle_frames(cast.request, stand_ins, notes), notes
        )
        _refuse_unmergeable(study, stand_ins)
        players = study.players([(BG, FG)], sources)
        layout = session.layout(players.names, cast.request, study.observed is not None)

        session.caller.progress("Joining", 0, 0)
        parts = _join(cluster, sources, stand_ins, study, staging)
        fitter = study.fitter if isinstance(study.fitter, LinearFitter) else None
        session.caller.progress("Fitting" if fitter else "Checking the models", 0, 0)
        survey = reduce(
            Survey.merge, cluster.map(partial(parts.survey, fitter, study.target), parts.numbers)
        )
        survey.check(study.names)
        if fitter:
            study.adopt(
                fitter.from_moments(study.names, survey.moments, notes), [s.rows for s in sources]
            )
        (sample,) = cluster.map(parts.sample, [survey.fullest[1]])
        task = _calibrated(
            cluster, parts, plan_step(study, (BG, FG), sample, players, layout), study
        )

        for table in ("units", "values")[: 1 + bool(task.values)]:
            (staging / f"{table}.parquet").mkdir()
        tallies = cluster.map(partial(parts.solve, task), parts.numbers)
        pieces = (Piece(tally, parts.excluded(number)) for number, tally in enumerate(tallies))
        tally = session.collect(pieces, survey.paired, "Attributing")
        p_value = _p_value(cluster, parts, study, survey.moments) if session.needs_p_value else None
    shutil.rmtree(parts.scratch)
    findings = session.summarise(task, tally, p_value)
    return session.finish(task, study.description() | findings, study.resolved())


def _refuse_unsupported(options: Options, given: Sequence[Any]) -> None:
    paths = [Path(item).expanduser() for item in given if isinstance(item, str | os.PathLike)]
    refusals = {
        "--time": options.data.time,
        f"--fit {options.mechanism.fit}": options.mechanism.fit in ("logit", "gbm"),
        "--bootstrap": options.method.bootstrap,
        "--format csv": options.output.format == "csv",
        "a DataFrame": any(isinstance(item, pd.DataFrame) for item in given),
        "a CSV snapshot": any(path.is_file() and not is_parquet(path) for path in paths),
    }
    if refused := [name for name, applies in refusals.items() if applies]:
        raise UnitdeltaError(
            f"--cluster cannot run with {listing(refused)}.",
            "It takes two Parquet snapshots, with --fit ols or loaded models. "
            "Otherwise drop --cluster.",
        )
    if options.output.out is None:
        raise UnitdeltaError(
            "On a cluster the workers write the results.", "Give a folder with out=."
        )


def _refuse_unmergeable(study: Study, stand_ins: Sequence[Source]) -> None:
    """What a witness cannot stand for."""
    for source, frame in zip(stand_ins, study.frames, strict=True):
        for name in frame:
            column = source.column(name)
            if (is_text(column) or is_labels(frame[name])) and len(
                column.unique()
            ) >= partitions.MOST_LABELS:
                raise UnitdeltaError(
                    f"Column {name} has {partitions.MOST_LABELS:,} labels or more, "
                    "too many for --cluster.",
                    "Store numbers as numbers, or merge the rare labels.",
                )
    if isinstance(study.fitter, LinearFitter) and study.target:
        design = study.fitter.design
        factors = [
            study.target.factor,
            *(factor for term in design.terms for factor in term.numeric),
        ]
        learnt = [f.labels[0] for f in factors if isinstance(f, Computed) and f.learnt]
        learnt += [
            f"C({f.name})" for f in design.factors if not is_labels(study.frames[BG][f.name])
        ]
        if learnt:
            raise UnitdeltaError(
                f"--cluster cannot run a --formula with {listing(learnt)}, "
                "which learns from all rows.",
                "Compute that column beforehand, or use --categorical in place of C().",
            )


def _ids(
    options: Options, sources: Sequence[Source], taken: Sequence[str], notes: Notes
) -> tuple[str, ...]:
    ids = named_ids(options.data.id, sources)
    suffixed = [name for name in suffixed_ids(sources) if name not in taken]
    if ids is None and len(suffixed) == 1:
        ids = (suffixed[0],)
    if not ids:
        raise UnitdeltaError(
            "--cluster joins the snapshots by id.", "Name the id column with --id."
        )
    if not options.data.id:
        notes.assume(f"id: {ids[0]}", f"--id {ids[0]}")
    return ids


def _by_piece(source: Source) -> list[Source]:
    return [partitions.narrowed(source, [piece]) for piece in partitions.pieces_of(source)]


def _stand_in(cluster: Cluster, source: Source, request: Request, side: int) -> Source:
    by = request.by if side == FG else ()
    names = [name for name in dict.fromkeys([*request.values, *by]) if name in source.positions]
    work = partial(
        partitions.witnesses, names=names, ids=request.ids, labels={*request.as_text, *by}
    )
    found = reduce(partitions.merge_witnesses, cluster.map(work, _by_piece(source)))
    return partitions.witness_source(source, found)


def _join(
    cluster: Cluster,
    sources: Sequence[Source],
    stand_ins: Sequence[Source],
    study: Study,
    staging: Path,
) -> Parts:
    request, scratch = study.cast.request, staging / "scratch"
    text_ids = {
        n: any(is_text(parse_id(n, s.column(n), s)) for s in stand_ins) for n in request.ids
    }
    segments = {n: segment_type(n, [stand_ins[FG].column(n)], stand_ins[FG:]) for n in request.by}
    cells = max(
        source.rows * (frame.shape[1] + 1)
        for source, frame in zip(sources, study.frames, strict=True)
    )
    count = max(_FEWEST_PARTS, -(-cells // _PART_CELLS))
    packings = []
    for side, (source, frame) in enumerate(zip(sources, study.frames, strict=True)):
        packing = Packing(
            source.name, text_ids, dict(frame.dtypes), segments if side else {}, scratch / str(side)
        )
        packing.folder.mkdir(parents=True)
        cluster.regroup(packing.load, _by_piece(source), packing.meta(source), count, packing.save)
        packings.append(packing)
    return Parts(packings[BG], packings[FG], range(count), scratch)


def _calibrated(cluster: Cluster, parts: Parts, task: Task, study: Study) -> Task:
    """As solving.prepared, and on the very same units."""
    if task.route.black_box is None:
        return task
    histogram = np.sum(
        list(cluster.map(partial(parts.histogram, task.rules), parts.numbers)), axis=0
    )
    routes.check_enumerable(task.route, task.rules, histogram)
    seed = study.options.method.seed

    def merge(some: Pair, more: Pair) -> Pair:
        both = some.joined(more)
        return both.take(routes.calibration_units(both.ids, seed))

    if sizes := routes.calibration_sizes(task.route, histogram):
        candidates = cluster.map(
            partial(parts.calibration_pair, task.rules, sizes, seed), parts.numbers
        )
        return replace(
            task, route=routes.calibrated(task.route, task.rules, reduce(merge, candidates))
        )
    return task


def _p_value(cluster: Cluster, parts: Parts, study: Study, moments: Sequence[Moments]) -> float:
    assert isinstance(study.fitter, LinearFitter) and study.target is not None
    if study.mechanisms[BG] is study.mechanisms[FG]:
        return 1.0
    pooled = PooledFit.of(study.fitter, moments)
    scores = reduce(np.add, cluster.map(partial(parts.scores, pooled, study.target), parts.numbers))
    return pooled.p_value(moments, scores, study.options.method.seed)
