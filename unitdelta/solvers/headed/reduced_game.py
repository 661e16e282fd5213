"""Solve some units' games from their polynomials: fill in the margins, apply the heads, divide."""

from collections.abc import Iterator, Sequence

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.game import Solution, Stage
from unitdelta.solvers.headed import subsets
from unitdelta.solvers.headed.mean_gains import MeanGains, Tiles
from unitdelta.solvers.headed.reduction import margins_of_first_model, polynomials_of, rank_inputs
from unitdelta.solvers.headed.slabs import Slabs, in_batches
from unitdelta.solvers.headed.tiles import TileFiller
from unitdelta.solvers.heads import Head
from unitdelta.solvers.structured import Addend


class ReducedGame:
    """A block of units, reduced to polynomials, and their results so far.

    Each polynomial gives one margin (a model's raw score) from which inputs are at foreground, and
    a head turns a model's margins into its output. A cell holds a value on one coalition. A unit's
    cells are its slab, and `Slabs` says where those of a batch of units lie in one flat array.

    Give each unit to either `enumerate` or `sample`, and then take the `solution`.
    """

    def __init__(self, addends: Sequence[Addend], heads: Sequence[Head], stage: Stage) -> None:
        """Each unit has a background row of its own in `addends`. `heads` has one per model."""
        self._heads = heads
        self._polynomials = polynomials_of(addends, stage)
        self._second_model_start = margins_of_first_model(addends)
        # `_ranked` (units, ranks) lists the inputs that matter to each unit, the most important
        # first, and `input_counts` (units,) says how many those are.
        self._ranked, self.input_counts = rank_inputs(self._polynomials)

        self._margin_count, units, players = self._polynomials.linear.shape
        self._contributions = np.zeros((players, units))
        self._variances = np.zeros((players, units))
        self._start = np.empty(units)
        self._end = np.empty(units)
        self._sampled = 0

    def enumerate(self, units: Ints) -> None:
        """Solve these units exactly, from every subset of their inputs."""
        cell_counts = 1 << self.input_counts[units]
        for slabs in self._batches(units, cell_counts):
            self._enumerate_batch(slabs)

    def sample(self, units: Ints, orders: Ints, keys: Ints, *, use_control_variate: bool) -> None:
        """Estimate these units' Shapley values along `orders`, which are from `draw_orders`.

        `keys` has a random number for every unit of the block, which picks its variant of the
        orders. `use_control_variate` cuts the noise, as mean_gains.py explains.
        """
        variant_count, tile_count, pairs_per_tile, _ = orders.shape
        variants = (keys % np.uint64(variant_count)).astype(np.int64)
        permutation_count = 2 * tile_count * pairs_per_tile
        # A permutation of k inputs passes through k + 1 coalitions, from the empty to the full one.
        cell_counts = (self.input_counts[units] + 1) * permutation_count
        filler = TileFiller(self._polynomials, self._ranked, orders, variants)
        gains = MeanGains(
            self._polynomials,
            self._ranked,
            self.input_counts,
            self._second_model_start,
            orders,
            use_control_variate=use_control_variate,
        )
        for slabs in self._batches(units, cell_counts):
            self._sample_batch(slabs, filler, gains, pairs_per_tile)

        changes = self._end[units] - self._start[units]
        contributions, variances = gains.estimates(units, changes)
        self._contributions[:, units] = contributions.T
        self._variances[:, units] = variances.T
        self._sampled += len(units)

    def solution(self) -> Solution:
        errors = np.sqrt(self._variances) if self._sampled else None
        return Solution(self._contributions, self._start, self._end, errors, self._sampled)

    def _batches(self, units: Ints, cell_counts: Ints) -> Iterator[Slabs]:
        return in_batches(units, self.input_counts[units], cell_counts, self._margin_count)

    def _enumerate_batch(self, slabs: Slabs) -> None:
        """Solve one batch from its subsets.

        Its arrays are freed on return, so the next batch gets memory that is still in the cache.
        """
        margins = subsets.margins_on_subsets(self._polynomials, self._ranked, slabs)
        old, new = self._outputs(margins)
        subsets.divide_change(
            self._ranked,
            slabs,
            old,
            new,
            mechanism_moves=self._second_model_start < self._margin_count,
            contributions=self._contributions,
        )
        self._record_ends(slabs, old, new)

    def _sample_batch(
        self, slabs: Slabs, filler: TileFiller, gains: MeanGains, pairs_per_tile: int
    ) -> None:
        """Value one batch along its permutations, and add that to the `gains`.

        Its arrays are freed on return, so the next batch gets memory that is still in the cache.
        """
        margins, switch_cells = filler.fill(slabs)
        old, new = self._outputs(margins)
        tiles = Tiles(margins, switch_cells, old, new, pairs_per_tile, self._second_model_start)
        gains.add(slabs, tiles)
        self._record_ends(slabs, old, new)

    def _outputs(self, margins: Floats) -> tuple[Floats, Floats]:
        """The background and the foreground model's outputs (cells,), from (margins, cells)."""
        old = _apply(self._heads[0], margins[: self._second_model_start])
        if len(self._heads) == 1:
            return old, old
        new = _apply(self._heads[1], margins[self._second_model_start :])
        return old, new

    def _record_ends(self, slabs: Slabs, old: Floats, new: Floats) -> None:
        """Keep each unit's start and end, from the two models' outputs (cells,).

        Its first cell is the empty coalition, and its last cell the full one.
        """
        self._start[slabs.units] = old[slabs.starts[:-1]]
        self._end[slabs.units] = new[slabs.starts[1:] - 1]


def _apply(head: Head, margins: Floats) -> Floats:
    """A model's outputs (cells,) from its `margins` (margins, cells), as contiguous float64.

    Any other form would make numba compile the kernels once more.
    """
    return np.ascontiguousarray(head(margins), float)
