"""Choose how a game is solved, and record why."""

from collections.abc import Sequence

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.games.routes.base import Problem, Route
from unitdelta.games.routes.calling import Calling
from unitdelta.games.routes.headed import Headed
from unitdelta.games.routes.paths import SumOverPaths
from unitdelta.games.routes.structured import Structured
from unitdelta.games.structures import read_models
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions

# The cheapest first.
ROUTES: tuple[type[Route], ...] = (Structured, SumOverPaths, Headed, Calling)


def choose_route(problem: Problem) -> Route:
    for kind in ROUTES:
        if route := kind.offer(problem):
            return route
    wanted = "--method linear" if problem.options.method == "linear" else "--solver tree"
    raise UnitdeltaError(f"{wanted} does not apply: {problem.why}.", f"Drop {wanted}.")


def route_for_models(
    options: MethodOptions,
    models: Models,
    players: Players,
    samples: Sequence[pd.DataFrame],
    notes: Notes,
) -> tuple[Route, Models]:
    """And the models as it needs them. Each of `samples` has every column that they read."""
    if options.solver in ("exact", "sampled"):
        return choose_route(Problem(options, f"--solver {options.solver} was given")), models
    read, why = read_models(models, players, samples, notes)
    route = choose_route(Problem(options, why, read if read.structures else None))
    return route, models if route.calls_models else read
