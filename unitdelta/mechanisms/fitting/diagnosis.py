"""A linear fit's report, and the warnings for coefficients that mean nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import counted, listing
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.least_squares import System, average_unseen_levels
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import label_of

_INFLATED = 500  # how many times other causes' columns may multiply a slope's variance
_NARROW = 0.1  # a snapshot's spread in a column, against that of all snapshots


@dataclass(frozen=True)
class Estimate:
    """One snapshot's solved fit."""

    system: System
    coefficients: Floats
    r2: float
    r2_kind: str
    variance: float  # of the noise, which scales the coefficients' covariance
    separated: bool = False


def diagnose(
    name: str,
    design: Design,
    moments: Moments,
    estimate: Estimate,
    scale: Floats,
    owner: Mapping[str, int],
    notes: Notes,
) -> dict[str, Any]:
    system = estimate.system
    centred = system if design.intercept or not design.factors else System.of(moments, scale, True)
    collinear = collinear_inputs(design, centred.null) if moments.rows > system.rank else []
    for factor, counts in zip(design.factors, moments.level_weights, strict=True):
        if unseen := [label_of(v) for v, n in zip(factor.levels, counts, strict=True) if not n]:
            notes.warn(
                f"{name} has no usable row with {listing(unseen)} in {factor.name}, "
                "so its fit scores that as its average level."
            )
            if factor.name in collinear:
                notes.warn(
                    f"Since {factor.name} is collinear with other inputs, units with such a level "
                    "get large contributions that are arbitrary. Keep one of them with --ignore."
                )
    terms = zip(design.terms, design.spans, strict=True)
    if idle := [":".join(t.sources) for t, span in terms if not system.live[span].any()]:
        notes.warn(f"Constant in {name}, and so without effect in its fit: {listing(idle)}.")
    if moments.rows <= system.rank:
        notes.warn(
            f"{name} has only {counted(moments.rows, 'usable row')}, which its fit "
            "reproduces exactly. The coefficients say nothing beyond those rows."
        )
    elif collinear:
        grouped = len({owner.get(name, name) for name in collinear}) == 1
        notes.warn(
            "Exactly collinear, so the fit shares their effect evenly: "
            f"{listing(collinear, 12)}."
            + ("" if grouped else " Use --group to count them as one cause.")
        )
    else:
        _warn_of_wild_slopes(name, design, estimate, scale, owner, notes)
    if estimate.separated:
        notes.warn(
            f"In {name} the inputs predict some rows' class with certainty, "
            "so the logit's log-odds there are arbitrarily large."
        )
    labels = ["(intercept)", *(label for term in design.terms for label in term.labels)]
    errors = np.sqrt(estimate.variance * (system.root() ** 2).sum(axis=1))
    shown = slice(0 if design.intercept else 1, None)
    coefficients = average_unseen_levels(design, moments, estimate.coefficients)
    return {
        "snapshot": name,
        "rows": moments.rows,
        "r2": estimate.r2,
        "r2_kind": estimate.r2_kind,
        "coefficients": dict(zip(labels[shown], coefficients[shown].tolist(), strict=True)),
        "standard_errors": dict(zip(labels[shown], errors[shown].tolist(), strict=True)),
    }


def _warn_of_wild_slopes(
    name: str,
    design: Design,
    estimate: Estimate,
    scale: Floats,
    owner: Mapping[str, int],
    notes: Notes,
) -> None:
    """Slopes that the data hardly determine, and that other rows then multiply."""
    system = estimate.system
    rows = system.moments.factor[int(design.intercept) :]
    X, variances = rows[:, 1:-1], (system.basis**2).sum(axis=1)
    squares = (X**2).sum(axis=0)
    causes = [{owner.get(source, source) for source in term.sources} for term in design.terms]
    target = np.sqrt((rows[:, -1] ** 2).sum() / system.moments.weight)
    target = 1 if estimate.r2_kind == "McFadden" else target
    tangled: list[str] = []
    narrow: list[str] = []
    for term, span, own in zip(design.terms, design.spans, causes, strict=True):
        for column in range(span.start, span.stop) if not term.levels else ():
            spread = np.sqrt(squares[column] / system.moments.weight)
            reach = np.sqrt(estimate.variance * variances[column]) * scale[column]
            if 0 < spread < _NARROW * scale[column] and reach > target / 2:
                narrow += term.sources
            elif variances[column] * squares[column] > _INFLATED:
                # A column and its own square may well be entangled: they are one cause.
                kin = [s for s, other in zip(design.spans, causes, strict=True) if own & other]
                others = X[:, np.setdiff1d(np.r_[tuple(kin)], column)]
                others = others / np.maximum(np.linalg.norm(others, axis=0), 1e-300)
                left = X[:, column] - others @ np.linalg.lstsq(others, X[:, column], rcond=None)[0]
                tangled += term.sources * bool(variances[column] * (left @ left) > _INFLATED)
    if tangled := list(dict.fromkeys(tangled)):
        notes.warn(
            f"Nearly collinear, so their separate contributions are large and arbitrary: "
            f"{listing(tangled, 12)}. Keep one with --ignore, or join them with --group."
        )
    if narrow:
        notes.warn(
            f"Almost constant in {name}, but not in the other snapshot: "
            f"{listing(dict.fromkeys(narrow))}. Its slope there is noise, and makes the mechanism "
            "arbitrarily large. Use --ignore, or --order to choose which fit scores the change."
        )


def collinear_inputs(design: Design, null: Floats) -> list[str]:
    """The inputs in exact dependencies, other than those that every term has with its own parts."""
    if not null.shape[1]:
        return []
    sources = [set(term.sources) for term in design.terms]
    owner = np.repeat(np.arange(len(sources)), [span.stop - span.start for span in design.spans])
    harmless = [np.zeros((0, null.shape[1]))]
    for family in {frozenset(names) for names in sources}:
        outside = ~np.array([names <= family for names in sources])[owner]
        if abs(null[~outside]).max() > 1e-6:
            leaks, combinations = np.linalg.eigh(null[outside].T @ null[outside])
            harmless.append(combinations.T[leaks < 1e-10])
    spanned = np.vstack(harmless)
    left = null - null @ np.linalg.pinv(spanned, 1e-6) @ spanned if len(spanned) else null
    involved = np.unique(owner[np.linalg.norm(left, axis=1) > 1e-5])
    return [name for name in design.inputs if any(name in sources[term] for term in involved)]
