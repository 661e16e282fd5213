"""Stata files, with their value labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.frames import open_frame, reading
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    with path.open("rb") as file, reading(name, "a Stata file"):
        source = open_frame(pd.read_stata(file), path.stem)
    # A number with one labelled code, such as 99 for "refused", is not thereby a category.
    return replace(source, name=name, declared=frozenset())
