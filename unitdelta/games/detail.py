"""--detail: split the mechanism into a level, a part via each input, a calibration and the rest.

At a single row, the first three add up to the gap between the two models. A unit gets their mean
over its two rows. What remains of its mechanism's contribution is the joint part.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats
from unitdelta.causes import Cause, mechanism_parts
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models
from unitdelta.games.model_gap import GapParts, margin_gap, split_gap
from unitdelta.games.players import Players
from unitdelta.games.populations import representatives
from unitdelta.games.reference_game import references_to
from unitdelta.games.reference_rows import ReferenceBlock, ReferenceRows
from unitdelta.games.reference_totals import ReferencePass, ReferenceTotals
from unitdelta.games.responses import CallingResponder, Responder, StructureResponder
from unitdelta.games.zero_origin import terms_at_zero
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.options import MethodOptions
from unitdelta.snapshots.bins import Bins
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions
from unitdelta.solvers.margin_gap import MarginGap

_POOL_ROWS = 20_000  # about as many are gathered, to choose reference rows and bins from
_BINS_PER_CURVE = 10

# The number of reference rows, where --reference-size does not give it.
_TREE_REFERENCES = 512
_FEWEST_CALLED_REFERENCES = 8
_BUDGET_PER_CALLED_REFERENCE = 16
_BUDGETS_FOR_ENUMERATING = 4  # with few inputs, all coalitions may take this many times --budget


class CurveBins(NamedTuple):
    """The ranges or levels over which an input's curve is drawn."""

    column: str  # the input itself, or a group's first column
    bins: Bins


class CurvePoints(NamedTuple):
    """Some rows, with both models' SHAP values there as (inputs, rows)."""

    frame: pd.DataFrame
    bg_shap_values: Floats
    fg_shap_values: Floats


class MechanismSplit(NamedTuple):
    """What --detail gives for some units."""

    parts: dict[str, Floats]  # by the name of their cause
    curve_points: list[CurvePoints]  # for each row that a unit has
    # Works out the gap at each unit's last row, on the margins. None if the models are the same.
    margin_gap: Callable[[], MarginGap] | None = None


class _PartSums(NamedTuple):
    """The weighted sums of the parts over some rows."""

    weight: float
    sums: Floats  # (parts,)


class _ResponderChoice(NamedTuple):
    """A responder, and what run.json says about how exact it is."""

    responder: Responder
    record: Mapping[str, object]


