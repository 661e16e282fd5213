"""The Python interface: each command as a function, with `load` and `history` for past runs."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeAlias, TypeVar

import pandas as pd

from unitdelta import pipeline
from unitdelta.commands.base import Job
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.notes import Notes
from unitdelta.options import Options, declared
from unitdelta.past_runs.history import History, read_timelines, save
from unitdelta.result import Result
from unitdelta.runfolder.run import opened
from unitdelta.storage import location


class ArrowStream(Protocol):
    """A table of any library that speaks Arrow, such as Polars or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Snapshot: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowStream
RunFolder: TypeAlias = str | os.PathLike[str]
Function = TypeVar("Function", bound=Callable[..., Result])


def _with_options(function: Function) -> Function:
    """Spell a command's `**options` out in its signature and docstring, for help() to show."""
    options = list(declared(function.__name__))
    signature = inspect.signature(function)
    *arguments, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        for option in options
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*arguments, *keywords])

    lines = [f"    {option.name}: {option.spec.help}" for option in options]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
    return function


def _run(
    command: str, snapshots: Sequence[object], given: Mapping[str, object], functions: object = None
) -> Result:
    job = Job(Options.of(command, given), snapshots, Notes(), functions)
    return Result(pipeline.run(job, keep_tables=True))


@_with_options
def attribute(bg: Snapshot, fg: Snapshot | None = None, **options: object) -> Result:
    """Divide each unit's change between two snapshots among its inputs and the model.

    Units are matched by id. Unless a model is given, one is fitted to each snapshot.

    Args:
        bg: The background, which is the earlier snapshot: a path, a query, a DataFrame or an
            Arrow table.
        fg: The foreground, which is the later one. Leave it out to cut both from `bg` with
            `time=`, or to compare `bg_model` with `fg_model` on the rows of `bg`.
        **options: The command's flags as keywords, listed below. Nothing is written unless `out`
            is given.

    Returns:
        The run's tables and record.

    Raises:
        UnitdeltaError: An option, a snapshot or a model cannot be used. The message says why.

    Example:
        >>> import pandas as pd
        >>> old = pd.DataFrame({"id": [1], "price": [10], "quantity": [2]})
        >>> new = pd.DataFrame({"id": [1], "price": [12], "quantity": [3]})
        >>> result = unitdelta.attribute(old, new, model="expr:price * quantity")
        >>> result.units[["delta", "input_price", "input_quantity"]]
           delta  input_price  input_quantity
        0   16.0          5.0            11.0
    """
    return _run("attribute", (bg, fg), options)


@_with_options
def compare(
    bg: Snapshot | list[Snapshot] | Mapping[object, Snapshot],
    fg: Snapshot | None = None,
    *later: Snapshot,
    **options: object,
) -> Result:
    """Divide the change in a figure between mix and rate, where the rows are different ones.

    The figure is a mean, a total, a quantile or a share: of the target or, with a loaded model, of
    the model's output. The rows need no ids.

    Args:
        bg: The background, which is the earliest snapshot: a path, a query, a DataFrame or an
            Arrow table.
            It may also be a list of all the snapshots, or a mapping from time to snapshot.
        fg: The foreground, which is a later one. Leave it out to cut all from `bg` with `time=`.
        *later: More snapshots, each of which is compared with `bg` too. Every table then has the
            columns time_bg and time_fg.
        **options: The command's flags as keywords, listed below. Nothing is written unless `out`
            is given.

    Returns:
        The run's tables and record. There is no table of units.

    Raises:
        UnitdeltaError: An option, a snapshot or a model cannot be used. The message says why.

    Example:
        >>> import pandas as pd
        >>> old = pd.DataFrame({"area": ["town"] * 3 + ["country"], "hours": [2, 2, 2, 10]})
        >>> new = pd.DataFrame({"area": ["town"] + ["country"] * 3, "hours": [1, 9, 9, 9]})
        >>> unitdelta.compare(old, new, target="hours").bridge.round(6)
                  step  value
        0           bg    4.0
        1    mechanism   -1.0
        2   input_area    4.0
        3  unexplained    0.0
        4      skipped    0.0
        5           fg    7.0
    """
    snapshots = [snapshot for snapshot in (bg, fg, *later) if snapshot is not None]
    return _run("compare", snapshots, options)


@_with_options
def review(data: Snapshot, **options: object) -> Result:
    """Score the same rows with an old and a new model, and say whether the new one is better.

    Args:
        data: The rows: a path, a query, a DataFrame or an Arrow table.
        **options: The command's flags as keywords, listed below. `bg_model` and `fg_model` are
            needed, and `target` to judge them. Nothing is written unless `out` is given.

    Returns:
        The run's tables and record. `table("performance")` has each metric of both models.

    Raises:
        UnitdeltaError: An option, the data or a model cannot be used. The message says why.

    Example:
        >>> import pandas as pd
        >>> flats = pd.DataFrame({"rooms": [1, 2, 3, 4], "rent": [300, 600, 900, 1200]})
        >>> models = {"bg_model": "expr:200 * rooms", "fg_model": "expr:290 * rooms"}
        >>> result = unitdelta.review(flats, **models, target="rent")
        >>> result.table("performance").set_index("metric").loc["mae", ["bg", "fg"]].tolist()
        [250.0, 25.0]
    """
    return _run("review", (data,), options)


