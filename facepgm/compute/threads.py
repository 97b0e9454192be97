"""Runs blocks of sequences side by side. Blocks, not threads, fix the order of every sum."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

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
    with ExitStack() as held:
        if _BLAS_OWNER.acquire(blocking=False):
            held.callback(_BLAS_OWNER.release)
            held.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield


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
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, as a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_CORES - 1, thread_name_prefix=f"facepgm-{process}")
