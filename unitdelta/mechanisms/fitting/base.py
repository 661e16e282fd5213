"""What the fitters share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism
from unitdelta.notes import Notes


@dataclass(frozen=True)
class Training:
    """One snapshot, as a fit sees it."""

    name: str
    frame: pd.DataFrame
    target: Floats
    draws: Floats | None = None  # how often the bootstrap drew each row


@dataclass(frozen=True)
class Fits:
    mechanisms: list[Mechanism]  # fits that are equal within rounding are one object
    reports: list[dict[str, Any]]  # for run.json; empty for a bootstrap replicate


class Fitter(Protocol):
    def fit(self, snapshots: Sequence[Training], notes: Notes | None) -> Fits:
        """Without `notes` this is a bootstrap replicate, and needs no diagnostics."""


def no_usable_rows(name: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"{name} has no row with a target and all inputs, so nothing can be fitted to it.",
        "Use --ignore for a column that is mostly missing.",
    )
