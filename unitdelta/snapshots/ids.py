"""Find the id columns, and read them so that the same unit has the same id in every file."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.cells import bad_cell
from unitdelta.snapshots.labels import INTEGER, PLAIN_NUMBER, all_match, as_labels, is_text
from unitdelta.snapshots.names import find, fold, is_row_index
from unitdelta.snapshots.roles import require, shared_columns
from unitdelta.snapshots.source import Source

ROW = "row"


def named_ids(given: Sequence[str], sources: Sequence[Source]) -> tuple[str, ...] | None:
    """The id columns that the names alone settle; none to pair by position; None if in doubt."""
    if list(given) == [ROW] and not find(ROW, shared_columns(sources)):
        return ()
    if given:
        return tuple(dict.fromkeys(require(name, sources, "--id") for name in given))
    if any(find("id", source.header) for source in sources):
        return (require("id", sources, "--id"),)
    return None


def suffixed_ids(sources: Sequence[Source]) -> list[str]:
    return [name for name in shared_columns(sources) if fold(name).endswith("_id")]


def choose_ids(
    given: Sequence[str], sources: Sequence[Source], taken: Sequence[str], notes: Notes
) -> tuple[str, ...]:
    """`taken` are the columns that have another role, and so are no default id."""
    ids = named_ids(given, sources)
    if ids is None:
        ids = _guess(sources, taken, notes)
    if not given:
        notes.assume(f"id: {ids[0] if ids else 'row order'}", f"--id {ids[0] if ids else ROW}")
    if not ids and len({source.rows for source in sources}) > 1:
        raise UnitdeltaError(
            "There is no id column, and the row counts differ: "
            f"{listing(f'{source.rows:,} in {source.name}' for source in sources)}.",
            "Name the column that identifies a unit with --id.",
        )
    if not ids and not given and len(sources) > 1:
        notes.warn(
            "There is no id column, so rows are paired by position. Check that, or use --id."
        )
    return ids


def own_ids(source: Source, taken: Sequence[str], notes: Notes) -> tuple[str, ...]:
    """Where a file is compared with itself, an id only names the rows, and any will do."""
    first = [name for name in source.header[:1] if not is_row_index(name)]
    for name in filter(None, [find("id", source.header), *suffixed_ids([source]), *first]):
        column = source.column_if_readable(name)
        if column is None:
            continue
        labels = as_labels(column)
        named = (
            fold(name) == "id" or fold(name).endswith("_id") or not all_match(labels, PLAIN_NUMBER)
        )
        if named and name not in taken and pc.count_distinct(labels).as_py() == source.rows:
            notes.assume(f"id: {name}", f"--id {name}")
            return (name,)
    return ()


def _guess(sources: Sequence[Source], taken: Sequence[str], notes: Notes) -> tuple[str, ...]:
    def labels(name: str) -> list[pa.ChunkedArray]:
        return [as_labels(source.column(name)) for source in sources]

    def distinct_share(columns: list[pa.ChunkedArray]) -> list[float]:
        return [pc.count_distinct(column).as_py() / len(column) for column in columns]

    if suffixed := [name for name in suffixed_ids(sources) if name not in taken]:
        if len(suffixed) == 1:
            return (suffixed[0],)  # if it repeats, the pairing will say where
        unique = [name for name in suffixed if min(distinct_share(labels(name))) == 1]
        if len(unique) == 1:
            return (unique[0],)
        fault = "each identify" if unique else "each have duplicates, so none identifies"
        raise UnitdeltaError(
            f"{listing(unique or suffixed)} {fault} the units.",
            "Choose with --id; repeat it if a unit needs several columns.",
        )
    shared = [name for name in shared_columns(sources) if name not in taken]
    firsts = [
        next((name for name in source.header if not is_row_index(name)), "") for source in sources
    ]
    for name in dict.fromkeys([*firsts, *filter(is_row_index, shared)]):
        if name not in shared:
            continue
        stored = [source.column_if_readable(name) for source in sources]
        if any(column is None for column in stored):
            continue
        columns = list(map(as_labels, stored))
        fractional = all_match(columns[0], r"^[-+]?[\d.,]+([eE][-+]?\d+)?$") and not all_match(
            columns[0], r"^-?\d+$"
        )
        if fractional or max(distinct_share(columns)) < (0.9 if len(sources) > 1 else 1):
            continue
        common = pc.sum(pc.is_in(columns[0], pc.unique(columns[-1 if len(columns) < 3 else 1])))
        if 2 * common.as_py() > min(map(len, columns)):
            if is_row_index(name) and len(sources) > 1:
                notes.warn(
                    f"Rows are paired by the saved row index {name}. Check that, or use --id."
                )
            elif not is_row_index(name) and len(sources) == 1 and all_match(columns[0], INTEGER):
                notes.warn(  # with nothing to pair, being unique is weak evidence
                    f"The first column, {name}, is taken as the id, and so is no input. "
                    f"Confirm that with --id '{name}', or use --id {ROW}."
                )
            return (name,)
        if not is_row_index(name):
            raise UnitdeltaError(
                f"The first column, {name}, looks like an id, "
                "but the snapshots share few of its values.",
                f"Name the id with --id, or pair by position with --id {ROW}. "
                "To compare different units, use `unitdelta explain`.",
            )
    return ()


def clock_of(name: str, sources: Sequence[Source]) -> pa.DataType | None:
    """The type in which all snapshots' ids are spelled, if some snapshot stores them as times."""
    kinds = [source.type_of(name) for source in sources]
    times = [kind for kind in kinds if pa.types.is_timestamp(kind) or pa.types.is_date(kind)]
    return pa.timestamp("us", getattr(times[0], "tz", None)) if times else None


