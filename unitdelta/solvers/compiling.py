"""The decorators that compile kernels with numba, with a cache that can only ever cost time.

A kernel is compiled on its first call, so the first run on a machine waits for it. To keep that
wait short, a kernel holds only loops over arrays that its caller made. It cannot allocate. It
should not call NumPy or assign to a slice either, since numba would compile those as well.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from unitdelta import compile_notice

Kernel = TypeVar("Kernel", bound=Callable[..., object])
# One of the untyped objects that numba hands to an intrinsic: a context, a builder, a type.
Codegen: TypeAlias = Any

# The only liberties taken with floating point. The others would break tests for NaN.
_FUSE_MULTIPLY_ADD = "contract"
_REORDER_SUMS = "reassoc"

# Without its runtime (`_nrt`), numba counts no references to arrays, and has far less to compile.
_LEAN = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Kernel) -> Kernel:
    """Compile a kernel that releases the GIL, and keep it on disk for later runs."""
    return _cached_kernel(function, {_FUSE_MULTIPLY_ADD})


def compiled_summing(function: Kernel) -> Kernel:
    """As `compiled`, and free to reorder its sums, which lets them vectorise."""
    return _cached_kernel(function, {_FUSE_MULTIPLY_ADD, _REORDER_SUMS})


def compiled_inner(function: Kernel) -> Kernel:
    """Compile a function that only kernels may call. A call from Python would crash."""
    return _inner_function(function, {_FUSE_MULTIPLY_ADD})


def compiled_inner_summing(function: Kernel) -> Kernel:
    """As `compiled_inner`, and free to reorder its sums."""
    return _inner_function(function, {_FUSE_MULTIPLY_ADD, _REORDER_SUMS})


def inlined(function: Kernel) -> Kernel:
    """Paste a function's body into each kernel that calls it, under that kernel's settings."""
    return numba.njit(inline="always")(function)


def _inner_function(function: Kernel, liberties: set[str]) -> Kernel:
    return numba.njit(fastmath=liberties, no_cpython_wrapper=True, **_LEAN)(function)


def _cached_kernel(function: Kernel, liberties: set[str]) -> Kernel:
    """Compile with a cache on disk, if there can be one. `liberties` are LLVM's fast-math flags."""
    dispatcher = numba.njit(nogil=True, fastmath=liberties, **_LEAN)(function)
    with contextlib.suppress(RuntimeError):  # no folder to cache in, as under some cron users
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


class _ForgivingCache(FunctionCache):
    """A cache that compiles again where numba's would raise, as after a crash or on a full disk."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        # numba's own stamp covers only the kernel's file. It would miss a change to a function in
        # another file, and keep the old code after an upgrade.
        self._cache_file._source_stamp = _hash_of_the_solvers()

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


@functools.cache
def _hash_of_the_solvers() -> str:
    """A hash of all the source code in this package."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Announcer(event.Listener):
    """Tells the user when one of our kernels has to be compiled. A model may use numba too."""

    def on_start(self, compiling: event.Event) -> None:
        function = compiling.data["dispatcher"].py_func
        if str(function.__module__).startswith("unitdelta."):
            compile_notice.give()

    def on_end(self, compiling: event.Event) -> None:
        """The run's own progress shows that the wait is over."""


event.register("numba:compile", _Announcer())
