"""The compiled tree walk.

Both rows of a unit descend a tree together. Where they part on a player not met before, the
path forks: one branch needs that player at foreground, the other at background. Where they
part on a player already met, the path follows the side that the player was given.

Indices are unsigned throughout, which spares numba its test for negative ones.
"""

from typing import Any

import numba
import numpy as np
from numba import uint64
from numba.extending import intrinsic

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled, compiled_inner

NODE = np.dtype(
    [
        ("number", np.float64),  # the threshold, or a leaf's value
        ("column", np.uint32),  # of the background value; the foreground value follows it
        ("jump", np.uint32),  # to the left child, with the right one next to it; 0 at a leaf
        ("bit", np.uint32),  # the player's place among those met on the path to here
        ("player", np.uint32),
        ("onward", np.uint32),  # bit 0 or 1 is set if the left or right child is no leaf
        ("table", np.uint32),  # where a level split's lookup table starts
    ]
)
ROWS = 128  # in flight at once: enough to hide latency, few enough to stay in the first cache
NARROW = 32  # players on one path whose sides fit in the two halves of a word
_MOST_PATHS = 2**22  # a path's number has to fit the top of a word

_ZERO, _ONE, _HALF, _UNIT, _PATH, _BYTE, _LOW = map(np.uint64, (0, 1, 32, 32, 40, 0xFF, 2**32 - 1))

# The nodes; each tree's first node, then the end; each tree's depth; the most players that any
# of its paths meets; and the level splits' lookup tables, end to end.
Layout = tuple[np.ndarray, Ints, Ints, Ints, np.ndarray]
# Per column: its feature, its flags, and where its listed codes start; then those codes.
Recoding = tuple[Ints, Ints, Ints, Ints]
MISSING_LEFT, ZERO_IS_MISSING, LEVELS = 1, 2, 4


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@compiled
def arrange(
    nodes: np.ndarray, left: Ints, right: Ints, bounds: Ints
) -> tuple[np.ndarray, Ints, Ints, Ints]:
    """Reorder each tree breadth first, and number the players along each path."""
    arranged = np.zeros_like(nodes)
    source, parent = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    depth, met = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    starts = np.zeros_like(bounds)
    depths, widths = np.zeros(len(bounds) - 1, np.int64), np.zeros(len(bounds) - 1, np.int64)
    for tree in range(len(bounds) - 1):
        here = starts[tree]
        source[here], parent[here], end = bounds[tree], -1, here + 1
        while here < end:
            origin = source[here]
            arranged[here] = nodes[origin]
            if left[origin] >= 0:
                above = parent[here]
                while above >= 0 and arranged[above].player != arranged[here].player:
                    above = parent[above]
                new = above < 0
                arranged[here].bit = 1 << min(met[here], NARROW - 1) if new else arranged[above].bit
                arranged[here].jump = end - here
                source[end] = bounds[tree] + left[origin]
                source[end + 1] = bounds[tree] + right[origin]
                arranged[here].onward = (left[source[end]] >= 0) + 2 * (left[source[end + 1]] >= 0)
                parent[end : end + 2] = here
                depth[end : end + 2] = depth[here] + 1
                met[end : end + 2] = met[here] + new
                end += 2
            depths[tree] = max(depths[tree], depth[here])
            widths[tree] = max(widths[tree], met[here])
            here += 1
        starts[tree + 1] = end
    return arranged, starts, depths, widths


@numba.njit(inline="always")
def unit_of(word: Any) -> Any:
    return word >> _UNIT & _BYTE


@numba.njit(inline="always")
def path_of(word: Any) -> Any:
    return word >> _PATH


@numba.njit(inline="always")
def low(word: Any) -> Any:
    return word & _LOW


@numba.njit(inline="always")
def _directions(node: Any, rows: Floats, unit: Any, goes_right: Any) -> tuple[Any, Any]:
    """0 for left or 1 for right, for the background and the foreground row."""
    bg, fg = rows[unit, uint64(node.column)], rows[unit, node.column + _ONE]
    if goes_right is not None and node.table:
        return uint64(goes_right[node.table + uint64(bg)]), uint64(
            goes_right[node.table + uint64(fg)]
        )
    return uint64(not bg <= node.number), uint64(not fg <= node.number)


