"""What an adapter reads out of a model: summands, the margins that they add up to, and a head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.libraries.type_aliases import Lineage, Matrix, Rows, Transform
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.heads import IDENTITY, Head, Mixture, Then

# How closely a long sum must match the model's own predictions, relative to the largest of them.
DOUBLE_PRECISION = 1e-9
SINGLE_PRECISION = 2e-5


@dataclass(frozen=True)
class Linear:
    """A margin that is a weighted sum of features."""

    coefficients: Floats  # (features,)
    intercept: float
    precision: float = DOUBLE_PRECISION

    def scaled(self, weight: float) -> "Linear":
        """This margin times a number."""
        return Linear(weight * self.coefficients, weight * self.intercept, self.precision)


@dataclass(frozen=True)
class Trees:
    """A margin that is a sum of trees."""

    forest: Forest
    compares_in: type = np.float64  # features are rounded to this before they meet a threshold
    absent: float = 0.0  # what an entry that a sparse matrix leaves out stands for
    precision: float = DOUBLE_PRECISION

    def scaled(self, weight: float) -> "Trees":
        """This margin times a number."""
        trees = tuple(replace(tree, value=weight * tree.value) for tree in self.forest.trees)
        return replace(self, forest=Forest(trees, weight * self.forest.constant))


@dataclass(frozen=True)
class Reading:
    """One summand of a model's raw score (its margin), and how its features are computed."""

    model: Linear | Trees
    features: Callable[[Rows], Matrix]  # from the estimator's inputs to (rows, features)
    # Per feature, the positions of the inputs that it is made from. None if the features are the
    # inputs themselves.
    lineage: Lineage | None
    margin: int = 0  # which margin it adds to, in a model that has several

    def after(self, transform: Transform, sources: Lineage) -> "Reading":
        """This summand as a function of the inputs of a transform that runs before the estimator.

        `sources` gives, for each output of the transform, the inputs that it is made from.
        """
        lineage = []
        for positions in self.lineage or one_to_one(range(len(sources))):
            inputs = [sources[position] for position in positions]
            lineage.append(frozenset().union(*inputs))

        def features(X: Rows) -> Matrix:
            return self.features(transform(X))

        return replace(self, features=features, lineage=lineage)


@dataclass(frozen=True)
class Anatomy:
    """An estimator taken apart: its `readings` add up to margins, which are its raw scores.

    The head is the function from the margins to the output, such as the logistic curve. Without a
    head there is one margin, which is the output.
    """

    readings: Sequence[Reading]
    head: Head | None = None
    # The margins' scale, such as "logit". Two models' margins compare only on the same scale.
    scale: str = "output"

    @property
    def margin_count(self) -> int:
        return 1 + max(reading.margin for reading in self.readings)

    def then(self, curve: Head) -> "Anatomy":
        """This anatomy with a curve applied to its output."""
        head = curve if self.head is None else Then(self.head, curve)
        return replace(self, head=head)

    def after(self, transform: Transform, sources: Lineage) -> "Anatomy":
        """This anatomy as seen from before a transform that makes the estimator's inputs.

        `sources` gives, for each output of the transform, the inputs that it is made from.
        """
        readings = [reading.after(transform, sources) for reading in self.readings]
        return replace(self, readings=readings)


def one_to_one(positions: Sequence[int]) -> Lineage:
    """The set of inputs behind each feature, where each has just one: at these positions."""
    return [frozenset([position]) for position in positions]


def weighted_sum(members: Sequence[Anatomy], weights: Sequence[float]) -> Anatomy:
    """The anatomy of a weighted sum of these members' outputs."""
    if all(member.head is None for member in members):
        return _summed_in_one_margin(members, weights)
    return _summed_by_a_head(members, weights)


def _summed_in_one_margin(members: Sequence[Anatomy], weights: Sequence[float]) -> Anatomy:
    """Fold the weights into the summands, which is right only if no member has a head."""
    readings = []
    for member, weight in zip(members, weights, strict=True):
        for reading in member.readings:
            readings.append(replace(reading, model=reading.model.scaled(weight)))
    return Anatomy(readings)


def _summed_by_a_head(members: Sequence[Anatomy], weights: Sequence[float]) -> Anatomy:
    """A weighted sum of members of which some have a head: a function from margins to output.

    The weights cannot pass through such a function. So the members' margins are numbered one after
    another, and a new head applies each member's own head and then sums the results.
    """
    margin_counts = [member.margin_count for member in members]
    readings = []
    first_margin = 0
    for member, margin_count in zip(members, margin_counts, strict=True):
        for reading in member.readings:
            readings.append(replace(reading, margin=first_margin + reading.margin))
        first_margin += margin_count
    heads = [member.head or IDENTITY for member in members]
    distinct_scales = dict.fromkeys(member.scale for member in members)
    return Anatomy(readings, Mixture(heads, margin_counts, weights), " ".join(distinct_scales))
