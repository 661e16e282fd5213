"""A linear fit's report, and the warnings for coefficients that mean nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import counted, listing
from unitdelta.mechanisms.fitting.base import FitReport
from unitdelta.mechanisms.fitting.collinearity import causes_of, collinear_inputs, wild_slopes
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.least_squares import (
    Estimate,
    LeastSquares,
    average_unseen_levels,
)
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import label_of

_MOST_INPUTS_NAMED = 12


@dataclass(frozen=True)
class Diagnosis:
    """One snapshot's linear fit, with all that is needed to judge it."""

    name: str
    design: Design
    moments: Moments  # of the rows themselves, without a logit's reweighting
    estimate: Estimate
    scale: Floats  # each column's spread over all snapshots
    group_of: Mapping[str, int]  # each grouped input's --group

    def report(self) -> FitReport:
        """Describe the fit for run.json."""
        estimate = self.estimate
        coefficients = average_unseen_levels(self.design, self.moments, estimate.coefficients)
        # Each coefficient's variance, if the noise had a variance of 1.
        variances_per_noise = (estimate.problem.inverse_root() ** 2).sum(axis=1)
        standard_errors = np.sqrt(estimate.noise_variance * variances_per_noise)
        return {
            "snapshot": self.name,
            "rows": self.moments.rows,
            "r2": estimate.r2,
            "r2_kind": estimate.r2_kind,
            "coefficients": self._by_label(coefficients),
            "standard_errors": self._by_label(standard_errors),
        }

    def warn(self, notes: Notes) -> None:
        """Warn of every way in which the data leave the coefficients arbitrary."""
        # With no more rows than free coefficients, any columns are collinear, so naming them would
        # say nothing.
        reproduces_rows = self.moments.rows <= self.estimate.problem.rank
        collinear = [] if reproduces_rows else self._collinear_inputs()
        self._warn_of_unseen_levels(collinear, notes)
        self._warn_of_constant_terms(notes)
        if reproduces_rows:
            notes.warn(
                f"{self.name} has only {counted(self.moments.rows, 'usable row')}, which its fit "
                "reproduces exactly. The coefficients say nothing beyond those rows."
            )
        elif collinear:
            self._warn_of_exact_collinearity(collinear, notes)
        else:
            self._warn_of_wild_slopes(notes)
        if self.estimate.separated:
            notes.warn(
                f"In {self.name} the inputs predict some rows' class with certainty, "
                "so the logit's log-odds there are arbitrarily large."
            )

    def _by_label(self, per_coefficient: Floats) -> dict[str, float]:
        """Name a value per coefficient. The intercept's is left out if the design has none."""
        labels = ["(intercept)"]
        for term in self.design.terms:
            labels += term.labels
        first = 0 if self.design.intercept else 1
        return dict(zip(labels[first:], per_coefficient[first:].tolist(), strict=True))

    def _collinear_inputs(self) -> list[str]:
        """The inputs that depend exactly on others."""
        problem = self.estimate.problem
        if self.design.level_factors and not self.design.intercept:
            # Every factor's level columns add up to 1, so two factors would seem to depend on each
            # other. An intercept centres the columns, which takes that common sum away.
            problem = LeastSquares.of(self.moments, self.scale, intercept=True)
        return collinear_inputs(self.design, problem.null_space)

    def _warn_of_unseen_levels(self, collinear: Sequence[str], notes: Notes) -> None:
        """Warn of the levels that none of this fit's rows has.

        `collinear` are the inputs that depend exactly on others.
        """
        factors = self.design.level_factors
        for factor, weights in zip(factors, self.moments.level_weights, strict=True):
            unseen = [label_of(factor.levels[code]) for code in np.flatnonzero(weights == 0)]
            if not unseen:
                continue
            notes.warn(
                f"{self.name} has no usable row with {listing(unseen)} in {factor.name}, "
                "so its fit scores that as its average level."
            )
            if factor.name in collinear:
                notes.warn(
                    f"Since {factor.name} is collinear with other inputs, units with such a level "
                    "get large contributions that are arbitrary. Keep one of them with --ignore."
                )

    def _warn_of_constant_terms(self, notes: Notes) -> None:
        """Warn of the terms in which no column varies."""
        constant = []
        for term, span in zip(self.design.terms, self.design.spans, strict=True):
            if not self.estimate.problem.varies[span].any():
                constant.append(":".join(term.sources))
        if constant:
            notes.warn(
                f"Constant in {self.name}, and so without effect in its fit: {listing(constant)}."
            )

    def _warn_of_exact_collinearity(self, collinear: Sequence[str], notes: Notes) -> None:
        """Name these inputs, and suggest --group unless they are one cause already."""
        names = listing(collinear, _MOST_INPUTS_NAMED)
        message = f"Exactly collinear, so the fit shares their effect evenly: {names}."
        if len(causes_of(collinear, self.group_of)) > 1:
            message += " Use --group to count them as one cause."
        notes.warn(message)

    def _warn_of_wild_slopes(self, notes: Notes) -> None:
        """Warn of coefficients that the data hardly determine.

        They fit this snapshot's rows, but can give wild predictions for the other snapshot's.
        """
        wild = wild_slopes(self.design, self.estimate, self.scale, self.group_of)
        if wild.nearly_collinear:
            names = listing(wild.nearly_collinear, _MOST_INPUTS_NAMED)
            notes.warn(
                "Nearly collinear, so their separate contributions are large and arbitrary: "
                f"{names}. Keep one with --ignore, or join them with --group."
            )
        if wild.almost_constant:
            notes.warn(
                f"Almost constant in {self.name}, but not in the other snapshot: "
                f"{listing(wild.almost_constant)}. Its slope there is noise, and makes the "
                "mechanism arbitrarily large. Use --ignore, or --order to choose which fit scores "
                "the change."
            )
