"""Measure the best rules on all the rows, and say whether each could be chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from unitdelta.arrays import Bools, Floats
from unitdelta.comparing.bins.fit import BinsFit
from unitdelta.comparing.bins.leftovers import LeftoverRows, Leftovers
from unitdelta.comparing.bins.row_noise import RowNoise
from unitdelta.comparing.hotspots.choices import InputChoices, choices_in
from unitdelta.comparing.hotspots.search import MOST_CONDITIONS, Candidate, Search
from unitdelta.comparing.row_set import RowSet
from unitdelta.snapshots.conditions import Rule, selects

_SAME_ROWS = 0.8  # two rules with this share of their weight in common name the same group
_TRIED_PER_HOTSPOT = 40


@dataclass(frozen=True)
class Group:
    """The rows that a rule selects, against their own past."""

    rule: Rule
    rows: int  # in both snapshots
    fraction: float  # of the weight, averaged over the snapshots
    means: tuple[float, float]  # in the background and the foreground
    rest_change: float
    like_for_like: float  # its change less the rest's, without what mix did to either
    p_value: float
    # The same without the rows of all better rules, so that a mere echo of those can be told.
    p_value_on_its_own: float


class _Sums(NamedTuple):
    """What each row adds to some sums, or those sums with an entry per snapshot."""

    rows: Floats
    weight: Floats
    amount: Floats
    matched_weight: Floats  # the fields from here on are under the matched weights
    leftover: Floats
    noise: Floats  # if the rule meant nothing, from each row's own leftover
    typical_noise: Floats

    @property
    def means(self) -> Floats:
        return self.amount / self.weight

    @property
    def leftover_change(self) -> float:
        bg, fg = self.leftover / self.matched_weight
        return fg - bg


class _Sets(NamedTuple):
    """The four sets of rows that a rule is judged by: each as a mask, or as its sums."""

    group: np.ndarray  # the rows that the rule selects
    rest: np.ndarray
    new_in_group: np.ndarray  # these two lack the rows of every better rule
    new_in_rest: np.ndarray


def find_groups(leftovers: Leftovers, most: int) -> list[Group]:
    """The best `most` groups, best first, even those that could be chance."""
    rows = leftovers.fit.rows
    least_variance = rows.rounding_after_fit**2 or np.finfo(float).tiny
    inputs = choices_in(rows)
    search = Search.over(leftovers, inputs, _draw_weight(rows), least_variance)
    candidates = search.run(rows.totals.rows.sum())
    chosen = _distinct(candidates[: _TRIED_PER_HOTSPOT * most], inputs, rows, most)
    if not chosen:
        return []

    noise = _LeftoverNoise.of(leftovers.fit, least_variance)
    by_snapshot = leftovers.blocks.gather(partial(_sums_by_rule, list(chosen), noise))
    by_rule = np.stack(by_snapshot, axis=-1)
    groups = []
    for (rule, rivals), sums in zip(chosen.items(), by_rule, strict=True):
        sets = _Sets(*sums)
        group = _Sums(*sets.group)
        rest = _Sums(*sets.rest)
        bg, fg = group.means
        rest_bg, rest_fg = rest.means
        shares = group.weight / rows.totals.weight
        # The chance that is allowed for a false find is shared evenly among the rules' lengths.
        tests = MOST_CONDITIONS * rivals
        p_value = min(1.0, tests * _chance(group, rest))
        chance_on_its_own = _chance(_Sums(*sets.new_in_group), _Sums(*sets.new_in_rest))
        p_value_on_its_own = min(1.0, tests * chance_on_its_own)
        measured = Group(
            rule=rule,
            rows=int(group.rows.sum()),
            fraction=float(shares.mean()),
            means=(bg, fg),
            rest_change=rest_fg - rest_bg,
            like_for_like=group.leftover_change - rest.leftover_change,
            p_value=p_value,
            p_value_on_its_own=p_value_on_its_own,
        )
        groups.append(measured)
    return groups


def _draw_weight(rows: RowSet) -> float:
    """The weight that the search takes for one draw: 1 for counts, or else that of a mean row."""
    if rows.draws.are_counts or rows.draws.are_trials:
        return 1.0
    return float(rows.totals.absolute_weight.sum() / rows.totals.rows.sum())


def _distinct(
    candidates: Sequence[Candidate], inputs: Sequence[InputChoices], rows: RowSet, most: int
) -> dict[Rule, float]:
    """The best rules that name different groups, each with its number of rivals."""
    columns = list(rows.inputs)
    frame = pd.concat([sample.rows.frame[columns] for sample in rows.samples], ignore_index=True)
    shares = np.concatenate([sample.shares for sample in rows.samples])
    chosen: dict[Rule, float] = {}
    chosen_rows: list[Bools] = []
    for candidate in candidates:
        rule = tuple(inputs[choice.input].condition(choice) for choice in candidate.choices)
        selected = selects(rule, frame)
        is_repeat = any(_are_alike(selected, other, shares) for other in chosen_rows)
        if not is_repeat:
            chosen[rule] = candidate.rivals
            chosen_rows += [selected, ~selected]  # the rest differs from a group as much as it does
        if len(chosen) == most:
            break
    return chosen


def _are_alike(first: Bools, second: Bools, shares: Floats) -> bool:
    return bool(shares @ (first & second) > _SAME_ROWS * (shares @ (first | second)))


@dataclass(frozen=True)
class _LeftoverNoise:
    """How noisy a row's leftover is, if no group moved on its own."""

    of_rows: Sequence[RowNoise]  # per snapshot
    least_variance: float
    # Where the rows are cells of trials, how many times as noisy they are as independent trials.
    dispersion: float | None
    trial_variances: Floats  # per snapshot

    @classmethod
    def of(cls, fit: BinsFit, least_variance: float) -> "_LeftoverNoise":
        rows = fit.rows
        means = rows.totals.means
        trial_variances = means * (1 - means)
        dispersion = None
        if rows.draws.are_trials and not rows.draws.are_counts:
            squares = fit.residuals.gather(
                lambda block: block.levels.rows.weights @ block.residuals**2
            )
            spare_rows = sum(noise.spare_draws for noise in fit.noise)
            dispersion = max(1.0, sum(squares) / max(spare_rows, 1) / trial_variances.mean())
        return cls(fit.noise, least_variance, dispersion, trial_variances)

    def own_and_typical(self, block: LeftoverRows) -> tuple[Floats, Floats]:
        """Each row's noise as its own leftover shows it, and as is typical for its weight."""
        rows = block.levels.rows
        if self.dispersion is not None:
            dispersed = self.dispersion * rows.weights
            own = block.leftovers**2 + rows.values * (1 - rows.values)
            return dispersed * own, dispersed * self.trial_variances.mean()
        of_rows = self.of_rows[rows.side]
        rounding = self.least_variance * rows.weights**2
        return of_rows.draws.noise(rows, block.leftovers), of_rows.typical(rows.weights) + rounding


