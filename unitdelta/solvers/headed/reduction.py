"""Reduce the models to each unit's polynomials, and rank the inputs that are in them."""

from collections.abc import Sequence

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.game import Stage
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials, Terms
from unitdelta.solvers.structured import Addend, ends_of

_LEAST_MEMBERS = 2  # of a term


def margins_of_first_model(addends: Sequence[Addend]) -> int:
    """How many margins the first addend's model has. Those of a second model follow them."""
    first_side = addends[0].side
    return 1 + max(addend.margin for addend in addends if addend.side == first_side)


def polynomials_of(addends: Sequence[Addend], stage: Stage) -> Polynomials:
    """Add up the addends' polynomials by margin. Each unit has a background row of its own."""
    margin_of_addend = _margin_numbers(addends)
    margins = max(margin_of_addend) + 1
    units = addends[0].bg.shape[1]
    constant = np.zeros((margins, units))
    linear = np.zeros((margins, units, len(stage.free)))
    forests = []
    margin_of_forest = []
    for addend, margin in zip(addends, margin_of_addend, strict=True):
        start, end = ends_of(addend.divider, addend.bg, addend.fg, stage)
        # This adds to the margin's `constant` and `linear` in place. Only a forest returns terms.
        terms = addend.divider.expand(start, end, constant[margin], linear[margin])
        if terms is not None:
            forests.append(terms)
            margin_of_forest.append(margin)
    return _with_terms(constant, linear, forests, np.array(margin_of_forest, np.int64))


def _margin_numbers(addends: Sequence[Addend]) -> list[int]:
    """Each addend's margin, counted over both models."""
    second_model_start = margins_of_first_model(addends)
    numbers = []
    for addend in addends:
        model_start = 0 if addend.side == addends[0].side else second_model_start
        numbers.append(model_start + addend.margin)
    return numbers


def _with_terms(
    constant: Floats, linear: Floats, forests: Sequence[Terms], margin_of_forest: Ints
) -> Polynomials:
    """Complete the polynomials with the terms of all the forests, laid end to end.

    `constant` is (margins, units), and `linear` (margins, units, players). `margin_of_forest`
    (forests,) says which margin each forest adds to.
    """
    units = constant.shape[1]
    term_count = sum(len(terms.coefficients) for terms in forests)
    width = max((terms.members.shape[1] for terms in forests), default=_LEAST_MEMBERS)
    bounds = np.empty((len(forests), units + 1), np.int64)
    coefficients = np.empty(term_count)
    sizes = np.empty((term_count, 2), np.int16)
    members = np.empty((term_count, width), np.int16)
    first = 0
    for forest, terms in enumerate(forests):
        rows = slice(first, first + len(terms.coefficients))
        bounds[forest] = terms.bounds + first
        coefficients[rows] = terms.coefficients
        sizes[rows] = terms.sizes
        members[rows, : terms.members.shape[1]] = terms.members
        first = rows.stop
    return Polynomials(constant, linear, margin_of_forest, bounds, coefficients, sizes, members)


def rank_inputs(polynomials: Polynomials) -> tuple[Ints, Ints]:
    """Rank each unit's inputs by importance: the summed size of the coefficients that they have.

    Returns the players by rank (units, ranks), the most important first, and how many of them each
    unit has (units,). The players without any coefficient come after those, and do not count.
    """
    importance = np.abs(polynomials.linear).sum(axis=0)
    if len(polynomials.coefficients):
        _add_importance_in_terms(
            polynomials.bounds,
            polynomials.coefficients,
            polynomials.sizes,
            polynomials.members,
            importance,
        )
    importance[np.isnan(importance)] = np.inf  # a sort would put NaN among those that do not count
    ranked = np.argsort(-importance, axis=1, kind="stable")
    return ranked, np.count_nonzero(importance, axis=1)


@compiled
def _add_importance_in_terms(
    bounds: Ints, coefficients: Floats, sizes: Ints, members: Ints, importance: Floats
) -> None:
    """Add the size of each term of some `Polynomials` to its members' `importance`."""
    for unit in range(len(importance)):
        for forest in range(len(bounds)):
            for term in range(uint64(bounds[forest, unit]), uint64(bounds[forest, unit + 1])):
                size = abs(coefficients[term])
                for member in range(sizes[term, NEEDED] + sizes[term, FORBIDDEN]):
                    importance[unit, uint64(members[term, member])] += size
