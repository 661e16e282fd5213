"""Exact Shapley values for a forest: lay it out for the kernel, and feed it rows."""

from dataclasses import dataclass
from math import comb

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers import kernel
from unitdelta.solvers.forest import Forest, LevelSplit, Tree
from unitdelta.solvers.game import Solution

_CELLS_PER_BLOCK = 2**17

# How a feature is recoded, so that a split needs no test for missing values. These are bit flags.
_MISSING_LEFT, _ZERO_IS_MISSING, _LEVELS = 1, 2, 4
_CODINGS = 8


@dataclass(frozen=True)
class TreeWalk:
    owners: Ints
    constant: float
    layout: kernel.Layout
    features: Ints  # per kernel column, the feature that it recodes
    codings: Ints
    listed: dict[int, Ints]  # per feature with level splits, every code that one of them lists

    @classmethod
    def of(cls, forest: Forest, owners: Ints) -> "TreeWalk":
        trees = forest.trees
        bounds = np.cumsum([0] + [len(tree.left) for tree in trees])
        splits = {
            int(first) + node: split
            for first, tree in zip(bounds, trees, strict=False)
            for node, split in tree.level_splits.items()
        }
        left, right, feature = (
            np.concatenate([getattr(tree, name) for tree in trees]).astype(np.int64)
            for name in ("left", "right", "feature")
        )
        inner = left >= 0
        coding = np.concatenate([_codings(tree) for tree in trees])
        keys, column = np.unique((feature * _CODINGS + coding)[inner], return_inverse=True)

        nodes = np.zeros(len(left), dtype=kernel.NODE)
        nodes["number"] = np.concatenate(
            [np.where(tree.left < 0, tree.value, tree.threshold) for tree in trees]
        )
        nodes["column"][inner] = 2 * column
        nodes["player"][inner] = np.maximum(owners[feature[inner]], 0)
        listed = _listed_codes(splits, feature)
        tables = [np.zeros(1, dtype=bool)]  # offset 0 marks a numeric split
        offset = 1
        for node, split in splits.items():
            table = np.append(np.isin(listed[feature[node]], split.codes), False) != split.go_left
            tables.append(np.append(table, not coding[node] & _MISSING_LEFT))
            nodes["table"][node] = offset
            offset += len(tables[-1])
        nodes, bounds, depths, widths = kernel.arrange(nodes, left, right, bounds)
        layout = (nodes, bounds, depths, widths, np.concatenate(tables).view(np.uint8))
        return cls(owners, forest.constant, layout, keys // _CODINGS, keys % _CODINGS, listed)

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        units = start.shape[1]
        contributions, outputs = np.zeros((units, players)), np.zeros((units, 2))
        weights = _leaf_weights(int(self.layout[3].max()), side)
        step = max(kernel.ROWS, _CELLS_PER_BLOCK // max(1, len(self.features)))
        for first in range(0, units, step):
            block = slice(first, first + step)
            rows = np.empty((len(outputs[block]), max(1, len(self.features)), 2))
            rows[:, :, 0], rows[:, :, 1] = (
                self._recode(start[:, block]),
                self._recode(end[:, block]),
            )
            kernel.walk(
                self.layout,
                rows.reshape(len(rows), -1),
                weights,
                side,
                contributions[block],
                outputs[block],
            )
        contributions[:, 0] += side * self.constant
        outputs += self.constant
        return Solution(np.ascontiguousarray(contributions.T), outputs[:, 0], outputs[:, 1])

    def _recode(self, values: Floats) -> Floats:
        """(units, columns). NaN fails every `<=` and so goes right; −inf goes left."""
        if not len(self.features):
            return np.zeros((values.shape[1], 1))
        columns = values[self.features]
        for place in np.flatnonzero(self.codings):
            column, coding = columns[place], self.codings[place]
            if coding & _LEVELS:
                column[:] = _table_positions(column, self.listed[self.features[place]])
                continue
            if coding & _ZERO_IS_MISSING:
                column[column == 0] = np.nan
            if coding & _MISSING_LEFT:
                column[np.isnan(column)] = -np.inf
        return columns.T


def _codings(tree: Tree) -> Ints:
    coding = _MISSING_LEFT * tree.missing_left.astype(np.int64)
    if tree.zero_is_missing is not None:
        coding += _ZERO_IS_MISSING * tree.zero_is_missing
    coding[list(tree.level_splits)] += _LEVELS
    return coding


def _listed_codes(splits: dict[int, LevelSplit], feature: Ints) -> dict[int, Ints]:
    listed: dict[int, set[int]] = {}
    for node, split in splits.items():
        listed.setdefault(int(feature[node]), set()).update(split.codes)
    return {key: np.array(sorted(codes), dtype=np.int64) for key, codes in listed.items()}


def _table_positions(codes: Floats, listed: Ints) -> Ints:
    """A table has one entry per listed code, one for any other code, and one for missing."""
    whole = np.trunc(codes)
    positions = np.where(np.isin(whole, listed), np.searchsorted(listed, whole), len(listed))
    return np.where(np.isnan(codes), len(listed) + 1, positions)


def _leaf_weights(width: int, side: int) -> Floats:
    """[p, q] → what each of p foreground players gains and each of q background players loses.

    Those are (p−1)! q! / (p+q)! and p! (q−1)! / (p+q)!, where the mechanism is one more player
    on its model's side. The last two entries mark the leaves that the two rows themselves reach.
    """
    size = max(width, kernel.NARROW) + 1
    weights = np.zeros((size, size, 4))
    for inputs_fg in range(width + 1):
        for inputs_bg in range(width + 1 - inputs_fg):
            p, q = inputs_fg + (side > 0), inputs_bg + (side < 0)
            both = 1 / comb(p + q, p)
            weights[inputs_fg, inputs_bg] = both / max(p, 1), both / max(q, 1), 0, 0
    weights[0, :, 2] = weights[:, 0, 3] = 1
    return weights
