"""Open whatever the user named as a snapshot. Each format's module has an `open_file`."""

import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents, is_compressed, packed_name
from unitdelta.snapshots.formats.frames import open_frame, open_table, reading, with_days_as_written
from unitdelta.snapshots.formats.polars_frames import is_polars, open_polars
from unitdelta.snapshots.source import Source, check_width
from unitdelta.storage import as_os_errors, location

# Each module, with its format's suffixes and first bytes. Any other file is delimited text.
FORMATS: dict[str, tuple[tuple[str, ...], tuple[bytes, ...]]] = {
    "parquet": ((".parquet", ".pq"), (b"PAR1\x15",)),
    "excel": ((".xlsx", ".xlsm"), ()),
    "feather": ((".feather", ".arrow", ".ipc"), (b"ARROW1\0",)),
    "json_lines": ((".jsonl", ".ndjson", ".json"), (b'{"',)),
    "stata": ((".dta",), (b"<stata_dta>",)),
}


def open_sources(given: Sequence[Any], labels: Sequence[str], options: DataOptions) -> list[Source]:
    """One source per snapshot, all spelling their columns as the first one that has them does.

    `labels` name the DataFrames.
    """
    sources: list[Source] = []
    for item, label in zip(given, labels, strict=False):
        source = _open(item, label, options)
        source = replace(source, notation=replace(source.notation, dates=options.date_format))
        if not source.rows:
            raise UnitdeltaError(f"{source.name} has no rows of data.", "Check the export.")
        check_width(source.name, len(source.header))
        known = list(dict.fromkeys(name for source in sources for name in source.header))
        sources.append(source.spelled_like(known))
    return sources


def _open(item: Any, label: str, options: DataOptions) -> Source:
    if isinstance(item, pd.DataFrame):
        by_period = options.period and options.time
        return open_frame(with_days_as_written(item, by_period) if by_period else item, label)
    if hasattr(item, "__arrow_c_stream__"):
        return _open_stream(item, label)
    if not isinstance(item, str | os.PathLike):
        raise UnitdeltaError(
            "A snapshot is a path, a DataFrame or a table with the Arrow stream interface, not a "
            f"{type(item).__name__}."
        )
    name = os.fspath(item)
    path = location(
        re.sub(r"(?i)(\.xls[xm](?:\.\w+)?|\.zip):[^/\\]*$", r"\1", name)
    )  # without its sheet
    try:
        with as_os_errors():
            size = path.stat().st_size
            source = importlib.import_module(f"{__name__}.{_format(path)}").open_file(
                path, name, options
            )
        return replace(source, path=str(path), size=source.size or size)
    except FileNotFoundError as error:
        raise UnitdeltaError(f"{name} does not exist.", "Check the path.") from error
    except OSError as error:
        raise UnitdeltaError(f"{name} cannot be read ({describe(error)}).") from error


def _open_stream(item: Any, label: str) -> Source:
    name = f"{type(item).__name__} {label}"
    with reading(name, "an Arrow table"):
        if is_polars(item):
            return open_polars(item, name, label, declares=True)
        table = pa.RecordBatchReader.from_stream(item).read_all()
    return open_table(table, name, label, declares=True)


def _format(path: Path) -> str:
    """The module that reads this file."""
    if path.is_dir():
        return "parquet"
    if not path.is_file():  # a pipe cannot be read twice
        return _format_by(path.name, b"")
    with path.open("rb") as file:
        format = _format_by(path.name, file.read(16))
    # Parquet compresses its own pages, and is often named for that, as in sales.parquet.gz.
    if format != "delimited" or not is_compressed(path):
        return format
    format = _format_by(packed_name(path), contents(path, 16))
    if format == "parquet":
        raise UnitdeltaError(
            f"{path} holds a Parquet file that was compressed again.", "Unpack it."
        )
    return format


def _format_by(name: str, start: bytes) -> str:
    for module, (suffixes, magic) in FORMATS.items():
        if name.lower().endswith(suffixes) or start.startswith(magic):
            return module
    return "delimited"
