"""Open whatever the user named as a snapshot. Each format's module has an `open_file`."""

import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.options import FileOptions, PeriodOptions
from unitdelta.snapshots.formats.compression import contents, is_compressed, packed_name
from unitdelta.snapshots.formats.frames import (
    open_frame,
    open_table,
    reading_as,
    with_days_as_written,
)
from unitdelta.snapshots.formats.polars_frames import is_polars, open_polars
from unitdelta.snapshots.source import Source, check_width
from unitdelta.storage import as_os_errors, location


class FormatSigns(NamedTuple):
    """How the files of one format are recognised. Any one of these signs is enough."""

    suffixes: tuple[str, ...]
    first_bytes: tuple[bytes, ...] = ()


# By the module that reads the format. Any other file is delimited text.
FORMATS = {
    "parquet": FormatSigns((".parquet", ".pq"), first_bytes=(b"PAR1\x15",)),
    "excel": FormatSigns((".xlsx", ".xlsm")),
    "feather": FormatSigns((".feather", ".arrow", ".ipc"), first_bytes=(b"ARROW1\0",)),
    "json_lines": FormatSigns((".jsonl", ".ndjson", ".json"), first_bytes=(b'{"',)),
    "stata": FormatSigns((".dta",), first_bytes=(b"<stata_dta>",)),
}
_BYTES_TO_RECOGNISE = 16
_SUFFIX_AND_SHEET = r"(?i)(?P<suffix>\.xls[xm](?:\.\w+)?|\.zip):[^/\\]*$"  # as in sales.xlsx:2024


def open_sources(
    given: Sequence[object], labels: Sequence[str], options: FileOptions, periods: PeriodOptions
) -> list[Source]:
    """Open each snapshot, and spell its columns as the first one that has them does.

    `given` are paths, DataFrames or Arrow tables. `labels` name those that have no path.
    """
    sources: list[Source] = []
    for snapshot, label in zip(given, labels, strict=False):
        source = _open(snapshot, label, options, periods)
        source = source.with_date_format(options.date_format)
        if not source.rows:
            raise UnitdeltaError(f"{source.name} has no rows of data.", "Check the export.")
        check_width(source.name, len(source.header))
        earlier_names = chain.from_iterable(earlier.header for earlier in sources)
        distinct_names = list(dict.fromkeys(earlier_names))
        sources.append(source.spelled_like(distinct_names))
    return sources


def _open(snapshot: object, label: str, options: FileOptions, periods: PeriodOptions) -> Source:
    """Open one snapshot, which is a DataFrame, an Arrow stream or a path."""
    if isinstance(snapshot, pd.DataFrame):
        # --period groups by the calendar day that is written, whatever the time zone.
        if periods.period and periods.time:
            snapshot = with_days_as_written(snapshot, periods.time)
        return open_frame(snapshot, label)
    if hasattr(snapshot, "__arrow_c_stream__"):
        return _open_stream(snapshot, label)
    if isinstance(snapshot, str | os.PathLike):
        return _open_path(os.fspath(snapshot), options)
    raise UnitdeltaError(
        "A snapshot is a path, a DataFrame or a table with the Arrow stream interface, not a "
        f"{type(snapshot).__name__}."
    )


def _open_stream(stream: object, label: str) -> Source:
    """Open a table that has the Arrow stream interface."""
    name = f"{type(stream).__name__} {label}"
    with reading_as(name, "an Arrow table"):
        if is_polars(stream):
            return open_polars(stream, name, label, declares_labels=True)
        table = pa.RecordBatchReader.from_stream(stream).read_all()
    return open_table(table, name, label, declares_labels=True)


def _open_path(name: str, options: FileOptions) -> Source:
    """Open a file or a folder, on this machine or in a store. `name` may end in :SHEET."""
    without_sheet = re.sub(_SUFFIX_AND_SHEET, r"\g<suffix>", name)
    path = location(without_sheet)
    try:
        with as_os_errors():
            size = path.stat().st_size
            module = importlib.import_module(f"{__name__}.{_module_for(path)}")
            source = module.open_file(path, name, options)
    except FileNotFoundError as error:
        raise UnitdeltaError(f"{name} does not exist.", "Check the path.") from error
    except OSError as error:
        raise UnitdeltaError(f"{name} cannot be read ({describe(error)}).") from error
    # The reader of a folder has already added up the sizes of its files.
    return replace(source, path=str(path), size=source.size or size)


def _module_for(path: Path) -> str:
    """Name the module that reads this file, looking inside it if it is compressed."""
    if path.is_dir():
        return "parquet"
    # This may be a pipe, which cannot be read twice, so only its name can be looked at.
    if not path.is_file():
        return _module_by_signs(path.name, start=b"")
    with path.open("rb") as file:
        module = _module_by_signs(path.name, file.read(_BYTES_TO_RECOGNISE))
    # A file that is already recognised is not unpacked, even if it is named sales.parquet.gz:
    # Parquet compresses its own pages, and is often named for that.
    if module != "delimited" or not is_compressed(path):
        return module

    module = _module_by_signs(packed_name(path), contents(path, _BYTES_TO_RECOGNISE))
    if module == "parquet":
        raise UnitdeltaError(
            f"{path} holds a Parquet file that was compressed again.", "Unpack it."
        )
    return module


def _module_by_signs(file_name: str, start: bytes) -> str:
    """Name the module for a file that has this name and these first bytes."""
    for module, signs in FORMATS.items():
        if file_name.lower().endswith(signs.suffixes) or start.startswith(signs.first_bytes):
            return module
    return "delimited"