@dataclass(frozen=True)
class Detail:
    """Splits the mechanism's contribution into parts, for --detail.

    At one row, the gap between the two models is a level, a part via each input and a calibration.
    A unit gets their mean over its two rows, and what remains of its mechanism is the joint part.
    They follow from each model's response: its SHAP values against the reference.
    """

    rows: ReferenceRows
    players: Players  # with new and retired features too
    models: Models  # read for those players, or without structures
    responder: Responder | None  # None if there is nothing to split
    bins: Mapping[str, CurveBins]  # per input
    record: Mapping[str, object]  # what run.json says about it
    # (parts, 1): where units have no past, the means over the background stand for its row.
    background_means: Floats | None = None

    @classmethod
    def of(
        cls,
        rows: ReferenceRows,
        players: Players,
        models: Models,
        data: Partitions,
        method: MethodOptions,
        resample: Resample | None = None,
        bins: Mapping[str, CurveBins] | None = None,
    ) -> "Detail":
        """Go over the reference, and choose how the models' responses to it are computed.

        A bootstrap replicate may give its `resample` of the reference, and keeps the run's `bins`.
        """
        record = {"exact": True, "origin": method.origin, "scale": "output", "why": None}
        if not models.changed:  # the mechanism contributes 0, and so do all of its parts
            return cls(rows, players, models, None, {}, record)
        if models.structures and not _have_comparable_margins(models):
            # Their raw scores cannot be set against each other, so compare their outputs, as for
            # black boxes.
            models = replace(models, structures=())
        if method.origin == "zero" and not models.additive:
            raise UnitdeltaError("--origin zero needs two additive models.", "Drop it.")

        rows = rows.with_donors(data)
        # The pool is a random share of the rows, from which reference rows and bins are chosen.
        pool_share = _POOL_ROWS / (data.rows[rows.step.bg] + data.rows[rows.step.fg])
        reference_pass = ReferencePass(models, list(players.owner), pool_share, resample)
        totals = data.gather(partial(rows.measured, (BG, FG), reference_pass.totals))
        if totals is None or not len(totals.pool_rows):  # no unit can be scored
            return cls(rows, players, models, None, {}, record)

        choice = _choose_responder(players, models, totals, method, pool_is_whole=pool_share >= 1)
        record |= choice.record
        record["scale"] = _scale_of_curves(models)
        bins = bins or _curve_bins(players, totals.pool_rows)
        detail = cls(rows, players, models, choice.responder, bins, record)
        if rows.game.has_past:
            return detail
        # A row without a past has no background row, so the background's means stand in for one.
        return replace(detail, background_means=detail._means_over_background(data, resample))

    def refitted(
        self,
        fits: Sequence[Mechanism],
        data: Partitions,
        method: MethodOptions,
        resample: Resample | None,
    ) -> "Detail":
        """The same for a bootstrap replicate's two fits."""
        models = self.models.refitted(fits, self.players)
        return Detail.of(self.rows, self.players, models, data, method, resample, self.bins)

    @property
    def causes(self) -> tuple[Cause, ...]:
        """The level, a part via each input, the calibration and the joint part."""
        return mechanism_parts(_input_causes(self.players))

    def split(self, pair: Pair, mechanism: Floats) -> MechanismSplit:
        """Split `mechanism`, these units' contribution of the mechanism, into its parts."""
        names = [cause.name for cause in self.causes]
        if self.responder is None:
            zeros = np.zeros((len(names), len(pair)))
            return MechanismSplit(dict(zip(names, zeros, strict=True)), [])

        frames = self.rows.frames(pair)
        responses = [self.responder.respond(frame) for frame in frames]
        gaps = [split_gap(self.models, bg, fg) for bg, fg in responses]
        parts = self._mean_over_rows(gaps)
        joint = self._joint_part(mechanism, parts, gaps)
        parts_by_name = dict(zip(names, [*parts, joint], strict=True))
        curve_points = [
            CurvePoints(frame, gap.bg_shap_values, gap.fg_shap_values)
            for frame, gap in zip(frames, gaps, strict=True)
        ]
        on_margins = partial(margin_gap, self.models, *responses[-1])
        return MechanismSplit(parts_by_name, curve_points, on_margins)

    def _mean_over_rows(self, gaps: Sequence[GapParts]) -> Floats:
        """(parts, units): each part's mean over a unit's background and foreground row.

        `gaps` has an entry for each row that a unit has, and the first one's parts are overwritten.
        Without a past, the background's means stand for the missing row. With two models on one
        file, the single row's parts are the answer.
        """
        parts = gaps[0].parts
        if self.background_means is not None:
            parts += self.background_means
            parts /= 2
        elif len(gaps) > 1:
            parts += gaps[1].parts
            parts /= 2
        parts += 0.0  # turns -0.0 into 0.0
        return parts

    def _joint_part(self, mechanism: Floats, parts: Floats, gaps: Sequence[GapParts]) -> Floats:
        """What the other parts leave of the mechanism, or exactly 0 where that is only rounding.

        `mechanism` and the result are (units,), and `parts` is (parts, units).
        """
        joint = mechanism - parts.sum(axis=0)
        if not np.isfinite(joint).all():
            raise self._undefined_error()
        is_rounding = abs(joint) <= sum(gap.rounding for gap in gaps)
        if self._leaves_no_joint_part and not is_rounding.all():
            raise AssertionError(f"the parts miss the mechanism by up to {abs(joint).max()}")
        if self.rows.same_rows:  # no input changed, so none can act jointly with the mechanism
            return np.zeros_like(joint)
        joint[is_rounding] = 0
        return joint

    def _undefined_error(self) -> UnitdeltaError:
        """The error for parts that are NaN or infinite.

        Other options imply --detail, so the advice depends on what asked for the split.
        """
        if self.rows.same_rows:  # the split is the default here, so there is no option to drop
            way_out = "leave the mechanism whole, with attribute and --method coarse"
        else:
            way_out = "run without --detail and --reasons, which ask for that split"
        return UnitdeltaError(
            "A model is undefined on some mix of a unit and the reference, so the mechanism "
            "cannot be split by input.",
            f"Tie the inputs that must move together with --group, or {way_out}.",
        )

    @property
    def _leaves_no_joint_part(self) -> bool:
        """Whether the joint part has to be 0 in theory, so that any other value is a bug.

        For additive models, a unit's mechanism is the mean of the gap at its two rows, which is
        just what the other parts add up to. That is relied on only without --order and --weight.
        """
        game = self.rows.game
        additive_outputs = self.models.additive and not self.models.heads
        plain_game = game.has_past and not game.players.order
        return additive_outputs and plain_game and self.rows.weight is None

    def _means_over_background(self, data: Partitions, resample: Resample | None) -> Floats:
        """(parts, 1): each part's weighted mean over the background's rows."""
        sum_block = partial(self._part_sums, resample)
        totals = data.gather(partial(self.rows.measured, (BG,), sum_block))
        assert totals is not None  # explain refuses a background without a usable row
        return totals.sums[:, None] / totals.weight

    def _part_sums(self, resample: Resample | None, block: ReferenceBlock) -> _PartSums:
        """Sum the parts over those of a block's background rows at which all have a value."""
        (frame,) = block.frames
        weights = block.weights[0] * block.draws(resample)
        assert self.responder is not None
        parts = split_gap(self.models, *self.responder.respond(frame)).parts
        known = np.isfinite(parts).all(axis=0)
        sums = np.nan_to_num(parts) @ (weights * known)
        return _PartSums(np.float64(weights @ known), sums)


