"""Open a file or a folder in whatever format it has. Each format's module has an `open_file`."""

import importlib
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from unitdelta.errors import UnitdeltaError
from unitdelta.memory import memory_for
from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import contents, is_compressed, packed_name
from unitdelta.snapshots.source import Source
from unitdelta.storage import location, reading_path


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
_FIX_FOR_MEMORY = "Save it as Parquet, of which only the columns that the run needs are read."
_SUFFIX_AND_SHEET = r"(?i)(?P<suffix>\.xls[xm](?:\.\w+)?|\.zip):[^/\\]*$"  # as in sales.xlsx:2024


def open_path(name: str, options: FileOptions) -> Source:
    """Open a file or a folder, on this machine or in a store. `name` may end in :SHEET."""
    without_sheet = re.sub(_SUFFIX_AND_SHEET, r"\g<suffix>", name)
    path = location(without_sheet)
    with reading_path(name), memory_for(f"reading {name}", _FIX_FOR_MEMORY):
        size = path.stat().st_size
        module = importlib.import_module(f"{__name__}.{_module_for(path)}")
        source = module.open_file(path, name, options)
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
