"""Find the columns that identify a unit, and turn its id into the numbers that stand for it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.column_choice import require, shared_columns
from unitdelta.snapshots.labels import INTEGER, PLAIN_NUMBER, all_match, as_labels
from unitdelta.snapshots.names import find, fold, is_row_index
from unitdelta.snapshots.source import Source

ROW = "row"  # the id of rows that are paired by position, counted from 1

_ANY_NUMBER = r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"
_WHOLE_NUMBER = r"^-?\d+$"
_NEARLY_UNIQUE = 0.9  # the share of distinct values at which a column looks like an id
_FLOAT_BITS = 53  # of a hash's 64, as many as a float holds exactly


def choose_ids(
    given: Sequence[str], sources: Sequence[Source], taken: Sequence[str], notes: Notes
) -> tuple[str, ...]:
    """Choose the id columns: those `given` with --id, or else a guess. Empty means row order.

    `taken` are the columns that have another role, and so are no default id.
    """
    ids = named_ids(given, sources)
    if ids is None:
        ids = guess_ids(sources, taken, notes)
    if ids:
        if not given:
            notes.assume(f"id: {ids[0]}", f"--id {ids[0]}")
        return ids

    if not given:
        notes.assume("id: row order", f"--id {ROW}")
    _require_matching_positions(sources)
    if len(sources) > 1 and any(source.has_no_order for source in sources):
        notes.warn(
            "Rows are paired by position, but a query without ORDER BY gives them in any order."
        )
    if not given and len(sources) > 1:
        notes.warn(
            "There is no id column, so rows are paired by position. Check that, or use --id."
        )
    return ()


def _require_matching_positions(sources: Sequence[Source]) -> None:
    """Raise unless the sources have as many rows each, and those still stand in their places."""
    if len(sources) > 1 and any(source.has_lost_places for source in sources):
        raise UnitdeltaError(
            "There is no id column, and after the filter the rows cannot be paired by position.",
            "Name the column that identifies a unit with --id.",
        )
    if len({source.rows_before_filter for source in sources}) > 1:
        lengths = listing(f"{source.rows_before_filter:,} in {source.name}" for source in sources)
        raise UnitdeltaError(
            f"There is no id column, and the row counts differ: {lengths}.",
            "Name the column that identifies a unit with --id. "
            "If the rows are different ones, use `unitdelta compare`.",
        )


def named_ids(given: Sequence[str], sources: Sequence[Source]) -> tuple[str, ...] | None:
    """Give the id columns that names alone settle: those of --id, or else a column called id.

    The result is empty for pairing by position, and None if the names leave it in doubt.
    """
    # `--id row` asks for pairing by position, unless the files have a column of that name.
    if list(given) == [ROW] and not find(ROW, shared_columns(sources)):
        return ()
    if given:
        return tuple(dict.fromkeys(require(name, sources, "--id") for name in given))
    if any(find("id", source.header) for source in sources):
        return (require("id", sources, "--id"),)
    return None


def suffixed_ids(sources: Sequence[Source]) -> list[str]:
    """List the shared columns whose names end in _id."""
    return [name for name in shared_columns(sources) if fold(name).endswith("_id")]


def ids_of_single_file(source: Source, taken: Sequence[str], notes: Notes) -> tuple[str, ...]:
    """Choose the id of a file that is compared with itself. Empty means row order.

    Such an id only names the rows, so any unique column will do that is not a measurement.
    """
    first_column = [name for name in source.header[:1] if not is_row_index(name)]
    candidates = [find("id", source.header), *suffixed_ids([source]), *first_column]
    for name in filter(None, candidates):
        column = source.column_if_readable(name)
        if column is None:
            continue
        labels = as_labels(column)
        is_called_id = fold(name) == "id" or fold(name).endswith("_id")
        names_rows = is_called_id or not all_match(labels, PLAIN_NUMBER)
        if not names_rows or name in taken:
            continue
        is_unique = pc.count_distinct(labels).as_py() == source.rows
        if is_unique:
            notes.assume(f"id: {name}", f"--id {name}")
            return (name,)
    return ()


def guess_ids(sources: Sequence[Source], taken: Sequence[str], notes: Notes) -> tuple[str, ...]:
    """Guess the id: a column that ends in _id, or else the first column or a saved row index.

    `taken` are the columns that have another role. Empty means that nothing looks like an id.
    """
    suffixed = [name for name in suffixed_ids(sources) if name not in taken]
    if suffixed:
        return (_identifying_column(suffixed, sources),)

    free = [name for name in shared_columns(sources) if name not in taken]
    first_columns = [_first_column(source) for source in sources]
    candidates = dict.fromkeys([*first_columns, *filter(is_row_index, free)])
    for name in candidates:
        if name not in free:
            continue
        labels = _labels_if_like_ids(name, sources)
        if labels is None:
            continue
        if _mostly_shared(labels):
            _warn_of_weak_guess(name, labels, notes)
            return (name,)
        # A row index that does not match is passed over. A real column that does not match suggests
        # different units, which pairing by position would hide.
        if not is_row_index(name):
            raise UnitdeltaError(
                f"The first column, {name}, looks like an id, "
                "but the snapshots share few of its values.",
                f"Name the id with --id, or pair by position with --id {ROW}. "
                "If the rows are different ones, use `unitdelta compare`.",
            )
    return ()


def _identifying_column(candidates: Sequence[str], sources: Sequence[Source]) -> str:
    """Choose the only candidate, or the only one that has no duplicates. Otherwise raise."""
    if len(candidates) == 1:
        return candidates[0]  # if it repeats, the pairing will say where
    unique = []
    for name in candidates:
        shares = [_distinct_share(as_labels(source.column(name))) for source in sources]
        if min(shares) == 1:
            unique.append(name)
    if len(unique) == 1:
        return unique[0]
    fault = "each identify" if unique else "each have duplicates, so none identifies"
    raise UnitdeltaError(
        f"{listing(unique or candidates)} {fault} the units.",
        "Choose with --id; repeat it if a unit needs several columns.",
    )


def _first_column(source: Source) -> str:
    """Name the first column that is no saved row index, or give "" if there is none."""
    return next((name for name in source.header if not is_row_index(name)), "")


def _labels_if_like_ids(name: str, sources: Sequence[Source]) -> list[pa.ChunkedArray] | None:
    """Give a column's labels in each source, unless they are fractions or repeat too often."""
    columns = [source.column_if_readable(name) for source in sources]
    if any(column is None for column in columns):
        return None
    labels = [as_labels(column) for column in columns]
    if all_match(labels[0], _ANY_NUMBER) and not all_match(labels[0], _WHOLE_NUMBER):
        return None
    # With several sources a few repeats are let through, for the pairing to report. A single source
    # has only uniqueness to show that the column is an id.
    needed_share = _NEARLY_UNIQUE if len(sources) > 1 else 1
    if max(map(_distinct_share, labels)) < needed_share:
        return None
    return labels


