"""Run work on dask.distributed."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import pandas as pd

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.execution.local import Parcel

try:
    import dask
    import dask.dataframe as dd
    import distributed
except ImportError as error:
    raise UnitdeltaError(
        f"--cluster needs Dask ({describe(error)}).",
        "Install the dask extra: pip install 'dask[dataframe]' distributed",
    ) from error

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 60  # how long a scheduler may have no workers


def _itself(parcel: Parcel) -> Parcel:
    return parcel


def _call(parcel: Parcel, *arguments: Any) -> Any:
    """Our own errors come back as values, which keeps them out of the workers' logs."""
    try:
        return parcel(*arguments)
    except UnitdeltaError as error:
        return UnitdeltaError(str(error))  # without its cause, which may not pickle


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler."""

    client: Any

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """`work` on each item, in order. It travels to each worker once, with the models it holds.

        Dask runs a task again if its worker dies, so `work` has to be safe to repeat.
        """
        # As a task, not scattered data, the parcel survives the loss of every worker that holds it.
        parcel = self.client.submit(_itself, Parcel.of(work), pure=False)
        futures = [self.client.submit(_call, parcel, item, pure=False) for item in items][::-1]
        while futures:
            yield self._result(futures.pop())

    def regroup(
        self,
        load: Callable[[Any], pd.DataFrame],
        items: Sequence[Any],
        meta: pd.DataFrame,
        parts: int,
        save: Callable[..., pd.Series],
    ) -> None:
        """Shuffle the loaded rows into `parts` by their first column, and `save` each part."""
        with self.client.as_current():
            rows = dd.from_map(load, items, meta=meta, enforce_metadata=False)
            shuffled = rows.shuffle(
                meta.columns[0], ignore_index=True, npartitions=parts, shuffle_method="p2p"
            )
            self._result(self.client.compute(shuffled.map_partitions(save, meta=(None, "int64"))))

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while True:
            try:
                outcome = future.result(timeout=2)
            except TimeoutError:
                if self.client.status == "running" and self.client.nthreads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > _WORKER_SECONDS:
                    raise UnitdeltaError(
                        f"The cluster has had no workers for {_WORKER_SECONDS} seconds.",
                        "Start some with `dask worker ADDRESS`.",
                    ) from None
            else:
                if isinstance(outcome, UnitdeltaError):
                    raise outcome
                return outcome


def _local_cluster(workers: int) -> Any:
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
def connect(address: str, jobs: int | None) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        target: Any = address
        if address == "local":
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="unitdelta-", ignore_cleanup_errors=True)
            )
            stack.enter_context(dask.config.set(temporary_directory=scratch))
            target = stack.enter_context(_local_cluster(jobs or joblib.cpu_count()))
        try:
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnitdeltaError(
                f"No Dask scheduler answers at {address} ({describe(error)}).",
                "Check the address, as in tcp://host:8786, or use --cluster local.",
            ) from error
        stack.callback(client.close)
        try:
            yield Cluster(client)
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
