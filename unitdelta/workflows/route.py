"""Choose how a game is solved, and record why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError, describe
from unitdelta.games.players import Players
from unitdelta.games.rules import Models, Reader, Rules
from unitdelta.mechanisms.base import Opaque, is_labels
from unitdelta.mechanisms.scorer import Scorer, unobstructed
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.pairing import Pair, Pairing, take
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import MECHANISM, Solution
from unitdelta.solvers.ordered import solve_in_order, stages
from unitdelta.solvers.structured import solve_parts

SAMPLE_ROWS = 1000  # from each snapshot, for checking a model and its structure
_CALIBRATION_UNITS = 40
_CALIBRATION_SIZES = 3  # each number of players needs a plan of its own, which is the main cost
_SURVEY_ROWS = 2**17


@dataclass(frozen=True)
class Route:
    method: str
    solver: str  # additive, tree or exact; the record says sampled if any unit was
    why: str
    black_box: BlackBoxSolver | None = None

    @property
    def can_sample(self) -> bool:
        return self.black_box is not None and self.black_box.budget is not None

    def solve(self, rules: Rules, pair: Pair) -> Solution:
        players, solver = rules.players, self.black_box
        if solver is None:
            parts = rules.parts(pair)
            return solve_in_order(
                lambda stage: solve_parts(parts, stage), len(players), players.order
            )
        game = rules.black_box(pair)
        return solve_in_order(lambda stage: solver.solve(game, stage), len(players), players.order)


def black_box_route(method: MethodOptions, why: str) -> Route:
    if method.method == "linear" or method.solver == "tree":
        wanted = "--method linear" if method.method == "linear" else "--solver tree"
        raise UnitdeltaError(f"{wanted} does not apply: {why}.", f"Drop {wanted}.")
    if method.method == "coarse":
        return Route("coarse", "exact", "all inputs are one cause", BlackBoxSolver(None))
    budget = None if method.solver == "exact" else method.budget
    return Route("fine", "exact", why, BlackBoxSolver(budget, method.seed))


def choose_route(
    method: MethodOptions,
    models: Models,
    players: Players,
    samples: Sequence[pd.DataFrame],
    notes: Notes,
) -> tuple[Route, Models]:
    """The cheapest exact route. Each of `samples` has every column that the models read."""
    if method.solver in ("exact", "sampled"):
        return black_box_route(method, f"--solver {method.solver} was given"), models
    readers = []
    for scorer in models.distinct:
        name = scorer.mechanism.name
        try:
            readers.append(Reader.of(scorer.mechanism, players, models.held))
            _verify(readers[-1], scorer, samples, len(players))
        except Opaque as reason:
            return black_box_route(method, f"the model {name} {reason}"), models
        except Exception as error:  # an unforeseen kind of model still has its own predict
            why = f"the model {name} could not be read exactly ({describe(error)})"
            notes.warn(f"T{why[1:]}, so it is treated as a black box.")
            return black_box_route(method, why), models
    models_read = replace(models, readers=tuple(readers))
    if all(reader.additive for reader in readers):
        if method.solver == "tree":
            raise UnitdeltaError("--solver tree does not apply: no model has trees.", "Drop it.")
        name = "linear" if method.method == "auto" else method.method
        return Route(name, "additive", "the models are additive"), models_read
    if method.method == "linear":
        return black_box_route(method, "a tree ensemble is not additive"), models
    name = "coarse" if method.method == "coarse" else "fine"
    return Route(name, "tree", "the trees were read and match the models' predictions"), models_read


def _verify(reader: Reader, scorer: Scorer, samples: Sequence[pd.DataFrame], players: int) -> None:
    precision = reader.structure.precision
    if precision is None:
        return
    for sample in samples:
        expected = scorer.score(sample)
        rows = ~np.isnan(expected)
        if rows.any():
            features = scorer.guarded(reader.structure.encode, take(sample, rows))
            outputs = reader.divider.divide(features, features, 0, players).end
            gap = abs(outputs - expected[rows]).max()
            if not gap <= precision * max(abs(expected[rows]).max(), 1e-2):
                raise ValueError(f"its structure and its predictions differ by {gap:.3g}")


def sample_of(pairing: Pairing) -> Pair:
    """Rows of each snapshot to check the models on. They need not be the same units."""
    bg, fg = (_check_rows(snapshot.frame) for snapshot in (pairing.bg, pairing.fg))
    size = max(len(bg), len(fg))
    bg, fg = (rows[pd.RangeIndex(size) % len(rows)] for rows in (bg, fg))
    nothing = pd.DataFrame(index=pd.RangeIndex(size))
    return Pair(nothing, take(pairing.bg.frame, bg), take(pairing.fg.frame, fg), nothing)


def _check_rows(frame: pd.DataFrame) -> Ints:
    """Rows to check a model on: evenly spaced ones, and the first with each gap and each level."""
    if len(frame) <= SAMPLE_ROWS:
        return np.arange(len(frame))
    special = [np.empty(0, dtype=np.int64)]
    for _, column in frame.items():
        if is_labels(column):
            special.append(column.cat.codes.drop_duplicates().index.to_numpy()[:50])
        if column.hasnans:
            special.append(np.flatnonzero(column.isna())[:10])
    rows = np.concatenate(special)[: SAMPLE_ROWS // 2]
    return np.union1d(rows, np.linspace(0, len(frame) - 1, SAMPLE_ROWS - len(rows)).astype(int))


def count_movers(rules: Rules, pairing: Pairing) -> Ints:
    """Per unit, how many players share by Shapley value; 0 if it cannot play."""
    free = stages(len(rules.players), rules.players.order)[-1].free
    counts = np.zeros(len(pairing), dtype=np.int64)
    for first in range(0, len(pairing), _SURVEY_ROWS):
        pair = pairing.pair(slice(first, first + _SURVEY_ROWS))
        playable = unobstructed(rules.obstacles(pair), len(pair))
        if playable.any():
            moving = rules.moving(pair if playable.all() else pair.take(playable))
            counts[first + np.flatnonzero(playable)] = moving[free].sum(axis=0)
    return counts


def check_enumerable(route: Route, rules: Rules, histogram: Ints) -> None:
    """`histogram` counts the units by their number of movers."""
    mechanism_moves = rules.models is not None and rules.models.changed
    inputs = np.flatnonzero(histogram)[-1] - (
        mechanism_moves and MECHANISM not in rules.players.order
    )
    if not route.can_sample and inputs > limits.EXACT_INPUTS:
        raise UnitdeltaError(
            f"--solver exact takes up to {limits.EXACT_INPUTS} changed inputs, "
            f"and a unit has {inputs}.",
            "Drop --solver to sample those units, or join inputs with --group.",
        )


def calibration_sizes(route: Route, histogram: Ints) -> list[int]:
    """The commonest numbers of movers among the units that will be sampled."""
    assert route.black_box is not None
    common = np.argsort(-histogram, kind="stable").tolist()
    return [n for n in common if histogram[n] and route.black_box.samples(n)][:_CALIBRATION_SIZES]


def calibration_units(pair_ids: pd.DataFrame, seed: int) -> Ints:
    """A seeded choice that depends neither on the rows' order nor on their partitions."""
    keys = pd.util.hash_array(hash_ids(pair_ids) + np.uint64(seed))
    return np.argsort(keys, kind="stable")[:_CALIBRATION_UNITS]


def calibration_pair(pairing: Pairing, movers: Ints, sizes: Sequence[int], seed: int) -> Pair:
    units = np.flatnonzero(np.isin(movers, sizes))
    ids = take(pairing.fg.ids, pairing.fg_rows[units])
    return pairing.pair(units[calibration_units(ids, seed)])


def calibrated(route: Route, rules: Rules, pair: Pair) -> Route:
    assert route.black_box is not None
    last = stages(len(rules.players), rules.players.order)[-1]
    return replace(route, black_box=route.black_box.calibrated(rules.black_box(pair), last))
