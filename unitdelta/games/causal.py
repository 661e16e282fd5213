"""Appendix B: a node's player is its function and the unit's own noise, together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.games.base import (
    BG,
    FG,
    SIDES,
    CoalitionValues,
    Models,
    differs,
    frame_of,
    stacked,
)
from unitdelta.games.players import Players
from unitdelta.mechanisms.fitting.linear import LinearMechanism
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.paths import LinearGraph, Node
from unitdelta.solvers.structured import Addend

_ROUNDING = 1e-14


@dataclass(frozen=True)
class CausalGame:
    """Covers the target and its ancestors. Any other node is a player that never moves."""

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
        found: Obstacles = []
        for side, frame in enumerate((pair.bg, pair.fg)):
            for name, models in self.nodes.items():
                found.append((f"missing {name} in {SIDES[side]}", frame[name].isna().to_numpy()))
                found += models.obstacles(frame, side)
        return found

    def moving(self, pair: Pair) -> Bools:
        return self._moving(pair, self._expected(pair))

    def black_box(self, pair: Pair) -> CoalitionValues:
        expected = self._expected(pair)
        active = self._moving(pair, expected)
        both = stacked(pair.bg, pair.fg, [*self.roots, *self.nodes])

        def value(units: Ints, coalitions: Bools) -> Floats:
            # A node that does not move is the same on both sides, but for rounding. Following
            # the full coalition makes that coalition reproduce the foreground to the last bit.
            moves = active[:, units]
            sides = coalitions | (coalitions | ~moves).all(axis=0)
            picks = {n: units + len(pair) * sides[self.players.owner[n]] for n in both}
            values = {name: both[name].take(picks[name]) for name in self.roots}
            for name, models in self.nodes.items():
                fitted = models.predict(
                    sides[self.players.owner[name]][None],
                    lambda rows, names: frame_of(
                        names, lambda n: values[n][rows], len(units[rows])
                    ),
                )
                # g(parents) + noise, grouped so that unchanged parents give the observed value.
                values[name] = both[name][picks[name]] + (fitted - expected[name][picks[name]])
            return values[self.target]

        return CoalitionValues(active, self.cost, value, has_mechanism=False)

    @property
    def is_linear(self) -> bool:
        """Whether `paths` applies: all nodes are linear fits, and no path meets a group twice."""
        above = {name: {self.players.owner[name]} for name in self.roots}
        for name, models in self.nodes.items():
            players = set().union(*(above[parent] for parent in models.inputs))
            linear = all(isinstance(own.mechanism, LinearMechanism) for own in models.guarded)
            if not linear or self.players.owner[name] in players:
                return False
            above[name] = players | {self.players.owner[name]}
        return True

    def paths(self, pair: Pair) -> LinearGraph:
        owner, places = self.players.owner, {name: n for n, name in enumerate(self.nodes)}
        nodes, expected = [], {}
        for name, models in self.nodes.items():
            fits: Any = [own.mechanism for own in models.guarded]
            rows = [fits[0].design.evaluate(frame) for frame in (pair.bg, pair.fg)]
            effects = np.array([[fit.terms(side) for side in rows] for fit in fits])
            explained = effects[[BG, FG], [BG, FG]].sum(axis=1)
            expected[name] = (explained + [fit.coefficients[:1] for fit in fits]).ravel()
            slopes, roots = {}, []
            for term, (parent, span) in enumerate(
                zip(fits[0].inputs, fits[0].design.spans, strict=True)
            ):
                if parent in places:
                    slopes[places[parent]] = np.array(
                        [fit.coefficients[1 + span.start] for fit in fits]
                    )
                else:
                    roots.append((owner[parent], effects[:, :, term]))
            observed = np.array([as_numbers(pair.bg[name]), as_numbers(pair.fg[name])])
            nodes.append(Node(owner[name], observed - explained, slopes, roots))
        return LinearGraph(nodes, self._moving(pair, expected), observed)

    def parts(self, pair: Pair) -> list[Addend]:
        return []

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return as_numbers(frame[self.target])

    def _expected(self, pair: Pair) -> dict[str, Floats]:
        """g(parents) as observed: the background's units, then the foreground's."""
        return {
            name: np.concatenate(
                [models.guarded[BG].score(pair.bg), models.guarded[FG].score(pair.fg)]
            )
            for name, models in self.nodes.items()
        }

    def _moving(self, pair: Pair, expected: Mapping[str, Floats]) -> Bools:
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        for name in self.roots:
            moving[self.players.owner[name]] |= differs(pair.bg[name], pair.fg[name])
        for name, models in self.nodes.items():
            observed = np.array([as_numbers(pair.bg[name]), as_numbers(pair.fg[name])])
            noise = observed - expected[name].reshape(2, -1)
            same = abs(noise[FG] - noise[BG]) <= _ROUNDING * (abs(observed) + abs(noise)).sum(
                axis=0
            )
            moving[self.players.owner[name]] |= ~same | models.changed
        return moving
