"""series: attribute each step, and set their sum beside the direct first-to-last attribution."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import pandas as pd

from unitdelta import limits
from unitdelta.commands.attribute import Attribute
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.merging import merged
from unitdelta.notes import Notes
from unitdelta.options import DataOptions
from unitdelta.results.run import Record
from unitdelta.results.schema import TIMES
from unitdelta.results.store import Store
from unitdelta.snapshots.chronology import chronological
from unitdelta.snapshots.formats import open_sources
from unitdelta.snapshots.partitions import Step
from unitdelta.snapshots.periods import all_periods
from unitdelta.snapshots.source import Source


class Series(Attribute):
    """Consecutive steps, and one more from the first snapshot to the last."""

    one_file = False

    def _files(self) -> list[Source]:
        return _sources(self.options.data, self.arguments, self.notes)

    def steps(self, sources: Sequence[Source]) -> list[Step]:
        places = dict.fromkeys([*pairwise(range(len(sources))), (0, len(sources) - 1)])
        return [
            Step(*own, dict(zip(TIMES, (sources[n].label for n in own), strict=True)))
            for own in places
        ]

    def conclude(self, steps: list[Record], store: Store) -> Record:
        spanning = steps[-1] if steps[-1]["time_bg"] == steps[0]["time_bg"] else None
        findings = _findings(steps[: -1 if spanning and steps[1:] else None], steps)
        return findings | {"direct": _direct(findings, spanning, store, self.notes)}


def _sources(data: DataOptions, given: Sequence[Any], notes: Notes) -> list[Source]:
    if len(given) == 1 and isinstance(given[0], list | tuple):
        given = given[0]
    labels = [str(number + 1) for number in range(len(given))]
    keyed = len(given) == 1 and isinstance(given[0], Mapping)
    if keyed:
        labels, given = list(map(str, given[0])), list(given[0].values())
    if len(given) > limits.SNAPSHOTS:
        raise UnitdeltaError(f"A series takes up to {limits.SNAPSHOTS:,} snapshots.")
    if data.time and len(given) != 1:
        raise UnitdeltaError("--time takes one long file.", "Drop it, or give one file.")
    sources = open_sources(given, labels, data)
    if data.time:
        sources = all_periods(sources[0], data, notes)
    elif keyed or len({source.label for source in sources}) < len(sources):
        paths = [source.name for source in sources]
        labels = paths if not keyed and len(set(paths)) == len(paths) else labels
        sources = [
            replace(source, label=label) for source, label in zip(sources, labels, strict=True)
        ]
    if len(sources) < 2:
        raise UnitdeltaError(
            "A series needs at least two snapshots.", "Give several files, or one with --time."
        )
    labels = [source.label for source in sources]
    if chronological(labels) not in (None, labels):
        notes.warn(
            f"The snapshots are taken in the order given, {listing(labels)}, "
            "which is not that of their names."
        )
    return sources


def _findings(steps: list[Record], solved: list[Record]) -> Record:
    """The steps' counts and bridges add up. The route named is the least exact that was taken."""
    ranking = ["additive", "tree", "exact", "sampled"]
    hardest = max(solved, key=lambda step: ranking.index(step["solver"]))
    counts: Counter[str] = Counter()
    for step in steps:
        counts.update(step["counts"])
    flows = {
        key: sum(step["bridge"][key] for step in steps) for key in ("left", "attributed", "entered")
    }
    return {
        **{key: hardest[key] for key in ("method", "solver", "why", "exact", "sampling")},
        "counts": dict(counts),
        "bridge": {
            "mean_bg": steps[0]["bridge"]["mean_bg"],
            **flows,
            "mean_fg": steps[-1]["bridge"]["mean_fg"],
        },
        "summary": [row for step in steps for row in step["summary"]],
        "gates": [gate for step in steps for gate in step["gates"]],
        **_added_up(steps),
        "steps": steps,
    }


def _added_up(steps: list[Record]) -> Record:
    """What --logged and --cutoff counted, over all steps."""
    found: dict[str, Any] = {
        key: reduce(merged, (step[key] for step in steps))
        for key in ("logged", "crossings")
        if key in steps[0]
    }
    if "logged" in found:
        found["logged"] = found["logged"] | {
            "largest_gap": max(s["logged"]["largest_gap"] for s in steps)
        }
    return found


def _direct(findings: Record, direct: Record | None, store: Store, notes: Notes) -> Record:
    """direct.csv. A gap is the direct figure less the sum of the steps' figures."""
    steps = pd.DataFrame(findings["summary"])
    numbers = steps.columns.drop([*TIMES, "cause"])
    sums = (
        steps.astype(dict.fromkeys(numbers, float))
        .groupby("cause", sort=False)[["total", "mean"]]
        .sum(min_count=1)
    )
    if direct is None:
        notes.warn(
            "The first and last snapshots share no units that can be scored, "
            "so only the steps are attributed."
        )
        times = (findings["steps"][0]["time_bg"], findings["steps"][-1]["time_fg"])
        rows = [{**dict(zip(TIMES, times, strict=True)), "cause": cause} for cause in sums.index]
    else:
        rows = direct["summary"]
    table = pd.DataFrame(rows, columns=steps.columns).astype(dict.fromkeys(numbers, float))
    table["steps_total"], table["steps_mean"] = sums.to_numpy().T
    table["gap"] = table["total"] - table["steps_total"]
    table["gap_mean"] = table["mean"] - table["steps_mean"]
    store.append("direct", table)
    return {**(direct or {}), "summary": table.to_dict("records")}
