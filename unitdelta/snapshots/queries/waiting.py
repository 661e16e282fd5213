"""Wait for a driver in a way that Ctrl-C can end, which a call into the driver itself is not."""

import threading
from collections.abc import Callable
from concurrent import futures
from contextvars import copy_context
from typing import TypeVar

Outcome = TypeVar("Outcome")

# A signal does not always end a wait, as when the system hands it to another thread.
_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1


def started(work: Callable[[], Outcome]) -> futures.Future[Outcome]:
    """Start work on a thread for which, unlike a pool's, Python does not wait when it exits."""
    outcome: futures.Future[Outcome] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return outcome


def wait_for(outcome: futures.Future[Outcome]) -> None:
    while not outcome.done():
        futures.wait([outcome], timeout=_SECONDS_BETWEEN_SIGNAL_CHECKS)
