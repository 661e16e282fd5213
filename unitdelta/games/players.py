"""The causes of a run: the mechanism, and the inputs or nodes, singly or in groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unitdelta.causes import Cause
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.options import MethodOptions
from unitdelta.snapshots.names import find, tidy


@dataclass(frozen=True)
class Players:
    """The causes that a game switches. A player is a position in `causes`."""

    causes: tuple[Cause, ...]  # the mechanism comes first, in the games that have one
    order: tuple[int, ...]  # the players that --order switches before the others

    def __len__(self) -> int:
        return len(self.causes)

    @cached_property
    def owner(self) -> dict[str, int]:
        """The player that switches each column."""
        owner = {}
        for player, cause in enumerate(self.causes):
            for column in cause.columns:
                owner[column] = player
        return owner

    @classmethod
    def of_inputs(
        cls, inputs: Sequence[str], columns: Collection[str], method: MethodOptions
    ) -> "Players":
        """The mechanism, and then the inputs.

        `columns` are all that the files have. A group may also list those that are no input in
        this run.
        """
        grouped = _columns_by_cause(inputs, columns, method.group)
        if method.method == "coarse":
            input_causes = [Cause.plain("inputs", tuple(inputs))]
        else:
            input_causes = [Cause.named("input", name, grouped[name]) for name in grouped]
        causes = (Cause.plain("mechanism"), *input_causes)
        return cls(causes, _players_named(method.order, causes))

    @classmethod
    def of_columns(cls, inputs: Sequence[str]) -> "Players":
        """The mechanism, and then each input on its own."""
        return cls.of_inputs(inputs, inputs, MethodOptions())

    @classmethod
    def of_nodes(cls, nodes: Sequence[str], method: MethodOptions) -> "Players":
        """The nodes of a causal graph."""
        grouped = _columns_by_cause(nodes, nodes, method.group)
        causes = tuple(Cause.named("node", name, grouped[name]) for name in grouped)
        return cls(causes, _players_named(method.order, causes))


def _players_named(order: Sequence[str], causes: Sequence[Cause]) -> tuple[int, ...]:
    """The players that --order lists, each by its label (price) or its full name (input_price)."""
    by_label = {cause.label: player for player, cause in enumerate(causes)}
    by_full_name = {cause.name: player for player, cause in enumerate(causes)}
    by_either = by_label | by_full_name

    players: list[int] = []
    for name in order:
        spelling = find(name, by_either)
        if spelling is None:
            raise UnitdeltaError(
                f"--order names {name}, which is no cause.", suggestion(name, by_label)
            )
        player = by_either[spelling]
        if player in players:
            raise UnitdeltaError(f"--order names {name} twice.", "List each cause once.")
        players.append(player)
    return tuple(players)


def _columns_by_cause(
    inputs: Sequence[str], columns: Collection[str], groups: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Every cause's columns, in the inputs' order, with a group where its first member is.

    `groups` are the texts of --group, and `columns` are all that the files have.
    """
    group_of = _parse_groups(groups, inputs, columns)
    columns_by_cause: dict[str, tuple[str, ...]] = {}
    for column in inputs:
        clashes_with_group = column not in group_of and column in group_of.values()
        if clashes_with_group:
            raise UnitdeltaError(
                f"--group {column} has the name of another input.", "Rename the group."
            )
        name = group_of.get(column, column)
        earlier_members = columns_by_cause.get(name, ())
        columns_by_cause[name] = (*earlier_members, column)
    return columns_by_cause


def _parse_groups(
    groups: Sequence[str], inputs: Sequence[str], columns: Collection[str]
) -> Mapping[str, str]:
    """Map each column that a --group NAME=COL,COL lists to that NAME.

    A group may list any of the files' `columns`, but at least one has to be among the `inputs`.
    """
    group_of: dict[str, str] = {}
    for group in groups:
        name, members = _name_and_members(group)
        if name in group_of.values():
            raise UnitdeltaError(f"--group {name} is given twice.", "List all its columns in one.")
        for member in members:
            column = find(member, inputs) or find(member, columns)
            if column is None:
                raise UnitdeltaError(
                    f"--group {name} lists {member}, which is no input.", suggestion(member, inputs)
                )
            if column in group_of and group_of[column] != name:
                raise UnitdeltaError(f"{column} is in two groups.", "Keep it in one.")
            group_of[column] = name
        if not any(group_of.get(column) == name for column in inputs):
            raise UnitdeltaError(
                f"No column of --group {name} is an input.", suggestion("", inputs)
            )
    return group_of


def _name_and_members(group: str) -> tuple[str, list[str]]:
    """Split NAME=COL,COL."""
    name, _, members = map(tidy, group.partition("="))
    if not name or not members:
        raise UnitdeltaError(f"--group {group} is incomplete.", "Write --group NAME=COL,COL.")
    return name, members.split(",")
