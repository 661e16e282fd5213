"""Standard output and error, made safe for pipes, odd locales and models that print."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STDOUT = 1  # file descriptors
_STDERR = 2


class _ForgivingFile(io.FileIO):
    """A standard stream whose writes never raise, so that the run's verdict stands.

    It is no failure that the reader has gone, as `head` does. Any other is kept in `failure`.
    """

    failure: OSError | None = None

    def write(self, data: "ReadableBuffer") -> int:
        """Write the bytes, or pretend to."""
        try:
            return super().write(data)
        except BrokenPipeError:
            self.failure = None
        except OSError as error:
            self.failure = error
        return memoryview(data).nbytes


def reopen_standard_streams() -> None:
    """Replace sys.stdout and sys.stderr with streams that no write and no character can break."""
    sys.stdout = _reopened(sys.stdout, _STDOUT)
    sys.stderr = _reopened(sys.stderr, _STDERR)


def _reopened(stream: TextIO | None, descriptor: int) -> TextIO:
    """A forgiving stream on the same descriptor. `stream` is None if the caller closed it."""
    if stream is None:
        # A file that is opened later must not get this descriptor.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    elif sys.platform == "win32" and stream.isatty():
        return stream
    file = _ForgivingFile(descriptor, "w", closefd=False)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(
        io.BufferedWriter(file), encoding, errors="backslashreplace", line_buffering=True
    )


def write_failure(stream: TextIO) -> OSError | None:
    """The error that a write to a reopened stream met, such as a full disk."""
    file = getattr(stream.buffer, "raw", None)
    return file.failure if isinstance(file, _ForgivingFile) else None


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever a model prints, from Python, C or a worker, to stderr."""
    stdout = sys.stdout
    stdout.flush()
    saved_descriptor = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        for stream in (stdout, sys.__stdout__):
            if stream is not None:
                stream.flush()
        os.dup2(saved_descriptor, _STDOUT)
        os.close(saved_descriptor)
        sys.stdout = stdout
