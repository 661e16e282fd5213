"""Exact Shapley values for a forest: lay it out for the kernel, and feed it rows."""

from dataclasses import dataclass
from math import comb

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers import kernel
from unitdelta.solvers.forest import Forest, LevelSplit, Tree
from unitdelta.solvers.game import MECHANISM, Solution

_CODINGS = 8  # the combinations of the kernel's three flags


@dataclass(frozen=True)
class TreeWalk:
    """A forest, laid out for the kernels."""

    owners: Ints
    constant: float
    layout: kernel.Layout
    recoding: kernel.Recoding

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
            tables.append(np.append(table, not coding[node] & kernel.MISSING_LEFT))
            nodes["table"][node] = offset
            offset += len(tables[-1])
        nodes, bounds, depths, widths = kernel.arrange(nodes, left, right, bounds)
        layout = (nodes, bounds, depths, widths, np.concatenate(tables).view(np.uint8))
        codes = [listed.get(key // _CODINGS, keys[:0]) for key in keys]
        spans = np.cumsum([0, *map(len, codes)])
        recoding = (keys // _CODINGS, keys % _CODINGS, spans, np.concatenate([keys[:0], *codes]))
        return cls(owners, forest.constant, layout, recoding)

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        contributions, outputs = np.empty((players, start.shape[1])), np.empty((2, start.shape[1]))
        features = np.ascontiguousarray(start), np.ascontiguousarray(end)
        weights = _leaf_weights(int(self.layout[3].max()), side)
        kernel.walk(self.layout, self.recoding, features, weights, side, contributions, outputs)
        contributions[MECHANISM] += side * self.constant
        return Solution(contributions, outputs[0] + self.constant, outputs[1] + self.constant)


def _codings(tree: Tree) -> Ints:
    coding = kernel.MISSING_LEFT * tree.missing_left.astype(np.int64)
    if tree.zero_is_missing is not None:
        coding += kernel.ZERO_IS_MISSING * tree.zero_is_missing
    coding[list(tree.level_splits)] += kernel.LEVELS
    return coding


def _listed_codes(splits: dict[int, LevelSplit], feature: Ints) -> dict[int, Ints]:
    listed: dict[int, set[int]] = {}
    for node, split in splits.items():
        listed.setdefault(int(feature[node]), set()).update(split.codes)
    return {key: np.array(sorted(codes), dtype=np.int64) for key, codes in listed.items()}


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
