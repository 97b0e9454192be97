"""Runs blocks of sequences side by side. Blocks, not threads, fix the order of every sum."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import LibController, ThreadpoolController

from facepgm.errors import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_limit = ContextVar("facepgm threads", default=_CORES)
_blas_limits: dict[int, "_BlasLimit"] = {}


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Limit the engine's threads inside a `with` block.

    count: the most to use; outside such a block, it is every core
    """
    check_count("threads", count)
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


class _BlasLimit:
    """It is the whole process's: the first thread in sets it, and the last one out lifts it."""

    def __init__(self) -> None:
        # threadpoolctl's own `limit` takes as long as scoring a clip.
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock, self._inside = Lock(), 0
        self._before: list[tuple[LibController, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                counts = ((library, library.num_threads) for library in self._libraries)
                self._before = [(library, count) for library, count in counts if count != 1]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            for library, count in () if self._inside else self._before:
                library.set_num_threads(count)


def one_blas_thread() -> AbstractContextManager[None]:
    """BLAS's own threads would fight ours, and their number would change the rounding."""
    # One a process, as a forked child may inherit a lock that nobody will release.
    process = os.getpid()
    return _blas_limits.get(process) or _blas_limits.setdefault(process, _BlasLimit())


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]`, with the calling thread doing its share."""
    helpers = min(_limit.get(), _CORES, len(items)) - 1
    if helpers < 1:
        return [work(item) for item in items]
    waiting = enumerate(items)
    done: dict[int, Result] = {}

    def drain() -> None:
        for place, item in waiting:
            done[place] = work(item)

    futures = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        for _ in waiting:  # After an error, leave the helpers nothing more to start.
            pass
    for future in futures:
        if not future.cancel():
            future.result()
    return [done[place] for place in range(len(items))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, as a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_CORES - 1, thread_name_prefix=f"facepgm-{process}")
