import multiprocessing
import os
import signal
import warnings

import pytest
from sklearn.dummy import DummyClassifier

from facepgm.study import Arm, compare, cross_validate
from tests.study.corpora import QUICK, assert_same_results, faces


def study(**where):
    arms = ["hmm", "state-dbn-random", "causal-dbn"]
    return compare(faces(), QUICK, target=["AU12", "AU25"], arms=arms, folds=4, **where)


def test_results_are_identical_for_any_number_of_workers():
    assert_same_results(study(workers=1), study(workers=2))


def test_a_follow_up_keeps_the_processes_and_none_outlives_the_study():
    class Telling(DummyClassifier):
        def fit(self, clips, y):
            warnings.warn(f"process {os.getpid()}", stacklevel=1)
            return super().fit(clips, y)

    first, second = (Arm(name, lambda target: Telling()) for name in ("first", "second"))
    before, started = set(multiprocessing.active_children()), []

    def follow_up(effects):
        started.extend(set(multiprocessing.active_children()) - before)
        return [second], []

    found = cross_validate(faces(), [first], target="AU12", folds=2, workers=2, follow_up=follow_up)
    later = {int(note.split()[-1]) for note in found.run["notes"] if "second warned" in note}
    assert later and later <= {process.pid for process in started}
    assert not any(process.is_alive() for process in started)


def test_a_fit_that_kills_its_process_is_the_only_one_lost():
    subject = faces().subjects[0]

    class Fatal(DummyClassifier):
        def fit(self, clips, y):
            if all(clip.subject != subject for clip in clips):
                os._exit(1)
            return super().fit(clips, y)

    arms = [Arm("fatal", lambda target: Fatal())]
    found = cross_validate(faces(), arms, target="AU12", folds=2, workers=2)
    assert found.failures["error"].str.contains("process died").tolist() == [True]
    assert len(found.predictions) == 20


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Dask would otherwise try to reach the dead worker for 30 s.
    impatient = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "3s"})
    with (
        impatient,
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
    ):
        victim = cluster.workers[0].pid
        killed = []

        def kill_a_worker_early(done, total):
            if done == 3:
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)

        found = study(scheduler=cluster.scheduler_address, progress=kill_a_worker_early)
    assert killed
    assert_same_results(study(workers=1), found)
