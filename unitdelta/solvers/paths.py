"""The causal game when every node is linear in its parents, which makes it a sum over paths.

No path meets a player twice, so the mean over coalitions that hold each player with chance t is
one pass through the graph with each node's two functions mixed. A player's Shapley value is the
integral over t of what switching it then adds, a polynomial that Gauss's rule integrates exactly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss

from unitdelta.arrays import Bools, Floats
from unitdelta.solvers.game import Solution, Stage


@dataclass(frozen=True)
class Node:
    """own + Σ slope × parent + Σ root's effect. Each array starts with this node's side."""

    player: int
    own: Floats  # (2, units): its intercept and noise
    slopes: Mapping[int, Floats]  # (2,), by the parent's place among the nodes
    roots: Sequence[tuple[int, Floats]]  # a root's player, and (2, the root's side, units)


@dataclass(frozen=True)
class LinearGraph:
    """Parents come first, and the target last."""

    nodes: Sequence[Node]
    active: Bools  # (players, units)
    observed: Floats  # (2, units): the target

    def solve(self, stage: Stage) -> Solution:
        contributions = np.zeros(self.active.shape)
        points, weights = leggauss(len(self.nodes) // 2 + 1)
        for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
            chance = np.where(stage.free, point, stage.switched)
            mix = np.array([1 - chance, chance]).T
            sides = self._sides(mix)
            reach = np.eye(len(self.nodes))[-1]  # the target's response to each node
            for place, node in reversed(list(enumerate(self.nodes))):
                share, own = weight * reach[place], mix[node.player]
                contributions[node.player] += share * (sides[place][1] - sides[place][0])
                for player, effects in node.roots:
                    contributions[player] += share * (own @ (effects[:, 1] - effects[:, 0]))
                for parent, slopes in node.slopes.items():
                    reach[parent] += reach[place] * (own @ slopes)
        contributions *= self.active & stage.free[:, None]
        return Solution(
            contributions, self._value(stage.switched), self._value(stage.switched | stage.free)
        )

    def _sides(self, mix: Floats) -> list[Floats]:
        """Each node's mean on either side, given each player's chances of its two."""
        sides: list[Floats] = []
        for node in self.nodes:
            values = node.own + sum(mix[player] @ effects for player, effects in node.roots)
            for parent, slopes in node.slopes.items():
                values = values + np.outer(slopes, mix[self.nodes[parent].player] @ sides[parent])
            sides.append(values)
        return sides

    def _value(self, switched: Bools) -> Floats:
        if switched.all() or not switched.any():
            return self.observed[int(switched.all())]
        return self._sides(np.array([~switched, switched], float).T)[-1][
            int(switched[self.nodes[-1].player])
        ]
