"""Run work on dask.distributed."""

import contextlib
import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.execution.allocator import reusing_freed_memory
from unitdelta.execution.local import SharedWork

try:
    import dask
    import distributed
except ImportError as error:
    raise UnitdeltaError(
        f"--cluster needs Dask ({describe(error)}).",
        "Install the dask extra: pip install 'dask[dataframe]' distributed",
    ) from error

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 5
_POLL_SECONDS = 2  # how often a wait for a result checks that there are workers
_WORKER_SECONDS = 60  # how long a scheduler may have no workers


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler."""

    client: distributed.Client

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
        """Run `work` on each item, and yield the outcomes in order.

        `work` travels to each worker once, with the models that it holds. Dask runs a task again
        if its worker dies, so `work` has to be safe to repeat.
        """
        # As a task, not scattered data, the work survives the loss of every worker that holds it.
        shared = self.client.submit(_itself, SharedWork.of(work), pure=False)
        futures = deque(self.client.submit(_call, shared, item, pure=False) for item in items)
        while futures:
            # Dask frees an outcome once its future is dropped.
            yield self._result(futures.popleft())

    def _result(self, future: distributed.Future) -> Any:
        """Wait for whatever a task returns, for as long as the cluster has workers."""
        last_had_workers = time.monotonic()
        while True:
            try:
                outcome = future.result(timeout=_POLL_SECONDS)
                break
            except TimeoutError:
                if self._has_workers():
                    last_had_workers = time.monotonic()
                elif time.monotonic() - last_had_workers > _WORKER_SECONDS:
                    raise UnitdeltaError(
                        f"The cluster has had no workers for {_WORKER_SECONDS} seconds.",
                        "Start some with `dask worker ADDRESS`.",
                    ) from None
        if isinstance(outcome, UnitdeltaError):
            raise outcome
        return outcome

    def _has_workers(self) -> bool:
        return self.client.status == "running" and bool(self.client.nthreads())


def _itself(work: SharedWork) -> SharedWork:
    return work


def _call(work: SharedWork, item: object) -> object:
    """Run the work on a worker. Our own errors come back as values, and so stay out of its log."""
    try:
        with reusing_freed_memory():
            return work(item)
    except UnitdeltaError as error:
        return UnitdeltaError(str(error))  # without its cause, which may not pickle


@contextlib.contextmanager
def connect(address: str, jobs: int | None) -> Iterator[Cluster]:
    """Connect to the scheduler at an address, for the length of this block.

    The address "local" starts a cluster on this machine, with `jobs` workers or one per core.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        scheduler = address
        if address == "local":
            scheduler = stack.enter_context(_local_cluster(jobs or joblib.cpu_count()))
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnitdeltaError(
                f"No Dask scheduler answers at {address} ({describe(error)}).",
                "Check the address, as in tcp://host:8786, or use --cluster local.",
            ) from error
        stack.callback(client.close)
        with _explaining_failures():
            yield Cluster(client)


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator[distributed.LocalCluster]:
    """A cluster on this machine, whose scratch folder is removed with it."""
    with (
        tempfile.TemporaryDirectory(prefix="unitdelta-", ignore_cleanup_errors=True) as scratch,
        dask.config.set(temporary_directory=scratch),
        _start_local_cluster(workers) as cluster,
    ):
        yield cluster


def _start_local_cluster(workers: int) -> distributed.LocalCluster:
    """Start a scheduler and workers of one thread each, which only this machine can reach."""
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise UnitdeltaError(
            f"The local cluster did not start ({describe(error)}).",
            'Each worker imports your script, so put the call under `if __name__ == "__main__":`.',
        ) from error


@contextlib.contextmanager
def _explaining_failures() -> Iterator[None]:
    """Within this block, a failure of the cluster becomes an error that the user can act on."""
    try:
        yield
    except distributed.KilledWorker as error:
        raise UnitdeltaError(
            "The same piece of work killed several workers, by its memory or by crashing them.",
            "Give the workers more memory, or try the model without --cluster.",
        ) from error
    except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
        raise UnitdeltaError(
            f"The connection to the cluster was lost ({describe(error)})."
        ) from error
    except (OSError, ImportError) as error:
        raise UnitdeltaError(
            f"The cluster failed: {describe(error)}",
            "Each worker needs unitdelta and the model's libraries, free disk space, "
            "and the snapshots and --out under the same paths as here.",
        ) from error
