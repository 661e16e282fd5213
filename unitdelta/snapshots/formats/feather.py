"""Feather, which is Arrow's own file format."""

from pathlib import Path

import pyarrow.feather

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.frames import open_table, reading
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    with path.open("rb") as file, reading(name, "Feather"):
        return open_table(pyarrow.feather.read_table(file), name, path.stem)
