"""A finished run, read from its folder or kept in memory. Views get all they show from here."""

import contextlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.causes import Cause
from unitdelta.errors import UnitdeltaError, describe
from unitdelta.results.folder import RECORD, settled, write_errors
from unitdelta.results.schema import TIMES
from unitdelta.results.tables import read_batches
from unitdelta.snapshots.labels import label_of

SCHEMA_VERSION = 2
ID_JOINER = " / "
Record = dict[str, Any]


def strict(value: Any) -> Any:
    """Plain Python values, with null where a number is not finite."""
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def steps(record: Record) -> list[Record]:
    """A series' steps. Any other run is its own single step."""
    return record.get("steps") or [record]


@dataclass(frozen=True)
class Run:
    """run.json, and a way to read each table."""

    record: Record
    batches: Callable[[str], Iterable[pa.Table]]  # by table: units, values, excluded, segments

    @classmethod
    def open(cls, folder: Path, record: Record | None = None) -> "Run":
        record = record or _read_record(folder)
        text = [*record["options"]["id"], *record["options"]["by"], *TIMES, "reason", "cause"]
        text += [name for own in record["column_types"].values() for name in own if name != "units"]

        def batches(table: str) -> Iterable[pa.Table]:
            for name in record["files"]:
                if Path(name).stem == table:
                    try:
                        yield from read_batches(folder / Path(name).name, text)
                    except (OSError, ValueError, StopIteration, pa.ArrowException) as error:
                        raise UnitdeltaError(
                            f"{folder / name} cannot be read ({describe(error)}).",
                            "Restore it, or run the command again.",
                        ) from error

        return cls(record, batches)

    def table(self, name: str) -> pd.DataFrame | None:
        batches = list(self.batches(name))
        return self.typed(name, pa.concat_tables(batches)).to_pandas() if batches else None

    def typed(self, name: str, table: pa.Table) -> pa.Table:
        """With the whole numbers and flags that a CSV gave back as text."""
        types = self.record["column_types"].get(name, {})
        fields = [
            (f.name, pa.type_for_alias(types[f.name])) if f.name in types else f
            for f in table.schema
        ]
        return table.cast(pa.schema(fields))

    def rows(self, table: str, units: Sequence[str]) -> dict[str, list[Record]]:
        """Per id, its rows in `table`: one, or in a series one per step."""
        found: dict[str, list[Record]] = {unit: [] for unit in units}
        for batch in self.batches(table):
            parts = [batch[name].cast(pa.string()) for name in self.record["options"]["id"]]
            ids = reduce(lambda a, b: pc.binary_join_element_wise(a, b, ID_JOINER), parts)
            wanted = pc.is_in(ids, pa.array(units, pa.string()))
            for unit, row in zip(
                ids.filter(wanted).to_pylist(), batch.filter(wanted).to_pylist(), strict=True
            ):
                found[unit].append(strict(row))
        return found

    def spell(self, unit: Any) -> str:
        """An id as typed, in the form that `rows` takes. A / or a comma joins its columns."""
        count = len(self.record["options"]["id"])
        parts = unit if isinstance(unit, tuple | list) else [unit]
        if count > 1 and len(parts) == 1:
            splits = (str(parts[0]).split(joiner) for joiner in (ID_JOINER, ",", "/"))
            parts = next((split for split in splits if len(split) == count), parts)
        return ID_JOINER.join(map(label_of, parts))

    def sample(self, columns: Sequence[str], most: int) -> pd.DataFrame:
        """Evenly spaced rows of the unit table."""
        stride, seen, kept = -(-self.record["counts"]["attributed"] // most), 0, []
        for batch in self.batches("units"):
            kept.append(
                batch.select(columns).take(np.arange(-seen % stride, batch.num_rows, stride))
            )
            seen += batch.num_rows
        return pa.concat_tables(kept).to_pandas()


def _read_record(folder: Path) -> Record:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version = record["schema_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise not_a_run(folder) from error
    if version not in range(1, SCHEMA_VERSION + 1):
        raise UnitdeltaError(
            f"{folder} has format version {version}, and this unitdelta reads {SCHEMA_VERSION}.",
            "Upgrade unitdelta.",
        )
    if not {"command", "options", "summary", "files"} <= set(record):
        raise not_a_run(folder)
    return _from_version_1(record) if version == 1 else record


def described(causes: Iterable[Cause]) -> Record:
    return {
        c.name: {"kind": c.kind, "label": c.label, "parent": c.parent, "subject": c.subject}
        for c in causes
    }


def _from_version_1(record: Record) -> Record:
    """It had no `column_types`, and no `schema`: a cause's kind was the prefix of its name."""
    names = (row["cause"].partition("_") for row in record["summary"])
    causes = (
        Cause.named(kind, label, ()) if sep else Cause.plain(kind) for kind, sep, label in names
    )
    return record | {"schema": described(causes), "column_types": {}}


def not_a_run(folder: Path) -> UnitdeltaError:
    return UnitdeltaError(
        f"{folder} is no run folder: it has no readable {RECORD}.",
        "Give the folder that --out named.",
    )


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Run]:
    """While it is open, no other run replaces it."""
    with write_errors(folder):
        if not folder.is_dir():
            raise not_a_run(folder)
        with settled(folder):
            yield Run.open(folder)
