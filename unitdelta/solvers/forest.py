"""The one tree format that every model library is converted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unitdelta.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class LevelSplit:
    """A split on a category: the listed codes go one way, and all other codes the other way."""

    codes: tuple[int, ...]
    go_left: bool  # the way of the listed codes


@dataclass(frozen=True)
class Tree:
    """A decision tree, as arrays with one entry per node, the root first.

    A row goes left when `x <= threshold` in float64, unless the node has a level split.
    """

    left: Ints  # the child's number; negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools  # whether a missing value goes left
    value: Floats  # read at leaves only
    level_splits: Mapping[int, LevelSplit] = field(default_factory=dict)  # by node
    zero_is_missing: Bools | None = None  # whether 0 goes the way of a missing value


@dataclass(frozen=True)
class Forest:
    """A sum of trees: f(x) = constant + the values of the leaves that x reaches."""

    trees: tuple[Tree, ...]
    constant: float
