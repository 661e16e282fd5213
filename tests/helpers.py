"""Independent oracles, and small data to try things on."""

import json
import os
import re
import subprocess
import sys
from itertools import combinations
from math import factorial
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
PSID = [str(ROOT / "sample_data" / f"psid_{year}.csv") for year in (1976, 1982)]
PANEL = str(ROOT / "sample_data" / "psid_panel.csv")
COMMAND = [sys.executable, "-m", "unitdelta"]


def shapley(players, value):
    """Straight from the definition. `value` takes a frozenset of players."""
    count = len(players)
    worth = {
        frozenset(members): value(frozenset(members))
        for size in range(count + 1)
        for members in combinations(players, size)
    }
    return {
        player: sum(
            factorial(len(others))
            * factorial(count - len(others) - 1)
            / factorial(count)
            * (worth[others | {player}] - worth[others])
            for others in worth
            if player not in others
        )
        for player in players
    }


def change_value(f_bg, f_fg, bg, fg, causes):
    """The game on aligned frames. `causes` maps each input player to its columns."""

    def value(members):
        mixed = bg.copy()
        for name in members - {"mechanism"}:
            for column in causes[name]:
                mixed[column] = fg[column]
        return np.asarray((f_fg if "mechanism" in members else f_bg)(mixed), dtype=float)

    return value


def brute_force(f_bg, f_fg, bg, fg, inputs):
    causes = inputs if isinstance(inputs, dict) else {f"input_{name}": [name] for name in inputs}
    return pd.DataFrame(shapley(["mechanism", *causes], change_value(f_bg, f_fg, bg, fg, causes)))


def assert_matches(units, expected, tolerance=1e-9):
    np.testing.assert_allclose(units[list(expected)], expected, rtol=0, atol=tolerance)


def row(**values):
    return pd.DataFrame({"id": [1], **{name: [value] for name, value in values.items()}})


def totals(result):
    return result.summary.set_index("cause")["total"]


def panel(units=80, seed=0, levels=("north", "south", "west")):
    """Two snapshots with numbers, a category and a flag, in which half of the cells change."""
    rng = np.random.default_rng(seed)

    def draw():
        return pd.DataFrame(
            {
                "id": np.arange(1, units + 1),
                "a": rng.normal(size=units).round(2),
                "b": rng.integers(0, 20, units),
                "region": rng.choice(levels, units),
                "flag": rng.random(units) < 0.5,
            }
        )

    bg, fresh = draw(), draw()
    fg = pd.DataFrame({n: bg[n].where(rng.random(units) < 0.5, fresh[n]) for n in bg})
    for slope, frame in enumerate((bg, fg), 1):
        effect = frame["region"].map(dict(zip(levels, range(len(levels)), strict=True)))
        signal = slope * frame["a"] + 0.1 * frame["b"] * (1 + frame["a"]) + effect + frame["flag"]
        frame["y"] = (signal + rng.normal(size=units)).round(3)
    return bg, fg


def normal_pair(units, inputs, seed=0):
    rng = np.random.default_rng(seed)
    names = [f"x{number}" for number in range(inputs)]
    frames = (pd.DataFrame(rng.normal(size=(units, inputs)), columns=names) for _ in range(2))
    return *(frame.assign(id=np.arange(units)) for frame in frames), names


def save(folder, bg, fg, suffix="csv"):
    paths = [Path(folder) / f"{name}.{suffix}" for name in ("bg", "fg")]
    for frame, path in zip((bg, fg), paths, strict=True):
        getattr(frame, f"to_{suffix}")(path, index=False)
    return paths


def environment(**extra):
    kept = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "FORCE_COLOR", "NO_COLOR")}
    return {**kept, **extra}


def cli(*arguments, cwd, env=None, **settings):
    """Run the command. Its note on compiling is left out, since any test may be the first."""
    done = cli_as_it_is(*arguments, cwd=cwd, env=env, **settings)
    done.stderr = re.sub("note: Compiling solvers .*\n", "", done.stderr)
    return done


def cli_as_it_is(*arguments, cwd, env=None, **settings):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(**env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **settings,
    )


def record_of(folder):
    def refuse(constant):
        raise AssertionError(f"run.json holds {constant}")

    return json.loads((Path(folder) / "run.json").read_text(), parse_constant=refuse)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
