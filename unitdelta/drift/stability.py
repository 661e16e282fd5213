"""The population stability index (PSI): how far an input's distribution moved."""

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.drift.inputs import Input, Side, quantiles

_DECILES = np.arange(1, 10) / 10
_LEAST_SHARE = 1e-4  # stands in for a smaller one, since an empty bin would give an infinite index


def stability_index(column: Input) -> float:
    """The sum over the bins of (new share − old share) × ln(new share / old share)."""
    if column.has_levels:
        old = _shares_by_level(column.bg, column.bg.distinct)
        new = _shares_by_level(column.fg, column.bg.distinct)
    else:
        edges = _edges(column.bg.known)
        old = _shares_by_range(column.bg, edges)
        new = _shares_by_range(column.fg, edges)
    return float((new - old) @ np.log(new / old))


def _edges(in_order: Floats) -> Floats:
    """Each range's upper end, which belongs to it. The values above the last have a range too."""
    edges = quantiles(in_order, _DECILES)
    highest = in_order[-1]
    if edges[-1] == highest:
        # Many rows have the highest value, and a fall from it shows only if it has its own range.
        just_below = np.nextafter(highest, -np.inf)
        return np.sort(np.append(edges, just_below))
    return edges


def _shares_by_range(side: Side, edges: Floats) -> Floats:
    up_to_each_edge = side.known.searchsorted(edges, side="right")
    up_to_the_edge_before = np.append(0, up_to_each_edge[:-1])
    return _shares(side, up_to_each_edge - up_to_the_edge_before)


def _shares_by_level(side: Side, levels: Floats) -> Floats:
    return _shares(side, side.count_of(levels))


def _shares(side: Side, counts: Ints) -> Floats:
    """The shares of these bins, of one for all other values, and of one for the missing values."""
    # The missing share is exact, and the sample only divides up the rest.
    share_of_a_row = (1 - side.missing_share) / max(len(side.known), 1)
    share_of_the_others = (len(side.known) - counts.sum()) * share_of_a_row
    shares = np.append(counts * share_of_a_row, [share_of_the_others, side.missing_share])
    return np.maximum(shares, _LEAST_SHARE)
