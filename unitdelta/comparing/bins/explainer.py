"""The effects under --fit bins, in closed form, and their variances.

An input's effect is the change in its levels' shares, valued at the mean of the two snapshots'
terms. So every effect is a weighted sum of the fit's coefficients: a *contrast*.

A row's *influence* on an effect has two parts: it adds to the shares of its levels, and its
residual pulls the coefficients. The variance is the sum of the squares of the rows' influences.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.comparing.bins.fit import BinsFit, Residuals
from unitdelta.comparing.bins.level_rows import Layout
from unitdelta.comparing.bins.levelling import levellings_to_fit
from unitdelta.comparing.bins.row_noise import RowNoise
from unitdelta.comparing.effects import Effects, Explainer, with_all_inputs
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import listing
from unitdelta.games.players import Players
from unitdelta.notes import Notes
from unitdelta.solvers.game import MECHANISM

_SIGNS = (-1, 1)  # with which the background and the foreground count in a change
_NEARLY_CANCELS = 0.01  # a level's net weight, as a share of its absolute weight


@dataclass(frozen=True)
class BinsExplainer(Explainer):
    """Fits each snapshot on its inputs' levels."""

    players: Players
    snapshot_names: Sequence[str]

    def priced(self, rows: RowSet) -> RowSet:
        return without_cancelling_levels(rows)

    def effects(self, rows: RowSet, notes: Notes) -> Effects:
        fit = BinsFit.of(rows.restated)
        report_levels(fit.layout, notes)
        of_bins = BinsEffects(fit, self.players)
        fits = [
            {"snapshot": name, "rows": int(count), "r2": r2, "r2_kind": "centred"}
            for name, count, r2 in zip(self.snapshot_names, rows.totals.rows, fit.r2, strict=True)
        ]
        return Effects(of_bins.values, of_bins.variances().whole, "additive", fits=fits, bins=fit)


def report_levels(layout: Layout, notes: Notes) -> None:
    """Tell the user of inputs whose values were not all taken as they are."""
    separating = layout.separating_inputs
    if separating:
        notes.warn(
            f"The snapshots share no values of {listing(separating)}, so a change that came "
            "through that cannot be told from a change of rate, and counts as rate. "
            "If it only marks the snapshots, use --ignore."
        )
    with_rare = [levelling.column for levelling in layout.levellings if levelling.joined_levels]
    if with_rare:
        notes.assume(f"the rare values of {listing(with_rare, 3)} share a level")


def without_cancelling_levels(rows: RowSet) -> RowSet:
    """The rows, less those of any level that has no rate because its returns cancel its sales."""
    while rows.totals.has_negative_weights and rows.totals.rows.all():
        layout = Layout.of(levellings_to_fit(rows))
        sums = np.array(rows.populations.gather(partial(_net_and_absolute_weights, layout)))
        net, absolute = sums.transpose(1, 0, 2)
        cancels = abs(net) < _NEARLY_CANCELS * absolute
        if not cancels.any():
            break
        # Without these rows, a level of another input may cancel in turn.
        rows = rows.where(partial(_is_in_none_of, cancels, layout))
    return rows


def _net_and_absolute_weights(layout: Layout, rows: Rows) -> Floats:
    """(2, levels): the sum of the weights in each level, with their signs and without."""
    block = layout.level_rows(rows).without_slopes(layout.level_count)
    return np.array([block.sums(rows.weights), block.sums(abs(rows.weights))])


def _is_in_none_of(marked: Bools, layout: Layout, rows: Rows) -> Bools:
    """Which rows have none of the levels that are `marked` (snapshots, levels)."""
    block = layout.level_rows(rows).without_slopes(layout.level_count)
    return block.times(marked[rows.side].astype(float)) == 0


class Variances(NamedTuple):
    """The variance of each effect, and the part of it that comes from the fit's coefficients."""

    whole: Floats
    of_coefficients: Floats


