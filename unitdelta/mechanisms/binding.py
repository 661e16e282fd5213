"""Bind a loaded model to the snapshots' columns, which makes it a mechanism.

Reading the snapshots settles each column to one type and spelling. Binding finds the way back to
the form that the model was trained on, and warns where that cannot be known.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Levels, Mechanism, is_labels
from unitdelta.mechanisms.expression import Expression
from unitdelta.mechanisms.expression_types import ranked_against_text
from unitdelta.mechanisms.input_checks import (
    InputColumn,
    check_unlisted_categories,
    warn_of_lost_spaces,
    warn_of_missing_marker,
    warn_of_mixed_time_zones,
)
from unitdelta.mechanisms.input_order import depends_on_order
from unitdelta.mechanisms.loading import LoadedModel, ModelColumns, Reads
from unitdelta.mechanisms.offset import OffsetModel, Offsets
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.placing import place_lists
from unitdelta.mechanisms.spelling import Spelling, Spellings, choose_spellings
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.snapshots.originals import restorers
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.value_labels import refuse_alphabetical_order

# The made-up rows on which spellings and orders are tried, and where their numbers come from.
_SAMPLE_ROWS = 64
_ROWS_READ_FOR_SAMPLE = 2000
# The distinct values by which a level list is placed, and where they are looked for.
_MOST_VALUES_FOR_PLACING = 1000
_ROWS_READ_FOR_PLACING = 100_000

_MOST_NAMES_SHOWN = 12


def columns_read(named: Reads, inputs: Sequence[str], frame: pd.DataFrame) -> ModelColumns:
    """The columns that a model reads in the snapshot `frame`.

    Those are the ones that it has `named`. If that is None, they are all of the run's `inputs` that
    the snapshot has.
    """
    if named is not None:
        return named
    return tuple(name for name in inputs if name in frame)


def bind(
    model: LoadedModel,
    columns: ModelColumns,
    data: Partitions,
    declared: Collection[str],
    notes: Notes,
    *,
    order_guessed: bool = False,
) -> Mechanism:
    """Make the mechanism that gives the model each of its `columns` as it was trained on it.

    `declared` are the columns that the user said are labels. `order_guessed` says that neither the
    model nor the user gave the order of `columns`.

    A spelling is the form in which a column is handed over, such as the text 007 or the number 7.
    Where the files leave that open, it is found by trying the model on made-up rows.
    """
    if model.is_expression:
        return _bind_expression(model, columns, data)

    inputs = {name: InputColumn.of(name, data) for name in columns if name}
    if model.estimator.lost_missing_marker:
        for column in inputs.values():
            warn_of_missing_marker(model.name, column, notes)
    for name in model.columns_at(columns, model.estimator.categories_without_levels):
        check_unlisted_categories(model.name, inputs[name], notes)
    # LightGBM keeps the levels of its categorical inputs, but not which inputs those were.
    if model.estimator.level_lists:
        placed = _place_level_lists(model, columns, inputs)
        model = replace(model, bind=partial(model.bind, placed=placed))

    candidates = _candidate_spellings(model, columns, inputs, declared)
    sample = pd.DataFrame({name: _sample_values(column) for name, column in inputs.items()})
    spellings = choose_spellings(partial(_bind_as, model, columns), candidates, sample, notes)
    if order_guessed:
        _warn_if_order_matters(model, spellings, sample, notes)

    mechanism = _bind_as(model, columns, spellings)
    for column in inputs.values():
        warn_of_lost_spaces(mechanism, column, notes)
        warn_of_mixed_time_zones(model.name, column, notes)
    return mechanism


def _bind_expression(model: LoadedModel, columns: ModelColumns, data: Partitions) -> Expression:
    """Bind an `expr:` model, which takes the columns as they are, and check its types."""
    expression = model.bind(columns, {})
    assert isinstance(expression, Expression)
    expression.check(data.frames)
    ranked_columns = [expression.columns[name] for name in ranked_against_text(expression.tree)]
    refuse_alphabetical_order(data.sources, ranked_columns)
    return expression


def _bind_as(model: LoadedModel, columns: ModelColumns, spellings: Spellings) -> Mechanism:
    """The mechanism that hands the model these columns, in this order and these spellings."""
    originals = {name: restore for name, restore in spellings.items() if restore is not None}
    return model.bind(columns, originals)


def _place_level_lists(
    model: LoadedModel, columns: ModelColumns, inputs: Mapping[str, InputColumn]
) -> dict[int, Levels]:
    """Work out which input each of the model's unnamed lists of levels belongs to.

    Returns the lists by their inputs' positions. The candidates are the estimator's `slots`: the
    inputs that held only whole numbers from 0 up in training, as the codes of levels do.
    """
    estimator = model.estimator
    values_by_position = {}
    for slot in estimator.slots:
        (name,) = model.columns_at(columns, [slot.position])
        values_by_position[slot.position] = _distinct_values(inputs[name])
    return place_lists(estimator.level_lists, estimator.slots, values_by_position)


def _distinct_values(column: InputColumn) -> pd.Series:
    """The column's first distinct values, over all the snapshots."""
    per_snapshot = []
    for values in column.values:
        if is_labels(values):  # labels are cheap to make distinct, so all rows are read
            per_snapshot.append(values.drop_duplicates())
        else:
            per_snapshot.append(values.head(_ROWS_READ_FOR_PLACING))
    distinct = pd.concat(per_snapshot).drop_duplicates()
    return distinct.head(_MOST_VALUES_FOR_PLACING)


