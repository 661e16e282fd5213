"""What a row of the summary is."""

from collections.abc import Sequence
from dataclasses import dataclass

PARTS = ("level", "via", "calibration", "joint")  # of the mechanism


@dataclass(frozen=True)
class Cause:
    """A share of the change. Its name is for the tables, and is never parsed."""

    name: str
    kind: str  # mechanism, inputs, input, node, delta, unexplained, or one of PARTS
    label: str  # what a person calls it
    parent: str | None = None  # the cause that it sums to, with its siblings
    columns: tuple[str, ...] = ()  # those that it switches
    subject: str = ""  # the input or group that it is about

    @classmethod
    def plain(cls, kind: str, columns: tuple[str, ...] = ()) -> "Cause":
        return cls(kind, kind, kind, None, columns)

    @classmethod
    def named(cls, kind: str, label: str, columns: tuple[str, ...]) -> "Cause":
        """An input or a node. One that is called like another cause is shown by its full name."""
        name = f"{kind}_{label}"
        taken = label in ("mechanism", "inputs", "delta", "unexplained")
        parent = "inputs" if kind == "input" else None
        return cls(name, kind, name if taken else label, parent, columns, label)


def mechanism_parts(inputs: Sequence[Cause]) -> tuple[Cause, ...]:
    """The level, a part via each of `inputs`, the calibration and the joint remainder."""
    level, calibration, joint = (
        Cause(f"mechanism_{kind}", kind, kind, "mechanism") for kind in PARTS if kind != "via"
    )
    vias = (
        Cause(
            f"mechanism_via_{own.subject}",
            "via",
            f"via {own.subject}",
            "mechanism",
            own.columns,
            own.subject,
        )
        for own in inputs
    )
    return level, *vias, calibration, joint