@compiled
def recode(recoding: Recoding, values: Floats, first: int, out: Floats) -> None:
    """Copy some units' features to `out` (columns, units), so that no split tests for a gap.

    NaN fails every `<=` and so goes right; −inf goes left. A level becomes its place in the
    splits' tables, which have an entry per listed code, one for the others and one for missing.
    """
    features, flags, spans, codes = recoding
    for column in range(len(features)):
        source, flag = values[features[column], first:], flags[column]
        listed = codes[spans[column] : spans[column + 1]]
        for unit in range(uint64(out.shape[1])):
            value: Any = np.float64(source[unit])
            if flag & LEVELS:
                place = np.searchsorted(listed, np.trunc(value))
                known = place < len(listed) and listed[place] == np.trunc(value)
                value = place if known else len(listed) + np.isnan(value)
            elif flag and (np.isnan(value) or (flag & ZERO_IS_MISSING and value == 0)):
                value = -np.inf if flag & MISSING_LEFT else np.nan
            out[column, unit] = value


@compiled
def room_for(layout: Layout) -> tuple[int, np.ndarray]:
    """How many units go down a tree at once, and the lists that `fork` needs for them."""
    leaves = np.diff(layout[1]).max() // 2 + 1
    units = max(1, min(ROWS, _MOST_PATHS // leaves))
    return units, np.empty((5, units * leaves + 1), np.uint64)  # a path per leaf, and a spare


@compiled
def interleaved(recoding: Recoding, features: Any, first: int, units: int) -> Floats:
    """(units, 2 × columns): each column's background value, then its foreground value."""
    rows = np.empty((min(units, features[0].shape[1] - first), 2 * len(recoding[0])))
    recode(recoding, features[0], first, rows[:, ::2].T)
    recode(recoding, features[1], first, rows[:, 1::2].T)
    return rows


@compiled_inner
def fork(layout: Layout, tree: int, block: Floats, lists: np.ndarray) -> Any:
    """Take the block's units down one tree, and return the number of paths.

    The first paths are the units' own. At a fork a path goes on as the foreground branch, and a
    new one takes the background branch. So, taken newest first, a new path and its parent hold
    exactly the fork's two branches, and each fork is settled once, whatever lies below it.

    Per path, `lists` get three words: its tip (path, unit, leaf), the sides that it gave to
    players, and its fork (parent, unit, player).
    """
    for unit in range(uint64(len(block))):
        lists[0, unit], lists[1, unit] = unit << _PATH | unit << _UNIT | uint64(layout[1][tree]), 0
    if layout[3][tree] > NARROW:
        return _fork_wide(layout, block, lists)
    if len(layout[4]) > 1:
        return _fork_narrow(layout[0], layout[4], block, lists)
    return _fork_narrow(layout[0], None, block, lists)  # compiled without the test for levels


@compiled_inner
def _fork_narrow(nodes: np.ndarray, goes_right: Any, block: Floats, lists: np.ndarray) -> Any:
    tips, sides, forks, frontier, parted = lists[0], lists[1], lists[2], lists[3], lists[4]
    units = uint64(len(block))
    for unit in range(units):
        frontier[unit] = tips[unit]
    paths, moving = units, units if nodes[low(tips[0])].jump else _ZERO
    while moving:  # a level at a time, so that no branch waits on the data
        # Each list is always written, and grows only if the entry belongs in it.
        kept = partings = _ZERO
        for place in range(moving):
            tip = frontier[place]
            node = nodes[low(tip)]
            bg, fg = _directions(node, block, unit_of(tip), goes_right)
            parted[partings] = tip << _ONE | fg
            partings += bg ^ fg
            frontier[kept] = tips[path_of(tip)] = tip + node.jump + fg
            kept += (node.onward >> fg) & ~(bg ^ fg) & _ONE
        for place in range(partings):
            tip, fg = parted[place] >> _ONE, parted[place] & _ONE
            node, path = nodes[low(tip)], path_of(tip)
            given, bit = sides[path], uint64(node.bit)
            # The path follows the foreground row, unless the player is already at background.
            fresh = uint64(given & (bit | bit << _HALF) == _ZERO)
            way, other = fg ^ uint64(given >> _HALF & bit != _ZERO), fg ^ _ONE
            sides[path], sides[paths] = given | bit * fresh, given | bit << _HALF
            forks[paths] = tip & ~_LOW | node.player
            frontier[kept] = tips[path] = tip + node.jump + way
            kept += node.onward >> way & _ONE
            frontier[kept] = tips[paths] = tip + (paths - path << _PATH) + node.jump + other
            kept += node.onward >> other & fresh
            paths += fresh
        moving = kept
    return paths


@compiled_inner
def _fork_wide(layout: Layout, block: Floats, lists: np.ndarray) -> Any:
    """For the rare tree with more players on a path than a word has bits: `sides` count them."""
    nodes, goes_right = layout[0], layout[4]
    tips, sides, forks = lists[0], lists[1], lists[2]
    # A turn is twice a fork's number, plus 1 on its foreground branch.
    last, before = lists[3], lists[4]
    for unit in range(len(block)):
        last[unit] = 0
    path, paths = _ZERO, uint64(len(block))
    while path < paths:
        tip = tips[path]
        node = nodes[low(tip)]
        if not node.jump:
            path += _ONE
            continue
        bg, fg = _directions(node, block, unit_of(tip), goes_right)
        turn = last[path] * (bg ^ fg)
        while turn and low(forks[turn >> _ONE]) != node.player:
            turn = before[turn >> _ONE]
        tips[path] = tip + node.jump + (bg if turn and not turn & _ONE else fg)
        if bg != fg and not turn:
            tips[paths] = tip + (paths - path << _PATH) + node.jump + bg
            sides[paths], forks[paths] = sides[path] + (_ONE << _HALF), tip & ~_LOW | node.player
            before[paths], last[paths] = last[path], paths << _ONE
            sides[path], last[path] = sides[path] + _ONE, paths << _ONE | _ONE
            paths += _ONE
    return paths


@compiled
def walk(
    layout: Layout,
    recoding: Recoding,
    features: tuple[Floats, Floats],
    weights: Floats,
    side: int,
    contributions: Floats,
    outputs: Floats,
) -> None:
    """Fill `contributions` (players, units) and `outputs` (2, units) from both rows' features."""
    step, lists = room_for(layout)
    credit = np.empty((lists.shape[1], 2))
    for first in range(0, outputs.shape[1], step):
        block = interleaved(recoding, features, first, step)
        shares, ends = np.zeros((len(block), len(contributions))), np.zeros((len(block), 2))
        for tree in range(len(layout[3])):
            paths = fork(layout, tree, block, lists)
            _settle(layout, tree, lists, paths, weights, side, credit, shares, ends)
        for player in range(len(contributions)):
            for unit in range(len(block)):
                contributions[player, first + unit] = shares[unit, player]
        for unit in range(len(block)):
            outputs[0, first + unit], outputs[1, first + unit] = ends[unit, 0], ends[unit, 1]


@compiled_inner
def _settle(
    layout: Layout,
    tree: int,
    lists: np.ndarray,
    paths: Any,
    weights: Floats,
    side: int,
    credit: Floats,
    shares: Floats,
    ends: Floats,
) -> None:
    """Credit each leaf to the forks above it."""
    nodes, narrow, units = layout[0], layout[3][tree] <= NARROW, uint64(len(ends))
    for path in range(paths):
        tip, p, q = lists[0, path], low(lists[1, path]), lists[1, path] >> _HALF
        if narrow:
            p, q = count_bits(p), count_bits(q)
        value = nodes[low(tip)].number
        credit[path, 0], credit[path, 1] = value * weights[p, q, 0], value * weights[p, q, 1]
        ends[unit_of(tip), 0] += value * weights[p, q, 2]
    while paths > units:
        paths -= _ONE
        word, gain, loss = lists[2, paths], credit[paths, 0], credit[paths, 1]
        shares[unit_of(word), low(word)] += credit[path_of(word), 0] - loss
        credit[path_of(word), 0] += gain
        credit[path_of(word), 1] += loss
    for unit in range(units):
        ends[unit, 1] += nodes[low(lists[0, unit])].number
        shares[unit, 0] += side * credit[unit, int(side < 0)]
