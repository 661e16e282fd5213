"""The normal equations of a bins fit, in which two snapshots share only the slopes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.comparing.bins.level_rows import Layout

_UNDETERMINED = 1e-9  # an eigenvalue below this, for columns of norm 1, is rounding
_UNTOUCHED = 1e-6  # likewise, a singular value of some rows of orthonormal directions


@dataclass(frozen=True)
class Equations:
    """Both snapshots' normal equations, ready to be solved for any right-hand side."""

    level_inverses: Sequence[Floats]  # per snapshot, (levels, levels)
    # Per snapshot, (levels, slopes): the fit of each slope's column on the levels' columns.
    slopes_on_levels: Sequence[Floats]
    slope_inverse: Floats  # (slopes, slopes), of what the levels leave of the slopes' columns
    ranks: Floats  # per snapshot, how many numbers it determines, with half of the slopes

    @classmethod
    def of(cls, cross_sums: Sequence[Floats], level_sizes: Floats, layout: Layout) -> "Equations":
        """From each snapshot's Xᵀ W X. `level_sizes` are its levels' absolute weights."""
        levels = slice(0, layout.level_count)
        slopes = slice(layout.level_count, layout.width)
        inverses = []
        slopes_on_levels = []
        ranks = []
        slope_sums = sum(sums[slopes, slopes] for sums in cross_sums)
        slope_sizes = sum(abs(sums.diagonal()[slopes]) for sums in cross_sums)
        for sums, sizes in zip(cross_sums, level_sizes, strict=True):
            spectrum = Spectrum.of(sums[levels, levels], sizes)
            inverse = _coarse_inputs_first(spectrum, level_sizes.sum(axis=0), layout)
            inverses.append(inverse)
            ranks.append(spectrum.rank)
            slopes_on_levels.append(inverse @ sums[levels, slopes])
            slope_sums = slope_sums - sums[slopes, levels] @ slopes_on_levels[-1]
        of_slopes = Spectrum.of(np.asarray(slope_sums), np.asarray(slope_sizes))
        return cls(inverses, slopes_on_levels, of_slopes.inverse, np.add(ranks, of_slopes.rank / 2))

    def solve(self, right_sides: Sequence[Floats]) -> list[Floats]:
        """Each snapshot's coefficients, from its Xᵀ W y. Those may be (width,) or (width, n)."""
        level_count = len(self.level_inverses[0])
        left_for_slopes = sum(
            side[level_count:] - on_levels.T @ side[:level_count]
            for side, on_levels in zip(right_sides, self.slopes_on_levels, strict=True)
        )
        slopes = self.slope_inverse @ left_for_slopes
        coefficients = []
        per_snapshot = zip(right_sides, self.level_inverses, self.slopes_on_levels, strict=True)
        for side, inverse, on_levels in per_snapshot:
            levels = inverse @ side[:level_count] - on_levels @ slopes
            coefficients.append(np.concatenate([levels, slopes]))
        return coefficients


@dataclass(frozen=True)
class Spectrum:
    """A symmetric matrix, split into the directions that it determines and those that it does not.

    With returns, the matrix may have negative eigenvalues.
    """

    inverse: Floats  # (columns, columns): a generalised one
    undetermined: Floats  # (columns, directions)
    rank: int

    @classmethod
    def of(cls, matrix: Floats, sizes: Floats) -> "Spectrum":
        """`sizes` has each column's squared norm. A column of size 0 gets the coefficient 0."""
        present = np.flatnonzero(sizes > 0)
        norms = np.sqrt(sizes[present])
        # On columns of norm 1, a rare level does not pass for a redundant one.
        strengths, vectors = np.linalg.eigh(
            matrix[np.ix_(present, present)] / np.outer(norms, norms)
        )
        directions = np.zeros((len(sizes), len(present)))
        directions[present] = vectors / norms[:, np.newaxis]
        is_determined = abs(strengths) > _UNDETERMINED
        determined = directions[:, is_determined]
        inverse = determined / strengths[is_determined] @ determined.T
        return cls(inverse, directions[:, ~is_determined], int(is_determined.sum()))


def _coarse_inputs_first(spectrum: Spectrum, level_sizes: Floats, layout: Layout) -> Floats:
    """The inverse whose solutions give a fine input only what the coarser ones cannot explain.

    Where cities lie within regions, the data cannot say which of the two a region's effect belongs
    to. So the input with the most levels has its term made as small as the undetermined directions
    allow, then the next one, and so on. Inputs with equally many levels share. The constant takes
    what is left, and so every term is centred.
    """
    level_counts = np.zeros(layout.level_count, dtype=int)  # per column, that of its input
    for span in layout.level_spans:
        level_counts[span] = np.count_nonzero(level_sizes[span])
    # A level that this snapshot lacks has no coefficient to make small.
    is_present = spectrum.inverse.diagonal() != 0
    norms = np.sqrt(level_sizes * is_present)[:, np.newaxis]

    # Each solution s becomes s − directions @ removed @ s, which fits the rows just as well. So
    # `removed` is (directions, levels). `still_free` spans the directions that no input has used.
    directions = spectrum.undetermined / np.linalg.norm(norms * spectrum.undetermined, axis=0)
    removed = np.zeros((directions.shape[1], layout.level_count))
    still_free = np.eye(directions.shape[1])
    for count in np.unique(level_counts[level_counts > 0])[::-1]:
        columns = np.flatnonzero(level_counts == count)
        left, strengths, right = np.linalg.svd(norms[columns] * directions[columns] @ still_free)
        used = np.count_nonzero(strengths > _UNTOUCHED)
        # These inputs' coefficients after the earlier moves, as a matrix that acts on s. The moves
        # that make those smallest are the least-squares solution, which the SVD gives.
        so_far = -directions[columns] @ removed
        so_far[np.arange(len(columns)), columns] += 1
        steps = (left[:, :used] / strengths[:used]).T @ (norms[columns] * so_far)
        removed += still_free @ right[:used].T @ steps
        still_free = still_free @ right[used:].T

    # With P = I − directions @ removed, this is P @ inverse @ Pᵀ. P itself would be slow to build.
    half_way = spectrum.inverse - directions @ (removed @ spectrum.inverse)
    return half_way - (half_way @ removed.T) @ directions.T