def _sums_by_rule(rules: Sequence[Rule], noise: _LeftoverNoise, block: LeftoverRows) -> Floats:
    """Each rule's sums, as (rules, the fields of `_Sets`, the fields of `_Sums`)."""
    rows = block.levels.rows
    matched_weights = block.matched_weights
    own_noise, typical_noise = noise.own_and_typical(block)
    kept_squared = block.kept**2
    of_each_row = _Sums(
        rows=np.ones(len(rows)),
        weight=rows.weights,
        amount=rows.weights * rows.values,
        matched_weight=matched_weights,
        leftover=matched_weights * block.leftovers,
        noise=kept_squared * own_noise,
        typical_noise=kept_squared * typical_noise,
    )
    terms = np.array(of_each_row)
    is_new = np.ones(len(rows), dtype=bool)
    sums = []
    for rule in rules:
        selected = selects(rule, rows.frame)
        masks = _Sets(
            group=selected,
            rest=~selected,
            new_in_group=selected & is_new,
            new_in_rest=~selected & is_new,
        )
        sums.append(np.array(masks, dtype=float) @ terms.T)
        is_new &= ~selected
    return np.array(sums)


def _chance(group: _Sums, rest: _Sums) -> float:
    """How likely chance alone is to make a given group's leftovers change so unlike the rest's."""
    variance = 0.0
    for sums in (group, rest):
        # A few rows may all be quiet by chance, above all with a skewed outcome. So a snapshot gets
        # no less noise than is typical, or than these rows show in both snapshots together.
        in_both = sums.typical_noise * max(1.0, sums.noise.sum() / sums.typical_noise.sum())
        variance += (np.maximum(sums.noise, in_both) / sums.matched_weight**2).sum()
    standard_errors = abs(group.leftover_change - rest.leftover_change) / np.sqrt(variance)
    return 1.0 if np.isnan(standard_errors) else float(2 * ndtr(-standard_errors))
