"""Number the players on each path of a forest as they are met. The number is a player's slot."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Ints


class Depth(NamedTuple):
    """All the splits at one depth of a forest, and the slots on the path to each."""

    splits: Ints  # (splits,): their numbers among the nodes
    slots: Ints  # (splits,): that of the split's own player
    above: Ints  # (splits,): how many slots the nodes above it fill
    players: Ints  # (splits, room): the player in each slot, its own included, and then padding


def slots_by_depth(roots: Ints, jumps: Ints, node_players: Ints) -> Iterator[Depth]:
    """Go down all the trees at once, from their `roots`, and yield each depth that has splits.

    `jumps` and `node_players` go by node. A split's left child is `jump` nodes further on, with the
    right one next to it. A leaf's jump is 0.
    """
    splits = roots[jumps[roots] > 0]
    above = np.zeros(len(splits), np.int64)
    players = np.zeros((len(splits), 1), np.int32)
    while len(splits):
        if above.max() == players.shape[1]:
            players = np.pad(players, [(0, 0), (0, 1)])
        # Write the player to the first free slot, and search from slot 0. The search ends at the
        # player's earlier slot if it has one, and else at the new one.
        own_players = node_players[splits].astype(np.int32)
        players[np.arange(len(splits)), above] = own_players
        slots = np.argmax(players == own_players[:, None], axis=1)
        yield Depth(splits, slots, above, players)

        left_children = splits + jumps[splits]
        children = np.column_stack([left_children, left_children + 1])
        parents, ways = np.nonzero(jumps[children])  # of the children that are splits too
        splits = children[parents, ways]
        above = np.maximum(above, slots + 1)[parents]
        players = players[parents]