def _candidate_spellings(
    model: LoadedModel,
    columns: ModelColumns,
    inputs: Mapping[str, InputColumn],
    declared: Collection[str],
) -> dict[str, list[Spelling]]:
    """Per column, the forms in which the model may have been trained on it, likeliest first.

    A CSV's 007 may have been text or the number 7. `declared` are the columns that the user said
    are labels.
    """
    text_columns = {*declared, *model.columns_at(columns, model.estimator.text_inputs)}
    # Only users' own code may take numbers for levels, and so care how a number is spelled.
    # A model without an `output` is a plain function.
    is_users_code = model.output is None or model.estimator.runs_users_code
    candidates = {}
    for name, column in inputs.items():
        candidates[name] = restorers(
            name,
            column.values,
            column.sources,
            as_text=name in text_columns,
            read_by_users_code=is_users_code,
        )
    return candidates


def _sample_values(column: InputColumn) -> pd.Categorical | np.ndarray:
    """A made-up column of _SAMPLE_ROWS rows, which cycles through the distinct values."""
    first = column.values[0]
    distinct: pd.Categorical | np.ndarray
    if is_labels(first):
        distinct = pd.Categorical(first.cat.categories, dtype=first.dtype)
    else:
        first_rows = [values.to_numpy()[:_ROWS_READ_FOR_SAMPLE] for values in column.values]
        distinct = pd.unique(np.concatenate(first_rows))
    return distinct[np.arange(_SAMPLE_ROWS) % len(distinct)]


def _warn_if_order_matters(
    model: LoadedModel, spellings: Spellings, sample: pd.DataFrame, notes: Notes
) -> None:
    """Warn if the model reads by position, since the file's order may not be that of training."""
    bind_in_order = partial(_bind_as, model, spellings=spellings)
    if depends_on_order(bind_in_order, sample):
        order = listing(sample.columns, _MOST_NAMES_SHOWN)
        notes.warn(
            f"The model {model.name} reads its inputs by position, and gets them in the file's "
            f"order: {order}. Repeat --input in the order used for training."
        )


def bind_with_offsets(
    model: LoadedModel,
    offsets: Offsets,
    bind_columns: Callable[[LoadedModel], Mechanism],
    notes: Notes,
) -> Mechanism:
    """Bind the model by `bind_columns`, with --offset and --exposure added to its margin."""
    estimator = model.estimator
    if not offsets.columns:
        if estimator.fitted_with:
            notes.warn(
                f"The model {model.name} was fitted with an {estimator.fitted_with}, and its "
                "predictions are made without one. "
                f"Name that column with --{estimator.fitted_with}."
            )
        return bind_columns(model)

    output = _output_that_takes_offsets(model, offsets)
    # The offsets belong to the margin that was fitted, which in a binary model is that of its
    # second class. To explain the first class, OffsetModel turns the result round afterwards.
    explains_first_class = output.class_position == 0
    margin_column = 1 if explains_first_class else output.class_position
    margin_output = replace(output, margin=True, offset=True, class_position=margin_column)
    margin_model = replace(model, bind=partial(Trained, model.name, estimator, margin_output))
    return OffsetModel(
        margin=bind_columns(margin_model),
        offsets=offsets,
        head=estimator.inverse_link if output.linked else None,
        link=output.link or "",
        opposite=explains_first_class,
    )


def _output_that_takes_offsets(model: LoadedModel, offsets: Offsets) -> Output:
    """The model's output. It is an error if it has no margin to which these can be added."""
    output = model.output
    if output is None or not _has_single_margin(model, output):
        raise UnitdeltaError(
            f"The model {model.name} has no single margin to add an offset or exposure to.",
            "Drop that option, and give a function that applies the column itself.",
        )
    if offsets.exposure and output.link != "log":
        raise UnitdeltaError(
            f"--exposure needs a log link, which the model {model.name} does not have.",
            "Use --offset.",
        )
    return output


def _has_single_margin(model: LoadedModel, output: Output) -> bool:
    """Whether the output is one margin, or follows from one by a known function."""
    # Without a link there is no margin, and a softmax has one for each class.
    if output.link in (None, "softmax"):
        return False
    return output.margin or model.estimator.inverse_link is not None
