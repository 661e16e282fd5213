"""A row's expected contribution to the metric, as a model that the pairs of rows can explain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.comparing.bins.level_rows import CONSTANT
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.comparing.outcomes.models import OutcomeModels
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Levels, Structure, Summand
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.heads import IDENTITY, Head


def game_of_expectation(
    model: GuardedModel, outcomes: OutcomeModels, players: Players, *, has_structure: bool
) -> TwoWays:
    """The game in which only the inputs move. `has_structure` if the model's has been checked."""
    expectation = replace(model, mechanism=_Expectation(model, outcomes))
    models = Models((expectation, expectation), held={})
    if has_structure:
        models = models.with_structures(players)
    return TwoWays(players, (models, models))


@dataclass(frozen=True)
class _Expectation:
    """The mean of the two snapshots' expectations. It has the `Mechanism` protocol."""

    model: GuardedModel
    outcomes: OutcomeModels

    @property
    def name(self) -> str:
        return self.model.mechanism.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.model.mechanism.inputs, *self._corrected_inputs]))

    @property
    def levels(self) -> Mapping[str, Levels]:
        return self.model.mechanism.levels

    @property
    def _corrected_inputs(self) -> list[str]:
        return [levelling.column for levelling in self.outcomes.layout.levellings]

    @property
    def _coefficients(self) -> Floats:
        """(corrections of both snapshots, width)."""
        return np.concatenate(self.outcomes.coefficients)

    def predict(self, frame: pd.DataFrame) -> Floats:
        outputs = self.model.predict(frame[list(self.model.mechanism.inputs)])
        terms = self.outcomes.layout.terms(frame, self._coefficients.T)
        corrections = self._coefficients[:, [CONSTANT]] + terms.sum(axis=0).T
        return _mean_expectation(self.outcomes, outputs, corrections)

    def structure(self) -> Structure:
        """The model's own structure, with one more margin for each correction."""
        structure = self.model.mechanism.structure()
        own_margins = 1 + max(summand.margin for summand in structure.summands)
        sources = tuple(frozenset([name]) for name in self._corrected_inputs)
        summands = list(structure.summands)
        for margin, coefficients in enumerate(self._coefficients, start=own_margins):
            encode = partial(self.outcomes.layout.terms, coefficients=coefficients)
            summands.append(Summand(Sum(coefficients[CONSTANT]), sources, encode, margin=margin))
        head = partial(_head, self.outcomes, structure.head or IDENTITY, own_margins)
        return Structure(tuple(summands), head)


def _head(outcomes: OutcomeModels, own_head: Head, own_margins: int, margins: Floats) -> Floats:
    """The expectation, from the model's `own_margins` and then both snapshots' corrections."""
    outputs = own_head(margins[:own_margins])
    return _mean_expectation(outcomes, outputs, margins[own_margins:])


def _mean_expectation(outcomes: OutcomeModels, outputs: Floats, corrections: Floats) -> Floats:
    """`corrections` has a row for each of the background's, and then of the foreground's."""
    expected = outcomes.expectation(outputs)
    of_bg, of_fg = np.split(corrections, 2)
    return (expected(of_bg) + expected(of_fg)) / 2
