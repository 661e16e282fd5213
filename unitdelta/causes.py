"""What a row of the summary is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cause:
    """A share of the change. Its name is for the tables, and is never parsed."""

    name: str
    kind: str  # mechanism, inputs, input, node, delta or unexplained
    label: str  # what a person calls it
    parent: str | None = None  # the cause that it sums to, with its siblings
    columns: tuple[str, ...] = ()  # those that it switches

    @classmethod
    def plain(cls, kind: str, columns: tuple[str, ...] = ()) -> "Cause":
        return cls(kind, kind, kind, None, columns)

    @classmethod
    def named(cls, kind: str, label: str, columns: tuple[str, ...]) -> "Cause":
        """An input or a node. One that is called like another cause is shown by its full name."""
        name = f"{kind}_{label}"
        taken = label in ("mechanism", "inputs", "delta", "unexplained")
        return cls(
            name, kind, name if taken else label, "inputs" if kind == "input" else None, columns
        )
