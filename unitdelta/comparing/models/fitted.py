"""The effects under --fit ols, logit and gbm, which fit each snapshot's restated values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.comparing.bins.explainer import BinsEffects, report_levels
from unitdelta.comparing.bins.fit import BinsFit
from unitdelta.comparing.draws import Draws
from unitdelta.comparing.effects import Effects, Explainer, with_all_inputs
from unitdelta.comparing.models.pairs import pair_effects
from unitdelta.comparing.models.summarised import summarised_effects
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fit_memory import memory_for_fit
from unitdelta.mechanisms.fitting.base import Fitter, Training
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.design_matrix import blocks
from unitdelta.mechanisms.fitting.least_squares import LeastSquares, common_scale
from unitdelta.mechanisms.fitting.linear import LinearFitter, LinearMechanism
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Partition, Partitions
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.survey import rows_to_check
from unitdelta.solvers.game import MECHANISM

# The columns in which a fitter finds the values and the weights. No user's column has such a name.
_VALUE = "\0value"
_WEIGHT = "\0weight"
_CHECK_ROWS = 1000


@dataclass(frozen=True)
class FittedExplainer(Explainer):
    """Fits a model to each snapshot, and then explains those two models."""

    # Gives the fitter, when told whether the values are all 0 or 1.
    fitter_for: Callable[[bool], Fitter]
    players: Players
    snapshot_names: Sequence[str]
    data: Partitions  # shows the fitter the columns' types
    method: MethodOptions

    def usable(self, rows: RowSet) -> RowSet:
        fitter = self.fitter_for(False)
        if not isinstance(fitter, LinearFitter):  # boosted trees take missing values
            return rows
        no_slopes = np.zeros(fitter.design.width + 1)
        any_fit = LinearMechanism("", fitter.design, no_slopes, fitter.offsets)
        return rows.where(partial(_is_scored_by, any_fit))

    def effects(self, rows: RowSet, notes: Notes) -> Effects:
        rows = rows.restated
        fitter = self._fitter(rows)
        data = rows.populations.as_partitions(self.data, _as_partition)
        weight = _WEIGHT if rows.is_weighted else None
        trainings = [
            Training(name, (side,), _values_in, weight)
            for side, name in enumerate(self.snapshot_names)
        ]
        with memory_for_fit(fitter):
            fits = fitter.fit(data, trainings, notes)
        effects = replace(self._of_models(fits.mechanisms, rows, notes), fits=fits.reports)

        # Those variances take the models as given. The fits' own noise comes on top.
        if isinstance(fitter, LinearFitter):
            of_fits = _linear_variances(
                fitter, fits.mechanisms, data, trainings, rows, self.players
            )
            return replace(effects, variances=effects.variances + of_fits)
        # Boosted trees have no formula for it, so that of a bins fit stands in.
        bins = BinsFit.of(rows)
        report_levels(bins.layout, notes)
        of_fits = BinsEffects(bins, self.players).variances().of_coefficients
        return replace(effects, variances=effects.variances + of_fits, bins=bins)

    def _fitter(self, rows: RowSet) -> Fitter:
        """The fitter for these values. Raises if it is a logit, and they are no probabilities."""
        not_flags = rows.populations.gather(lambda block: np.sum(~np.isin(block.values, (0, 1))))
        fitter = self.fitter_for(not any(not_flags))
        if isinstance(fitter, LinearFitter) and fitter.logit:
            outside = rows.populations.gather(lambda block: np.sum(abs(block.values - 0.5) > 0.5))
            if any(outside):
                raise UnitdeltaError(
                    "--fit logit needs values from 0 to 1, and the target has others.",
                    "Name a class with --target-class, use --metric above, or drop --fit.",
                )
        return fitter

    def _of_models(self, mechanisms: Sequence[Mechanism], rows: RowSet, notes: Notes) -> Effects:
        models = Models((GuardedModel(mechanisms[BG]), GuardedModel(mechanisms[FG])), held={})
        frames = [sample.rows.frame for sample in rows.samples]
        samples = [take(frame, rows_to_check(frame, _CHECK_ROWS)) for frame in frames]
        two_ways = TwoWays.read(models, self.players, samples, notes)
        if two_ways.can_be_summarised:
            return summarised_effects(rows, two_ways)
        return pair_effects(rows, two_ways, None, self.method, notes)


def _is_scored_by(mechanism: LinearMechanism, rows: Rows) -> Bools:
    return np.isfinite(mechanism.predict(rows.frame))


def _values_in(frame: pd.DataFrame) -> Floats:
    return frame[_VALUE].to_numpy()


def _as_partition(all_blocks: Sequence[Rows]) -> Partition:
    """Some blocks of both snapshots, in the form that the fitters take."""
    snapshots = []
    for side in (BG, FG):
        rows = Rows.stacked([block for block in all_blocks if block.side == side])
        frame = rows.frame.assign(**{_VALUE: rows.values, _WEIGHT: rows.weights})
        snapshots.append(Snapshot("", ids=frame[[]], frame=frame, segments=frame[[]]))
    return Partition(snapshots)


def _linear_variances(
    fitter: LinearFitter,
    mechanisms: Sequence[Mechanism],
    data: Partitions,
    trainings: Sequence[Training],
    rows: RowSet,
    players: Players,
) -> Floats:
    """The effects' variances that come from a linear fit's coefficients, robust to uneven noise.

    For least squares an input's effect is the change in its columns' means, times the mean of the
    two snapshots' coefficients. A logit's effects are taken to be as noisy as those would be.
    """
    design = fitter.design
    moments = fitter.moments(data, trainings)
    scale = common_scale(moments, intercept=design.intercept)
    column_means = [np.append(1.0, side.column_means) for side in moments]
    of_inputs = _shares_of_columns(design, players) * (column_means[FG] - column_means[BG]) / 2

    pulls = []
    for side, sign in ((BG, -1), (FG, 1)):
        contrasts = of_inputs.copy()
        contrasts[MECHANISM] = sign * column_means[side] - of_inputs.sum(axis=0)
        problem = LeastSquares.of(moments[side], scale, intercept=design.intercept)
        root = problem.inverse_root()
        draws = rows.effective_draws[side]
        # Residuals are smaller than the noise, by as many draws as the fit has used up.
        inflation = draws / max(draws - problem.rank, 1)
        pulls.append(np.sqrt(inflation) * root @ (root.T @ with_all_inputs(contrasts).T))
    squares = partial(_squared_pulls, design, mechanisms, pulls, rows.draws)
    return np.sum(rows.populations.gather(squares), axis=0)


def _shares_of_columns(design: Design, players: Players) -> Floats:
    """(players, 1 + columns): who owns each coefficient. An interaction is shared evenly."""
    shares = np.zeros((len(players), 1 + design.width))
    for term, span in zip(design.terms, design.spans, strict=True):
        owners = list({players.owner[name] for name in term.sources})
        shares[owners, 1 + span.start : 1 + span.stop] = 1 / max(len(owners), 1)
    return shares


def _squared_pulls(
    design: Design,
    mechanisms: Sequence[Mechanism],
    pulls: Sequence[Floats],
    draws: Draws,
    rows: Rows,
) -> Floats:
    """(effects,): the sum of the squares of what these rows' residuals add to each effect."""
    residuals = rows.values - mechanisms[rows.side].predict(rows.frame)
    noise = draws.noise(rows, residuals)
    squares = np.zeros(pulls[rows.side].shape[1])
    for block in blocks(design, rows.frame, residuals):
        predictors = block.matrix[:, :-1]  # [1 | X], without the last column's residuals
        squares += block.select(noise) @ (predictors @ pulls[rows.side]) ** 2
    return squares
