"""Some units of one status, with all that the run has worked out about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints, Objects
from unitdelta.figures.amounts import Amounts
from unitdelta.figures.weighting import UnitWeights
from unitdelta.findings.shared.cause_sums import CauseSums
from unitdelta.findings.shared.replicate_sums import ReplicateSums
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import Grouping
from unitdelta.snapshots.bins import Bins
from unitdelta.snapshots.pairing import Pair, id_text, take
from unitdelta.solvers.margin_gap import MarginGap

STATUSES = ("attributed", "entered", "left", "skipped")

# Calls the model of one side on some units' rows of a side: predict(model_side, row_side, units).
Predict: TypeAlias = Callable[[int, int, Pair], Floats]


@dataclass(frozen=True)
class Intervals:
    """What the bootstrap's replicates leave behind of a chunk."""

    low: Floats  # (causes, units)
    high: Floats
    sums: ReplicateSums  # per segment


@dataclass(frozen=True)
class Retrained:
    """The same units in the game from one side's model to a noise model, which repeats it."""

    side: int
    causes: Mapping[str, Floats]
    predict: Predict | None


@dataclass(frozen=True)
class Chunk:
    """What every finding is measured from. Each array has an entry per unit."""

    schema: Schema
    status: str  # one of STATUSES, or "unpriced" for units that have an amount and never a weight
    rows: Pair
    weights: UnitWeights
    outputs: tuple[Floats, Floats]  # the background's and the foreground's; NaN where there is none
    observed: tuple[Floats, Floats] | None = None  # the target, likewise
    skip_reasons: Objects | None = None
    # Gives each row's real outcome. Unlike `observed`, that need not be on the outputs' scale.
    outcomes_in: Callable[[pd.DataFrame], Floats] | None = None

    # Only attributed units have the rest.
    causes: Mapping[str, Floats] = field(default_factory=dict)  # each row of the summary, by name
    errors: Floats | None = None  # (players, units): standard errors, if any unit was sampled
    sampled: int = 0  # how many were
    intervals: Intervals | None = None
    noise: Sequence[Retrained] = ()
    # With --detail: frames of rows, each with the old and the new model's SHAP values for them, as
    # (inputs, rows); and per input, the column that is cut into bins, with those bins.
    responses: Sequence[tuple[pd.DataFrame, Floats, Floats]] = ()
    bins: Mapping[str, tuple[str, Bins]] = field(default_factory=dict)
    # With --detail: works out the gap between the two models at the foreground's rows.
    margin_gap: Callable[[], MarginGap] | None = None
    predict: Predict | None = None  # None in a game that has no such two models

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def attributed(self) -> bool:
        return self.status == "attributed"

    def retrainings_of(self, side: int) -> list[Retrained]:
        """What the noise models of one side's model give."""
        return [retrained for retrained in self.noise if retrained.side == side]

    def ids_of(self, units: Ints) -> list[str]:
        """The ids of the units at these positions, as text."""
        return id_text(take(self.rows.ids, units))

    @cached_property
    def fg_outcomes(self) -> Floats:
        """The real outcomes in the foreground, of units that are in it, in a run that has any."""
        assert self.outcomes_in is not None
        return self.outcomes_in(self.rows.fg)

    @property
    def bg_outcomes(self) -> Floats:
        """The same in the background."""
        assert self.outcomes_in is not None
        return self.fg_outcomes if self.schema.same_rows else self.outcomes_in(self.rows.bg)

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping(self.rows.segments)

    @cached_property
    def cause_sums(self) -> CauseSums:
        """Each cause's sums per segment, which the summary and the segments share."""
        return CauseSums.of(self)

    @cached_property
    def amounts(self) -> Amounts:
        """What these units add to each snapshot's figure."""
        names = self.schema.causes.bridged
        if self.attributed:
            causes = [self.causes[name] for name in names]
        else:
            causes = [np.zeros(len(self))] * len(names)
        # The figure is of the observed target if the run has one, and otherwise of the output.
        values = np.array(self.observed or self.outputs)
        return Amounts.of(self.schema.figure, self.status, self.rows, values, self.weights, causes)
