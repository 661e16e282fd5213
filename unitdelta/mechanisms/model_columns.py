"""Match the inputs of a loaded model to the columns in a snapshot's header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.loading import LoadedModel, ModelColumns, Reads
from unitdelta.options import ColumnOptions
from unitdelta.snapshots import column_choice
from unitdelta.snapshots.names import find, fold
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class InputChoice:
    """What --input and --ignore name, as the snapshots spell it."""

    given: Sequence[str]  # in the user's order, less any that are ignored
    ignored: Sequence[str]

    @classmethod
    def of(cls, options: ColumnOptions, sources: Sequence[Source]) -> "InputChoice":
        """Look up the two options' columns, each of which some snapshot must have."""
        given = [column_choice.require_any(name, sources, "--input") for name in options.input]
        ignored = [column_choice.require_any(name, sources, "--ignore") for name in options.ignore]
        if len(set(given)) < len(given):
            raise UnitdeltaError("--input names a column twice.", "List each once.")
        return cls([name for name in given if name not in ignored], ignored)

    def leaves_out(self, column: str) -> bool:
        """Whether the user ruled this column out, by --ignore or by an --input without it."""
        if column in self.ignored:
            return True
        return bool(self.given) and column not in self.given


def match_columns(model: LoadedModel, source: Source, choice: InputChoice) -> Reads:
    """The source's columns that the model reads, in the order of its own inputs.

    None if neither the model nor --input names any.
    """
    if model.names is None:
        return _columns_by_position(model, source, choice)
    columns = _columns_by_name(model, model.names, source)
    left_out = [column for column in columns if column and choice.leaves_out(column)]
    if left_out:
        raise UnitdeltaError(
            f"The model {model.name} reads {listing(left_out)}, "
            "which --input or --ignore leaves out.",
            "Drop those options: this model names its own inputs.",
        )
    return columns


def _columns_by_position(model: LoadedModel, source: Source, choice: InputChoice) -> Reads:
    """The columns of --input that the source has, which must be as many as the model takes."""
    columns = tuple(name for name in choice.given if name in source.positions)
    width = model.estimator.width
    if width is not None and width != len(columns):
        raise UnitdeltaError(
            f"The model {model.name} was fitted on an array of {counted(width, 'column')} "
            f"without names, and --input names {len(columns)} in {source.name}.",
            "Repeat --input for each of its columns, in the order used for training.",
        )
    return columns or None


def _columns_by_name(
    model: LoadedModel, input_names: tuple[str, ...], source: Source
) -> ModelColumns:
    """The column for each input. The source may lack one only if the model has a default for it."""
    with_default = model.columns_at(input_names, model.estimator.defaults)
    columns = []
    for name in input_names:
        column = find(name, source.header) or _column_renamed_to(name, source)
        if column is None and name not in with_default:
            column = column_choice.require(name, [source], f"the model {model.name}")
        columns.append(column)
    return tuple(columns)


def _column_renamed_to(name: str, source: Source) -> str | None:
    """The one column that a library would have given this name, if there is exactly one."""
    matches = [column for column in source.header if fold(name) in _renamings(column)]
    return matches[0] if len(matches) == 1 else None


def _renamings(column: str) -> tuple[str, ...]:
    """What libraries make of a column's name, ignoring case.

    LightGBM puts an underscore for each space. ONNX exporters do so for any punctuation, and
    before a leading digit.
    """
    by_lightgbm = fold(column).replace(" ", "_")
    by_onnx = re.sub(r"[^\w+]|^(?=\d)", "_", fold(column))
    return by_lightgbm, by_onnx
