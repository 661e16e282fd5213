"""The Python interface: the four commands as functions, and their result."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from unitdelta import pipeline
from unitdelta.errors import optional
from unitdelta.notes import Notes
from unitdelta.options import Options, declared
from unitdelta.results.run import Run, opened
from unitdelta.storage import location
from unitdelta.views import render_report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Any  # or any Arrow stream
Command = TypeVar("Command", bound=Callable[..., "Result"])


class Result:
    """A finished run. Its tables are those of the run folder; see docs/output.md."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def units(self) -> pd.DataFrame:
        """One row per attributed unit."""
        return self._run.table("units")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per cause."""
        return self._run.table("summary")

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """The units that entered, left or could not be scored."""
        return self._run.table("excluded")

    @cached_property
    def segments(self) -> pd.DataFrame | None:
        """The summary per segment, with `by=`."""
        return self._run.table("segments")

    @cached_property
    def direct(self) -> pd.DataFrame | None:
        """A series' first-to-last summary, and its gap to the sum of the steps."""
        return self._run.table("direct")

    @cached_property
    def bridge(self) -> pd.DataFrame | None:
        """The steps from the background's figure to the foreground's."""
        return self._run.table("bridge")

    @cached_property
    def ledger(self) -> pd.DataFrame | None:
        """Those steps for every unit of either snapshot, with `total=True`."""
        return self._run.table("ledger")

    @cached_property
    def hotspots(self) -> pd.DataFrame | None:
        """The groups that stand out, with `hotspots=`."""
        return self._run.table("hotspots")

    @property
    def run(self) -> dict[str, Any]:
        """The contents of run.json."""
        return self._run.record

    @property
    def warnings(self) -> list[str]:
        return self.run["warnings"]

    @property
    def passed(self) -> bool:
        """False if a `fail_if` rule holds."""
        return not any(gate["failed"] for gate in self.run["gates"])

    def plot(self, unit: Any = None) -> "Figure":
        """The mean waterfall (a series: its causes over time), or that of the unit with this id."""
        from unitdelta.views.plots import plot

        return plot(self._run, unit)

    def to_shap(self) -> Any:
        """A shap.Explanation, for shap's own plots. Each cause is a feature, the mechanism too."""
        record, units, values = self.run, self.units, self._run.table("values")
        causes = record["causes"]
        data = np.full((len(units), len(causes)), np.nan)
        shown = np.full(data.shape, "", object)  # or shap would label the mechanism with nan
        for place, columns in enumerate(causes.values()):
            if values is not None and len(columns) == 1 and f"fg_{columns[0]}" in values:
                shown[:, place] = column = values[f"fg_{columns[0]}"]
                data[:, place] = (
                    column if column.dtype.kind in "ifb" else pd.factorize(column, sort=True)[0]
                )
        return optional("shap", "shap").Explanation(
            units[list(causes)].to_numpy(),
            units["observed_bg" if record["command"] == "causal" else "prediction_bg"].to_numpy(),
            data,
            shown,
            feature_names=[record["schema"][cause]["label"] for cause in causes],
        )

    def __repr__(self) -> str:
        from unitdelta.views.console import as_text

        return as_text(self.run)

    def _repr_html_(self) -> str:
        from unitdelta.views.report import notebook_view

        return notebook_view(self._run)


def load(run: str | os.PathLike[str]) -> Result:
    """A finished run, from its folder. The tables are read now, so a later run cannot mix in."""
    with opened(location(run)) as stored:
        names = (Path(name).stem for name in stored.record["files"])
        tables = {name: list(stored.batches(name)) for name in names}
    return Result(Run(stored.record, lambda name: tables.get(name, ())))


def _with_options(function: Command) -> Command:
    """Spell `**options` out, for help() and for completion in a notebook."""
    signature = inspect.signature(function)
    options = [
        inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        for _, option, _ in declared(function.__name__)
    ]
    parameters = [*list(signature.parameters.values())[:-1], *options]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    return function


def _run(command: str, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> Result:
    return Result(
        pipeline.run(Options.of(command, options), arguments, Notes(), render_report, True)
    )


@_with_options
def attribute(bg: Table, fg: Table | None = None, **options: Any) -> Result:
    """Why did each unit's output change between two snapshots?

    Options are named like the command's flags. Nothing is written unless `out` is given.
    Raises UnitdeltaError for bad options, data or models.
    """
    return _run("attribute", (bg, fg), options)


@_with_options
def series(*snapshots: Table | list[Table] | Mapping[Any, Table], **options: Any) -> Result:
    """The same as `attribute`, step by step.

    Takes the snapshots in order, a list of them, a mapping from time to snapshot, or one long
    table with `time=`.
    """
    return _run("series", snapshots, options)


@_with_options
def causal(
    bg: Table,
    fg: Table | None = None,
    *,
    functions: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Which node's own mechanism caused the observed change?

    `graph` is a path, a graph's text, (cause, effect) pairs or a networkx DiGraph. `functions`
    replaces the fit of some nodes: each takes a DataFrame of the node's parents, and is one
    callable or a (background, foreground) pair.
    """
    return _run("causal", (bg, fg, functions), options)


@_with_options
def explain(bg: Table, fg: Table | None = None, **options: Any) -> Result:
    """Why does each row of `fg` (by default, of `bg`) differ from the population `bg`?"""
    return _run("explain", (bg, fg), options)
