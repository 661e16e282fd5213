"""Feather, which is Arrow's own file format."""

from pathlib import Path

import pyarrow as pa
import pyarrow.feather

from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.frames import open_table, reading_as
from unitdelta.snapshots.formats.polars_frames import open_with_polars
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Read a whole Feather file, through polars if it has a type that pyarrow lacks."""
    data = contents(path)
    label = plain_name(path).stem
    with reading_as(name, "Feather"):
        try:
            table = pyarrow.feather.read_table(pa.BufferReader(data))
        except pa.ArrowNotImplementedError as error:
            return open_with_polars(data, "read_ipc", name, label, error)
        return open_table(table, name, label)
