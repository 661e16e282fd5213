"""Stata files, with their value labels."""

import io
from dataclasses import replace
from pathlib import Path

import pandas as pd

from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import contents, plain_name
from unitdelta.snapshots.formats.frames import open_frame, reading_as
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Read a whole Stata file. A labelled column keeps its codes, with the labels beside them."""
    stream = io.BytesIO(contents(path))
    # pandas would put the labels in place of the codes, and refuses a label that two codes share.
    with (
        reading_as(name, "a Stata file"),
        pd.read_stata(stream, convert_categoricals=False, iterator=True) as reader,
    ):
        frame = reader.read()
        label_sets = reader.value_labels()
        set_names = reader._lbllist  # each column's label set; pandas has no public way to it
    value_labels = {}
    for position, set_name in enumerate(set_names):
        label_set = label_sets.get(set_name, {})
        labels = {int(code): text for code, text in label_set.items() if text}
        if labels and frame.dtypes.iloc[position].kind in "if":  # integers or floats, and not dates
            value_labels[position] = labels
    source = open_frame(frame, plain_name(path).stem)
    return replace(source, name=name, value_labels=value_labels)
