"""Spread work over this machine's cores.

Numerical libraries are held to one thread, and the parallelism comes from running several
pieces of work at once. A sum is then rounded the same way whatever the number of cores.
"""

import contextlib
import functools
import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from unitdelta.errors import UnitdeltaError, describe

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORTH_PROCESSES = 4.0  # seconds of work left; starting them costs one or two
_CHUNKS_IN_FLIGHT = 4  # per core; joblib has no back-pressure, so work goes out in waves

# A worker thread sees the default, so work that is nested in it stays on that thread.
_cores: ContextVar[int] = ContextVar("cores", default=1)


@functools.lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread(api: str | None = None) -> Any:
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api=api)


@contextlib.contextmanager
def using_cores(jobs: int | None) -> Iterator[None]:
    """The setting for a run. Models' own warnings are silenced: the run gives better ones."""
    token = _cores.set(jobs or joblib.cpu_count())
    try:
        with _one_thread(), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    finally:
        _cores.reset(token)


def cores() -> int:
    return _cores.get()


def _on_this_thread(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    with _one_thread("openmp"), np.errstate(all="ignore"):  # both settings are per thread
        return work(item)


def on_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], most: int | None = None
) -> list[Outcome]:
    """For pieces of work that release the GIL. joblib's polling would outlast the small ones."""
    if _cores.get() == 1:
        return [_on_this_thread(work, item) for item in items]
    pool = ThreadPoolExecutor(most or _cores.get())
    try:
        return list(pool.map(functools.partial(_on_this_thread, work), items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Parcel:
    """Work that is pickled once here, and unpickled once in each worker process."""

    token: str
    payload: bytes

    @classmethod
    def of(cls, work: Callable[..., Any]) -> "Parcel":
        from unitdelta.execution import pickling

        return cls(uuid.uuid4().hex, pickle.dumps((sys.path, pickling.dumps(work))))

    def __call__(self, *arguments: Any) -> Any:
        with _opening:
            if self.token not in _opened:
                folders, work = pickle.loads(self.payload)
                sys.path += [folder for folder in folders if folder not in sys.path]
                _opened.clear()
                _opened[self.token] = _unpickled(work)
            work = _opened[self.token]
        with using_cores(1):
            return work(*arguments)


def _unpickled(work: bytes) -> Callable[..., Any]:
    """A model may run code of its own as it is unpickled, and that can fail in any way."""
    try:
        return pickle.loads(work)
    except (UnitdeltaError, MemoryError):
        raise
    except Exception as error:
        raise UnitdeltaError(
            f"A worker process cannot load the model ({describe(error)}).",
            "Each worker needs the model's libraries and modules. "
            "Or run it with --jobs 1, and without --cluster.",
        ) from error


_opened: dict[str, Any] = {}
_opening = threading.Lock()


def _in_worker(parcel: Parcel, item: Any, parent: int) -> Any:
    if os.getpid() != parent and threading.current_thread() is threading.main_thread():
        _attach_to_parent()
    return parcel(item)


@functools.cache
def _attach_to_parent() -> None:
    """Leave Ctrl-C, which reaches the whole process group, to the parent; and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def map_chunks(
    work: Callable[[Item], Outcome],
    chunks: Iterable[Item],
    count: int,
    *,
    threads: bool = False,
    eager: bool = False,
) -> Generator[Outcome, None, None]:
    """`work` on each chunk, in order. Threads suit compiled code, and processes suit Python models.

    Unless `eager`, processes start only once the chunks so far show that they will pay.
    """
    chunks, cores = iter(chunks), min(_cores.get(), count)
    if threads and cores > 1:
        call = joblib.delayed(functools.partial(_on_this_thread, work))
        yield from _in_waves(call, chunks, cores, "threading")
        return
    seconds = 0.0
    for left in range(count, 0, -1):
        if cores > 1 and left > 1 and (eager or seconds * left > _WORTH_PROCESSES):
            try:
                parcel = Parcel.of(work)
            except Exception:  # a model that holds a lock or a connection has to stay here
                cores = 1
            else:
                call = joblib.delayed(functools.partial(_in_worker, parcel, parent=os.getpid()))
                yield from _in_waves(call, chunks, cores, "loky")
                return
        began = time.perf_counter()
        with _one_thread():
            outcome = work(next(chunks))
        seconds = time.perf_counter() - began
        yield outcome


def _in_waves(call: Any, chunks: Iterator[Any], cores: int, backend: str) -> Iterator[Any]:
    settings = {
        "return_as": "generator",
        "batch_size": 1,
        "max_nbytes": None,
        "pre_dispatch": "all",
    }
    try:
        with joblib.Parallel(cores, backend, **settings) as parallel:
            while wave := list(islice(chunks, cores * _CHUNKS_IN_FLIGHT)):
                yield from parallel(map(call, wave))
    except BrokenExecutor as error:
        raise UnitdeltaError(
            "A worker process died, perhaps for lack of memory or because the model crashed it.",
            "Try again with --jobs 1, which needs less memory and shows a model's own error.",
        ) from error
