"""Choose how a game is solved, and record why."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.games.routes.base import Problem, Route
from unitdelta.games.routes.by_summand import BySummand
from unitdelta.games.routes.calling import ByCalling
from unitdelta.games.routes.sum_over_paths import SumOverPaths
from unitdelta.games.routes.through_head import ThroughHead
from unitdelta.games.structures import read_models
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions

# The cheapest first.
ROUTES: tuple[type[Route], ...] = (BySummand, SumOverPaths, ThroughHead, ByCalling)


class RoutedModels(NamedTuple):
    """A route, and the models in the form that it needs."""

    route: Route
    models: Models  # with their structures, unless the route calls them


def choose_route(problem: Problem) -> Route:
    """The cheapest route that applies."""
    for route_type in ROUTES:
        route = route_type.offer(problem)
        if route is not None:
            return route
    # Any game can be solved by calling the models, unless one of these two options forbids it.
    option = "--method linear" if problem.options.method == "linear" else "--solver tree"
    raise UnitdeltaError(f"{option} does not apply: {problem.why}.", f"Drop {option}.")


def route_for_models(
    options: MethodOptions,
    models: Models,
    players: Players,
    samples: Sequence[pd.DataFrame],
    notes: Notes,
) -> RoutedModels:
    """Read the models, unless --solver says to call them, and choose the cheapest route for them.

    Their structures are checked on `samples`, each of which has every column that they read.
    """
    if options.solver in ("exact", "sampled"):  # both call the models, and need no structures
        problem = Problem(options, f"--solver {options.solver} was given")
        return RoutedModels(choose_route(problem), models)

    reading = read_models(models, players, samples, notes)
    structured = reading.models if reading.models.structures else None
    route = choose_route(Problem(options, reading.why, structured))
    if route.calls_models:
        return RoutedModels(route, models)
    return RoutedModels(route, reading.models)
