"""How the process ends: every verdict, error and signal becomes a message and an exit code."""

import contextlib
import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NoReturn

from unitdelta.cli.streams import reopen_standard_streams, write_failure
from unitdelta.errors import UnitdeltaError, describe
from unitdelta.memory import StageMemoryError
from unitdelta.sections.text import safe

SUCCESS = 0
GATE_FAILED = 1
BAD_INPUT = 2
INTERNAL_ERROR = 3
_SIGNALLED = 128  # plus the signal's number, as shells have it

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_OBJECTS_PER_COLLECTION = 100_000  # imports make many objects, and hardly any garbage

_BOLD_YELLOW = "\x1b[1;33m"
_BOLD_RED = "\x1b[1;31m"
_PLAIN = "\x1b[0m"

_stop_signal: int | None = None  # the one that was received


class Finished(BaseException):
    """Carries an exit code past Typer, which would turn an OSError or EOFError into exit 1."""

    def __init__(self, code: int) -> None:
        self.code = code


def run_program(program: Callable[[], object]) -> NoReturn:
    """Set the process up, run the program, and exit with the right code."""
    reopen_standard_streams()
    stdout = sys.stdout
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # its advice about a read-only home
    _catch_stop_signals()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)

    code = _exit_code_of(program)
    if _stop_signal is not None:
        code = _SIGNALLED + _stop_signal
        complain("error", "Interrupted.")

    stdout.flush()
    failure = write_failure(stdout)
    if failure is not None:
        complain("error", f"Cannot write to standard output: {failure.strerror}.")
        code = BAD_INPUT

    gc.freeze()  # spares the interpreter a last, slow collection of every library's objects
    sys.exit(code)


def _exit_code_of(program: Callable[[], object]) -> int | str | None:
    """Run the program, and return what sys.exit should be given."""
    try:
        with reporting_errors(debug=False):
            program()
    except (Finished, SystemExit) as ending:
        return ending.code
    return SUCCESS


def _catch_stop_signals() -> None:
    """Make each signal to stop raise `Finished`, so that the run cleans up after itself."""
    for number in _STOP_SIGNALS:
        under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _stop)


def _stop(number: int, _frame: FrameType | None) -> NoReturn:
    """Handle a signal to stop."""
    global _stop_signal
    for other in _STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(other, signal.SIG_IGN)
    if _stop_signal is None:
        _stop_signal = number
    raise Finished(_SIGNALLED + number)


@contextlib.contextmanager
def reporting_errors(*, debug: bool) -> Iterator[None]:
    """Print any error that the block raises, and raise `Finished` with its exit code instead."""
    try:
        yield
    except Exception as error:
        if _stop_signal is not None:  # a library turned the interruption into an error of its own
            raise Finished(_SIGNALLED + _stop_signal) from error
        if debug:
            lines = _safe_lines(traceback.format_exc())
            sys.stderr.write("\n".join(lines))
        code = _report(error)
        raise Finished(code) from error


def _report(error: Exception) -> int:
    """Print an error, and return the exit code for it."""
    if isinstance(error, UnitdeltaError | StageMemoryError):
        complain("error", str(error))
        return BAD_INPUT
    if isinstance(error, MemoryError):
        complain("error", "Out of memory.\nUse fewer --jobs, Parquet files, or --cluster.")
        return BAD_INPUT
    advice = "This is a fault in unitdelta. Please report it, with the output of --debug."
    complain("internal error", f"{describe(error)}\n{advice}")
    return INTERNAL_ERROR


def complain(label: str, message: str) -> None:
    """Print a message on stderr, after a label such as "warning".

    Lines are not wrapped, so that a log keeps each message searchable.
    """
    prefix = f"{label}:"
    indent = " " * (len(prefix) + 1)
    if _stderr_shows_colour():
        colour = _BOLD_YELLOW if label in ("warning", "note") else _BOLD_RED
        prefix = f"{colour}{prefix}{_PLAIN}"
    text = f"\n{indent}".join(_safe_lines(message))
    sys.stderr.write(f"{prefix} {text}\n")


def _stderr_shows_colour() -> bool:
    turned_off = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stderr.isatty() and not turned_off


def _safe_lines(text: str) -> list[str]:
    """The lines of a text, with nothing in them that could control a terminal."""
    return [safe(line) for line in text.split("\n")]
