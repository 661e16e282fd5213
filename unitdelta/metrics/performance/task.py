"""What a run's models predict, as far as judging them goes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unitdelta.arrays import Floats

_RAREST = 0.01  # times a class's share of the rows


@dataclass(frozen=True)
class Task:
    """The kind of target, and the kind of output that is held against it."""

    target: str  # its name
    outcome: str  # what it stands for in a sentence, such as "price" or "churn = yes"
    has_classes: bool  # every outcome is 1 or 0
    # A value is on the target's own scale. A score, such as the log-odds, only ranks the rows.
    output: Literal["probability", "value", "score"]


def safe_range(probabilities: Floats) -> tuple[float, float]:
    """A least and a greatest probability, for arithmetic that cannot take 0 or 1.

    They follow the classes' shares, so that the small probabilities of a rare class stay apart.
    """
    share = float(np.clip(probabilities.mean(), 1e-6, 1 - 1e-6))
    return _RAREST * share, 1 - _RAREST * (1 - share)
