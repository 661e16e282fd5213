"""The one tree format that every model library is converted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unitdelta.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class LevelSplit:
    """The listed codes go one way, and all other codes the other way."""

    codes: tuple[int, ...]
    go_left: bool


@dataclass(frozen=True)
class Tree:
    """One entry per node, the root first. A row goes left when `x <= threshold` in float64."""

    left: Ints  # negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    value: Floats  # read at leaves only
    level_splits: Mapping[int, LevelSplit] = field(default_factory=dict)
    zero_is_missing: Bools | None = None


@dataclass(frozen=True)
class Forest:
    """f(x) = constant + the sum of the leaves that x reaches."""

    trees: tuple[Tree, ...]
    constant: float