@_with_options
def series(
    *snapshots: Snapshot | list[Snapshot] | Mapping[object, Snapshot], **options: object
) -> Result:
    """Do what `attribute` does for each step of several snapshots, and from first to last.

    Args:
        *snapshots: The snapshots in order, a list of them, a mapping from time to snapshot, or one
            long table to cut with `time=`.
        **options: The command's flags as keywords, listed below. Nothing is written unless `out`
            is given.

    Returns:
        The run's tables and record. Each table has the columns time_bg and time_fg.

    Raises:
        UnitdeltaError: An option, a snapshot or a model cannot be used. The message says why.

    Example:
        >>> result = unitdelta.series("sample_data/psid_panel.csv", time="year")
        >>> result.summary["time_fg"].unique().tolist()
        ['1977', '1978', '1979', '1980', '1981', '1982']
    """
    return _run("series", snapshots, options)


@_with_options
def causal(
    bg: Snapshot,
    fg: Snapshot | None = None,
    *,
    functions: Mapping[str, object] | None = None,
    **options: object,
) -> Result:
    """Divide each unit's observed change among the nodes of a causal graph.

    A node gets the credit for what changed in it beyond what its parents account for.

    Args:
        bg: The background, which is the earlier snapshot: a path, a query, a DataFrame or an
            Arrow table.
        fg: The foreground, which is the later one. Leave it out to cut both from `bg` with `time=`.
        functions: Replaces the fit of some nodes. Each node's entry takes a DataFrame of its
            parents, and is one callable or a (background, foreground) pair.
        **options: The command's flags as keywords, listed below. `graph` is needed: a path, a
            graph's text, (cause, effect) pairs or a networkx DiGraph.

    Returns:
        The run's tables and record. The causes are called node_<name>.

    Raises:
        UnitdeltaError: An option, a snapshot or the graph cannot be used. The message says why.

    Example:
        >>> weeks = "sample_data/shops_before.csv", "sample_data/shops_after.csv"
        >>> result = unitdelta.causal(*weeks, graph="sample_data/shops.dot")
        >>> "node_lead_days" in result.units
        True
    """
    return _run("causal", (bg, fg), options, functions)


@_with_options
def explain(bg: Snapshot, fg: Snapshot | None = None, **options: object) -> Result:
    """Divide each row's gap to a population among its inputs. The rows need no past, and no id.

    Args:
        bg: The population to compare with: a path, a query, a DataFrame or an Arrow table.
        fg: The rows to explain. By default they are those of `bg`.
        **options: The command's flags as keywords, listed below. Nothing is written unless `out`
            is given.

    Returns:
        The run's tables and record.

    Raises:
        UnitdeltaError: An option, a snapshot or a model cannot be used. The message says why.

    Example:
        >>> import pandas as pd
        >>> people = pd.DataFrame({"hours": [20, 30, 40]})
        >>> unitdelta.explain(people, model="expr:15 * hours").units["input_hours"].tolist()
        [-150.0, 0.0, 150.0]
    """
    return _run("explain", (bg, fg), options)


def load(run: RunFolder) -> Result:
    """Read a finished run from its folder, in any released format.

    The tables are read at once, so that a later run into the same folder cannot mix in.

    Args:
        run: The folder that `out` or --out named.

    Returns:
        The run's tables and record, as the command returned them.

    Raises:
        UnitdeltaError: The folder holds no readable run.

    Example:
        >>> years = "sample_data/psid_1976.csv", "sample_data/psid_1982.csv"
        >>> _ = unitdelta.attribute(*years, out="wages")
        >>> unitdelta.load("wages").run["counts"]["attributed"]
        595
    """
    with opened(location(run)) as stored:
        tables = {name: list(stored.batches(name)) for name in stored.table_names}
    return Result(FinishedRun(stored.record, lambda name: tables.get(name, ())))


def history(*runs: RunFolder | Sequence[RunFolder], out: RunFolder | None = None) -> History:
    """Set finished runs side by side. It needs neither their data nor their models.

    Args:
        *runs: Run folders of any released format, a list of them, or a folder that holds them.
        out: A folder for history.csv and history.html. Without it, nothing is written.

    Returns:
        An object whose `table("history")` has the rows of history.csv, and whose `warnings` name
        the damaged folders that were skipped. Printing it lists the runs.

    Raises:
        UnitdeltaError: A path does not exist, no run can be read, or `out` cannot be written.

    Example:
        >>> for year in (1978, 1977):
        ...     times = {"time": "year", "bg_time": year - 1, "fg_time": year}
        ...     _ = unitdelta.attribute("sample_data/psid_panel.csv", **times, out=f"runs/{year}")
        >>> rows = unitdelta.history("runs").table("history")
        >>> rows.query("statistic == 'mean' and of == 'delta'")["value"].round(3).tolist()
        [0.09, 0.132]
    """
    paths: list[RunFolder] = []
    for given in runs:
        paths += [given] if isinstance(given, str | os.PathLike) else given
    timelines, warnings = read_timelines(list(map(str, paths)))
    if out is not None:
        save(timelines, warnings, location(out))
    return History(timelines, warnings)
