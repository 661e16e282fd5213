"""Read the levels that the pipeline steps of category_encoders and optbinning were fitted on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from unitdelta.mechanisms.libraries.type_aliases import Level, Levels

if TYPE_CHECKING:
    from optbinning import BinningProcess, OptimalBinning

# Any encoder from category_encoders. What it keeps, and under which name, differs by class.
CategoryEncoder: TypeAlias = Any


class ColumnMapping(TypedDict):
    """How an encoder from category_encoders encodes one column."""

    col: str
    mapping: object  # a Series, DataFrame or dict, by level


def column_mappings(encoder: CategoryEncoder) -> list[ColumnMapping]:
    """The encoder's mapping of each column, if it keeps those in a list."""
    mappings = getattr(encoder, "mapping", None)
    return mappings if isinstance(mappings, list) else []


def category_encoder_levels(encoder: CategoryEncoder) -> dict[int, Levels]:
    """The levels of the columns that it encodes, by their positions among its inputs."""
    mappings = _mappings_by_column(encoder)
    levels = {}
    for position, name in enumerate(encoder.feature_names_in_):
        mapping = mappings.get(name)
        if isinstance(mapping, dict):
            mapping = pd.Series(mapping)
        if isinstance(mapping, pd.Series | pd.DataFrame):
            levels[position] = tuple(level for level in mapping.index if not pd.isna(level))
    return levels


def _mappings_by_column(encoder: CategoryEncoder) -> dict[str, object]:
    """The first mapping that each column goes through, which is keyed by its own levels."""
    # Most of these encoders first number the levels, with an OrdinalEncoder.
    first_stage = getattr(encoder, "ordinal_encoder", None) or encoder
    if isinstance(getattr(first_stage, "mapping", None), dict):
        return first_stage.mapping
    return {entry["col"]: entry["mapping"] for entry in column_mappings(first_stage)}


def binned_levels(process: BinningProcess) -> dict[int, Levels]:
    """The levels of the categorical variables that it selects, by their positions."""
    levels = {}
    for position in process.get_support(indices=True):
        binning = process.get_binned_variable(process.variable_names[position])
        if getattr(binning, "dtype", None) == "categorical":
            levels[int(position)] = _levels_in_bins(binning)
    return levels


def _levels_in_bins(binning: OptimalBinning) -> Levels:
    """The distinct levels in a categorical variable's bins, and then its special codes."""
    special_codes = binning.special_codes
    special_bins = special_codes.values() if isinstance(special_codes, dict) else [special_codes]
    bins = list(binning.splits)
    bins += [codes for codes in special_bins if codes is not None]
    levels: list[Level] = []
    for bin_levels in bins:
        levels.extend(np.ravel(np.array(bin_levels, dtype=object)))
    return tuple(dict.fromkeys(levels))
