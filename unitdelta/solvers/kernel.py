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
from unitdelta.solvers.compiling import compiled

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
ROWS = 64  # in flight at once: enough to hide latency, few enough to stay in the first cache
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
def directions(node: Any, rows: Floats, row: Any, goes_right: np.ndarray) -> tuple[Any, Any]:
    """0 for left or 1 for right, for the background and the foreground row."""
    at = row + node.column
    bg, fg = rows[at], rows[at + uint64(1)]
    if node.table:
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
    nodes, bounds, depths, widths, goes_right = layout
    leaves = np.diff(bounds).max() // 2 + 1
    step = max(1, min(ROWS, _MOST_PATHS // leaves))
    most = step * leaves + 1  # a path per leaf and row, and a spare
    scratch = (np.empty((5, most), np.uint64), np.empty((most, 2)))
    wide = np.flatnonzero(widths > NARROW)
    for first in range(0, outputs.shape[1], step):
        units = min(step, outputs.shape[1] - first)
        rows = np.empty((units, 2 * len(recoding[0])))
        recode(recoding, features[0], first, rows[:, ::2].T)
        recode(recoding, features[1], first, rows[:, 1::2].T)
        shares, ends = np.zeros((units, len(contributions))), np.zeros((units, 2))
        _walk_narrow(layout, rows, scratch, (weights, side, shares, ends))
        for tree in wide:
            _walk_wide(
                nodes, bounds[tree], depths[tree], goes_right, rows, (weights, side, shares, ends)
            )
        for player in range(len(contributions)):
            for unit in range(units):
                contributions[player, first + unit] = shares[unit, player]
        for unit in range(units):
            outputs[0, first + unit], outputs[1, first + unit] = ends[unit, 0], ends[unit, 1]


@compiled
def _walk_narrow(layout: Layout, block: Floats, scratch: Any, out: Any) -> None:
    """Advance all of the block's paths a level at a time, so that no branch waits on the data.

    A path's tip packs its number, unit and node into one word. At a fork the path goes on as
    the foreground branch, and a new path takes the background branch. So, taken newest first,
    a new path and its parent hold exactly the credit of the fork's two branches, and each fork
    is settled once, whatever the number of leaves below it.
    """
    nodes, bounds, _, widths, goes_right = layout
    lists, credit = scratch
    frontier, parted, tips, sides, forks = lists[0], lists[1], lists[2], lists[3], lists[4]
    weights, side, shares, outputs = out
    rows, gains, table = block.ravel(), shares.ravel(), weights.ravel()
    units, stride, players = uint64(len(block)), uint64(block.shape[1]), uint64(shares.shape[1])
    size = uint64(weights.shape[1])
    for tree in range(len(widths)):
        if widths[tree] > NARROW:
            continue
        root = uint64(bounds[tree])
        for unit in range(units):
            frontier[unit] = tips[unit] = unit << _PATH | unit << _UNIT | root
            sides[unit] = 0
        paths, moving = units, units if nodes[root].jump else _ZERO
        while moving:
            # Each list is always written, and grows only if the entry belongs in it.
            kept = partings = _ZERO
            for place in range(moving):
                tip = frontier[place]
                node = nodes[tip & _LOW]
                bg, fg = directions(node, rows, (tip >> _UNIT & _BYTE) * stride, goes_right)
                parted[partings] = tip << _ONE | fg
                partings += bg ^ fg
                frontier[kept] = tips[tip >> _PATH] = tip + node.jump + fg
                kept += (node.onward >> fg) & ~(bg ^ fg) & _ONE
            for place in range(partings):
                tip, fg = parted[place] >> _ONE, parted[place] & _ONE
                node, path = nodes[tip & _LOW], tip >> _PATH
                given, bit = sides[path], uint64(node.bit)
                # The path follows the foreground row, unless the player is already at background.
                fresh = uint64(given & (bit | bit << _HALF) == _ZERO)
                way, other = fg ^ uint64(given >> _HALF & bit != _ZERO), fg ^ _ONE
                sides[path], sides[paths] = given | bit * fresh, given | bit << _HALF
                forks[paths] = path << _HALF | (tip >> _UNIT & _BYTE) * players + node.player
                frontier[kept] = tips[path] = tip + node.jump + way
                kept += node.onward >> way & _ONE
                frontier[kept] = tips[paths] = tip + (paths - path << _PATH) + node.jump + other
                kept += node.onward >> other & fresh
                paths += fresh
            moving = kept

        for path in range(paths):
            tip, given = tips[path], sides[path]
            value = nodes[tip & _LOW].number
            at = (count_bits(given & _LOW) * size + count_bits(given >> _HALF)) * uint64(4)
            credit[path, 0], credit[path, 1] = value * table[at], value * table[at + _ONE]
            outputs[tip >> _UNIT & _BYTE, 0] += value * table[at + uint64(2)]
        while paths > units:
            paths -= _ONE
            parent = forks[paths] >> _HALF
            gain, loss = credit[paths, 0], credit[paths, 1]
            gains[forks[paths] & _LOW] += credit[parent, 0] - loss
            credit[parent, 0] += gain
            credit[parent, 1] += loss
        for unit in range(units):
            outputs[unit, 1] += nodes[tips[unit] & _LOW].number
            shares[unit, 0] += side * credit[unit, int(side < 0)]


@compiled
def _walk_wide(
    nodes: np.ndarray, root: int, depth: int, goes_right: np.ndarray, block: Floats, out: Any
) -> None:
    """Depth first, for the rare tree with more players on a path than a word can hold."""
    weights, side, shares, outputs = out
    rows = block.ravel()
    given = np.zeros(shares.shape[1], np.int64)  # +1 foreground, −1 background, 0 not met
    fork_player, fork_other = np.empty(depth, np.int64), np.empty(depth, np.int64)
    for unit in range(len(block)):
        here, forks, p = np.int64(root), 0, 0
        while True:
            node = nodes[here]
            if node.jump:
                bg, fg = directions(node, rows, uint64(unit * block.shape[1]), goes_right)
                if bg != fg and not given[node.player]:
                    fork_player[forks], fork_other[forks] = node.player, here + node.jump + bg
                    given[node.player], forks, p = 1, forks + 1, p + 1
                here += np.int64(node.jump + (bg if given[node.player] < 0 else fg))
                continue
            gain, loss, is_start, is_end = weights[p, forks - p]
            for player in fork_player[:forks]:
                shares[unit, player] += node.number * (gain if given[player] > 0 else -loss)
            shares[unit, 0] += side * node.number * (gain if side > 0 else loss)
            outputs[unit, 0] += node.number * is_start
            outputs[unit, 1] += node.number * is_end
            while forks and given[fork_player[forks - 1]] < 0:
                forks -= 1
                given[fork_player[forks]] = 0
            if not forks:
                break
            given[fork_player[forks - 1]], p, here = -1, p - 1, fork_other[forks - 1]
