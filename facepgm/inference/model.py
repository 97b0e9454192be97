"""A network with values for its parameters, and every question that it answers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.compute.threads import one_blas_thread
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, check_count, suggestion
from facepgm.graph.checks import generator, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Variable, ergodic
from facepgm.inference.batch import Batch, Clips, ClipValues, pack
from facepgm.inference.engine import Engine
from facepgm.inference.online import OnlineFilter
from facepgm.inference.parameters import CellMap, Parameters
from facepgm.inference.sampling import check_can_sample, sample_continuous

Scoring = Literal["forward", "viterbi"]
Seed: TypeAlias = int | np.random.Generator | None
# One clip's answers, by variable.
Marginals: TypeAlias = dict[str, Floats]
BestPath: TypeAlias = dict[str, Ints | int]
Sample: TypeAlias = dict[str, NDArray[Any] | int | str]

_MOST_FRAMES = 2**24


class Model:
    """A network with values for its parameters. It is immutable.

    A clip is a dict of data by variable: (frames,) states or (frames, d) numbers, or one such value
    if the variable is static. A name left out, None or NaN is unobserved. Every question takes one
    clip, or a list of clips and then gives a list of answers.

    network:    the graph
    parameters: a Table, Gaussian or own distribution for each variable, by name. One that shares
                another's, or that was declared with initial values, may be left out
    """

    def __init__(self, network: Network, parameters: Mapping[str, Any]) -> None:
        network.check()
        for name in parameters:
            if name not in network:
                names = [each.name for each in network.variables]
                raise ModelError(f"parameters for no variable {name!r}: {suggestion(name, names)}")
        given: dict[str, Any] = {}
        for variable in network.variables:
            default = given[variable.same_as] if variable.same_as else variable.initial
            given[variable.name] = parameters.get(variable.name, default)
            if given[variable.name] is None:
                refuse(variable.name, "no parameters are given for it")
        self._network = network.with_variables(
            *(_with_exit(v, given[v.name]) for v in network.variables)
        )
        self._network.check()
        self.cells = CellMap(self._network)
        self._parameters = Parameters.of(self.cells, given)
        for variable in network.variables:
            if variable.same_as and not _same(given[variable.same_as], given[variable.name]):
                refuse(variable.name, f"it shares {variable.same_as!r}'s values, but has others")
        self._given = given

    @property
    def network(self) -> Network:
        """A copy: adding to it leaves the model as it is."""
        return self._network.with_variables()

    @property
    def parameters(self) -> dict[str, Any]:
        """Each variable's Table, Gaussian or own distribution; `model[name]` gives one."""
        return dict(self._given)

    def __getitem__(self, name: str | Variable) -> Any:
        return self._given[self._network[name].name]

    @overload
    def log_likelihood(self, clips: ClipValues, scoring: Scoring = ...) -> float: ...
    @overload
    def log_likelihood(self, clips: Iterable[ClipValues], scoring: Scoring = ...) -> Floats: ...
    def log_likelihood(self, clips: Clips, scoring: Scoring = "forward") -> float | Floats:
        """The log joint of all that is observed, labels included; -inf if it is impossible.

        clips:   one clip, or a list of them, which gives (clips,)
        scoring: "forward" sums over paths; "viterbi" takes the best of the static and chain
                 variables
        """
        if scoring not in ("forward", "viterbi"):
            raise ModelError(
                f"unknown scoring {scoring!r}: {suggestion(scoring, ['forward', 'viterbi'])}"
            )
        batch = pack(self._network, clips)
        if not len(batch):
            return np.empty(0)
        with one_blas_thread():
            scores = Engine(self.cells, batch).log_likelihoods(
                self._parameters, scoring == "viterbi"
            )
        return float(scores[0]) if isinstance(clips, Mapping) else scores

    @overload
    def smooth(self, clips: ClipValues) -> Marginals: ...
    @overload
    def smooth(self, clips: Iterable[ClipValues]) -> list[Marginals]: ...
    def smooth(self, clips: Clips) -> Marginals | list[Marginals]:
        """Each discrete variable given the whole clip: (frames, states), or (states,) if static.

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        return self._answers(clips, batch, self._discrete(self._marginals(batch, filtered=False)))

    @overload
    def filter(self, clips: ClipValues) -> Marginals: ...
    @overload
    def filter(self, clips: Iterable[ClipValues]) -> list[Marginals]: ...
    def filter(self, clips: Clips) -> Marginals | list[Marginals]:
        """Each discrete variable, static ones too, given no later frame: (frames, states).

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        found = self._discrete(self._marginals(batch, filtered=True))
        return self._answers(clips, batch, found, framewise=True)

    @overload
    def forecast(self, clips: ClipValues, steps: int = ...) -> Marginals: ...
    @overload
    def forecast(self, clips: Iterable[ClipValues], steps: int = ...) -> list[Marginals]: ...
    def forecast(self, clips: Clips, steps: int = 1) -> Marginals | list[Marginals]:
        """The frames after a clip: (steps, states) for discrete variables, and (steps, d) means for
        Gaussians that are not autoregressive.

        clips: one clip, or a list of them
        steps: how many frames ahead
        """
        check_count("steps", steps, most=_MOST_FRAMES)
        batch = pack(self._network, clips).extended(self._network, steps)
        future = (batch.bounds[1:, None] + np.arange(-steps, 0)).ravel()
        found = {name: each[future] for name, each in self._marginals(batch, filtered=True).items()}
        return self._answers(
            clips, Batch(steps * np.arange(len(batch) + 1), {}), found, framewise=True
        )

    @overload
    def decode(self, clips: ClipValues) -> BestPath: ...
    @overload
    def decode(self, clips: Iterable[ClipValues]) -> list[BestPath]: ...
    def decode(self, clips: Clips) -> BestPath | list[BestPath]:
        """State indices on the best path: (frames,) for chain variables, an int for static ones.

        Variables with no child in the next slice are summed out.

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        with one_blas_thread():
            found = Engine(self.cells, batch).paths(self._parameters, None) if len(batch) else {}
        chains = {p.name for each in self._network.variables for p in each.axes if p.lagged}
        kept = {
            name: each
            for name, each in found.items()
            if name in chains or self._network[name].static
        }
        return self._answers(clips, batch, kept)

    @overload
    def sample(
        self, frames: int, count: None = ..., given: ClipValues | None = ..., seed: Seed = ...
    ) -> Sample: ...
    @overload
    def sample(
        self, frames: int, count: int, given: ClipValues | None = ..., seed: Seed = ...
    ) -> list[Sample]: ...
    @overload
    def sample(
        self,
        frames: Sequence[int] | Ints,
        count: int | None = ...,
        given: ClipValues | None = ...,
        seed: Seed = ...,
    ) -> list[Sample]: ...
    def sample(
        self,
        frames: int | Sequence[int] | Ints,
        count: int | None = None,
        given: ClipValues | None = None,
        seed: Seed = 0,
    ) -> Sample | list[Sample]:
        """A clip of this length; with `count`, or a list of lengths, a list of clips.

        Draws are conditional on the length, and on what is given.

        frames: the length, or a list of lengths
        count:  how many clips of each length
        given:  a clip of discrete values that every draw keeps
        seed:   a number, a generator, or None for fresh draws
        """
        lengths: Any = [frames] if np.ndim(frames) == 0 else list(np.asarray(frames).tolist())
        for number in (*lengths, 1 if count is None else count):
            check_count("frames and count", number, most=_MOST_FRAMES)
        lengths *= count or 1
        network, rng = self._network, generator(seed)
        batch = pack(network, [given or {}] * len(lengths), lengths)
        continuous = [each for each in network.variables if isinstance(each, Continuous)]
        for variable in continuous:
            check_can_sample(variable, self[variable.name], batch)
        with one_blas_thread():
            states = (
                Engine(self.cells, batch, marginals=True).paths(self._parameters, rng)
                if lengths
                else {}
            )
            found: dict[str, Any] = {
                each.name: sample_continuous(network, each, self[each.name], states, batch, rng)
                for each in continuous
                if lengths
            }
        for name, codes in states.items():
            labels = getattr(network[name], "labels", None)
            found[name] = np.array(labels)[codes] if labels else codes
        single = np.ndim(frames) == 0 and count is None
        return self._answers({} if single else [], batch, found)

    def online(self, lag: int = 0, given: ClipValues | None = None) -> OnlineFilter:
        """A filter that takes one frame at a time.

        lag:   it answers for the frame this many frames back
        given: what is known of the static variables, by name
        """
        check_count("lag", lag, least=0, most=_MOST_FRAMES)
        return OnlineFilter(self._parameters, lag, given or {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network and its values to the file `path`, for `facepgm.load`."""
        from facepgm.storage.archive import write

        write(path, "model", self)

    def draw(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        """Draw the graph; `path` and `options` are those of `Network.draw`."""
        from facepgm.report.drawing import draw

        return draw(self, path, **options)

    def draw_states(
        self, name: str, path: str | os.PathLike[str] | None = None, **options: Any
    ) -> Any:
        """Draw a chain's state diagram with its probabilities.

        name:    the chain's variable
        path:    an .svg, .png or .dot file to write, if any
        options: those of `facepgm.report.drawing.draw_states`: `given` and `threshold`
        """
        from facepgm.report.drawing import draw_states

        return draw_states(self, name, path, **options)

    def _repr_svg_(self) -> str:
        return self._network._repr_svg_()

    def __repr__(self) -> str:
        return f"Model({self._network!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._network, self._given)

    def _marginals(self, batch: Batch, filtered: bool) -> dict[str, Floats]:
        if not len(batch):
            return {}
        with one_blas_thread():
            engine = Engine(self.cells, batch, marginals=True)
            return (engine.filtered if filtered else engine.smoothed)(self._parameters)

    def _discrete(self, found: dict[str, Floats]) -> dict[str, Floats]:
        return {
            name: each for name, each in found.items() if isinstance(self._network[name], Discrete)
        }

    def _answers(
        self, clips: Clips, batch: Batch, found: dict[str, Any], framewise: bool = False
    ) -> dict[str, Any] | list[dict[str, Any]]:
        """Packed results as a dict for each clip, in the order of declaration."""
        answers: list[dict[str, Any]] = [{} for _ in range(len(batch))]
        spans = list(pairwise(batch.bounds.tolist()))
        for variable in self._network.variables:
            if variable.name in found:
                whole = found[variable.name]
                if framewise or not variable.static:
                    pieces = [whole[begin:end] for begin, end in spans]
                else:
                    pieces = whole.tolist() if whole.ndim == 1 else list(whole)
                for answer, piece in zip(answers, pieces, strict=True):
                    answer[variable.name] = piece
        return answers[0] if isinstance(clips, Mapping) else answers


def _with_exit(variable: Variable, given: object) -> Variable:
    """A table with exit probabilities makes them part of its variable's topology."""
    exits = isinstance(given, Table) and given.end is not None
    if not (exits and isinstance(variable, Discrete) and variable.end == "any"):
        return variable
    if (variable.name, True) not in variable.parents:
        refuse(variable.name, f"exit probabilities need previous({variable.name!r}) as a parent")
    return replace(variable, topology=replace(variable.topology or ergodic(), end="learned"))


def _same(a: Any, b: Any) -> bool:
    """Whether two tables, or two Gaussians, hold equal numbers."""
    parts = [each.name for each in fields(a)]
    return type(a) is type(b) and all(np.array_equal(getattr(a, n), getattr(b, n)) for n in parts)
