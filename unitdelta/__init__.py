"""Why did each unit's output change between two snapshots: its inputs, or the model?

The names in `__all__` are the public interface. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from unitdelta.errors import UnitdeltaError

if TYPE_CHECKING:
    from unitdelta.api import attribute, causal, compare, explain, history, load, review, series
    from unitdelta.result import Result

__version__ = "0.1.0"
__all__ = [
    "Result",
    "UnitdeltaError",
    "attribute",
    "causal",
    "compare",
    "explain",
    "history",
    "load",
    "review",
    "series",
]


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that --help does not wait for pandas."""
    if name in __all__:
        from unitdelta import api

        return getattr(api, name)
    raise AttributeError(f"module 'unitdelta' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
