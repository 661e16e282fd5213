"""Exact Shapley values for a forest: lay it out for the kernel, and feed it rows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import comb
from typing import Any

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers import kernel
from unitdelta.solvers.forest import Forest, LevelSplit, Tree
from unitdelta.solvers.game import MECHANISM, Solution, Stage

_MOST_COUNTS, _MOST_STEPS = 2**25, 2e10  # of the tables against a population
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

    @property
    def size(self) -> int:
        return len(self.layout[0])

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> Any:
        from unitdelta.solvers import monomials

        features = np.ascontiguousarray(start), np.ascontiguousarray(end)
        shape = 3, max(linear.shape[1], kernel.ROWS)
        keys = np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64)
        constant += self.constant
        blocks = monomials.expand(self.layout, self.recoding, features, keys, constant, linear)
        return monomials.Terms.of(blocks)

    @cached_property
    def _paths(self) -> Any:
        """None if the trees are too deep for tables of patterns."""
        from unitdelta.solvers import patterns

        # The kernels' widths count both kinds of held feature as one player.
        if self.layout[3].max() + (self.owners.min(initial=0) < 0) > patterns.WIDEST:
            return None
        paths = patterns.Paths(*patterns.trace(self.layout[0], self.owners[self.recoding[0]]))
        steps = (3.0 ** (paths.above + 1))[np.diff(paths.counts) > 0].sum()
        return paths if paths.counts[-1] <= _MOST_COUNTS and steps <= _MOST_STEPS else None

    @property
    def summarises(self) -> bool:
        return self._paths is not None

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        from unitdelta.solvers import patterns

        return patterns.count(self.layout, self._paths, self._columns(features), weights)

    def against(self, summary: Floats, features: Floats, side: int, stage: Stage) -> Solution:
        from unitdelta.solvers import patterns

        # The two extra entries are what HELD_AT_FG and HELD_AT_BG index.
        states = np.append(np.where(stage.switched, 1, stage.free - 1), [1, -1])
        out = np.zeros((len(states), features.shape[1]))
        rules = _leaf_weights(patterns.WIDEST, side), states
        patterns.explain(self.layout, self._paths, summary, self._columns(features), rules, out)
        contributions, (start, end) = out[:-2], out[-2:] + self.constant
        if side:  # this model counts only on its own side of the mechanism
            contributions[MECHANISM] = (end if side > 0 else -start) - contributions.sum(axis=0)
        return Solution(contributions, start, end)

    def _columns(self, features: Floats) -> Floats:
        columns = np.empty((len(self.recoding[0]), features.shape[1]))
        kernel.recode(self.recoding, np.ascontiguousarray(features), 0, columns)
        return columns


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


@lru_cache(maxsize=16)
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