def _distinct_share(labels: pa.ChunkedArray) -> float:
    """The number of distinct labels per row, which is 1 if none repeats or is missing."""
    return pc.count_distinct(labels).as_py() / len(labels)


def _mostly_shared(labels: Sequence[pa.ChunkedArray]) -> bool:
    """Whether the first two snapshots share labels for over half of the shortest one's rows."""
    first = labels[0]
    second = labels[1] if len(labels) > 1 else first
    shared_rows = pc.sum(pc.is_in(first, pc.unique(second))).as_py()
    return 2 * shared_rows > min(map(len, labels))


def _warn_of_weak_guess(name: str, labels: Sequence[pa.ChunkedArray], notes: Notes) -> None:
    """Warn if a guessed id may well be none. `labels` are its values in each snapshot."""
    is_paired = len(labels) > 1
    if is_row_index(name):
        if is_paired:
            notes.warn(f"Rows are paired by the saved row index {name}. Check that, or use --id.")
    elif not is_paired and all_match(labels[0], INTEGER):
        # With nothing to pair, being unique is weak evidence.
        notes.warn(
            f"The first column, {name}, is taken as the id, and so is no input. "
            f"Confirm that with --id '{name}', or use --id {ROW}."
        )


def joint_codes(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of two columns of codes from 0, as they first appear."""
    # One number per pair, with `first` as the high digit and `second` as the low one.
    pairs = first * (second.max(initial=0) + 1) + second
    codes, _ = pd.factorize(pairs)
    return codes


def hash_ids(ids: pd.DataFrame, id_space: int | None = None) -> Ints:
    """Give each unit a key: a pseudo-random number that no order or partition of rows changes.

    The same id gets another key in each `id_space`.
    """
    if id_space is not None:
        ids = ids.assign(**{"\0snapshot": id_space})  # a name that no user's column has
    return pd.util.hash_pandas_object(ids, index=False, categorize=False).to_numpy()


def chances(keys: Ints, *salt: int) -> Floats:
    """Give each key a number from 0 to 1, which is independent from one `salt` to another."""
    shift = np.random.SeedSequence(salt).generate_state(1, np.uint64)
    hashes = pd.util.hash_array(keys + shift)
    # Keep as many of the hash's 64 bits as a float holds exactly, and scale them to below 1.
    top_bits = hashes >> np.uint64(64 - _FLOAT_BITS)
    return top_bits * 2.0**-_FLOAT_BITS
