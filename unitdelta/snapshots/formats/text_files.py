"""Read a file that should hold text, and say what it is if it does not."""

from pathlib import Path

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.formats.compression import contents, is_compressed
from unitdelta.snapshots.formats.encoding import as_utf8
from unitdelta.snapshots.signatures import DUCKDB, GZIP, SQLITE, TAR, XZ, ZIP, what_it_is

# What a file turns out to be, and the ending with which it would have been read.
_ENDINGS = {GZIP: ".gz", XZ: ".xz", ZIP: ".zip or .xlsx"}
_SIGNATURE_BYTES = 1024


def read_utf8(path: Path, name: str, encoding: str | None) -> bytes:
    """Read a text file, unpacked and in UTF-8. `encoding` is the user's --encoding."""
    data = contents(path)
    description = what_it_is(data[:_SIGNATURE_BYTES])
    if description:
        raise UnitdeltaError(f"{name} is {description}.", _fix_for(description, path))
    return as_utf8(data, name, encoding)


def _fix_for(description: str, path: Path) -> str:
    """Say what to do about a file that turned out to be this, and not text."""
    packed_twice = description in _ENDINGS and is_compressed(path)
    if description == TAR or packed_twice:
        return "Unpack it, and name the file inside."
    if description in (SQLITE, DUCKDB):
        return "Keep it unpacked on this machine, and name a table, as in shop.db:orders."
    if description in _ENDINGS:
        return f"unitdelta knows that by a name that ends in {_ENDINGS[description]}, so rename it."
    return "Save it as CSV, Parquet, Excel (.xlsx), Feather, JSON Lines or Stata."
