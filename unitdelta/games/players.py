"""The causes of a run: the mechanism, and the inputs or nodes, singly or in groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.options import MethodOptions
from unitdelta.snapshots.names import find, tidy


@dataclass(frozen=True)
class Players:
    names: tuple[str, ...]  # as in the output: mechanism, inputs, input_a or node_a
    members: tuple[tuple[str, ...], ...]  # the columns that each one switches
    order: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def owner(self) -> dict[str, int]:
        return {name: player for player, names in enumerate(self.members) for name in names}

    @classmethod
    def of_inputs(
        cls, inputs: Sequence[str], columns: Collection[str], method: MethodOptions
    ) -> "Players":
        """A group may also list those of `columns` that are no input in this run."""
        if method.method == "coarse":
            return cls._ordered({"mechanism": (), "inputs": tuple(inputs)}, "", method.order)
        groups = _grouped(inputs, columns, method.group)
        causes = {f"input_{name}": members for name, members in groups.items()}
        return cls._ordered({"mechanism": (), **causes}, "input_", method.order)

    @classmethod
    def of_nodes(cls, nodes: Sequence[str], method: MethodOptions) -> "Players":
        groups = _grouped(nodes, nodes, method.group)
        causes = {f"node_{name}": members for name, members in groups.items()}
        return cls._ordered(causes, "node_", method.order)

    @classmethod
    def _ordered(
        cls, causes: dict[str, tuple[str, ...]], prefix: str, order: Sequence[str]
    ) -> "Players":
        places: list[int] = []
        for name in order:
            found = find(name, causes) or find(prefix + name, causes)
            if found is None:
                known = [cause.removeprefix(prefix) for cause in causes]
                raise UnitdeltaError(
                    f"--order names {name}, which is no cause.", suggestion(name, known)
                )
            if list(causes).index(found) in places:
                raise UnitdeltaError(f"--order names {name} twice.", "List each cause once.")
            places.append(list(causes).index(found))
        return cls(tuple(causes), tuple(causes.values()), tuple(places))


def _grouped(
    inputs: Sequence[str], columns: Collection[str], specs: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Every cause's columns, with a group in the place of its first member."""
    group_of: dict[str, str] = {}
    for spec in specs:
        name, _, listed = (tidy(part) for part in spec.partition("="))
        if not name or not listed:
            raise UnitdeltaError(f"--group {spec} is incomplete.", "Write --group NAME=COL,COL.")
        if name in group_of.values():
            raise UnitdeltaError(f"--group {name} is given twice.", "List all its columns in one.")
        for member in listed.split(","):
            column = find(member, inputs) or find(member, columns)
            if column is None:
                raise UnitdeltaError(
                    f"--group {name} lists {member}, which is no input.", suggestion(member, inputs)
                )
            if group_of.setdefault(column, name) != name:
                raise UnitdeltaError(f"{column} is in two groups.", "Keep it in one.")
        if not any(group_of.get(column) == name for column in inputs):
            raise UnitdeltaError(
                f"No column of --group {name} is an input.", suggestion("", inputs)
            )
    causes: dict[str, tuple[str, ...]] = {}
    for column in inputs:
        if column not in group_of and column in group_of.values():
            raise UnitdeltaError(
                f"--group {column} has the name of another input.", "Rename the group."
            )
        name = group_of.get(column, column)
        causes[name] = (*causes.get(name, ()), column)
    return causes
