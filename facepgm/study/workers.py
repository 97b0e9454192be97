"""Running jobs on this machine's cores, or on a Dask cluster."""

import gc
import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import islice
from statistics import median
from typing import TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from facepgm.compute.threads import threads
from facepgm.errors import FacePGMError
from facepgm.study.cache import Outcome, Store, package_digest
from facepgm.study.jobs import Bench, Task, run_job

# Work shorter than this is over before new processes have imported their libraries.
_WORTH_PROCESSES_SECONDS = 6.0
# Quick jobs travel together, in batches of about this length.
_BATCH_SECONDS = 0.5
# Workers whose study was killed leave after this long.
_IDLE_SECONDS = 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Otherwise glibc returns each fit's arrays to the system, and the next fit must fault them in.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}

# A job sets BLAS's threads and the warning filters, which belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()

_bench: Bench
Job = TypeVar("Job", bound=Task)


class _Crew:
    """Processes that stay from one run to the next, with their imports and features."""

    def __init__(self) -> None:
        self.pool: ProcessPoolExecutor | None = None
        self.bench: Bench | None = None
        self._count, self._path = 0, list[str]()

    def hired(self, bench: Bench, count: int) -> ProcessPoolExecutor:
        """At least `count` of them."""
        # A process learns where to import from only as it starts.
        if self.pool is None or count > self._count or sys.path != self._path:
            self.dismiss()
            self.bench, self._count, self._path = bench, count, [*sys.path]
            self.pool = ProcessPoolExecutor(
                count,
                initializer=_receive,
                initargs=(bench,),
                env=_ONE_THREAD | _KEEP_MEMORY,
                timeout=_IDLE_SECONDS,
            )
        return self.pool

    def dismiss(self, at_once: bool = False) -> None:
        if self.pool is not None:
            self.pool.shutdown(kill_workers=at_once)
        self.pool = None


_crew = ContextVar[_Crew | None]("facepgm workers", default=None)


@contextmanager
def same_workers() -> Iterator[_Crew]:
    """The runs within share their processes. None outlives it, for the user may then edit code."""
    crew = (outer := _crew.get()) or _Crew()
    token = _crew.set(crew)
    try:
        yield crew
    finally:
        _crew.reset(token)
        if outer is None:
            crew.dismiss()


def complete(
    bench: Bench,
    jobs: Sequence[Job],
    store: Store,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[dict[Job, Outcome], int]:
    """Every job's outcome, and how many of them the store already held."""
    done = {job: kept for job in jobs if (kept := store.get(job.key)) is not None}
    reused, report = len(done), progress or (lambda finished, total: None)
    report(reused, len(jobs))
    if not (left := [job for job in jobs if job not in done]):
        return done, reused
    with same_workers() as crew:
        outcomes = (
            _on_cluster(bench, left, scheduler)
            if scheduler
            else _locally(crew, bench, left, workers)
        )
        with closing(outcomes):
            for job, outcome in outcomes:
                store.put(job.key, outcome)
                done[job] = outcome
                report(len(done), len(jobs))
    return done, reused


def _locally(
    crew: _Crew, bench: Bench, jobs: Sequence[Job], workers: int | None
) -> Generator[tuple[Job, Outcome], None, None]:
    """Outcomes as they finish. By default, all cores are used once the work proves long enough."""
    waiting = deque(jobs)
    cores = workers or cpu_count()
    if cores == 1 or not (workers or crew.pool):
        seconds: list[float] = []
        while waiting and (cores == 1 or not _worth_processes(seconds, len(waiting))):
            job, started = waiting.popleft(), time.perf_counter()
            with threads(1) if workers else nullcontext():
                outcome = run_job(bench, job)
            seconds.append(time.perf_counter() - started)
            yield job, outcome

    while waiting:
        suspects = deque((yield from _in_processes(crew, bench, waiting, min(cores, len(waiting)))))
        # A dying worker breaks the whole pool. Running its jobs singly shows which one is to blame.
        while suspects:
            for job in (yield from _in_processes(crew, bench, suspects, 1, singly=True)):
                yield job, Outcome(error="its process died, perhaps for lack of memory")


def _worth_processes(seconds: list[float], left: int) -> bool:
    # The first job also loads kernels and computes features, so it says little about the rest.
    later = seconds[1:]
    if not later or left < 2:
        return False
    return max(median(later) * left, sum(later)) > _WORTH_PROCESSES_SECONDS


def _in_processes(
    crew: _Crew, bench: Bench, waiting: deque[Job], count: int, singly: bool = False
) -> Generator[tuple[Job, Outcome], None, list[Job]]:
    """Take jobs from `waiting` until none is left or a worker dies; return those cut short."""
    pool = crew.hired(bench, count)
    other = None if bench is crew.bench else bench
    running: dict[Future[tuple[list[Outcome], float]], list[Job]] = {}
    size = 1
    try:
        while waiting or running:
            while waiting and len(running) < (1 if singly else 2 * count):
                batch = list(islice(waiting, max(1, min(size, len(waiting) // (4 * count)))))
                running[pool.submit(_run, batch, other)] = batch
                for _ in batch:
                    waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                outcomes, seconds = future.result()
                if not singly:
                    size = min(2 * size, int(len(outcomes) * _BATCH_SECONDS / seconds) + 1)
                yield from zip(running.pop(future), outcomes, strict=True)
    except BrokenExecutor:
        crew.dismiss(at_once=True)
    finally:
        if running:
            crew.dismiss(at_once=True)
    return [job for batch in running.values() for job in batch]


def _receive(bench: Bench) -> None:
    global _bench
    _bench = bench


@cache
def _freeze(modules: int) -> None:
    """After new imports. What a worker holds then stays, and is not worth searching for cycles."""
    gc.freeze()


def _run(batch: Sequence[Task], other: Bench | None) -> tuple[list[Outcome], float]:
    _freeze(len(sys.modules))
    started = time.perf_counter()
    with threads(1):
        return [run_job(other or _bench, job) for job in batch], time.perf_counter() - started


def _on_cluster(
    bench: Bench, jobs: Sequence[Job], address: str
) -> Generator[tuple[Job, Outcome], None, None]:
    """Outcomes as they finish. Dask gives the jobs of a lost worker to the others."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise FacePGMError("a scheduler needs Dask: pip install 'facepgm[dask]'") from None
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise FacePGMError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    with client:
        with warnings.catch_warnings():
            # Scattered data would die with its worker; as a task, it can be made again.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(bench), pure=False)
        code = package_digest()
        running = {client.submit(_run_remotely, shared, job, code, pure=False): job for job in jobs}
        for future in as_completed(running, loop=client.loop):
            try:
                outcome = future.result()
            except CancelledError:
                raise FacePGMError(
                    f"lost the Dask scheduler at {address}; finished fits need not run again"
                ) from None
            except Exception as error:
                outcome = Outcome(error=f"{type(error).__name__}: {error}")
            yield running.pop(future), outcome


def _run_remotely(bench: Bench, job: Task, code: str) -> Outcome:
    if package_digest() != code:
        return Outcome(error="the worker has a different facepgm; install the same one everywhere")
    with _ONE_AT_A_TIME, threads(1):
        return run_job(bench, job)
