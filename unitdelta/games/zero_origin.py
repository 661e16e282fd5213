"""The reference of --origin zero: every number at 0, and every category at its levels' mean."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.base import Models
from unitdelta.mechanisms.base import Summand, is_labels
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.mechanisms.levels import level_codes
from unitdelta.snapshots.pairing import take


def terms_at_zero(models: Models, sample: pd.DataFrame) -> list[Floats]:
    """Per summand, each term's value at 0, or its plain mean over a category's levels.

    `sample` gives the columns' types and levels.
    """
    references = []
    for model, owned in zip(models.distinct, models.structures, strict=True):
        for summand in owned.structure.summands:
            references.append(_summand_at_zero(summand, model, sample))
    return references


def _summand_at_zero(summand: Summand, model: GuardedModel, sample: pd.DataFrame) -> Floats:
    """(terms,): the value of each of the summand's terms where its columns are at their origin.

    A number's origin is 0. A category has all its levels for origins, so a term gets its mean over
    every combination of those.
    """
    values = np.empty(len(summand.sources))
    # Terms that are made from the same columns are worked out together.
    for columns in set(summand.sources):
        origins = {name: _origins(model, sample[name]) for name in sorted(columns)}
        all_terms = model.attempt(summand.encode, _every_combination(origins, sample))
        # `all_terms` is (terms, combinations).
        of_these_columns = [sources == columns for sources in summand.sources]
        means = all_terms[of_these_columns].mean(axis=1)
        if not np.isfinite(means).all():
            raise UnitdeltaError(
                f"--origin zero needs each term's value at 0, and {listing(origins)} has none.",
                "Use --origin average.",
            )
        values[of_these_columns] = means
    return values


def _every_combination(
    choices: Mapping[str, Sequence[object]], sample: pd.DataFrame
) -> pd.DataFrame:
    """A row for each combination of the columns' choices, and otherwise like the sample's first."""
    combinations = list(product(*choices.values()))
    rows = take(sample, np.zeros(len(combinations), dtype=int))
    for position, name in enumerate(choices):
        values = [combination[position] for combination in combinations]
        rows[name] = pd.Series(values, dtype=sample[name].dtype)
    return rows


def _origins(model: GuardedModel, column: pd.Series) -> list[object]:
    """The values that stand for a column's origin: 0 or False, or all levels of a category."""
    name = str(column.name)
    known_levels = _known_levels(model)
    if is_labels(column):
        levels = pd.Series(column.cat.categories)
        usable = known_levels.get(name) or model.accepts.get(name)
        if usable is None:  # the model is not known to refuse any level
            return levels.tolist()
        is_usable = level_codes(levels, usable) >= 0
        return levels[is_usable].tolist()

    is_flag = column.dtype.kind == "b"
    if name in known_levels and not is_flag:  # numbers that the model takes as a category
        return list(known_levels[name])
    zero = np.zeros(1, column.dtype)[0]
    return [zero]


def _known_levels(model: GuardedModel) -> Mapping[str, tuple[object, ...]]:
    """The levels of each input that the model is known to take as a category."""
    design = getattr(model.mechanism, "design", None)  # only a linear fit has one
    if design:
        return {factor.name: factor.levels for factor in design.level_factors}
    return model.mechanism.levels
