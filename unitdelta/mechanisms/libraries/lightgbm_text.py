"""Read LightGBM's text format: a header and then the trees, each a block of key=value lines."""

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.placing import Slot
from unitdelta.solvers.forest import LevelSplit, Tree

Fields = dict[str, str]  # one block's values, by key

_TREE_START = "\nTree="

# A split's decision_type holds two flags, and then two bits with its missing type.
_CATEGORICAL_FLAG = 0b01
_DEFAULT_LEFT_FLAG = 0b10
_MISSING_TYPE_SHIFT = 2
_MISSING_TYPE_MASK = 0b11
_MISSING_NONE = 0
_MISSING_ZERO = 1


def read_header(model_text: str) -> Fields:
    """The fields that describe the whole model."""
    return _fields_of(model_text.partition("\n\n")[0])


def count_trees(model_text: str) -> int:
    return model_text.count(_TREE_START)


def tree_blocks(model_text: str) -> list[str]:
    """Each tree's text. Within a round, the trees come in the order of their margins."""
    up_to_last_tree = model_text.partition("end of trees")[0]
    return up_to_last_tree.split(_TREE_START)[1:]


def _fields_of(block: str) -> Fields:
    fields = {}
    for line in block.splitlines():
        key, _, value = line.partition("=")
        fields[key] = value
    return fields


def read_slots(header: Fields) -> list[Slot]:
    """The inputs that could have been Categoricals, since they held only what look like codes."""
    slots = []
    for position, info in enumerate(header["feature_infos"].split()):
        # An entry is none for an unused input, [least:most] for a number, or a category's codes.
        # An unused input counts as having held only 0. A negative code stands for missing.
        by_level = False
        if info == "none":
            values = [0.0]
        elif info.startswith("["):
            values = list(map(float, info.strip("[]").split(":")))
        else:
            by_level = True
            values = [code for code in map(float, info.split(":")) if code >= 0]
        look_like_codes = all(value >= 0 and value.is_integer() for value in values)
        if values and look_like_codes:
            slots.append(Slot(position, min(values), max(values), by_level=by_level))
    return slots


def read_tree(block: str, weight: float) -> Tree:
    """One tree, with its values times `weight`.

    LightGBM numbers its splits and its leaves apart. Here the leaves follow the splits.
    """
    fields = _fields_of(block)
    if fields.get("is_linear") == "1":
        raise Opaque("has linear trees, whose leaves are not constants")
    leaf_values = _floats(fields, "leaf_value")
    features = _integers(fields, "split_feature")
    thresholds = _floats(fields, "threshold")
    decision_types = _integers(fields, "decision_type")
    split_count = len(decision_types)

    by_level = (decision_types & _CATEGORICAL_FLAG) > 0
    default_left = (decision_types & _DEFAULT_LEFT_FLAG) > 0
    missing_types = (decision_types >> _MISSING_TYPE_SHIFT) & _MISSING_TYPE_MASK
    # Without a missing type NaN counts as 0. At a level split it always goes right.
    missing_left = np.where(missing_types == _MISSING_NONE, thresholds >= 0, default_left)
    missing_left &= ~by_level
    zero_is_missing = (missing_types == _MISSING_ZERO) & ~by_level

    def per_node(per_split: np.ndarray, at_leaves: int = 0) -> np.ndarray:
        """Extend an array over the splits to all nodes, with `at_leaves` for each leaf."""
        filler = np.full(len(leaf_values), at_leaves, dtype=per_split.dtype)
        return np.concatenate([per_split, filler])

    def children(key: str) -> Ints:
        """Each node's child on the side that the field `key` lists, or -1 for a leaf."""
        numbers = _integers(fields, key)  # a split's number, or ~n for the leaf n
        nodes = np.where(numbers < 0, split_count + ~numbers, numbers)
        return per_node(nodes, at_leaves=-1)

    values = np.concatenate([np.zeros(split_count), leaf_values])
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=per_node(features),
        threshold=per_node(thresholds),
        missing_left=per_node(missing_left),
        value=weight * values,
        level_splits=_read_level_splits(fields, by_level, thresholds),
        zero_is_missing=per_node(zero_is_missing),
    )


def _read_level_splits(
    fields: Fields, by_level: Bools, thresholds: Floats
) -> dict[int, LevelSplit]:
    """The splits on a categorical input, by node. `by_level` marks them among all the splits.

    Such a split's threshold is the index of a bitset, in which bit c is set if code c goes left.
    """
    words = _integers(fields, "cat_threshold").astype("<u4")  # all the bitsets, end to end
    boundaries = _integers(fields, "cat_boundaries")
    level_splits = {}
    for node in np.flatnonzero(by_level).tolist():
        bitset = int(thresholds[node])
        start, end = boundaries[bitset : bitset + 2]
        goes_left = np.unpackbits(words[start:end].view(np.uint8), bitorder="little")
        codes = np.flatnonzero(goes_left).tolist()
        level_splits[node] = LevelSplit(tuple(codes), go_left=True)
    return level_splits


def _integers(fields: Fields, key: str) -> Ints:
    return np.array(fields.get(key, "").split(), dtype=np.int64)


def _floats(fields: Fields, key: str) -> Floats:
    return np.array(fields.get(key, "").split(), dtype=float)
