"""A step's inputs together, for the breaks that one column alone cannot show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from unitdelta.drift.inputs import Input
from unitdelta.drift.origins import origins_of
from unitdelta.drift.persistence import persistence

_STEADY = 0.5  # a persistence
_FEWEST_STEADY = 2
_MOST_INPUTS = 0.6


@dataclass(frozen=True)
class Neighbours:
    """All the inputs of one step. Each property is worked out once, if it is asked for."""

    inputs: Sequence[Input]

    @cached_property
    def origins(self) -> dict[Input, Input]:
        return origins_of(self.inputs)

    @cached_property
    def persistence(self) -> dict[Input, float]:
        return {column: persistence(column) for column in self.inputs}

    @cached_property
    def are_drifting(self) -> bool:
        """Whether most inputs stayed near their old values, and some of those did move."""
        steady = [column for column, value in self.persistence.items() if value >= _STEADY]
        are_most = len(steady) >= max(_FEWEST_STEADY, _MOST_INPUTS * len(self.inputs))
        return are_most and any(column.units and column.units.changed_share for column in steady)
