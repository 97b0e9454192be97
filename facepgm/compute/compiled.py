"""The one way in which facepgm compiles a function with Numba, and keeps the result.

With NUMBA_DISABLE_JIT=1 nothing is compiled, and kernels run as the Python that they are.
"""

import contextlib
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from numbers import Number
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.types import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])

UNCOMPILED = bool(numba.config.DISABLE_JIT)
# The options of every kernel, and the instructions of its vectors.
_SHARED_SOURCE = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("compiled.py", "simd.py")
)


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
    if UNCOMPILED:  # Machine code makes infinities and NaN without a warning.
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba would compile a helper again for each constant that a kernel passes to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template([*map(unliteral, kinds)], named)
    # With no writable cache folder anywhere, every process compiles for itself.
    with contextlib.suppress(RuntimeError, OSError):
        # Read now: by the first call, the file may no longer hold what was imported.
        compiled.source = hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).digest()
        compiled._cache = _Cache(compiled)
    return cast(Function, compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, in files named by a digest of all that goes into the kernel.

    Numba itself looks only at the kernel's own file, and would go on running an old helper.
    """

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled
        # Numba's name is "module.function-line.python".
        self._kernel, _, rest = self._impl.filename_base.rpartition("-")
        self._python = rest.partition(".")[2]

    def load_overload(self, signature: Any, context: Any) -> Any:
        parts = [numba.__version__.encode(), _SHARED_SOURCE, *_ingredients(self._compiled, set())]
        digest = hashlib.sha256(b"".join(parts)).hexdigest()[:16]
        self._current = f"{self._kernel}-{digest}.{self._python}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._current, digest)
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        super().save_overload(signature, result)
        for path in Path(self.cache_path).glob(f"{self._kernel}-*.{self._python}.*nb[ic]"):
            if not path.name.startswith(self._current):
                with contextlib.suppress(OSError):
                    path.unlink()


def _ingredients(value: Any, seen: set[int]) -> Iterator[bytes]:
    """A constant's value, or a kernel's file and the ingredients of all that it names."""
    if isinstance(value, tuple):
        for each in value:
            yield from _ingredients(each, seen)
    elif isinstance(value, Number | str | np.ndarray | np.generic):
        yield pickle.dumps(value)
    elif numba.extending.is_jitted(value) and id(value) not in seen:
        seen.add(id(value))
        function = value.py_func
        yield getattr(value, "source", b"")
        names = list(_names(function.__code__))
        named = [function.__globals__.get(name) for name in names]
        modules = [vars(each) for each in named if isinstance(each, ModuleType)]
        named += [module.get(name) for module in modules for name in names]
        yield from _ingredients((*named, function.__defaults__), seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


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