def _input_causes(players: Players) -> tuple[Cause, ...]:
    """All causes but the mechanism, which comes first."""
    return players.causes[1:]


def _have_comparable_margins(models: Models) -> bool:
    """Whether the two models' raw scores can be subtracted from each other.

    They have to be on one scale, such as log-odds, and one model's count of them has to be a
    multiple of the other's. A single score pairs with each of five folds' scores, say.
    """
    scales = {owned.structure.scale for owned in models.structures}
    fewer, more = sorted(owned.margin_count for owned in models.structures)
    return len(scales) == 1 and more % fewer == 0


def _scale_of_curves(models: Models) -> str:
    """The margin's scale if each model is a head on a single margin, and otherwise the output's."""
    if models.heads and all(owned.margin_count == 1 for owned in models.structures):
        return models.structures[BG].structure.scale
    return "output"


def _curve_bins(players: Players, pool: pd.DataFrame) -> dict[str, CurveBins]:
    """Cut each input, or each group's first column, into ranges by its values in the pool."""
    bins = {}
    for cause in _input_causes(players):
        column = cause.columns[0]
        bins[cause.subject] = CurveBins(column, Bins.of(pool[column], _BINS_PER_CURVE))
    return bins


def _choose_responder(
    players: Players,
    models: Models,
    totals: ReferenceTotals,
    method: MethodOptions,
    *,
    pool_is_whole: bool,
) -> _ResponderChoice:
    """Choose what the models' SHAP values are measured from, and how they are computed.

    That is 0 under --origin zero, a summary of the whole reference if the models can take one, and
    otherwise some rows of the pool. `pool_is_whole` says that the pool is no sample.
    """
    if method.origin == "zero":
        references = terms_at_zero(models, totals.pool_rows)
    elif models.summarisable:
        references = totals.summaries.means()
    else:
        return _responder_from_rows(players, models, totals, method, pool_is_whole=pool_is_whole)
    return _ResponderChoice(StructureResponder(players, models.summands, references), {})


def _responder_from_rows(
    players: Players,
    models: Models,
    totals: ReferenceTotals,
    method: MethodOptions,
    *,
    pool_is_whole: bool,
) -> _ResponderChoice:
    """Measure from rows of the pool, for black boxes and for trees too deep to summarise."""
    pool = totals.pool_rows
    # The rows are chosen evenly along the gap between the models, to keep its mean accurate.
    gaps = models.guarded[FG].score(pool) - models.guarded[BG].score(pool)
    size = method.reference_size or _default_size(models, players, method.budget)
    population, complete = representatives(pool, totals.pool_weights, gaps, size, method.seed)
    exact = complete and pool_is_whole

    responder: Responder
    record: dict[str, object] = {}
    if models.structures:
        references = references_to(models.summands, population, summarise=True)
        responder = StructureResponder(players, models.summands, references, population.weights)
        why_inexact = "the trees are too deep"
    else:
        responder = CallingResponder(
            players, models.guarded, population, method.budget, method.seed
        )
        record["by_outputs"] = True
        exact = exact and responder.enumerates
        why_inexact = "the models are compared as black boxes"
    if not exact:
        record |= {"exact": False, "why": why_inexact, "rows": len(population.weights)}
    return _ResponderChoice(responder, record)


def _default_size(models: Models, players: Players, budget: int) -> int:
    """The number of reference rows, where --reference-size does not give it.

    Black boxes get as many as --budget allows, and more if the inputs are so few that all their
    coalitions can be valued.
    """
    if models.structures:
        return _TREE_REFERENCES
    coalitions = 2 ** len(_input_causes(players))
    when_enumerating = _BUDGETS_FOR_ENUMERATING * budget // coalitions
    when_sampling = budget // _BUDGET_PER_CALLED_REFERENCE
    return max(when_sampling, when_enumerating, _FEWEST_CALLED_REFERENCES)
