"""A unit's margin as a polynomial in z, where z_j is 1 if player j is at foreground and else 0.

    margin(z) = constant + Σ linear_j · z_j + Σ coefficient · ∏ z_needed · ∏ (1 − z_forbidden)

A sum of terms gives only the constant and the linear coefficients. Trees give the `Terms` of the
last sum as well. With the polynomial, any coalition can be valued without the model.
"""

from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats, Ints

# The columns of `sizes`: how many players a term needs at foreground, and how many at background.
NEEDED = 0
FORBIDDEN = 1


class Terms(NamedTuple):
    """One forest's terms of two players or more, unit after unit.

    A term adds its coefficient to a unit's margin when all the players that it needs are at
    foreground, and all that it forbids are at background. No coefficient is 0. A unit's terms are
    sorted by how many players they need, so that the processor foresees the loops over those.
    """

    bounds: Ints  # (units + 1,): where each unit's terms start, and then the end
    coefficients: Floats  # (terms,)
    sizes: Ints  # (terms, 2): by NEEDED and FORBIDDEN
    members: Ints  # (terms, width): the needed players, the forbidden ones, and then padding


class Polynomials(NamedTuple):
    """Every margin of one or two models, for some units, in the form that kernels take.

    On a coalition, a unit's margin is its `constant`, plus the `linear` coefficient of each player
    at foreground, plus the coefficient of each term whose needed players are all at foreground and
    whose forbidden ones are all at background. The last four arrays are the `Terms` of all the
    forests, end to end.
    """

    constant: Floats  # (margins, units)
    linear: Floats  # (margins, units, players)
    margin_of_forest: Ints  # (forests,): the margin that each adds to
    bounds: Ints  # (forests, units + 1)
    coefficients: Floats  # (terms,)
    sizes: Ints  # (terms, 2)
    members: Ints  # (terms, width)


def sum_by_margin(polynomials: Polynomials, by_term: Floats) -> Floats:
    """(margins, units): the sums of some numbers `by_term` (terms,)."""
    sums = np.zeros(polynomials.constant.shape)
    for margin, bounds in zip(polynomials.margin_of_forest, polynomials.bounds, strict=True):
        has_terms = np.diff(bounds) > 0
        first_terms = bounds[:-1][has_terms]
        sums[margin, has_terms] += np.add.reduceat(by_term[: bounds[-1]], first_terms)
    return sums
