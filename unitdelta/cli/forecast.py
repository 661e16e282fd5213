"""Tell early that a run will be long, on a terminal or in a log."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from unitdelta.cli.process import complain
from unitdelta.options import IntervalOptions, MethodOptions, ScoreOptions

_MINUTE = 60  # seconds
_HOUR = 3600
_LONG_RUN = _MINUTE
_PACE_IS_STEADY = 1.5  # seconds after which the pace so far can be trusted


class _Milestone(NamedTuple):
    """How much of a task was done at some moment."""

    time: float
    done: int


@dataclass
class Forecast:
    """Says, at most once, how long a long run will take and what would shorten it.

    It learns that from a route's own estimate, or from the pace of the run's progress.
    """

    command: str
    method: MethodOptions
    intervals: IntervalOptions
    score: ScoreOptions
    show_progress: Callable[[str, int, int], None]  # gets all the progress that is reported here
    _has_spoken: bool = field(default=False, init=False)
    _first_milestones: dict[str, _Milestone] = field(default_factory=dict, init=False)  # by task

    def progress(self, task: str, done: int, total: int) -> None:
        """Show a task's progress, and estimate from its pace how long the rest will take."""
        self.show_progress(task, done, total)
        if not done:
            return  # the first piece of work also pays for imports and compiling, so is not timed
        latest = _Milestone(time.monotonic(), done)
        first = self._first_milestones.setdefault(task, latest)
        elapsed = latest.time - first.time
        done_since = latest.done - first.done
        if done_since > 0 and elapsed > _PACE_IS_STEADY:
            self.expect(elapsed * (total - done) / done_since)

    def expect(self, seconds: float, route_remedy: str = "") -> None:
        """Take an estimate of the time to go, with what the route thinks would shorten it."""
        if seconds < _LONG_RUN or self._has_spoken:
            return
        self._has_spoken = True
        remedy = self._remedy(route_remedy)
        complain("note", f"This will take about {_duration(seconds)}. {remedy} would shorten it.")

    def _remedy(self, route_remedy: str) -> str:
        """The change of options that would save most, as the subject of a sentence."""
        if self.intervals.bootstrap:
            return "A smaller --bootstrap"
        if self.command == "explain":
            return "A smaller --reference-size"
        if self.command == "compare":
            return "Fewer inputs or segments"
        if self.method.solver == "exact":
            return "Dropping --solver exact"
        if route_remedy:
            return route_remedy
        if self.score.scale != "margin":
            return "--scale margin, a smaller --budget or --cluster"
        return "--cluster"


def _duration(seconds: float) -> str:
    if seconds > 2 * _HOUR:
        return f"{seconds / _HOUR:,.1f} hours"
    return f"{seconds / _MINUTE:,.1f} minutes"
