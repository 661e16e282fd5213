"""How much a view has room for. Findings cut their lists to fit it."""

from dataclasses import dataclass, replace

from unitdelta import limits


@dataclass(frozen=True)
class Room:
    """The most rows of each kind of list, and how much is said besides."""

    causes: int  # inputs, and again the mechanism's parts
    bars: int  # of a waterfall
    units: int
    segments: int
    steps: int  # of a series
    least_share: float = 0.0  # of all movement, for a cause to get a row after the first few
    brief: bool = False  # the finer points are left to the reports
    crowded: bool = False  # several findings share one screen
    in_full: bool = False  # there is room for every chart, and time to read the run's tables
    wide: bool = False  # a table may have a column for each step, and a row for every segment

    def shared_with(self, findings: int) -> "Room":
        """What is left of a screen beside this many findings that take several lines each."""
        return replace(self, causes=2 if findings > 2 else 3, crowded=True)


SCREEN = Room(
    causes=8, bars=12, units=3, segments=limits.TOP, steps=8, least_share=0.02, brief=True
)
LONG_SCREEN = Room(
    causes=12, bars=12, units=limits.TOP, segments=limits.TOP, steps=limits.SNAPSHOTS
)
PAGE = Room(causes=10, bars=20, units=10, segments=10, steps=24)
SPREADSHEET = replace(PAGE, wide=True)
# These bound a report's size, whatever the size of the run.
FULL_REPORT = Room(causes=40, bars=40, units=10, segments=40, steps=120, in_full=True)
