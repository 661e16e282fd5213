"""--detail: split the mechanism into a level, a part via each input, a calibration and the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.causes import Cause, mechanism_parts
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import BG, FG, Models
from unitdelta.games.players import Players
from unitdelta.games.populations import drawn
from unitdelta.games.reference import references_to
from unitdelta.games.reference_rows import ReferenceBlock, ReferenceRows, over_rows
from unitdelta.games.responses import ByCalling, ByStructure, Response, at_zero
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.merging import merged
from unitdelta.options import MethodOptions
from unitdelta.snapshots.bins import Bins
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.snapshots.partitions import Partitions
from unitdelta.solvers.heads import Head

_POOL, _BINS = 20_000, 10
_TREE_REFERENCES, _CALLED_REFERENCES = 512, 64
_NUDGE = 1e-6


@dataclass(frozen=True)
class Detail:
    """Both models' responses against the reference, and the parts that follow from them."""

    rows: ReferenceRows
    players: Players  # with new and retired features too
    models: Models  # read for those players, or without structures
    responder: ByStructure | ByCalling | None  # None if the model did not change
    bins: Mapping[str, tuple[str, Bins]]  # per input: its first column, and that one's ranges
    record: Mapping[str, Any]
    background: Any = None  # the parts' means over a background that is no unit's own

    @classmethod
    def of(
        cls,
        rows: ReferenceRows,
        players: Players,
        models: Models,
        data: Partitions,
        method: MethodOptions,
        resample: Resample | None = None,
        bins: Mapping[str, tuple[str, Bins]] | None = None,
    ) -> "Detail":
        record = {"exact": True, "origin": method.origin, "scale": "output", "why": None}
        if not models.changed:
            return cls(rows, players, models, None, {}, record)
        if models.structures and not _comparable(models):
            models = replace(models, structures=())
        summands = models.summands
        if method.origin == "zero" and not models.additive:
            raise UnitdeltaError("--origin zero needs two additive models.", "Drop it.")
        whole = bool(summands) and all(own.divider.summarises for own in summands)
        share = _POOL / (data.rows[rows.step.bg] + data.rows[rows.step.fg])
        census = partial(_census, models, list(players.owner), whole, share, resample)
        found = data.gather(partial(over_rows, rows, (BG, FG), census))
        if found is None or not len(found[2]):
            return cls(rows, players, models, None, {}, record)  # no unit can be scored
        total, sums, pool, figures = found
        responder: ByStructure | ByCalling
        if method.origin == "zero":
            responder = ByStructure(players, summands, at_zero(models, pool))
        elif whole:
            responder = ByStructure(players, summands, [own / total for own in sums])
        else:
            size = max(
                _CALLED_REFERENCES * method.budget // 1024, 4 * method.budget >> len(players) - 1, 8
            )
            change = models.guarded[FG].score(pool) - models.guarded[BG].score(pool)
            size = method.reference_size or (_TREE_REFERENCES if summands else size)
            population, all_rows = drawn(pool, figures[0].to_numpy(), change, size, method.seed)
            if summands:
                references = references_to(summands, population, False)
                responder = ByStructure(players, summands, references, population.weights)
            else:
                responder = ByCalling(
                    players, models.guarded, population, method.budget, method.seed
                )
                record["by_outputs"] = True
            if not (all_rows and share >= 1 and getattr(responder, "enumerates", True)):
                why = (
                    "the trees are too deep"
                    if summands
                    else "the models are compared as black boxes"
                )
                record |= {"exact": False, "why": why, "rows": len(population.weights)}
        if models.heads and _widths(models) == [1, 1]:
            record["scale"] = models.structures[0].structure.scale
        columns = {cause.subject: cause.columns[0] for cause in players.causes[1:]}
        bins = bins or {
            name: (column, Bins.of(pool[column], _BINS)) for name, column in columns.items()
        }
        detail = cls(rows, players, models, responder, bins, record)
        if rows.game.has_past:
            return detail
        total, sums = data.gather(
            partial(over_rows, rows, (BG,), partial(detail._summed, resample))
        )
        return replace(detail, background=sums[:, None] / total)

    def refitted(
        self, fits: Any, data: Partitions, method: MethodOptions, resample: Resample | None
    ) -> "Detail":
        models = self.models.refitted(fits, self.players)
        return Detail.of(self.rows, self.players, models, data, method, resample, self.bins)

    @property
    def causes(self) -> tuple[Cause, ...]:
        return mechanism_parts(self.players.causes[1:])

    def split(self, pair: Pair, mechanism: Floats) -> tuple[dict[str, Floats], list[Any]]:
        """The parts by name, and for the curves each row's frame with both models' responses."""
        names = [cause.name for cause in self.causes]
        if self.responder is None:
            return dict(zip(names, np.zeros((len(names), len(pair))), strict=True)), []
        frames = self.rows.frames(pair)
        found = list(map(self._at, frames))
        parts = found[0][0]
        if self.background is not None or len(found) > 1:
            parts += found[1][0] if self.background is None else self.background
            parts /= 2
        parts += 0.0  # no negative zeros
        joint = mechanism - parts.sum(axis=0)
        if not np.isfinite(joint).all():
            raise UnitdeltaError(
                "A model is undefined on some mix of a unit and the reference, so --detail has "
                "no value.",
                "Drop --detail, or tie the inputs that must move together with --group.",
            )
        rounding = abs(joint) <= sum(own[2] for own in found)
        game, plain = self.rows.game, not self.models.heads and self.rows.weight is None
        jointless = plain and self.models.additive and game.has_past and not game.players.order
        if jointless and not rounding.all():
            raise AssertionError(f"the parts miss the mechanism by up to {abs(joint).max()}")
        joint[rounding | self.rows.same_rows] = 0
        curves = [(frame, *own[1]) for frame, own in zip(frames, found, strict=True)]
        return dict(zip(names, [*parts, joint], strict=True)), curves

    def _at(self, rows: Any) -> tuple[Floats, tuple[Floats, Floats], Floats]:
        """All parts but the joint one, both models' SHAP values, and the size of rounding."""
        assert self.responder is not None
        old, new = self.responder.respond(rows)
        parts = np.empty((len(self.players) + 1, old.base.shape[1]))
        if not self.models.heads:
            parts[0], parts[-1], shown = (
                new.base[0] - old.base[0],
                0,
                (old.values[0], new.values[0]),
            )
            np.subtract(new.values[0], old.values[0], out=parts[1:-1])
            change, size = (
                new.margins[0] - old.margins[0],
                abs(new.margins[0]) + abs(old.margins[0]),
            )
        else:
            width = max(_widths(self.models))
            heads = [
                partial(_on_copies, *own)
                for own in zip(self.models.heads, _widths(self.models), strict=True)
            ]
            old, new = (
                Response(*(np.concatenate([a] * (width // len(a))) for a in own))
                for own in (old, new)
            )
            slopes = _slopes(heads, old.margins, new.margins)
            weighted = [np.einsum("gu,gju->ju", slopes, own.values) for own in (old, new)]
            (first, mixed), (other, last) = (
                [head(own.margins) for own in (old, new)] for head in heads
            )
            parts[0], parts[1:-1] = (
                (slopes * (new.base - old.base)).sum(axis=0),
                weighted[1] - weighted[0],
            )
            parts[-1] = ((other - first) + (last - mixed)) / 2
            shown = (old.values[0], new.values[0]) if width == 1 else (weighted[0], weighted[1])
            change, size = last - first, abs(first) + abs(last)
        size = size + abs(parts).sum(axis=0)
        if (abs(parts.sum(axis=0) - change) > 1e-6 * (size + size.mean())).any():
            raise AssertionError("the parts miss the gap between the two models")
        return parts, shown, 1e-11 * (size + size.mean())

    def _summed(self, resample: Resample | None, rows: ReferenceBlock) -> Any:
        weights = rows.weights[0] * (resample.draws(rows.keys) if resample else 1)
        parts = self._at(rows.frames[0])[0]
        known = np.isfinite(parts).all(axis=0)
        return weights @ known, np.nan_to_num(parts) @ (weights * known)


def _census(
    models: Models,
    columns: list[str],
    whole: bool,
    share: float,
    resample: Resample | None,
    rows: ReferenceBlock,
) -> Any:
    """The rows' weight, each summand's summary, and a thinned pool of them with its weights."""
    summands = models.summands
    features = [[own.encode(frame) for own in summands] for frame in rows.frames]
    if summands:  # trees take missing values, but a term has to be a number
        outputs = [
            f.sum(axis=0)
            for own in features
            for f, s in zip(own, summands, strict=True)
            if not s.divider.size
        ]
    else:
        outputs = [model.score(frame) for model in models.guarded for frame in rows.frames]
    usable = np.isfinite(sum(outputs, np.zeros(len(rows.keys))))
    draws = usable * (resample.draws(rows.keys) if resample else 1.0)
    kept, found = usable & (chances(rows.keys, 0) < share), None
    for frame, weights, own in zip(rows.frames, rows.weights, features, strict=True):
        own = (
            own
            if usable.all()
            else [np.where(usable, values, 0).astype(values.dtype) for values in own]
        )
        sums = [
            s.divider.summarise(f, weights * draws)
            for s, f in zip(summands, own, strict=True)
            if whole
        ]
        pool = take(frame[columns], kept), pd.DataFrame(weights[kept])
        found = merged(found, (weights @ draws, sums, *pool))
    return found


def _widths(models: Models) -> list[int]:
    return [1 + max(own.margin for own in owned.structure.summands) for owned in models.structures]


def _comparable(models: Models) -> bool:
    """Whether the margins are on one scale, and pair up, as a model's do with each fold's."""
    narrow, wide = sorted(_widths(models))
    return len({own.structure.scale for own in models.structures}) == 1 and wide % narrow == 0


def _on_copies(head: Head, width: int, margins: Floats) -> Floats:
    return np.mean(
        [head(margins[first : first + width]) for first in range(0, len(margins), width)], axis=0
    )


def _slopes(heads: Sequence[Head], old: Floats, new: Floats) -> Floats:
    """The two heads' mean secant, per margin. Several are moved in turn, in both directions."""
    slopes, orders = np.zeros(old.shape), {tuple(range(len(old))), tuple(range(len(old)))[::-1]}
    for order in orders:
        here = old.copy()
        for margin in order:
            middle, half = (old[margin] + new[margin]) / 2, (new[margin] - old[margin]) / 2
            half = np.where(abs(half) < _NUDGE, _NUDGE, half)
            for sign in (-1, 1):
                here[margin] = middle + sign * half
                slopes[margin] += (
                    sign * (heads[0](here) + heads[1](here)) / (4 * half * len(orders))
                )
            here[margin] = new[margin]
    return slopes
