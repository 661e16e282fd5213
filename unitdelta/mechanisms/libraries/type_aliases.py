"""Names for the types that all adapters share."""

from collections.abc import Callable
from typing import Any, TypeAlias

# An object that a user gave as a model, or one that such a model holds. It may be of any class.
UserModel: TypeAlias = Any
# (rows, inputs) on their way to a model: a DataFrame, or whatever a pipeline's step returned.
Rows: TypeAlias = Any
# (rows, features) of numbers, as a NumPy array or a SciPy sparse matrix.
Matrix: TypeAlias = Any
# Whatever a model returns when it is called. Only `GuardedModel` insists on one number per row.
Scores: TypeAlias = Any
# A piece of a model file that was parsed from JSON.
Json: TypeAlias = Any

# A level of an input or a class of the target, as it was in training: text, a number, a flag.
Level: TypeAlias = Any
Levels: TypeAlias = tuple[Level, ...]

# Per feature, the positions of the inputs that it is made from.
Lineage: TypeAlias = list[frozenset[int]]
Transform: TypeAlias = Callable[[Rows], Rows]
