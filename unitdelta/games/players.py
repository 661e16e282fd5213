"""The causes of a run: the mechanism, and the inputs or nodes, singly or in groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from unitdelta.causes import Cause
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.options import MethodOptions
from unitdelta.snapshots.names import find, tidy


@dataclass(frozen=True)
class Players:
    """The causes that a game switches, and those that --order switches first."""

    causes: tuple[Cause, ...]
    order: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.causes)

    @cached_property
    def owner(self) -> dict[str, int]:
        return {name: player for player, cause in enumerate(self.causes) for name in cause.columns}

    @classmethod
    def of_inputs(
        cls, inputs: Sequence[str], columns: Collection[str], method: MethodOptions
    ) -> "Players":
        """A group may also list those of `columns` that are no input in this run."""
        groups = _grouped(inputs, columns, method.group)
        causes = [Cause.named("input", *group) for group in groups.items()]
        if method.method == "coarse":
            causes = [Cause.plain("inputs", tuple(inputs))]
        return cls._ordered([Cause.plain("mechanism"), *causes], method.order)

    @classmethod
    def of_nodes(cls, nodes: Sequence[str], method: MethodOptions) -> "Players":
        groups = _grouped(nodes, nodes, method.group)
        return cls._ordered([Cause.named("node", *group) for group in groups.items()], method.order)

    @classmethod
    def _ordered(cls, causes: Sequence[Cause], order: Sequence[str]) -> "Players":
        labels = {cause.label: place for place, cause in enumerate(causes)}
        known = labels | {cause.name: place for place, cause in enumerate(causes)}
        places: list[int] = []
        for name in order:
            if (found := find(name, known)) is None:
                raise UnitdeltaError(
                    f"--order names {name}, which is no cause.", suggestion(name, labels)
                )
            if known[found] in places:
                raise UnitdeltaError(f"--order names {name} twice.", "List each cause once.")
            places.append(known[found])
        return cls(tuple(causes), tuple(places))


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
