"""A finished run, as Python sees it."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from unitdelta.findings.headline import lead
from unitdelta.findings.one_unit import look_up
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.verdicts import Verdicts
from unitdelta.records import Record
from unitdelta.views.shap_explanation import to_shap

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from shap import Explanation


class Result:
    """A finished run: its tables as DataFrames, its record, and ways to look at it.

    The commands and `load` return one. Printing it gives the console's summary, and a notebook
    shows it with charts. docs/output.md describes every table and column.

    Example:
        >>> result = unitdelta.attribute("sample_data/psid_1976.csv", "sample_data/psid_1982.csv")
        >>> len(result.units)
        595
    """

    def __init__(self, run: FinishedRun) -> None:
        self._run = run

    def table(self, name: str) -> pd.DataFrame | None:
        """Any table of the run.

        Args:
            name: The stem of its file's name, such as "mechanism" for mechanism.csv.

        Returns:
            A new DataFrame, or None if this run has no such table.

        Example:
            >>> years = "sample_data/psid_1976.csv", "sample_data/psid_1982.csv"
            >>> list(unitdelta.attribute(*years, detail=True).table("mechanism"))
            ['input', 'bin', 'rows', 'bg', 'fg', 'change']
        """
        return self._run.table(name)

    @cached_property
    def units(self) -> pd.DataFrame:
        """One row per attributed unit, with a column per cause. `compare` gives None."""
        return self.table("units")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per cause, with its total, mean and share or, from `compare`, its effect."""
        return self.table("summary")

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """The units that entered, left or could not be scored."""
        return self.table("excluded")

    @cached_property
    def segments(self) -> pd.DataFrame | None:
        """The summary per segment, with `by=`."""
        return self.table("segments")

    @cached_property
    def direct(self) -> pd.DataFrame | None:
        """A series' first-to-last summary, and its gap to the sum of the steps."""
        return self.table("direct")

    @cached_property
    def bridge(self) -> pd.DataFrame | None:
        """The steps from the background's figure to the foreground's."""
        return self.table("bridge")

    @cached_property
    def ledger(self) -> pd.DataFrame | None:
        """Those steps for every unit of either snapshot, with `total=True`."""
        return self.table("ledger")

    @cached_property
    def hotspots(self) -> pd.DataFrame | None:
        """The groups that stand out, from `compare` or with `hotspots=`."""
        return self.table("hotspots")

    @property
    def run(self) -> Record:
        """The contents of run.json, as a dict."""
        return self._run.record

    @property
    def warnings(self) -> list[str]:
        """What the command line would have warned of. Python prints nothing itself."""
        return self._run.warnings

    @property
    def passed(self) -> bool:
        """False if a `fail_if` rule holds."""
        return not self._run.get(Verdicts).failed

    def plot(self, unit: object = None) -> "Figure":
        """Draw the run's leading chart, or one unit's waterfall.

        Args:
            unit: A unit's id, or a tuple if the id has several columns. Without it, the chart is
                the whole run's waterfall or, for a series, its causes over time.

        Returns:
            A matplotlib figure, with the finding as its caption.

        Raises:
            UnitdeltaError: The run has no such unit, or did not attribute it.

        Example:
            >>> years = "sample_data/psid_1976.csv", "sample_data/psid_1982.csv"
            >>> unitdelta.attribute(*years).plot(168).savefig("168.png")
        """
        from unitdelta.views import plots  # matplotlib is slow to import

        if unit is None:
            headline = lead(self._run)
            title = self._run.labels.get("title")
            return plots.captioned(plots.draw(headline.chart), headline.sentence, title)
        (found,) = look_up(self._run, [unit])
        story = found.whole_story()
        return plots.captioned(plots.draw(story.waterfall), story.sentence)

    def to_shap(self) -> "Explanation":
        """Convert the contributions for shap's own plots. This needs the shap extra.

        Returns:
            A shap.Explanation with a row per unit. Each cause is a feature, the mechanism too.

        Example:
            >>> years = "sample_data/psid_1976.csv", "sample_data/psid_1982.csv"
            >>> unitdelta.attribute(*years).to_shap().feature_names[0]
            'mechanism'
        """
        return to_shap(self._run, self.units)

    def __repr__(self) -> str:
        from unitdelta.views.console import as_text

        return as_text(self._run)

    def _repr_html_(self) -> str:
        from unitdelta.views.html import notebook_view

        return notebook_view(self._run)
