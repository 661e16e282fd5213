"""When the memory runs out, say what needed it and what would help."""

import contextlib
import re
from collections.abc import Iterator

from unitdelta.errors import without_passwords

_SIZE_FROM_NUMPY = re.compile(r"Unable to allocate (?P<size>[\d.]*\d)\.? (?P<unit>\w+)")
_BYTES_FROM_ARROW = re.compile(r"alloc of size (?P<bytes>\d+) failed")


class StageMemoryError(MemoryError):
    """A lack of memory in a known stage of a run. The message gives the stage, then the fix."""


@contextlib.contextmanager
def memory_for(stage: str, fix: str) -> Iterator[None]:
    """Within this block, a MemoryError names a `stage`, such as "reading bg.csv", and its `fix`.

    Where such blocks are nested, the innermost one speaks.
    """
    try:
        yield
    except StageMemoryError:
        raise
    except MemoryError as error:
        size = _size_asked_for(error)
        request = f": a request for {size} failed" if size else ""
        message = f"Out of memory while {stage}{request}.\n{fix}"
        raise StageMemoryError(without_passwords(message)) from error


def _size_asked_for(error: MemoryError) -> str | None:
    """The size that NumPy or Arrow could not get. Python's own errors do not give one."""
    if from_numpy := _SIZE_FROM_NUMPY.search(str(error)):
        return f"{from_numpy['size']} {from_numpy['unit']}"
    if from_arrow := _BYTES_FROM_ARROW.search(str(error)):
        return f"{int(from_arrow['bytes']):,} bytes"
    return None
