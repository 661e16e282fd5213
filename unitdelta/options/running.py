"""The options that say where the work runs."""

from dataclasses import dataclass

from unitdelta import limits
from unitdelta.options.declaring import OptionGroup, option


def _as_cores(given: object) -> object:
    """-1 is joblib's way to ask for all cores, which is our default."""
    return None if given == -1 else given


@dataclass(frozen=True)
class RunningOptions(OptionGroup):
    """The cores or the cluster to use."""

    panel = "Running"

    jobs: int | None = option(
        None,
        "How many cores to use; all by default. The results do not depend on it.",
        int,
        bounds=(1, limits.JOBS),
        short="-j",
        normalise=_as_cores,
    )
    cluster: str | None = option(
        None,
        "Run on a Dask cluster: `local` starts one here, or give a scheduler's address.",
        metavar="local|ADDRESS",
    )
