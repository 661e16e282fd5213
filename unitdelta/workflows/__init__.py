"""What each command does, in order: read, pair, fit or load, choose a route, solve, record."""

from collections.abc import Sequence
from typing import Any

from unitdelta.options import Options
from unitdelta.results.run import Run
from unitdelta.workflows import causal, change, explain, series
from unitdelta.workflows.session import Caller, Session

_COMMANDS: dict[str, Any] = {
    "attribute": change.attribute,
    "series": series.series,
    "causal": causal.causal,
    "explain": explain.explain,
}


def execute(options: Options, arguments: Sequence[Any], caller: Caller) -> Run:
    with Session(options, caller) as session:
        if options.execution.cluster:
            from unitdelta.workflows import cluster

            return cluster.attribute(session, *arguments)
        return _COMMANDS[options.command](session, *arguments)
