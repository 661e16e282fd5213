"""report --format xlsx against the run that it shows, as whole processes."""

import tempfile
from pathlib import Path

from benchmarks.measure import UNITDELTA, processes, write_snapshots


def main():
    with tempfile.TemporaryDirectory() as name:
        files, folder = write_snapshots(name, 100_000), Path(name) / "run"
        commands = {
            "run": [UNITDELTA, "attribute", *files, "-q", "-o", folder],
            "workbook": [UNITDELTA, "report", folder, "--format", "xlsx"],
        }
        run, workbook = processes(commands, 1).values()
    print(
        f"100,000 units: the run takes {run}, and its workbook {workbook}, "
        f"{workbook.seconds / run.seconds:.1f} times as long (target: at most 4)"
    )
