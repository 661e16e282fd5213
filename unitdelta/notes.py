"""What a run has to tell the user besides its numbers."""

from dataclasses import dataclass, field


@dataclass
class Notes:
    warnings: list[str] = field(default_factory=list)
    defaults: list[dict[str, str]] = field(default_factory=list)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def assume(self, choice: str, flags: str) -> None:
        """Record a default that was applied, with the flags that would pin it."""
        self.defaults.append({"choice": choice, "flags": flags})
