"""Everything that a run reports. Each one is finished after those above it."""

from unitdelta.results.aggregates.base import Aggregate
from unitdelta.results.aggregates.bridge import Bridge
from unitdelta.results.aggregates.counts import Counts
from unitdelta.results.aggregates.crossings import Crossings
from unitdelta.results.aggregates.curves import Curves
from unitdelta.results.aggregates.hotspots import Hotspots
from unitdelta.results.aggregates.logged import Logged
from unitdelta.results.aggregates.means import Means
from unitdelta.results.aggregates.movers import Movers
from unitdelta.results.aggregates.reasons import Reasons
from unitdelta.results.aggregates.summary import Summary
from unitdelta.results.aggregates.tails import Tails
from unitdelta.results.aggregates.units import Units

AGGREGATES: tuple[type[Aggregate], ...] = (
    Units,
    Counts,
    Summary,
    Means,
    Movers,
    Bridge,
    Curves,
    Crossings,
    Reasons,
    Hotspots,
    Tails,
    Logged,
)
