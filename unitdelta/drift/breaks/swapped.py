"""Two columns that changed places."""

from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input
from unitdelta.drift.remarks import Remark


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    origin = neighbours.origins.get(column)
    # One alone proves nothing: last month's balance always takes this month's old values.
    if origin is None or neighbours.origins.get(origin) is not column:
        return None
    return Remark(f"swapped with {origin.name}, whose old values it now has")
