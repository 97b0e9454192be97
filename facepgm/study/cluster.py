"""Running jobs on a Dask cluster."""

import pickle
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError

from facepgm.errors import FacePGMError
from facepgm.inference.threading import threads
from facepgm.study.jobs import Bench, Job, Outcome, run_job
from facepgm.study.keys import package_digest

# A job sets BLAS's threads and the warning filters, which belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


def run_on_cluster(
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
        running = {client.submit(_run, shared, job, code, pure=False): job for job in jobs}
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


def _run(bench: Bench, job: Job, code: str) -> Outcome:
    if package_digest() != code:
        return Outcome(error="the worker has a different facepgm; install the same one everywhere")
    with _ONE_AT_A_TIME, threads(1):
        return run_job(bench, job)
