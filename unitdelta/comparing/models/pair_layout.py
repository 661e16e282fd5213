"""Which rows of two snapshots are paired, and how much each pair counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.games.base import other_side

_LONGEST_LINE = 2**52  # positions on it are whole numbers that a float holds exactly


class Pairs(NamedTuple):
    """Pairs of rows that are solved in one direction. Each array has an entry per pair."""

    start_side: int  # the snapshot from which they are solved
    starts: Ints  # their rows in that snapshot
    ends: Ints  # their rows in the other
    shares: Floats  # of the mean over all pairs

    def rows_in(self, side: int) -> Ints:
        return self.starts if side == self.start_side else self.ends

    def cut(self, most: int) -> list["Pairs"]:
        """The pairs in batches of at most this many."""
        spans = [slice(first, first + most) for first in range(0, len(self.shares), most)]
        return [
            Pairs(self.start_side, self.starts[span], self.ends[span], self.shares[span])
            for span in spans
        ]


def every_pair(weights: Sequence[Floats]) -> Pairs:
    """Each background row with each foreground row. `weights` has an array per snapshot."""
    bg_shares, fg_shares = (side / side.sum() for side in weights)
    starts, ends = np.indices((len(bg_shares), len(fg_shares))).reshape(2, -1)
    return Pairs(BG, starts, ends, bg_shares[starts] * fg_shares[ends])


def shifted_pairs(weights: Sequence[Floats], rounds: int, seed: int) -> tuple[Pairs, Pairs]:
    """Pairs that use every row in full: those to solve forwards, and those to solve backwards.

    Each snapshot's rows are laid along a circle, each as long as its weight. In a round, every
    point of one circle is paired with the point a fixed shift further along the other. Both
    directions take the same shifts, so for two equal snapshots they cancel exactly.
    """
    row_counts = [len(side) for side in weights]
    # Without weights, every row is then a whole number of steps long.
    common_multiple = math.lcm(*row_counts)
    length = common_multiple * (_LONGEST_LINE // common_multiple)
    edges = [_edges(side, length) for side in weights]

    turns = (np.arange(rounds) + np.random.default_rng(seed).random()) / rounds
    shifts = (turns * length).astype(np.int64)
    if _rows_line_up(weights):  # then a shift by whole rows splits none, which halves the pairs
        shifts -= shifts % (length // row_counts[BG])
    return _pairs_from(BG, edges, shifts), _pairs_from(FG, edges, shifts)


def pairs_per_round(weights: Sequence[Floats]) -> int:
    """About how many pairs one round of `shifted_pairs` has, in both directions."""
    rows = len(weights[BG]) + len(weights[FG])
    return rows if _rows_line_up(weights) else 2 * rows


def _rows_line_up(weights: Sequence[Floats]) -> bool:
    bg, fg = weights
    return len(bg) == len(fg) and np.ptp(bg) == 0 and np.ptp(fg) == 0


def _edges(weights: Floats, length: int) -> Ints:
    """(rows + 1,): where each row starts on a circle of this length, and then the end."""
    running_weight = np.cumsum(weights / weights[0])
    edges = np.round(running_weight * (length / running_weight[-1])).astype(np.int64)
    return np.concatenate([[0], np.minimum(edges[:-1], length), [length]])


def _pairs_from(start_side: int, edges: Sequence[Ints], shifts: Ints) -> Pairs:
    """The pairs of all rounds in one direction. They count for half of the mean."""
    start_edges = edges[start_side]
    end_edges = edges[other_side(start_side)]
    length = start_edges[-1]
    starts = []
    ends = []
    lengths = []
    for shift in shifts:
        # A new pair begins wherever a row of either snapshot does.
        cuts = np.unique(np.concatenate([start_edges, (end_edges - shift) % length]))
        starts.append(np.searchsorted(start_edges, cuts[:-1], "right") - 1)
        ends.append(np.searchsorted(end_edges, (cuts[:-1] + shift) % length, "right") - 1)
        lengths.append(np.diff(cuts))
    shares = np.concatenate(lengths) / length / (2 * len(shifts))
    return Pairs(start_side, np.concatenate(starts), np.concatenate(ends), shares)
