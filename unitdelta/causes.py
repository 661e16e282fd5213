"""The causes that a change is divided among. Each is a row of the summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_OUR_NAMES = ("mechanism", "inputs", "delta", "unexplained")


@dataclass(frozen=True)
class Cause:
    """One share of the change. Its name is for the tables, and is never parsed."""

    name: str
    # mechanism, inputs, input, node, outcome, delta or unexplained; or for a part of the mechanism
    # or the outcome, level, via, calibration or joint.
    kind: str
    label: str  # what a person calls it
    parent: str | None = None  # the cause that it sums to, with its siblings
    columns: tuple[str, ...] = ()  # those that it switches
    subject: str = ""  # the input or group that it is about

    @classmethod
    def plain(cls, kind: str, columns: tuple[str, ...] = ()) -> "Cause":
        """A cause that is named for its kind, such as the mechanism."""
        return cls(kind, kind, kind, None, columns)

    @classmethod
    def named(cls, kind: str, subject: str, columns: tuple[str, ...]) -> "Cause":
        """An input or a node. One that is called like another cause is shown by its full name."""
        name = f"{kind}_{subject}"
        label = name if subject in _OUR_NAMES else subject
        parent = "inputs" if kind == "input" else None
        return cls(name, kind, label, parent, columns, subject)


def mechanism_parts(inputs: Sequence[Cause]) -> tuple[Cause, ...]:
    """The level, a part via each of `inputs`, the calibration and the joint remainder."""
    via_inputs = [_part_via(cause) for cause in inputs]
    return _part("level"), *via_inputs, _part("calibration"), _part("joint")


def _part(kind: str, parent: str = "mechanism") -> Cause:
    return Cause(f"{parent}_{kind}", kind, kind, parent)


def _part_via(cause: Cause, parent: str = "mechanism") -> Cause:
    """The part of the mechanism, or of the outcome, that acts through one input."""
    return Cause(
        name=f"{parent}_via_{cause.subject}",
        kind="via",
        label=f"via {cause.subject}",
        parent=parent,
        columns=cause.columns,
        subject=cause.subject,
    )


@dataclass(frozen=True)
class Causes:
    """All the causes of one run. The lists of names are in the summary's order."""

    rows: tuple[Cause, ...]
    players: tuple[str, ...]  # those that the game divides delta among

    @classmethod
    def of(cls, players: Sequence[Cause], parts: Sequence[Cause], has_target: bool) -> "Causes":
        """The players and the mechanism's parts, with the rows that sum them up."""
        first, *others = players
        rows = [first]
        if first.kind == "mechanism" and all(cause.kind == "input" for cause in others):
            rows.append(Cause.plain("inputs"))
        rows += [*others, *parts, Cause.plain("delta")]
        if has_target:
            rows.append(Cause.plain("unexplained"))
        return cls(tuple(rows), tuple(cause.name for cause in players))

    def with_outcome(self) -> "Causes":
        """The same causes for a performance metric, which the outcome can change too."""
        inputs = [self[name] for name in self.inputs]
        vias = [_part_via(cause, "outcome") for cause in inputs]
        outcome = [Cause.plain("outcome"), _part("level", "outcome"), *vias]
        position = self.names.index("delta")
        rows = (*self.rows[:position], *outcome, *self.rows[position:])
        return Causes(rows, (*self.players, "outcome"))

    def without_inputs(self) -> "Causes":
        """The same causes where no input can change, so that the mechanism is the only player."""
        rows = tuple(cause for cause in self.rows if cause.kind not in ("inputs", "input"))
        return Causes(rows, players=("mechanism",))

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Cause:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Cause]:
        return {cause.name: cause for cause in self.rows}

    @cached_property
    def names(self) -> list[str]:
        return [cause.name for cause in self.rows]

    @cached_property
    def contributions(self) -> list[str]:
        """The causes that are a share of delta: all but delta itself and unexplained."""
        return [cause.name for cause in self.rows if cause.kind not in ("delta", "unexplained")]

    @cached_property
    def inputs(self) -> list[str]:
        """The single inputs or groups, or a graph's nodes."""
        return [cause.name for cause in self.rows if cause.kind in ("input", "node")]

    @cached_property
    def parts(self) -> list[str]:
        """The parts of the mechanism, which --detail adds."""
        return [cause.name for cause in self.rows if cause.parent == "mechanism"]

    @cached_property
    def outcome_parts(self) -> list[str]:
        """The parts of the outcome, which `compare` has for a performance metric."""
        return [cause.name for cause in self.rows if cause.parent == "outcome"]

    @property
    def bridged(self) -> list[str]:
        """The causes that are steps of the bridge."""
        if "unexplained" in self:
            return [*self.players, "unexplained"]
        return list(self.players)

    @property
    def ends(self) -> tuple[str, str]:
        """The unit table's two columns that delta lies between."""
        if self.rows[0].kind == "node":
            return "observed_bg", "observed_fg"
        return "prediction_bg", "prediction_fg"
