"""How units share the arrays in which their coalitions are valued.

A cell holds a value on one coalition, and a unit's cells are its slab. The slabs of a batch of
units lie end to end, so that one call of a head serves them all.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Ints

_CELLS_IN_FLIGHT = 2**17  # over all margins; so few stay in the cache


class Slabs(NamedTuple):
    """Where a batch of units lies in a flat array of cells, each a value on one coalition.

    A unit's run of cells is its slab. It starts with the empty coalition, and ends with the full
    one.
    """

    units: Ints  # (batch,): their numbers among all the units
    input_counts: Ints  # (batch,): how many inputs each has in its polynomials
    starts: Ints  # (batch + 1,): each slab's first cell, and then the end


def in_batches(units: Ints, input_counts: Ints, cell_counts: Ints, margins: int) -> Iterator[Slabs]:
    """Cut some units into batches whose values fit the processor's cache.

    The three arrays go by unit. `cell_counts` says on how many coalitions each is valued, and each
    coalition takes one number for each of the `margins`.
    """
    batch_numbers = cell_counts.cumsum() * margins // _CELLS_IN_FLIGHT
    cuts = np.flatnonzero(np.diff(batch_numbers)) + 1
    for first, end in pairwise([0, *cuts, len(units)]):
        starts = np.append(0, cell_counts[first:end].cumsum())
        yield Slabs(units[first:end], input_counts[first:end], starts)
