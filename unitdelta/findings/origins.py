"""Which very models and libraries made a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from unitdelta.findings.base import Finding
from unitdelta.findings.queries import Queries
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.sections.blocks import Fact


@dataclass(frozen=True)
class ModelFile:
    """A loaded model's name, and its file's hash."""

    name: str
    sha256: str | None  # None for a model that is no file


@dataclass(frozen=True)
class Provenance(Finding):
    """The models' hashes and the libraries' versions. Format 1 did not record them."""

    models: tuple[ModelFile, ...] = ()
    libraries: Mapping[str, str] | None = None

    key = "provenance"
    commands = ALL_COMMANDS


def origins(run: FinishedRun) -> list[Fact]:
    """When the run was made, with which libraries and models, and from which data."""
    provenance = run.find(Provenance) or Provenance()
    versions = {"unitdelta": run.version, **(provenance.libraries or {})}
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    facts = [Fact("Made", run.created), Fact("Libraries", libraries)]
    for model in provenance.models:
        if model.sha256:
            facts.append(Fact("Model", f"{model.name}: SHA-256 {model.sha256}"))
    are_summed = run.options.derived.sum or run.figure.amount
    rows = run.labels.naming_units("units") if are_summed else "rows"
    # In a review, the two snapshots are one file.
    for snapshot in run.snapshots[:1] if run.is_review else run.snapshots:
        digest = f", SHA-256 {snapshot.sha256}" if snapshot.sha256 else ""
        label = "Data" if run.is_review else "Snapshot"
        facts.append(Fact(label, f"{snapshot.name}: {snapshot.rows:,} {rows}{digest}"))
    queries = run.find(Queries) or Queries(())
    for query in queries.queries:
        place = f"on {query.database}" if query.database else "over files"
        facts.append(Fact("Query", f"{query.name}, {place}: {query.text}"))
    return facts
