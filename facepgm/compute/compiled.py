"""The one way in which facepgm compiles a function with Numba."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL; infinities and NaN stay exact."""
    return _compile(function, fastmath={"contract"})


def reduction(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})


def inlined(function: Function) -> Function:
    """A small piece of a kernel, compiled into its caller. It counts no references to arrays, so
    that the call costs nothing; it cannot make or return one.
    """
    return _compile(function, fastmath={"contract"}, forceinline=True, _nrt=False)


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # With no writable cache folder anywhere, every process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("facepgm."):
            self.given = True
            print(
                "facepgm: compiling kernels for this machine; later runs reuse them",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
