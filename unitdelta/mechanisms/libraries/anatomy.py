"""What an adapter reads out of a model: summands, margins and a head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.heads import IDENTITY, Head, Mixture, Then


@dataclass(frozen=True)
class Linear:
    """A margin that is a weighted sum of features."""

    coefficients: Floats
    intercept: float
    precision: float = 1e-9


@dataclass(frozen=True)
class Trees:
    """A margin that is a sum of trees."""

    forest: Forest
    compares_in: type = np.float64
    absent: float = 0.0  # what an entry that a sparse matrix leaves out stands for
    precision: float = 1e-9


@dataclass(frozen=True)
class Reading:
    """A summand of a margin, with the way to its features from the estimator's inputs."""

    model: Linear | Trees
    features: Callable[[Any], Any]
    lineage: list[frozenset[int]] | None  # see Estimator.lineage
    margin: int = 0


@dataclass(frozen=True)
class Anatomy:
    """An estimator's output as margins and a head."""

    readings: Sequence[Reading]
    head: Head | None = None
    scale: str = "output"

    @property
    def width(self) -> int:
        return 1 + max(reading.margin for reading in self.readings)

    def then(self, curve: Head) -> "Anatomy":
        return replace(self, head=curve if self.head is None else Then(self.head, curve))

    def after(
        self, transform: Callable[[Any], Any], sources: Sequence[frozenset[int]]
    ) -> "Anatomy":
        """When its inputs are made by `transform`, each from these `sources`."""

        def moved(own: Reading) -> Reading:
            places = own.lineage or [frozenset([place]) for place in range(len(sources))]
            lineage = [frozenset().union(*(sources[n] for n in group)) for group in places]
            return replace(own, features=lambda X: own.features(transform(X)), lineage=lineage)

        return replace(self, readings=list(map(moved, self.readings)))


def mixed(members: Sequence[Anatomy], weights: Sequence[float]) -> Anatomy:
    """The weighted sum of their outputs. It needs no head if none of them has one."""
    if all(member.head is None for member in members):
        pairs = zip(members, weights, strict=True)
        return Anatomy(
            [_scaled(own, weight) for member, weight in pairs for own in member.readings]
        )
    widths = [member.width for member in members]
    readings = [
        replace(own, margin=first + own.margin)
        for member, first in zip(members, accumulate(widths, initial=0), strict=False)
        for own in member.readings
    ]
    head = Mixture([member.head or IDENTITY for member in members], widths, weights)
    return Anatomy(readings, head, " ".join(dict.fromkeys(member.scale for member in members)))


def _scaled(reading: Reading, weight: float) -> Reading:
    model = reading.model
    if isinstance(model, Linear):
        model = Linear(weight * model.coefficients, weight * model.intercept, model.precision)
    else:
        trees = tuple(replace(tree, value=weight * tree.value) for tree in model.forest.trees)
        model = replace(model, forest=Forest(trees, weight * model.forest.constant))
    return replace(reading, model=model)
