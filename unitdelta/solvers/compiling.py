"""numba, with a cache that can only ever cost time."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    """Compiles again where numba's own would raise, as after a crash or on a full disk."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*entry)


def compiled(function: Callable[..., Any], liberties: tuple[str, ...] = ("contract",)) -> Any:
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=set(liberties))(function)
    with contextlib.suppress(RuntimeError):  # no folder to cache in, as under some cron users
        dispatcher._cache = _Cache(function)
    return dispatcher


def compiled_summing(function: Callable[..., Any]) -> Any:
    """Free to reorder its sums, which lets them vectorise. Tests for NaN still work."""
    return compiled(function, ("contract", "reassoc"))


def compiled_inner(function: Callable[..., Any]) -> Any:
    """For what kernels call very often. It cannot allocate, and so counts no array's references."""
    return numba.njit(error_model="numpy", fastmath={"contract"}, _nrt=False)(function)
