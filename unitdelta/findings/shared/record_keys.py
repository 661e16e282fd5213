"""Keep two findings, or a finding and the run itself, from using one key of run.json."""

from collections.abc import Iterable

from unitdelta.findings.base import Finding

# The keys of run.json that belong to no finding.
_THE_RUNS_OWN = (
    "schema_version version command created seconds options snapshots causes schema output scale "
    "graph same_rows steps time_bg time_fg warnings column_types files"
)


def refuse_shared_keys(findings: Iterable[type[Finding]]) -> None:
    """Raise if one of these findings would overwrite something else in run.json."""
    owners: dict[tuple[str, ...], str] = {(key,): "the run" for key in _THE_RUNS_OWN.split()}
    for finding in findings:
        for place in finding.places():
            for taken, owner in owners.items():
                # Two paths clash if one begins with the other, as ("fit",) and ("fit", "kind") do.
                depth = min(len(place), len(taken))
                if place[:depth] == taken[:depth]:
                    raise TypeError(
                        f"{finding.__name__} would store {'.'.join(place)} in run.json, where "
                        f"{owner} has {'.'.join(taken)}. Give it another `key`."
                    )
            owners[place] = finding.__name__
