"""The decorators that compile kernels with numba, with a cache that can only ever cost time.

numba renews a cached kernel only when the kernel's own file changes. After editing a function or
a constant that kernels in other files use, delete the `__pycache__` folders of this package.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numba
from numba.core.caching import FunctionCache

Kernel = TypeVar("Kernel", bound=Callable[..., object])
# One of the untyped objects that numba hands to an intrinsic: a context, a builder, a type.
Codegen: TypeAlias = Any

# The only liberties taken with floating point. The others would break tests for NaN.
_FUSE_MULTIPLY_ADD = "contract"
_REORDER_SUMS = "reassoc"


def compiled(function: Kernel) -> Kernel:
    """Compile a kernel that releases the GIL, and keep it on disk for later runs."""
    return _cached_kernel(function, {_FUSE_MULTIPLY_ADD})


def compiled_summing(function: Kernel) -> Kernel:
    """As `compiled`, and free to reorder its sums, which lets them vectorise."""
    return _cached_kernel(function, {_FUSE_MULTIPLY_ADD, _REORDER_SUMS})


def compiled_inner(function: Kernel) -> Kernel:
    """Compile a function that kernels call very often.

    It cannot allocate, and so counts no array's references.
    """
    return numba.njit(error_model="numpy", fastmath={_FUSE_MULTIPLY_ADD}, _nrt=False)(function)


def inlined(function: Kernel) -> Kernel:
    """Paste a function's body into each kernel that calls it, under that kernel's settings."""
    return numba.njit(inline="always")(function)


def _cached_kernel(function: Kernel, liberties: set[str]) -> Kernel:
    """Compile with a cache on disk, if there can be one. `liberties` are LLVM's fast-math flags."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=liberties)(function)
    with contextlib.suppress(RuntimeError):  # no folder to cache in, as under some cron users
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


class _ForgivingCache(FunctionCache):
    """A cache that compiles again where numba's would raise, as after a crash or on a full disk."""

    def load_overload(self, *key: object) -> object:
        """The cached kernel, or None if it has to be compiled. A damaged cache is emptied."""
        try:
            return super().load_overload(*key)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: object) -> None:
        """Cache a compiled kernel. A failure is ignored, since it only means compiling again."""
        with contextlib.suppress(Exception):
            super().save_overload(*entry)
