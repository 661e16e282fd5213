"""What `make lowest` runs, to show that the declared lower bounds are true.

`pins` prints each lower bound as an exact version. `run` runs the README's examples, and some
that need the extras, and checks what they print.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
WAGES = "sample_data/psid_1976.csv sample_data/psid_1982.csv"
# The README says what these two do in words, as `make review` and `unitdelta report`.
TRAINING = "python sample_data/make_credit.py models build"
REPORTS = [
    f"unitdelta report unitdelta-out --format {kind}" for kind in ("html", "md", "png", "xlsx")
]


def pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].values()
    requirements = project["dependencies"] + [line for extra in extras for line in extra]
    bounds = (re.fullmatch(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", line) for line in requirements)
    return sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})


def readme_examples():
    """Each command in the README's blocks, with the lines that it is shown to print."""
    text = (ROOT / "README.md").read_text(encoding="utf-8").replace("\\\n", " ")
    for block in re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        command, *shown = block.removeprefix("$ ").splitlines()
        if command.startswith("unitdelta"):
            yield command, shown


def check(command, shown=()):
    print(" ".join(command.split()))
    program, *arguments = shlex.split(command)
    start = [sys.executable] if program == "python" else [sys.executable, "-m", program]
    printed = subprocess.check_output([*start, *arguments], encoding="utf-8").splitlines()
    if missing := [line for line in shown if line not in printed]:
        sys.exit(f"It did not print: {missing}")


def check_other_sources():
    """The same wages give the same mean change from each format and from a cluster."""
    import pandas as pd
    import pyarrow as pa

    import unitdelta

    bg, fg = map(pd.read_csv, WAGES.split())
    expected = fg["log_wage"].mean() - bg["log_wage"].mean()
    fg.to_excel("fg.xlsx", index=False)
    fg.to_json("fg.jsonl.gz", orient="records", lines=True)
    fg.to_stata("fg.dta", write_index=False, value_labels={"id": {1: "the first"}})
    fg.to_parquet("fg.parquet")
    # polars hands its text over as views.
    views = pa.table(fg).append_column("wave", pa.array(["late"] * len(fg), pa.string_view()))
    runs = [(name, {"id": "row", "ignore": "id"}) for name in sorted(Path().glob("fg.*"))]
    runs += [(views, {"by": "wave"}), ("fg.parquet", {"cluster": "local", "out": "shared"})]
    runs += [("sql:SELECT * FROM 'fg.parquet'", {})]
    for snapshot, options in runs:
        print("attribute", snapshot if not isinstance(snapshot, pa.Table) else "views", options)
        result = unitdelta.attribute(bg, snapshot, **options)
        assert abs(result.units["delta"].mean() - expected) < 1e-6
    assert len(result.to_shap()) == len(fg)


def run():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("sample_data").symlink_to(ROOT / "sample_data")
        check(TRAINING)
        for command, shown in readme_examples():
            check(command, shown)
            for report in REPORTS:
                check(report)
        check_other_sources()


if __name__ == "__main__":
    if sys.argv[1:] == ["pins"]:
        print("\n".join(pins()))
    else:
        run()