@dataclass(frozen=True)
class BinsEffects:
    """The effects that a bins fit gives, in the order of `with_all_inputs`."""

    fit: BinsFit
    players: Players

    @cached_property
    def values(self) -> Floats:
        per_snapshot = zip(self._contrasts, self.fit.coefficients, strict=True)
        return np.sum(
            [contrasts @ coefficients for contrasts, coefficients in per_snapshot], axis=0
        )

    @cached_property
    def _owners(self) -> Bools:
        """(players, width): which columns of X belong to each player."""
        layout = self.fit.layout
        owners = np.zeros((len(self.players), layout.width), dtype=bool)
        spans = zip(layout.levellings, layout.level_spans, layout.slope_spans, strict=True)
        for levelling, level_span, slope_span in spans:
            player = self.players.owner[levelling.column]
            owners[player, level_span] = True
            owners[player, slope_span] = True
        return owners

    @cached_property
    def _contrasts(self) -> list[Floats]:
        """Per snapshot, (effects, width): how much each of its coefficients adds to each effect."""
        fit = self.fit
        changes = fit.column_means[FG] - fit.column_means[BG]
        factors = np.tile(changes / 2, (2, 1))  # a shared level counts half in each snapshot
        for span in fit.layout.level_spans:
            has_level = fit.level_sizes[:, span] > 0
            in_bg, in_fg = has_level
            # A level that one snapshot lacks is valued at the other's term alone, moved halfway by
            # the mean change of the shared levels.
            factors[:, span] *= np.select([~has_level, in_bg & in_fg], [0, 1], default=2)
            halfway = (changes[span][~in_fg].sum() - changes[span][~in_bg].sum()) / 2
            factors[:, span] += np.outer(_SIGNS, halfway * _normalised(fit.shared_shares(span)))

        contrasts = []
        for side in (BG, FG):
            by_player = self._owners * factors[side]
            # The mechanism has all of the change that the inputs do not.
            by_player[MECHANISM] = _SIGNS[side] * fit.column_means[side] - by_player.sum(axis=0)
            contrasts.append(with_all_inputs(by_player))
        return contrasts

    def _mean_terms(self) -> Floats:
        """(width,): the mean of the two snapshots' coefficients, with borrowed ones filled in."""
        fit = self.fit
        terms = fit.coefficients.mean(axis=0)
        for span in fit.layout.level_spans:
            bg, fg = fit.coefficients[:, span]
            in_bg, in_fg = fit.level_sizes[:, span] > 0
            mean_change = _normalised(fit.shared_shares(span)) @ (fg - bg)
            borrowed = [fg - mean_change / 2, bg + mean_change / 2]
            terms[span] = np.select([~in_bg, ~in_fg], borrowed, terms[span])
        return terms

    def variances(self) -> Variances:
        """The variances, from one pass over the rows."""
        fit = self.fit
        pulls = fit.equations.solve([contrasts.T for contrasts in self._contrasts])
        terms_by_player = self._owners * self._mean_terms()
        influences = []
        for side in (BG, FG):
            terms = terms_by_player.copy()
            terms[MECHANISM] = fit.coefficients[side] - terms_by_player.sum(axis=0)
            terms = _SIGNS[side] * with_all_inputs(terms).T
            influences.append(
                _Influences(terms, fit.column_means[side] @ terms, pulls[side], fit.noise[side])
            )

        squares = fit.residuals.gather(lambda block: influences[block.side].squares(block))
        weights = fit.rows.totals.weight
        whole, of_coefficients = squares[BG] / weights[BG] ** 2 + squares[FG] / weights[FG] ** 2
        counted_twice = self._noise_times_noise()
        # For an input without any effect, all of the variance is of that kind. It is then left in,
        # so that the intervals are slow to make a cause of mere noise.
        real_share = np.clip(np.nan_to_num(1 - 2 * counted_twice / whole), 0, 1)
        return Variances(whole - real_share * counted_twice, of_coefficients)

    def _noise_times_noise(self) -> Floats:
        """Per effect, about how much variance the shares' noise times the terms' noise gives.

        An effect is Δshare × term, whose variance has a part var(Δshare) × var(term). The rows'
        influences count that twice, since each uses the other's estimate as if it were true.
        """
        fit = self.fit
        draws = fit.rows.effective_draws
        in_use = np.any([sums.cross_weights.diagonal() != 0 for sums in fit.sums], axis=0)
        input_counts = [len(cause.columns) for cause in self.players.causes]
        free_terms = np.maximum(self._owners @ in_use.astype(float) - input_counts, 0)
        free_terms[MECHANISM] = free_terms.sum()  # it has the inputs' errors, negated
        per_term = fit.rows.mean_variances @ np.nan_to_num(1 - fit.r2) / 4 * (1 / draws).sum()
        return per_term * with_all_inputs(free_terms)


@dataclass(frozen=True)
class _Influences:
    """How one snapshot's rows influence the effects. Each array's last axis runs over those."""

    terms: Floats  # (width, effects): what a row adds by having its levels
    mean_terms: Floats
    pulls: Floats  # (width, effects): what it adds per unit of its residual
    noise: RowNoise

    def squares(self, block: Residuals) -> Floats:
        """(2, effects): the rows' squared influences, whole and through the coefficients alone."""
        pulls = block.levels.times(self.pulls)
        through_fit = pulls * block.residuals[:, np.newaxis]
        whole = block.levels.times(self.terms) - self.mean_terms + through_fit
        squared_weights = self.noise.draws.squared_weights(block.levels.rows.weights)
        hidden = self.noise.hidden(block.levels) @ pulls**2
        return np.array([squared_weights @ whole**2, squared_weights @ through_fit**2]) + hidden


def _normalised(shares: Floats) -> Floats:
    """The shares over their sum, or all 0 if that is."""
    return shares / (shares.sum() or 1)
