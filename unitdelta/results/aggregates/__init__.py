"""Everything that a run reports. Each one is finished after those above it."""

from unitdelta.results.aggregates.base import Aggregate
from unitdelta.results.aggregates.counts import Counts
from unitdelta.results.aggregates.logged import Logged
from unitdelta.results.aggregates.means import Means
from unitdelta.results.aggregates.movers import Movers
from unitdelta.results.aggregates.summary import Summary
from unitdelta.results.aggregates.units import Units

AGGREGATES: tuple[type[Aggregate], ...] = (
    Units,
    Counts,
    Summary,
    Means,
    Movers,
    Logged,
)
