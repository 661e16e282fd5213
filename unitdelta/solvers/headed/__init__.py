"""Solve games whose models are a head on margins that are sums of terms or trees.

A head is not linear, so the summands cannot be solved one by one. Instead each unit is reduced to
its margins' polynomials (reduction.py), and the models are not called again. The margins are then
valued on every subset of the unit's inputs (subsets.py), or along permutations if it has too many
(permutations.py, tiles.py, mean_gains.py, control_means.py, steepness.py). reduced_game.py runs
those steps, on batches of slabs.py.

one_order.py is a cheaper way for when only the mean over many units is wanted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Ints
from unitdelta.solvers.error_scales import ErrorScales
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.headed.permutations import draw_orders, round_up_count
from unitdelta.solvers.headed.reduced_game import ReducedGame
from unitdelta.solvers.heads import Head
from unitdelta.solvers.structured import Addend, mean_over_references, of_model_in_force

_EXACT_INPUTS = 14  # whatever the budget

_NODES_TIMES_PAIRS = 2**25  # in a block, which bounds the terms that are held at once
_COEFFICIENTS_PER_BLOCK = 2**19  # pairs × margins × players; sampling holds about ten of each
_FEWEST_PAIRS_PER_BLOCK = 16
_MOST_PAIRS_PER_BLOCK = 4096

_DEFAULT_BUDGET = 1024
_AIM = 0.008  # at the default budget; the few units that it is measured on leave some doubt
_COST_OF_ACCURACY = 1.5  # half the error takes about 2 to this power times the permutations
_RERUN_FACTOR = 4  # how many times the permutations the rerun gets, which measures the error
_PERMUTATIONS_IF_UNMEASURED = 256
# The permutations to try first and at most, for each pair of rows at the default budget.
_PERMUTATIONS_FOR_OWN_ROW = (32, 4096)
_PERMUTATIONS_PER_REFERENCE = (4, 64)


@dataclass(frozen=True)
class HeadSolver:
    """Solves models whose output is a head, such as a sigmoid, on margins that are sums.

    The margins are the model's raw scores, and each addend is one sum of terms or trees in one of
    them. For each unit, they are reduced to polynomials in which inputs are at foreground. A unit
    with few inputs in those is solved exactly, and any other along random permutations of them.

    A unit is compared either with its own background row or, if the addends have `weights`, with
    each of some reference rows. A pair is a unit's foreground row with one such background row.
    """

    heads: tuple[Head, ...]  # of the background's model and, if it differs, the foreground's
    budget: int  # in coalitions per unit; more solves more units exactly, and the rest more finely
    seed: int
    permutations: int = 64  # for each pair that is sampled
    error_scales: ErrorScales = ErrorScales()

    @property
    def exact_inputs(self) -> int:
        """The most inputs with which a unit is solved exactly."""
        log2_of_budget = self.budget.bit_length() - 1
        return max(_EXACT_INPUTS, log2_of_budget)

    def solve(self, addends: Sequence[Addend], keys: Ints, stage: Stage) -> Solution:
        """Divide each unit's change among the stage's free players.

        `keys` (units,) has a random 64-bit number for each unit, which picks its permutations.
        """
        has_two_models = len({addend.side for addend in addends}) > 1
        if has_two_models and not stage.free[MECHANISM]:
            # The mechanism does not move in this stage, so only one of the two models counts.
            bg_head, fg_head = self.heads
            head = fg_head if stage.switched[MECHANISM] else bg_head
            of_one_model = replace(self, heads=(head,))
            return of_one_model.solve(of_model_in_force(addends, stage), keys, stage)

        step = _units_per_block(addends, players=len(stage.free))
        blocks = []
        for first in range(0, len(keys), step):
            units = slice(first, first + step)
            blocks.append(self._solve_block(addends, units, keys[units], stage))
        solution = Solution.joined(blocks)
        if solution.errors is not None:
            self.error_scales.apply(solution.errors)
        return solution

    def calibrated(self, addends: Sequence[Addend], keys: Ints, stage: Stage) -> "HeadSolver":
        """This solver, with as many permutations as it takes these units to reach the aim.

        The aim is a relative error over all of them together. The error is measured against a
        rerun, which also gives the scales of the standard errors.
        """
        budget_ratio = self.budget / _DEFAULT_BUDGET
        aim = _AIM / budget_ratio**0.5
        has_references = addends[0].weights is not None
        first, most = _PERMUTATIONS_PER_REFERENCE if has_references else _PERMUTATIONS_FOR_OWN_ROW
        count = round_up_count(first * budget_ratio)
        ceiling = most * budget_ratio
        while True:
            solver = replace(self, permutations=count)
            rough = solver.solve(addends, keys, stage)
            if rough.errors is None:  # none of these units was sampled, but others may be
                return replace(self, permutations=max(count, _PERMUTATIONS_IF_UNMEASURED))
            # The rerun gets more permutations. Estimates from few have a small bias, which a second
            # estimate from equally few would share, and so hide.
            finer_solver = replace(self, permutations=_RERUN_FACTOR * count, seed=self.seed + 1)
            fine = finer_solver.solve(addends, keys, stage)
            error = np.nansum(abs(rough.contributions - fine.contributions))
            allowed = aim * np.nansum(abs(fine.contributions))
            misses_aim = error > allowed
            if count >= ceiling or not misses_aim:
                scales = ErrorScales.to_cover(rough, fine, has_mechanism=True)
                return replace(solver, error_scales=scales)
            # Half the error takes about 2 ** _COST_OF_ACCURACY times the permutations.
            wanted = count * (error / allowed) ** _COST_OF_ACCURACY
            count = round_up_count(min(ceiling, wanted))

    def _solve_block(
        self, addends: Sequence[Addend], units: slice, keys: Ints, stage: Stage
    ) -> Solution:
        """Solve a slice of the addends' units, against their own rows or against the references.

        `keys` has a random 64-bit number for each unit of the slice, which picks its permutations.
        """
        weights = addends[0].weights
        if weights is None:
            paired = [addend.of_units(units) for addend in addends]
            return self._solve_pairs(paired, keys, stage, use_control_variate=True)
        paired = [addend.paired_with_references(units) for addend in addends]
        references = np.arange(len(weights), dtype=np.uint64)
        # Adding the reference's number to the unit's key varies the permutations from pair to pair.
        pair_keys = np.add.outer(keys, references).ravel()
        # The control variate cuts the noise with a regression that is fitted to the sampled
        # permutations themselves. Here each pair gets only a few, which would bias that fit. The
        # mean over the references averages noise away, but would keep the bias.
        pairs = self._solve_pairs(paired, pair_keys, stage, use_control_variate=False)
        return mean_over_references(pairs, weights)

    def _solve_pairs(
        self, addends: Sequence[Addend], keys: Ints, stage: Stage, *, use_control_variate: bool
    ) -> Solution:
        """Solve addends in which each unit has a background row of its own.

        `keys` (units,) are random numbers that pick the permutations of the units that are sampled.
        """
        game = ReducedGame(addends, self.heads, stage)
        is_exact = game.input_counts <= self.exact_inputs
        if is_exact.any():
            game.enumerate(np.flatnonzero(is_exact))
        if not is_exact.all():
            inputs = len(stage.free) - 1  # every player but the mechanism
            order_count = self.permutations // 2  # each order is also used in reverse
            orders = draw_orders(inputs, order_count, self.seed)
            sampled_units = np.flatnonzero(~is_exact)
            game.sample(sampled_units, orders, keys, use_control_variate=use_control_variate)
        return game.solution()


def _units_per_block(addends: Sequence[Addend], players: int) -> int:
    """How many units to turn into polynomials at once, without holding too many numbers.

    The terms grow with the tree nodes times the pairs of rows. A unit is one pair, or one for each
    reference row if the addends have `weights`.
    """
    nodes = sum(addend.divider.node_count for addend in addends)
    margins = len({(addend.side, addend.margin) for addend in addends})
    by_terms = _NODES_TIMES_PAIRS // max(1, nodes)
    by_coefficients = _COEFFICIENTS_PER_BLOCK // (margins * players)
    affordable = min(by_terms, by_coefficients)
    pairs = int(np.clip(affordable, _FEWEST_PAIRS_PER_BLOCK, _MOST_PAIRS_PER_BLOCK))
    weights = addends[0].weights
    if weights is None:
        return pairs
    return max(1, pairs // len(weights))
