"""Runs blocks of sequences side by side. Blocks, not threads, fix the order of every sum."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
_BLAS_OWNER = Lock()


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


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight ours, and their number would change the rounding.

    The limit is the whole process's, so one thread at a time sets it and lifts it.
    """
    if not _BLAS_OWNER.acquire(blocking=False):
        yield
        return
    # threadpoolctl's own `limit` takes as long as scoring a clip.
    before = [(library, library.num_threads) for library in _blas_libraries()]
    before = [(library, count) for library, count in before if count != 1]
    try:
        for library, _ in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)
        _BLAS_OWNER.release()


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
def _blas_libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, as a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_CORES - 1, thread_name_prefix=f"facepgm-{process}")
