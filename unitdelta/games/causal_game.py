"""The game on a causal graph, whose players are the nodes (Appendix B).

A node is a function of its parents, plus the unit's own noise. Its player switches the two
together. A root has no parents, so its player switches its value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.games.base import SIDE_NAMES, CoalitionValues, Models, RowSelection
from unitdelta.games.coalition_frames import ColumnValues, build_frame, differs, stacked
from unitdelta.games.players import Players
from unitdelta.mechanisms.fitting.linear import LinearMechanism
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.linear_graph import LinearGraph, Node
from unitdelta.solvers.structured import Addend

_ROUNDING = 1e-14  # noise that changes by less, relative to the node's size, has not changed


@dataclass(frozen=True)
class CausalGame:
    """The game of causal. The Game protocol describes its methods.

    It covers the target and its ancestors. Any other node is a player that never moves.

    A root has no parents, and its player switches its value. Every other node is a function of its
    parents plus the unit's noise, which is its observed value less that function's. Its player
    switches the function and the noise together. A side is BG or FG.
    """

    players: Players
    roots: tuple[str, ...]
    nodes: Mapping[str, Models]  # every other node's two functions, parents first, the target last

    models = None
    has_past = True

    @property
    def cost(self) -> int:
        return len(self.nodes)

    @property
    def target(self) -> str:
        return list(self.nodes)[-1]

    def obstacles(self, pair: Pair) -> Obstacles:
        """The nodes without a value, and the parents that a node's functions cannot take."""
        obstacles: Obstacles = []
        for side, frame in ((BG, pair.bg), (FG, pair.fg)):
            for name, functions in self.nodes.items():
                is_missing = frame[name].isna().to_numpy()
                obstacles.append((f"missing {name} in {SIDE_NAMES[side]}", is_missing))
                obstacles += functions.obstacles(frame, side)
        return obstacles

    def moving(self, pair: Pair) -> Bools:
        return self._moving(pair, self._expected(pair))

    def black_box(self, pair: Pair) -> CoalitionValues:
        expected = self._expected(pair)
        moving = self._moving(pair, expected)
        observed = stacked(pair.bg, pair.fg, [*self.roots, *self.nodes])
        value = partial(self._value, observed, expected, moving)
        return CoalitionValues(moving, self.cost, value, has_mechanism=False)

    def addends(self, pair: Pair) -> list[Addend]:
        return []

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return as_numbers(frame[self.target])

    def _value(
        self,
        observed: Mapping[str, ColumnValues],
        expected: Mapping[str, Floats],
        moving: Bools,
        units: Ints,
        coalitions: Bools,
    ) -> Floats:
        """The target for each column of `coalitions` (players, rows), at its unit in `units`.

        `observed` has each node's values, and `expected` those of its function, for the
        background's units and then the foreground's. `moving` (players, all units) marks the
        players that change.
        """
        # A coalition is full if it has every player that moves. The others are the same on both
        # sides but for rounding. Putting them at foreground too makes a full coalition reproduce
        # the foreground to the last bit.
        is_full = (coalitions | ~moving[:, units]).all(axis=0)
        at_fg = coalitions | is_full
        fg_start = moving.shape[1]

        def positions_of(name: str) -> Ints:
            """Where each coalition finds this node in `observed` and `expected`."""
            return units + fg_start * at_fg[self.players.owner[name]]

        values = {name: observed[name].take(positions_of(name)) for name in self.roots}

        def parents_for(rows: RowSelection, parents: Sequence[str]) -> pd.DataFrame:
            return build_frame(parents, lambda parent: values[parent][rows], len(units[rows]))

        for name, functions in self.nodes.items():
            player = self.players.owner[name]
            fitted = functions.predict(at_fg[player], parents_for)
            positions = positions_of(name)
            # This is fitted + noise. It is added up in this order so that unchanged parents give a
            # shift of 0, and so exactly the observed value.
            shift = fitted - expected[name][positions]
            values[name] = observed[name][positions] + shift
        return values[self.target]

    def _expected(self, pair: Pair) -> dict[str, Floats]:
        """Each node's function at its observed parents, which is its value without the noise.

        Each array has the background's units, followed by the foreground's.
        """
        expected = {}
        for name, functions in self.nodes.items():
            in_bg = functions.guarded[BG].score(pair.bg)
            in_fg = functions.guarded[FG].score(pair.fg)
            expected[name] = np.concatenate([in_bg, in_fg])
        return expected

    def _moving(self, pair: Pair, expected: Mapping[str, Floats]) -> Bools:
        """(players, units): whether a root's value changed, or a node's function or noise.

        `expected` is from `_expected`.
        """
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        for name in self.roots:
            player = self.players.owner[name]
            moving[player] |= differs(pair.bg[name], pair.fg[name])
        for name, functions in self.nodes.items():
            player = self.players.owner[name]
            same_noise = _has_same_noise(_observed(pair, name), expected[name].reshape(2, -1))
            moving[player] |= ~same_noise | functions.changed
        return moving

    @property
    def is_linear(self) -> bool:
        """Whether `linear_graph` applies: all nodes are linear, and no path meets a group twice."""
        # Per node, the players on the paths that end in it.
        players_on_paths = {name: {self.players.owner[name]} for name in self.roots}
        for name, functions in self.nodes.items():
            player = self.players.owner[name]
            upstream: set[int] = set()
            for parent in functions.inputs:
                upstream |= players_on_paths[parent]
            both_linear = len(_linear_fits(functions)) == len(functions.guarded)
            if not both_linear or player in upstream:
                return False
            players_on_paths[name] = upstream | {player}
        return True

    def linear_graph(self, pair: Pair) -> LinearGraph:
        """These units' game as plain arrays, for the solver that sums over paths."""
        nodes = []
        expected = {}
        for name, functions in self.nodes.items():
            fits = _linear_fits(functions)
            terms = _term_values(fits, pair)
            # (side, units): the sum over the parents' terms, for the background's fit at the
            # background's rows, and for the foreground's fit at the foreground's.
            from_parents = terms[[BG, FG], [BG, FG]].sum(axis=1)
            intercepts = [fit.coefficients[:1] for fit in fits]  # (side, 1)
            expected[name] = (from_parents + intercepts).ravel()
            intercept_and_noise = _observed(pair, name) - from_parents
            nodes.append(self._linear_node(name, fits, terms, intercept_and_noise))
        return LinearGraph(nodes, self._moving(pair, expected), _observed(pair, self.target))

    def _linear_node(
        self, name: str, fits: Sequence[LinearMechanism], terms: Floats, intercept_and_noise: Floats
    ) -> Node:
        """The node `name` as the solver takes it, from its fit on each side.

        A parent that is a root enters by its term's values, and any other parent by its slope.
        `terms` is (fit's side, row's side, parents, units), and `intercept_and_noise` is (side,
        units).
        """
        node_numbers = {node: number for number, node in enumerate(self.nodes)}
        parents_and_spans = zip(fits[BG].inputs, fits[BG].design.spans, strict=True)
        slopes = {}
        root_terms = []
        for term, (parent, span) in enumerate(parents_and_spans):
            if parent in node_numbers:
                position = 1 + span.start  # of its coefficient; the intercept comes first
                parent_slopes = [fit.coefficients[position] for fit in fits]
                slopes[node_numbers[parent]] = np.array(parent_slopes)
            else:
                root_terms.append((self.players.owner[parent], terms[:, :, term]))
        return Node(self.players.owner[name], intercept_and_noise, slopes, root_terms)


def _observed(pair: Pair, node: str) -> Floats:
    """(side, units): a node's values."""
    return np.array([as_numbers(pair.bg[node]), as_numbers(pair.fg[node])])


def _has_same_noise(observed: Floats, expected: Floats) -> Bools:
    """Mark the units whose noise is unchanged, but for rounding. Both arrays are (side, units)."""
    noise = observed - expected
    size = (abs(observed) + abs(noise)).sum(axis=0)
    return abs(noise[FG] - noise[BG]) <= _ROUNDING * size


def _linear_fits(functions: Models) -> list[LinearMechanism]:
    """Those of a node's two functions that are linear fits."""
    mechanisms = [model.mechanism for model in functions.guarded]
    return [mechanism for mechanism in mechanisms if isinstance(mechanism, LinearMechanism)]


def _term_values(fits: Sequence[LinearMechanism], pair: Pair) -> Floats:
    """(fit's side, row's side, parents, units): each parent's term in both of a node's fits."""
    design = fits[BG].design  # the two share it
    bg = design.evaluate(pair.bg)
    fg = design.evaluate(pair.fg)
    return np.array([[fit.terms(bg), fit.terms(fg)] for fit in fits])
