"""Everything that a run reports, a file for each. `base.py` says what a finding is.

A row in `FINDINGS` is all that it takes for a finding to be measured, on one machine or a cluster,
stored in run.json, offered to the gates, and shown in every view.
"""

from unitdelta.findings.base import Finding
from unitdelta.findings.bridge import Bridge
from unitdelta.findings.cause_table import CauseTable
from unitdelta.findings.compare.basis import Basis
from unitdelta.findings.compare.drivers import Drivers
from unitdelta.findings.compare.effects import EffectSummary
from unitdelta.findings.compare.input_levels import InputLevels
from unitdelta.findings.compare.moved_groups import MovedGroups
from unitdelta.findings.compare.population_bridge import PopulationBridge
from unitdelta.findings.compare.segment_pasts import SegmentPasts
from unitdelta.findings.compared_models import ComparedModels
from unitdelta.findings.counts import Counts
from unitdelta.findings.crossings import Crossings
from unitdelta.findings.curves import Curves
from unitdelta.findings.decisions.finding import Decisions
from unitdelta.findings.defaults import Defaults
from unitdelta.findings.exactness import Exactness
from unitdelta.findings.figure_movers import FigureMovers
from unitdelta.findings.filters import Filters
from unitdelta.findings.first_to_last import FirstToLast
from unitdelta.findings.fits import Fits
from unitdelta.findings.hotspots.finding import Hotspots
from unitdelta.findings.input_changes.finding import InputChanges
from unitdelta.findings.input_values import InputValues
from unitdelta.findings.ledger import Ledger
from unitdelta.findings.ledger_segments import LedgerSegments
from unitdelta.findings.logged import Logged
from unitdelta.findings.means import Means
from unitdelta.findings.movers import Movers
from unitdelta.findings.noise import Noise
from unitdelta.findings.noise_crossings import NoiseCrossings
from unitdelta.findings.observed import Observed
from unitdelta.findings.origins import Provenance
from unitdelta.findings.performance.finding import Performance
from unitdelta.findings.queries import Queries
from unitdelta.findings.reasons import Reasons
from unitdelta.findings.reference_used import Reference
from unitdelta.findings.review.differences import Differences
from unitdelta.findings.review.metric_causes import MetricCauses
from unitdelta.findings.review.retraining import Retraining
from unitdelta.findings.segment_bridges import SegmentBridges
from unitdelta.findings.segment_ratios import SegmentRatios
from unitdelta.findings.segment_summaries import Segments
from unitdelta.findings.shared.record_keys import refuse_shared_keys
from unitdelta.findings.spread import Spread
from unitdelta.findings.subtotals import Subtotals
from unitdelta.findings.summary import Summary
from unitdelta.findings.tails import Tails
from unitdelta.findings.unit_table import UnitTable
from unitdelta.findings.verdicts import Verdicts
from unitdelta.options import Options
from unitdelta.options.declaring import ALL_COMMANDS

# A meter may read the findings above its own. This is also the order of the unit table's columns,
# of the facts, and of the sections within a topic.
FINDINGS: tuple[type[Finding], ...] = (
    UnitTable,
    InputValues,
    Filters,
    Counts,
    Movers,
    FigureMovers,
    Summary,
    Means,
    Observed,
    CauseTable,
    FirstToLast,
    Spread,
    SegmentRatios,
    Segments,
    Bridge,
    SegmentBridges,
    Subtotals,
    Ledger,
    LedgerSegments,
    Performance,
    MetricCauses,
    Differences,
    Curves,
    Noise,
    Crossings,
    NoiseCrossings,
    Decisions,
    Retraining,
    Reasons,
    Hotspots,
    Tails,
    ComparedModels,
    Logged,
    EffectSummary,
    PopulationBridge,
    InputChanges,
    Drivers,
    MovedGroups,
    SegmentPasts,
    InputLevels,
    Fits,
    Reference,
    Exactness,
    Basis,
    Defaults,
    Provenance,
    Queries,
    Verdicts,
)


def findings_of(command: str) -> list[type[Finding]]:
    """The findings that some run of this command can have."""
    return [finding for finding in FINDINGS if command in finding.commands]


for _command in ALL_COMMANDS:
    refuse_shared_keys(findings_of(_command))


def _table_files() -> tuple[str, ...]:
    files = []
    for finding in FINDINGS:
        for table, formats in finding.tables.items():
            files += [f"{table}.{suffix}" for suffix in formats]
    return tuple(dict.fromkeys(files))


TABLE_FILES = _table_files()  # every name that a run's table can have


def wanted_findings(options: Options) -> list[type[Finding]]:
    """The findings that a run with these options has."""
    return [finding for finding in findings_of(options.command) if finding.wanted(options)]
