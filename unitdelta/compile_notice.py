"""Lets the command line say why a first run is slow, without having to import numba."""

import contextlib
from collections.abc import Callable, Iterator

_waiting: list[Callable[[], None]] = []  # shared by all threads, since any of them may compile


@contextlib.contextmanager
def sent_to(listener: Callable[[], None]) -> Iterator[None]:
    """Within this block, `listener` is called once if this process starts to compile a kernel."""
    _waiting.append(listener)
    try:
        yield
    finally:
        _waiting.clear()


def give() -> None:
    """Call the listener, unless there is none or it has been called already."""
    if _waiting:
        listener = _waiting.pop()
        listener()
