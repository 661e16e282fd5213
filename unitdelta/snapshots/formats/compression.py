"""Compressed files, which are known by the ending of their name."""

import contextlib
import lzma
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe, listing

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ENDINGS = (*_ARROW_CODECS, ".xz", ".zip")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS


def plain_name(path: Path) -> PurePath:
    """The file's name without the ending of its compression."""
    return PurePath(path.stem if is_compressed(path) else path.name)


def packed_name(path: Path) -> str:
    """The name of the file that this one holds, or its own name if it is not compressed."""
    if path.suffix.lower() != ".zip":
        return plain_name(path).name
    with path.open("rb") as file, _unpacking(path):
        return _only_member(path, zipfile.ZipFile(file))


def contents(path: Path, size: int | None = None) -> bytes:
    """The file's bytes once it is unpacked, or the first `size` of them."""
    with path.open("rb") as file, _unpacking(path):
        stream = _unpacked(path, file)
        return stream.read() if size is None else stream.read(size)


def _unpacked(path: Path, file: IO[bytes]) -> IO[bytes]:
    """Wrap the open file in the decompressor that its name asks for, if any."""
    ending = path.suffix.lower()
    if ending == ".zip":
        archive = zipfile.ZipFile(file)
        return archive.open(_only_member(path, archive))
    if ending == ".xz":
        return lzma.open(file)
    if ending in _ARROW_CODECS:
        return pa.input_stream(file, compression=_ARROW_CODECS[ending])
    return file


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    """Name the one file in a zip archive. Any other number of files is an error."""
    files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    # macOS adds hidden files of its own to an archive.
    files = [name for name in files if not PurePath(name).name.startswith(".")]
    if len(files) != 1:
        raise UnitdeltaError(
            f"{path} is a zip archive of {len(files)} files: {listing(files) or 'none'}.",
            "Unpack it, and name the one to read.",
        )
    return files[0]


@contextlib.contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    """Within this block, report a decompressor's error as a file that is damaged or misnamed."""
    try:
        yield
    except (UnitdeltaError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own
        if not is_compressed(path):
            raise
        raise UnitdeltaError(
            f"{path} cannot be read as a {path.suffix} file ({describe(error)}).",
            "Check that it is whole, and has the right ending.",
        ) from error
