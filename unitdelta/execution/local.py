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
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from multiprocessing.pool import ThreadPool
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from unitdelta.errors import UnitdeltaError, describe

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_AnyWork: TypeAlias = Callable[..., Any]  # a pickle does not keep a function's signature

_WORTH_PROCESSES = 4.0  # seconds of work left; starting them costs one or two
_CHUNKS_IN_FLIGHT = 4  # per core, which bounds the outcomes that wait in memory
_PARENT_POLL_SECONDS = 0.5

# A worker thread sees the default, so work that is nested in it stays on that thread.
_cores: ContextVar[int] = ContextVar("cores", default=1)

# In a worker process: the work that it last unpickled, by its token.
_loaded_work: dict[str, _AnyWork] = {}
_loading_lock = threading.Lock()


@contextlib.contextmanager
def using_cores(jobs: int | None) -> Iterator[None]:
    """Within this block, work is spread over `jobs` cores, or else over all of them.

    Models' own warnings are silenced, since the run gives better ones.
    """
    token = _cores.set(jobs or joblib.cpu_count())
    try:
        with _one_thread(), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    finally:
        _cores.reset(token)


def cores() -> int:
    """How many cores the caller may spread its work over."""
    return _cores.get()


def _one_thread(api: str | None = None) -> contextlib.AbstractContextManager[object]:
    """Hold numerical libraries to one thread: all of them, or those of one API such as OpenMP."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api=api)


@functools.lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    """Find the loaded libraries' thread pools. The argument renews the cache after an import."""
    return ThreadpoolController()