def parse_id(name: str, source: Source, clock: pa.DataType | None) -> pa.ChunkedArray:
    """int64 if that loses nothing, else text."""
    column = source.column(name)
    if clock is not None and not pa.types.is_date(column.type):
        with contextlib.suppress(pa.ArrowException):  # other text pairs as it is written
            column = column.cast(clock)
    if pa.types.is_floating(column.type):
        largest = pc.max(pc.abs(column)).as_py() or 0
        if largest > 2 ** (53 if column.type == pa.float64() else 24):
            fault = "is too large for a float to hold exactly"
            raise bad_cell(source, name, largest, fault, "Store the ids as text or integers.")
    if not pa.types.is_integer(column.type) or (pc.max(column).as_py() or 0) >= 10**18:
        stored_as_text = is_text(column) and source.stores_type(name)
        column = as_labels(column)
        whole = not stored_as_text and all_match(column, INTEGER)
    else:
        whole = True
    if column.null_count:
        row = pc.index(pc.is_null(column), True).as_py() + 1
        raise UnitdeltaError(
            f"{source.name}, column {name}: the id is blank in "
            f"{counted(column.null_count, 'row')}, first in data row {row:,}.",
            "Fill in the ids. Remove any row of totals, units or notes.",
        )
    return column.cast(pa.int64()) if whole else column


def id_values(column: pa.ChunkedArray, as_text: bool) -> pd.Series:
    if as_text:
        return column.cast(pa.string()).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    return pd.Series(column.to_numpy())


def read_ids(names: Sequence[str], sources: Sequence[Source]) -> list[pd.DataFrame]:
    if not names:
        return [pd.DataFrame({ROW: np.arange(1, source.rows + 1)}) for source in sources]
    frames: list[dict[str, pd.Series]] = [{} for _ in sources]
    for name in names:
        columns = [parse_id(name, source, clock_of(name, sources)) for source in sources]
        as_text = any(map(is_text, columns))
        for frame, column in zip(frames, columns, strict=True):
            frame[name] = id_values(column, as_text)
    return [pd.DataFrame(frame, copy=False) for frame in frames]


def hash_ids(ids: pd.DataFrame, apart: int | None = None) -> Ints:
    """A stable pseudo-random number per unit, whatever the order or partition of the rows."""
    ids = ids if apart is None else ids.assign(**{"\0snapshot": apart})
    return pd.util.hash_pandas_object(ids, index=False, categorize=False).to_numpy()


def chances(keys: Ints, *salt: int) -> Floats:
    """A number from 0 to 1 per key, that is independent from one `salt` to another."""
    mixed = keys + np.random.SeedSequence(salt).generate_state(1, np.uint64)
    return (pd.util.hash_array(mixed) >> np.uint64(11)) * 2.0**-53
