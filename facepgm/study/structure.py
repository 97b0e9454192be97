"""The structure study: DBNs beside the flat HMM that contains them, on ever more training data."""

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import cloudpickle

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.data.corpus import Corpus
from facepgm.errors import ModelError, check_count
from facepgm.features.streams import Streams
from facepgm.graph.network import Network
from facepgm.learning.flattening import flatten
from facepgm.recognition.catalogue import describe, find, name_of, running
from facepgm.study.cache import Store, code_digest, digest, estimator_digest
from facepgm.study.contenders import ARMS, DESCRIPTIONS, CurveJob, Feeds, Parts, feeds_of
from facepgm.study.curves import curve_tables
from facepgm.study.results import Curves
from facepgm.study.samples import FEWEST_FRAMES, Sample
from facepgm.study.workers import complete

# A network, a function that makes one, or "file.py:function".
OwnNetwork: TypeAlias = Network | Callable[..., Any] | str
# The arms of one job: a user's network, if any, and the columns that they take.
Groups: TypeAlias = dict[tuple[str, ...], tuple[Network | None, Feeds]]

SIZES = (300, 1000, 3000, 10_000, 30_000, 100_000)
FOLDS, MOST_JOINT_STATES = 5, 256
# In fewer frames a rare action may never show, and so have no scale.
_REFERENCE = 3000


def compare_structures(
    corpus: Corpus,
    networks: Sequence[OwnNetwork] = (),
    *,
    streams: Streams | None = None,
    states: int = 3,
    sizes: Sequence[int] = SIZES,
    folds: int | str = FOLDS,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Curves:
    """Held-out likelihood, parameters and time of DBNs and HMMs against the training frames.

    corpus: any recordings; labels are not used.
    networks: your own, each of which is run beside its flat HMM. A function is given whichever it
        names of `streams` ({name: its number of columns}), `dimension` and `classes`.
    streams: as 'brows=AU01*,AU02*;mouth=AU12*' or a dict; by default the upper face, the lower
        face and the head.
    states: of each stream's chain.
    sizes: the numbers of training frames; all that the folds have stands in for any larger one.
    folds, seed, workers, scheduler, cache, progress: as in `cross_validate`.
    """
    study = StructureStudy(corpus, networks, streams, states, sizes, folds, seed)
    return study.run(workers, scheduler, cache, progress)


class StructureStudy:
    """It is planned apart from being run, so that a bad setting fails before any long work."""

    def __init__(
        self,
        corpus: Corpus,
        networks: Sequence[OwnNetwork],
        streams: Streams | None,
        states: int,
        sizes: Sequence[int] = SIZES,
        folds: int | str = FOLDS,
        seed: int = 0,
    ) -> None:
        check_count("states", states, least=2)
        check_count("seed", seed, least=0)
        for size in list(sizes) or [0]:
            check_count("sizes", size, least=FEWEST_FRAMES)
        self._sample = sample = Sample.of(corpus, streams, folds, seed)
        if (joint := states ** len(sample.streams)) > MOST_JOINT_STATES:
            raise ModelError(
                f"{len(sample.streams)} streams of {states} states have {joint:,} joint states, "
                f"and the limit is {MOST_JOINT_STATES}"
            )
        groups: Groups = {ARMS: (None, sample.feeds)}
        descriptions = dict(DESCRIPTIONS)
        for given in networks:
            arms, network, about = _own(given, sample.feeds)
            if arms in groups:
                raise ModelError(f"2 arms are called {arms[0]!r}; give each network its own name")
            groups[arms] = network, _named(arms[0], feeds_of, network, sample.feeds)
            descriptions |= {arms[0]: about, arms[1]: f"The flat HMM that contains {arms[0]}."}
        self._jobs = list(_plan(sample, groups, sample.sizes(sizes, seed), states, seed))
        self._seed = seed
        self._record = {
            "streams": sample.streams,
            "states": states,
            "folds": int(sample.fold.max()) + 1,
            "protocol": sample.protocol,
            "descriptions": descriptions,
        }

    def run(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Curves:
        if workers is not None:
            check_count("workers", workers)
        sample, jobs = self._sample, self._jobs
        done, reused = complete(sample.bench, jobs, Store(cache), workers, scheduler, progress)
        outcomes = {job: done[job] for job in jobs}
        tables = curve_tables(outcomes, sample.lengths, sample.owner, sample.fold, self._seed)
        return Curves(**tables, run=self._record | {"fits": {"total": len(jobs), "reused": reused}})


def own_names(given: OwnNetwork) -> tuple[str, str]:
    """The arms of a user's network and of its flat HMM."""
    name = given.name if isinstance(given, Network) else name_of(given)
    return f"{name}-dbn", f"{name}-flat-hmm"


def _own(given: OwnNetwork, feeds: Feeds) -> tuple[tuple[str, ...], Network, str]:
    arms, network, about = own_names(given), given, ""
    if not isinstance(given, Network):
        function, widths = find(given), {name: len(columns) for name, columns in feeds.items()}
        offered = {"streams": widths, "dimension": sum(widths.values())}
        offered |= {"classes": list(ABSENT_PRESENT)}
        asked = offered.keys() & inspect.signature(function).parameters
        with running(function, f"{name_of(given)} failed"):
            network, about = function(**{name: offered[name] for name in asked}), describe(function)
    if not isinstance(network, Network):
        raise ModelError(f"{arms[0]}: it must be a Network, not a {type(network).__name__}")
    _named(arms[0], flatten, network)
    return arms, network, about or "Your network."


def _named(arm: str, function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except ModelError as error:
        raise ModelError(f"{arm}: {error}") from None


def _plan(
    sample: Sample,
    groups: Groups,
    sizes: Sequence[int],
    states: int,
    seed: int,
) -> Iterator[CurveJob]:
    """Within a fold, each sample holds the smaller ones."""
    pieces = [replace(clip, name=str(place)) for place, clip in enumerate(sample.bench.clips)]
    shared = digest(Corpus(pieces).digest, code_digest(), states, seed)
    for fold, (others, validation, test) in enumerate(sample.sides(seed)):
        for frames in sizes:
            train, reference = (sample.first(others, n) for n in (frames, max(frames, _REFERENCE)))
            parts = Parts(train, reference, validation, test)
            where = digest(shared, *(part.tolist() for part in parts))
            for arms, (network, feeds) in groups.items():
                key = digest(where, arms, feeds, network and estimator_digest(network))
                own = None if network is None else cloudpickle.dumps(network)
                yield CurveJob(key, arms, fold, frames, parts, feeds, states, own, seed)