def on_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], most_threads: int | None = None
) -> list[Outcome]:
    """Run `work` on each item, on a thread per core or on `most_threads`, and keep the order.

    This is for pieces of work that release the GIL. joblib's polling would outlast the small ones.
    """
    run = functools.partial(_on_this_thread, work)
    if cores() == 1:
        return [run(item) for item in items]
    pool = ThreadPoolExecutor(most_threads or cores())
    try:
        return list(pool.map(run, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_this_thread(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    with _one_thread("openmp"), np.errstate(all="ignore"):  # both settings are per thread
        return work(item)


def map_chunks(
    work: Callable[[Item], Outcome],
    chunks: Iterable[Item],
    count: int,
    *,
    threads: bool = False,
    eager: bool = False,
) -> Generator[Outcome, None, None]:
    """Run `work` on each of `count` chunks, and yield the outcomes in order.

    Threads suit compiled code, and processes suit Python models. Unless `eager`, processes start
    only once the chunks so far show that they will pay.
    """
    workers = min(cores(), count)
    if threads and workers > 1:
        run = functools.partial(_on_this_thread, work)
        yield from _streamed_over_threads(run, chunks, workers)
    else:
        yield from _here_or_on_processes(work, iter(chunks), count, workers, eager=eager)


def _streamed_over_threads(
    run: Callable[[Item], Outcome], chunks: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    """Run the chunks on threads, and keep their order. Each one taken lets another start."""
    started: deque[Future[Outcome]] = deque()
    # Unlike those of a ThreadPoolExecutor, these threads do not hold up the exit after Ctrl-C.
    with ThreadPool(workers) as pool:
        for chunk in chunks:
            future: Future[Outcome] = Future()
            pool.apply_async(_fulfil, (future, run, chunk))
            started.append(future)
            if len(started) == workers * _CHUNKS_IN_FLIGHT:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def _fulfil(future: Future[Outcome], run: Callable[[Item], Outcome], chunk: Item) -> None:
    """Give the future what running a chunk returns or raises."""
    try:
        future.set_result(run(chunk))
    except BaseException as error:  # the pool would lose a SystemExit, and we would wait for ever
        future.set_exception(error)


def _here_or_on_processes(
    work: Callable[[Item], Outcome],
    chunks: Iterator[Item],
    count: int,
    workers: int,
    *,
    eager: bool,
) -> Iterator[Outcome]:
    """Work through the chunks in this process, until the rest are worth handing to others."""
    may_hand_over = workers > 1
    seconds_per_chunk = 0.0
    for chunks_left in range(count, 0, -1):
        processes_pay = eager or seconds_per_chunk * chunks_left > _WORTH_PROCESSES
        if may_hand_over and chunks_left > 1 and processes_pay:
            try:
                shared = SharedWork.of(work)
            except Exception:  # a model that holds a lock or a connection has to stay here
                may_hand_over = False
            else:
                run = functools.partial(_in_worker, shared, parent_pid=os.getpid())
                yield from _in_waves_on_processes(run, chunks, workers)
                return
        began = time.perf_counter()
        with _one_thread():
            outcome = work(next(chunks))
        seconds_per_chunk = time.perf_counter() - began
        yield outcome


def _in_waves_on_processes(
    run: Callable[[Item], Outcome], chunks: Iterator[Item], workers: int
) -> Iterator[Outcome]:
    """Run the chunks on worker processes, and keep their order.

    joblib has no back-pressure, so they go out in waves of a few per worker.
    """
    task_for = joblib.delayed(run)
    wave_size = workers * _CHUNKS_IN_FLIGHT
    try:
        with joblib.Parallel(
            workers,
            "loky",
            return_as="generator",
            batch_size=1,
            max_nbytes=None,
            pre_dispatch="all",
        ) as parallel:
            while wave := list(islice(chunks, wave_size)):
                yield from parallel(map(task_for, wave))
    except BrokenExecutor as error:
        raise UnitdeltaError(
            "A worker process died, perhaps for lack of memory or because the model crashed it.",
            "Try again with --jobs 1, which needs less memory and shows a model's own error.",
        ) from error


@dataclass(frozen=True)
class SharedWork:
    """Work that is pickled once here, and unpickled once in each worker process."""

    token: str  # tells a worker whether it has this work already
    payload: bytes  # this process's module search path and the pickled work, pickled together

    @classmethod
    def of(cls, work: _AnyWork) -> "SharedWork":
        """Pickle the work. This raises whatever a model that cannot be pickled raises."""
        from unitdelta.execution import pickling

        pickled_work = pickling.dumps(work)
        return cls(uuid.uuid4().hex, pickle.dumps((sys.path, pickled_work)))

    def __call__(self, *arguments: object) -> Any:
        """Run the work on one core, and give whatever it returns."""
        work = self._load()
        with using_cores(1):
            return work(*arguments)

    def _load(self) -> _AnyWork:
        """The work itself, which takes the place of any other that this process has loaded."""
        with _loading_lock:
            if self.token not in _loaded_work:
                search_path, pickled_work = pickle.loads(self.payload)
                sys.path += [folder for folder in search_path if folder not in sys.path]
                _loaded_work.clear()
                _loaded_work[self.token] = _unpickled(pickled_work)
            return _loaded_work[self.token]


def _unpickled(pickled_work: bytes) -> _AnyWork:
    """Unpickle work in a worker, and turn a failure into an error that the user can act on."""
    try:
        return pickle.loads(pickled_work)
    except (UnitdeltaError, MemoryError):
        raise
    except Exception as error:  # a model may run code of its own here, which can fail in any way
        raise UnitdeltaError(
            f"A worker process cannot load the model ({describe(error)}).",
            "Each worker needs the model's libraries and modules. "
            "Or run it with --jobs 1, and without --cluster.",
        ) from error


def _in_worker(work: Callable[[Item], Outcome], item: Item, parent_pid: int) -> Outcome:
    """Run the work wherever joblib has put it, which may be the parent process after all."""
    is_child_process = os.getpid() != parent_pid
    can_set_signals = threading.current_thread() is threading.main_thread()
    if is_child_process and can_set_signals:
        _attach_to_parent()
    return work(item)


@functools.cache  # so that it runs once per process
def _attach_to_parent() -> None:
    """Leave Ctrl-C, which reaches the whole process group, to the parent; and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent_pid = os.getppid()

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
