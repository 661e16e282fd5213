"""Exit codes, signals and streams."""

import contextlib
import gc
import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TextIO

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.views.text import safe

GATE_FAILED, BAD_INPUT, INTERNAL_ERROR = 1, 2, 3
_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class Finished(BaseException):
    """Carries an exit code past Typer, which would turn an OSError or EOFError into exit 1."""

    def __init__(self, code: int) -> None:
        self.code = code


class _Stream(io.FileIO):
    """Goes on quietly when its reader has gone, as `head` does. The run's verdict stands."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = None if isinstance(error, BrokenPipeError) else error
            return len(data)


def _reopened(stream: TextIO | None, number: int) -> TextIO:
    if stream is None:  # closed by the caller; a file opened later must not take its number
        os.dup2(os.open(os.devnull, os.O_WRONLY), number)
    elif sys.platform == "win32" and stream.isatty():
        return stream
    raw = io.BufferedWriter(_Stream(number, "w", closefd=False))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(raw, encoding, "backslashreplace", line_buffering=True)


def _stop(number: int, _frame: Any) -> NoReturn:
    for other in _STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(other, signal.SIG_IGN)
    _received.append(number)
    raise Finished(128 + number)


_received: list[int] = []


def run_program(program: Callable[[], Any]) -> NoReturn:
    sys.stdout, sys.stderr = _reopened(sys.stdout, 1), _reopened(sys.stderr, 2)
    stdout = sys.stdout
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # its advice about a read-only home
    for number in _STOP_SIGNALS:
        if number != getattr(signal, "SIGHUP", None) or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    gc.set_threshold(100_000)  # imports make many objects, and hardly any garbage
    code: Any = 0
    try:
        with reporting_errors(debug=False):
            program()
    except (Finished, SystemExit) as end:
        code = end.code
    if _received:
        code = 128 + _received[0]
        complain("error", "Interrupted.")
    stdout.flush()
    if failure := getattr(getattr(stdout.buffer, "raw", None), "failure", None):
        complain("error", f"Cannot write to standard output: {failure.strerror}.")
        code = BAD_INPUT
    gc.freeze()  # spares the interpreter a last, slow collection of every library's objects
    sys.exit(code)


@contextlib.contextmanager
def reporting_errors(debug: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        expected = isinstance(error, UnitdeltaError | MemoryError)
        if _received:  # a library turned the interruption into an error of its own
            raise Finished(128 + _received[0]) from error
        if debug:
            sys.stderr.write("\n".join(map(safe, traceback.format_exc().split("\n"))))
        if isinstance(error, MemoryError):
            complain("error", "Out of memory.\nUse fewer --jobs, Parquet files, or --cluster.")
        elif expected:
            complain("error", str(error))
        else:
            advice = "This is a fault in unitdelta. Please report it, with the output of --debug."
            complain("internal error", f"{describe(error)}\n{advice}")
        raise Finished(BAD_INPUT if expected else INTERNAL_ERROR) from error


def complain(kind: str, message: str) -> None:
    """Lines are not wrapped, so that a log keeps each message searchable."""
    coloured = (
        sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    label = (
        f"\x1b[1;{33 if kind in ('warning', 'note') else 31}m{kind}:\x1b[0m"
        if coloured
        else f"{kind}:"
    )
    indent = "\n" + " " * (len(kind) + 2)
    sys.stderr.write(f"{label} {indent.join(map(safe, message.split(chr(10))))}\n")


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever a model prints, from Python, C or a worker, to stderr."""
    stdout = sys.stdout
    stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        for stream in (stdout, sys.__stdout__):
            if stream is not None:
                stream.flush()
        os.dup2(saved, 1)
        os.close(saved)
        sys.stdout = stdout
