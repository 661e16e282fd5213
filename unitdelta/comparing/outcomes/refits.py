"""How other rows might have turned the outcome models out, which gives the effects' intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.level_rows import LevelRows
from unitdelta.comparing.outcomes.models import Expected, OutcomeModels
from unitdelta.comparing.rows import Rows
from unitdelta.snapshots.ids import chances

_DRAWS = 40  # of the coefficients' errors, each of which is taken in four variants
_ROWS = 2_000  # of each snapshot

# Gives (..., rows), from some rows, their expectations, and coefficients like the outcome models'.
AtRows: TypeAlias = Callable[[LevelRows, Expected, Floats], Floats]


@dataclass(frozen=True)
class Refits:
    """The coefficients with errors like those of their fits, and a few rows to try them on."""

    fitted: Floats  # (snapshots, corrections, width)
    refitted: Sequence[Floats]
    samples: Sequence[LevelRows]  # per snapshot
    expectations: Sequence[Expected]  # of those rows

    @classmethod
    def of(cls, outcomes: OutcomeModels, snapshots: Sequence[Rows], seed: int) -> "Refits":
        fitted = outcomes.coefficients
        noise = np.array([[terms.noise for terms in snapshot] for snapshot in outcomes.terms])
        rng = np.random.default_rng(seed)
        refitted = []
        for _ in range(_DRAWS):
            draws = rng.standard_normal(fitted.shape)
            # With the snapshots' draws swapped too, the errors of two equal snapshots cancel.
            for variant in (draws, -draws, draws[::-1], -draws[::-1]):
                refitted.append(fitted + np.einsum("scij,scj->sci", noise, variant))

        samples = [rows.take(chances(rows.keys, seed) * len(rows) < _ROWS) for rows in snapshots]
        levels = [outcomes.layout.level_rows(rows) for rows in samples]
        expectations = [outcomes.expectation(rows.values) for rows in samples]
        return cls(fitted, refitted, levels, expectations)

    def errors(self, at_rows: AtRows) -> Floats:
        """(refits, snapshots, ...): how far each refit moves something's mean in each snapshot."""

        def means(coefficients: Floats) -> Floats:
            per_snapshot = []
            for sample, expected in zip(self.samples, self.expectations, strict=True):
                values = at_rows(sample, expected, coefficients)
                per_snapshot.append(np.average(values, axis=-1, weights=sample.rows.weights))
            return np.array(per_snapshot)

        refitted_means = np.array([means(coefficients) for coefficients in self.refitted])
        return refitted_means - means(self.fitted)

    def variance_of_inputs(self) -> float:
        """What the fits' errors add to the variance of all the inputs' effect together."""
        errors = self.errors(_mean_expectation)
        return float((errors[:, FG] - errors[:, BG]).var())


def _mean_expectation(sample: LevelRows, expected: Expected, coefficients: Floats) -> Floats:
    """Each row's expectation, averaged over the two snapshots' outcome models."""
    return np.mean([expected(sample.times(own.T).T) for own in coefficients], axis=0)
