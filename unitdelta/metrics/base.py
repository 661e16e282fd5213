"""What every metric provides: its figure, and a rule that makes that figure move like a mean.

A row's *value* is its target or, with a loaded model, the model's output. Only a mean's change can
be divided among causes. So a metric *restates* each value, by the same rule in both snapshots, such
that the mean of the restated values changes by as much as the metric does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

from unitdelta.arrays import Floats
from unitdelta.metrics.distribution import Distribution

if TYPE_CHECKING:
    from unitdelta.metrics.performance.scored import Scored


@dataclass(frozen=True)
class RowRule:
    """How a metric restates the rows' values."""

    # Works value by value, and keeps NaN. None leaves the values as they are.
    restate: Callable[[Floats], Floats] | None = None
    # In place of `restate`, for a performance metric: takes the values and their targets.
    against_target: Callable[[Floats, Floats], Floats] | None = None
    jump: float | None = None  # a value at which the restated one jumps, so that rounding matters
    # The rest matter only if the rule is itself estimated from the rows, as a quantile's is.
    # That of its slope, over the slope's square. It adds effect² times this to each variance.
    relative_slope_variance: float = 0.0
    delta_variance: float = 0.0  # of the metric's change; the restated values may understate it
    # If the rule is scaled to give the metric's change exactly: the variance of that change less
    # the change in the restated values' mean, which the scaling takes up.
    scaling_variance: float = 0.0


class Values(Protocol):
    """What a metric can ask about the values of two snapshots. Each answer has one per snapshot."""

    @property
    def distributions(self) -> Sequence[Distribution]:
        """All the values, in order. This brings them to one machine, so ask only if needed."""

    @property
    def scored(self) -> Sequence["Scored"]:
        """All the values beside their targets. This brings them to one machine too."""

    @property
    def restated_means(self) -> Floats:
        """The weighted means of the values, as the metric's own rule restates them."""


class Metric(ABC):
    """A way to sum up a snapshot's values in one number."""

    takes_cutoff: ClassVar[bool] = False
    # The figure is itself the mean of the restated values. So it has a total too, and the levels,
    # drivers and hotspots can describe it. If not, they describe the mean of the plain values.
    is_mean_of_rows: ClassVar[bool] = True
    needs_a_scale: ClassVar[bool] = True  # it says nothing new about values that are only 0 or 1
    needs_targets: ClassVar[bool] = False  # it holds a loaded model's outputs against the outcomes

    @classmethod
    @abstractmethod
    def spellings(cls) -> tuple[str, ...]:
        """What --metric calls it, for messages."""

    @classmethod
    @abstractmethod
    def named(cls, name: str, cutoff: float | None) -> Self | None:
        """The metric, if `name` is one of this kind's. `cutoff` is the option of that name."""

    @abstractmethod
    def rule(self, values: Values) -> RowRule:
        """How to restate these values."""

    def figures(self, values: Values) -> Floats:
        """The figure of each snapshot. It is NaN for one that has no rows."""
        return values.restated_means

    @abstractmethod
    def title(self, output: str) -> str:
        """The figure as the subject of a sentence, such as "The median of price"."""

    def title_of_total(self, output: str) -> str:
        """The same, for the sum of the restated values."""
        return f"The total of {output}"
