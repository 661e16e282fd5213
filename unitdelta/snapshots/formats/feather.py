"""Feather, which is Arrow's own file format."""

from pathlib import Path

import pyarrow as pa
import pyarrow.feather

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.frames import open_table, reading
from unitdelta.snapshots.formats.polars_frames import open_with_polars
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    data, label = contents(path), plain_name(path).stem
    with reading(name, "Feather"):
        try:
            table = pyarrow.feather.read_table(pa.BufferReader(data))
        except pa.ArrowNotImplementedError as error:
            return open_with_polars(data, "read_ipc", name, label, error)
        return open_table(table, name, label)
