"""The causal game when every node is linear in its parents, which makes it a sum over paths.

No path meets a player twice, so the mean over coalitions that hold each player with chance t is
one pass through the graph with each node's two functions mixed. A player's Shapley value is the
integral over t of what switching it then adds, a polynomial that Gauss's rule integrates exactly.

An axis of length 2 is a side here: the background, then the foreground.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.solvers.game import Solution, Stage


@dataclass(frozen=True)
class Node:
    """A variable whose value is base + Σ slope × parent + Σ root's effect.

    A root is a variable without parents, and is no node. Each array starts with this node's side.

    A side is the background (index 0) or the foreground (index 1).
    """

    player: int
    base: Floats  # (2, units): its intercept and noise
    slopes: Mapping[int, Floats]  # (2,), by the parent's place among the nodes
    roots: Sequence[tuple[int, Floats]]  # a root's player, and (2, the root's side, units)


@dataclass(frozen=True)
class LinearGraph:
    """A causal graph of linear nodes, with some units' data.

    Each player is on one of two sides, which an axis of length 2 stands for: the background, and
    then the foreground.
    """

    nodes: Sequence[Node]  # parents come first, and the target last
    active: Bools  # (players, units): whose two states differ
    observed: Floats  # (2, units): the target

    def solve(self, stage: Stage) -> Solution:
        """Divide each unit's change in the target among the stage's free players.

        A player's Shapley value is the integral, over t from 0 to 1, of what its switch adds while
        each other free player is at foreground with chance t. That is a polynomial in t, so a
        weighted sum over a few values of t is exact.
        """
        contributions = np.zeros(self.active.shape)
        for t, weight in _gauss_rule(degree=len(self.nodes)):
            chance_of_fg = np.where(stage.free, t, stage.switched)
            self._add_switching_gains(contributions, _side_chances(chance_of_fg), weight)
        contributions *= self.active & stage.free[:, None]
        start = self._target(stage.switched)
        end = self._target(stage.switched | stage.free)
        return Solution(contributions, start, end)

    def _add_switching_gains(self, contributions: Floats, chances: Floats, weight: float) -> None:
        """Add to `contributions` (players, units) `weight` times each player's effect.

        That is what its switch adds to the target's mean, while the other players are on each
        side by their `chances` (players, 2). The pass runs from the target back to the roots.
        """
        means = self._node_means(chances)
        responses = np.zeros(len(self.nodes))  # how far the target moves if a node moves by 1
        responses[-1] = 1
        for number in reversed(range(len(self.nodes))):
            node = self.nodes[number]
            node_chances = chances[node.player]
            weighted_response = weight * responses[number]
            node_change = means[number][FG] - means[number][BG]
            contributions[node.player] += weighted_response * node_change
            for root_player, effects in node.roots:
                effect_changes = effects[:, FG] - effects[:, BG]
                contributions[root_player] += weighted_response * (node_chances @ effect_changes)
            for parent, slopes in node.slopes.items():
                responses[parent] += responses[number] * (node_chances @ slopes)

    def _node_means(self, chances: Floats) -> list[Floats]:
        """Per node, (2, units): its mean on either side, given the others' `chances` of theirs."""
        means: list[Floats] = []
        for node in self.nodes:
            root_effects = sum(chances[player] @ effects for player, effects in node.roots)
            node_means = node.base + root_effects
            for parent, slopes in node.slopes.items():
                parent_mean = chances[self.nodes[parent].player] @ means[parent]
                node_means = node_means + np.outer(slopes, parent_mean)
            means.append(node_means)
        return means

    def _target(self, at_fg: Bools) -> Floats:
        """(units,): the target's value with these players at foreground."""
        # With everyone on one side, the value is the one that was observed.
        if at_fg.all():
            return self.observed[FG]
        if not at_fg.any():
            return self.observed[BG]
        means = self._node_means(_side_chances(at_fg.astype(float)))
        target_side = FG if at_fg[self.nodes[-1].player] else BG
        return means[-1][target_side]


def _side_chances(chance_of_fg: Floats) -> Floats:
    """(players, 2): each player's chance of being on either side."""
    return np.array([1 - chance_of_fg, chance_of_fg]).T


def _gauss_rule(degree: int) -> list[tuple[float, float]]:
    """The points, each with its weight, that integrate a polynomial over [0, 1] exactly."""
    points, weights = leggauss(degree // 2 + 1)  # for [−1, 1]
    return list(zip((points + 1) / 2, weights / 2, strict=True))
