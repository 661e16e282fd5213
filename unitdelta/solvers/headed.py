"""Solve games whose models are a head on margins that are sums of terms or trees.

Each unit is reduced to its margins' polynomials, and the models are not called again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers import coalitions
from unitdelta.solvers.game import MECHANISM, Solution, Stage, error_scales
from unitdelta.solvers.heads import Head
from unitdelta.solvers.structured import Addend, ends_of, over_references

_EXACT_INPUTS = 14
_AIM = 0.009  # at the default budget; the few units that it is measured on leave some doubt
_DEFAULT_BUDGET = 1024
_TILE = 64  # permutations
_STEEPNESS = 1.5  # half the error takes about 2 to this power times the permutations
_CELLS = 2**16  # in flight at once, so that they stay in the cache
_TERMS = 2**25  # tree nodes × units, which bounds the terms that are held at once


@dataclass(frozen=True)
class HeadSolver:
    """Exact for a unit with few players in its polynomials, and by permutations for the others."""

    heads: tuple[Head, ...]  # of the background's model and, if it differs, the foreground's
    budget: int
    seed: int
    permutations: int = 64
    error_scales: tuple[float, float] = (1.0, 1.0)

    @property
    def exact_inputs(self) -> int:
        return max(_EXACT_INPUTS, self.budget.bit_length() - 1)

    def solve(self, parts: Sequence[Addend], keys: Ints, stage: Stage) -> Solution:
        """`keys` are random words that give each unit its own permutations."""
        sides = sorted({part.side for part in parts})
        if len(sides) > 1 and not stage.free[MECHANISM]:
            model = int(stage.switched[MECHANISM])
            own = [replace(part, side=0) for part in parts if part.side == sides[model]]
            return replace(self, heads=self.heads[model:][:1]).solve(own, keys, stage)
        step = int(np.clip(_TERMS // max(1, sum(part.divider.size for part in parts)), 16, 4096))
        weights = parts[0].weights

        def block(units: slice) -> Solution:
            if weights is None:
                sides = [(part.bg[:, units], part.fg[:, units]) for part in parts]
                return self._solve_pairs(parts, sides, keys[units], stage, True)
            sides = [
                (np.tile(part.bg, len(keys[units])), part.fg[:, units].repeat(len(weights), axis=1))
                for part in parts
            ]
            own = np.add.outer(keys[units], np.arange(len(weights), dtype=np.uint64)).ravel()
            # Slopes from a few permutations are biased, and that would not average out.
            return over_references(self._solve_pairs(parts, sides, own, stage, False), weights)

        step = step if weights is None else max(1, step // len(weights))
        found = Solution.joined([block(slice(n, n + step)) for n in range(0, len(keys), step)])
        if found.errors is not None:
            found.errors[0] *= self.error_scales[0]
            found.errors[1:] *= self.error_scales[1]
        return found

    def calibrated(self, parts: Sequence[Addend], keys: Ints, stage: Stage) -> "HeadSolver":
        """With as many permutations as it takes these units to reach the aim."""
        generosity, paired = self.budget / _DEFAULT_BUDGET, parts[0].weights is None
        count = _whole_tiles((32 if paired else 4) * generosity)
        most, aim = (4096 if paired else 64) * generosity, _AIM / generosity**0.5
        while True:
            solver = replace(self, permutations=count)
            rough = solver.solve(parts, keys, stage)
            if rough.errors is None:
                return replace(self, permutations=max(count, 256))
            # An equally rough second estimate would share the control variate's small bias.
            fine = replace(self, permutations=4 * count, seed=self.seed + 1).solve(
                parts, keys, stage
            )
            error = np.nansum(abs(rough.contributions - fine.contributions))
            allowed = aim * np.nansum(abs(fine.contributions))
            if count >= most or not error > allowed:
                return replace(solver, error_scales=error_scales(rough, fine, True))
            count = _whole_tiles(min(most, count * (error / allowed) ** _STEEPNESS))

    def _solve_pairs(
        self, parts: Sequence[Addend], sides: Any, keys: Ints, stage: Stage, controlled: bool
    ) -> Solution:
        polynomials, split = _polynomials(parts, sides, stage)
        ranked, counts = coalitions.rank_players(polynomials)
        shares, variances = np.zeros((2, len(stage.free), len(counts)))
        start, end = np.empty((2, len(counts)))
        margins, exact = len(polynomials[0]), counts <= self.exact_inputs

        def outputs(cells: Floats) -> tuple[Floats, Floats]:
            own = zip(self.heads, (cells[:split], cells[split:]), strict=False)
            values = [np.ascontiguousarray(head(margins), float) for head, margins in own]
            return values[0], values[-1]

        def run(units: Ints, widths: Ints, work: Callable[[Any, Floats], Any]) -> None:
            firsts = np.flatnonzero(np.diff(widths.cumsum() * margins // _CELLS, prepend=-1))
            for own, sizes in zip(
                np.split(units, firsts[1:]), np.split(widths, firsts[1:]), strict=True
            ):
                starts = np.append(0, sizes.cumsum())
                old, new = work((own, counts[own], starts), np.empty((margins, starts[-1])))
                start[own], end[own] = old[starts[:-1]], new[starts[1:] - 1]

        def by_subsets(batch: Any, cells: Floats) -> Any:
            coalitions.fill_subsets(polynomials, ranked, batch, cells)
            values = outputs(cells)
            coalitions.share_subsets(ranked, batch, values, split < margins, shares)
            return values

        def by_orders(batch: Any, cells: Floats) -> Any:
            filled = cells, np.empty(cells.shape[1], np.uint32)
            coalitions.fill_orders(polynomials, ranked, batch, orders, variants, filled)
            values, how = outputs(cells), (split, orders.shape[2], controlled)
            coalitions.share_orders(
                polynomials, ranked, batch, filled, values, how, (shares, variances)
            )
            return values

        if exact.any():
            run(np.flatnonzero(exact), 1 << counts[exact], by_subsets)
        if exact.all():
            return Solution(shares, start, end)
        orders = _orders(len(stage.free) - 1, self.permutations // 2, self.seed)
        variants = (keys % np.uint64(len(orders))).astype(np.int64)
        run(np.flatnonzero(~exact), (counts[~exact] + 1) * self.permutations, by_orders)
        return Solution(shares, start, end, np.sqrt(variances), int((~exact).sum()))


def _polynomials(parts: Sequence[Addend], sides: Any, stage: Stage) -> tuple[Any, int]:
    """In the kernels' form, and where the second model's margins start."""
    split = 1 + max(part.margin for part in parts if part.side == parts[0].side)
    places = [part.margin + split * (part.side != parts[0].side) for part in parts]
    units = sides[0][0].shape[1]
    constant = np.zeros((max(places) + 1, units))
    linear, margin_of, terms = np.zeros((len(constant), units, len(stage.free))), [], []
    for part, place, (bg, fg) in zip(parts, places, sides, strict=True):
        start, end = ends_of(part.divider, bg, fg, stage)
        if (own := part.divider.expand(start, end, constant[place], linear[place])) is not None:
            margin_of.append(place)
            terms.append(own)
    firsts = np.cumsum([0, *(len(own.coefficients) for own in terms)])
    bounds = np.empty((len(terms), units + 1), np.int64)
    coefficients, sizes = np.empty(firsts[-1]), np.empty((firsts[-1], 2), np.int16)
    members = np.empty((firsts[-1], max([2, *(own.members.shape[1] for own in terms)])), np.int16)
    for number, own in enumerate(terms):
        span, bounds[number] = slice(*firsts[number : number + 2]), own.bounds + firsts[number]
        coefficients[span], sizes[span] = own.coefficients, own.sizes
        members[span, : own.members.shape[1]] = own.members
    margins = np.array(margin_of, np.int64)
    return (constant, linear, margins, bounds, coefficients, sizes, members), split


def _whole_tiles(permutations: float) -> int:
    """At least this many. Sobol points are most even in large powers of two."""
    counts = (n << power for power in range(40) for n in (4, 6))
    return next(count for count in counts if count >= permutations)


@lru_cache(maxsize=8)
def _orders(players: int, pairs: int, seed: int) -> Ints:
    """(variants, tiles, pairs, players): ranks in the order of Sobol points, shifted by variant."""
    from scipy.stats import qmc

    points = qmc.Sobol(players, scramble=False, bits=30).random(1 << (pairs - 1).bit_length())
    variants = int(np.clip(2**19 // (pairs * players), 4, 1024))
    shifts = np.random.default_rng(seed).integers(2**30, size=(variants, 1, players))
    ranks = np.argsort((points[:pairs] * 2**30).astype(np.int64) ^ shifts, axis=2).astype(np.int16)
    return ranks.reshape(variants, -(-2 * pairs // _TILE), -1, players)
