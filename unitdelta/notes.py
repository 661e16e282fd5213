"""What a run has to tell the user besides its numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Notes:
    """Warnings, applied defaults and progress."""

    warnings: list[str] = field(default_factory=list)
    defaults: list[dict[str, str]] = field(default_factory=list)
    progress: Callable[[str, int, int], None] = lambda *_: None  # what, how far, and of how much
    expect: Callable[[float, str], None] = lambda *_: None  # seconds to go, and what would help

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def assume(self, choice: str, flags: str = "") -> None:
        """Record a default that was applied, with the flags that would pin it."""
        if (default := {"choice": choice, "flags": flags}) not in self.defaults:
            self.defaults.append(default)
