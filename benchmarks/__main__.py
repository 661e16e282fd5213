import importlib
import os
import platform
import sys
import time
from importlib.metadata import version

SUITES = (
    "startup",
    "first_run",
    "throughput",
    "totals",
    "databases",
    "inputs",
    "alarms",
    "hotspots",
    "trees",
    "probabilities",
    "explain",
    "compare",
    "review",
    "detail",
    "sampling",
    "set_up",
    "workbook",
    "simulations",
    "compare_simulations",
    "performance_simulations",
    "cluster",
)

if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"No suite {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
print(
    ", ".join(
        f"{name} {version(name)}"
        for name in (
            "pandas",
            "pyarrow",
            "xgboost-cpu" if sys.platform != "darwin" else "xgboost",
            "dowhy",
            "shap",
        )
    )
)
for suite in sys.argv[1:] or SUITES:
    print(f"\n## {suite}", flush=True)
    began = time.monotonic()
    importlib.import_module(f"benchmarks.{suite}").main()
    print(f"({(time.monotonic() - began) / 60:.1f} minutes)", flush=True)
