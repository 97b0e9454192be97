"""A network with values for its parameters, and every question that it answers."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facepgm.arrays import Floats, Ints
from facepgm.compute.threads import one_blas_thread
from facepgm.distributions.table import Table
from facepgm.errors import DataError, ModelError, check_count, suggestion
from facepgm.graph.checks import about, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Variable, ergodic
from facepgm.inference.batch import UNOBSERVED, Batch, Clips, ClipValues, is_one_clip, pack
from facepgm.inference.dynamics import LongRun, expected_moves
from facepgm.inference.engine import Engine
from facepgm.inference.forecasting import ahead_of
from facepgm.inference.online import OnlineFilter
from facepgm.inference.parameters import Parameters
from facepgm.inference.parts import Names
from facepgm.inference.plan import cells_of
from facepgm.inference.sampling import Seed, drawn, generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from facepgm.inference.summary import Summary

Scoring = Literal["forward", "viterbi"]
# One clip's answers, by variable.
Marginals: TypeAlias = dict[str, Floats]
BestPath: TypeAlias = dict[str, Ints | int]
Sample: TypeAlias = dict[str, NDArray[Any] | int | str]

_MOST_FRAMES = 2**24


class Model:
    """A network with values for its parameters. It is immutable.

    A clip is a dict or DataFrame of data by variable: (frames,) states or (frames, d) numbers, or
    one such value if it is static. A name left out, None or NaN is unobserved. Every question takes
    one clip, or a list of clips and then gives a list of answers.

    network:    the graph
    parameters: a Table, or a distribution of its family, for each variable, by name. One that
                shares another's, or that was declared with initial values, may be left out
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
        self.cells = cells_of(self._network)
        self._parameters = Parameters.of(self.cells, given)
        for variable in network.variables:
            if variable.same_as and not _same(given[variable.same_as], given[variable.name]):
                refuse(variable.name, f"it shares {variable.same_as!r}'s values, but has others")
        for each in self._network.variables:
            if isinstance(each, Discrete) and each.stationary:
                start = self.cells.table(each, self._parameters.values, {}).start
                given[each.name] = Table(given[each.name].probabilities, start)
        self._given = given

    @property
    def network(self) -> Network:
        """A copy: adding to it leaves the model as it is."""
        return self._network.with_variables()

    @property
    def parameters(self) -> dict[str, Any]:
        """Each variable's Table or distribution; `model[name]` gives one."""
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
        return float(scores[0]) if is_one_clip(clips) else scores

    @overload
    def smooth(self, clips: ClipValues) -> Marginals: ...
    @overload
    def smooth(self, clips: Iterable[ClipValues]) -> list[Marginals]: ...
    def smooth(self, clips: Clips) -> Marginals | list[Marginals]:
        """Each discrete variable given the whole clip: (frames, states), or (states,) if static.

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        return self._answers(clips, batch, self._marginals(batch, filtered=False))

    @overload
    def filter(self, clips: ClipValues) -> Marginals: ...
    @overload
    def filter(self, clips: Iterable[ClipValues]) -> list[Marginals]: ...
    def filter(self, clips: Clips) -> Marginals | list[Marginals]:
        """Each discrete variable, static ones too, given no later frame: (frames, states).

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        found = self._marginals(batch, filtered=True)
        return self._answers(clips, batch, found, framewise=True)

    @overload
    def forecast(
        self,
        clips: ClipValues,
        steps: int = ...,
        inputs: Clips | None = ...,
        only: Iterable[str] | None = ...,
    ) -> Marginals: ...
    @overload
    def forecast(
        self,
        clips: Iterable[ClipValues],
        steps: int = ...,
        inputs: Clips | None = ...,
        only: Iterable[str] | None = ...,
    ) -> list[Marginals]: ...
    def forecast(
        self,
        clips: Clips,
        steps: int = 1,
        inputs: Clips | None = None,
        only: Iterable[str] | None = None,
    ) -> Marginals | list[Marginals]:
        """The frames after a clip: (steps, states) for discrete variables, and (steps, d) means.

        clips:  one clip, or a list of them
        steps:  how many frames ahead; an autoregressive mean is known only for one
        inputs: the per-frame inputs of those frames, by name; one dict, or one for each clip
        only:   the variables to answer for, if not all
        """
        check_count("steps", steps, most=_MOST_FRAMES)
        batch = pack(self._network, clips)
        with one_blas_thread():
            found = ahead_of(self._parameters, batch, steps, inputs, only) if len(batch) else {}
        return self._answers(
            clips, Batch(steps * np.arange(len(batch) + 1), {}), found, framewise=True
        )

    @overload
    def decode(self, clips: ClipValues) -> BestPath: ...
    @overload
    def decode(self, clips: Iterable[ClipValues]) -> list[BestPath]: ...
    def decode(self, clips: Clips) -> BestPath | list[BestPath]:
        """State indices on the best path: (frames,) for chain variables, an int for static ones.

        Variables with no child in the next slice are summed out, unless the network has no chain.
        States that are named by numbers come as those numbers. The answer is valid as data.

        clips: one clip, or a list of them
        """
        batch = pack(self._network, clips)
        chains = {p.name for each in self._network.variables for p in each.axes if p.lagged}
        found = {}
        if len(batch):
            with one_blas_thread():
                found = Engine(self.cells, batch, not chains).paths(
                    self._parameters, None, not chains
                )
        kept = {
            name: each
            for name, each in found.items()
            if name in chains or self._network[name].static or not chains
        }
        return self._answers(clips, batch, self._as_data(kept, text=False))

    @overload
    def sample(
        self,
        frames: int | None = ...,
        count: None = ...,
        given: ClipValues | None = ...,
        seed: Seed = ...,
    ) -> Sample: ...
    @overload
    def sample(
        self, frames: int | None, count: int, given: ClipValues | None = ..., seed: Seed = ...
    ) -> list[Sample]: ...
    @overload
    def sample(self, *, count: int, given: ClipValues, seed: Seed = ...) -> list[Sample]: ...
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
        frames: int | Sequence[int] | Ints | None = None,
        count: int | None = None,
        given: ClipValues | None = None,
        seed: Seed = 0,
    ) -> Sample | list[Sample]:
        """A clip of this length; with `count`, or a list of lengths, a list of clips.

        Draws are conditional on the length, and on what is given: they are paths from its
        posterior, with its lost values filled in.

        frames: the length, or a list of lengths; by default that of `given`
        count:  how many clips of each length
        given:  a clip whose values every draw keeps; it holds any inputs
        seed:   a number, a generator, or None for fresh draws
        """
        if frames is None and given is None:
            raise ModelError("sample needs a number of frames, or a clip as `given`")
        clip = {} if given is None else given
        frames = int(pack(self._network, [clip]).bounds[-1]) if frames is None else frames
        lengths: Any = [frames] if np.ndim(frames) == 0 else list(np.asarray(frames).tolist())
        for number in (*lengths, 1 if count is None else count):
            check_count("frames and count", number, most=_MOST_FRAMES)
        lengths *= count or 1
        network, rng = self._network, generator(seed)
        batch = pack(network, [clip] * len(lengths), lengths)
        with one_blas_thread():
            found = self._as_data(drawn(self._parameters, batch, rng), text=True) if lengths else {}
        for each in network.inputs if lengths else ():
            column = batch.inputs[each.name]
            found[each.name] = column[batch.bounds[:-1]] if each.static else column
        single = np.ndim(frames) == 0 and count is None
        return self._answers({} if single else [], batch, found)

    @property
    def free_parameters(self) -> int:
        """How many numbers training chooses; what is tied, shared, forbidden or frozen is none."""
        count, network = self.cells.free_parameters, self._network
        for each in network.variables:
            if isinstance(each, Continuous) and not (each.same_as or each.frozen):
                with about(each.name):
                    count += each.family.free_parameters(self[each], network.node(each.name))
        return count

    def aic(self, clips: Clips) -> float:
        """Akaike's criterion on all `clips` together; lower is better."""
        return 2 * self.free_parameters - 2 * self._score_and_size(clips)[0]

    def bic(self, clips: Clips) -> float:
        """The Bayesian criterion on all `clips`, counting the frames that hold a value."""
        score, size = self._score_and_size(clips)
        return self.free_parameters * math.log(size) - 2 * score

    def stationary(self, name: str, inputs: ClipValues | None = None) -> Floats:
        """(*static ancestors, states): the share of frames in each state, in the long run.

        name:   a per-frame discrete variable
        inputs: the values at which any inputs are held, by name; otherwise 0, with a warning
        """
        return LongRun(self._network, self._given, name, inputs or {}).shares()

    def dwell(self, name: str, inputs: ClipValues | None = None) -> Floats:
        """The mean stay in each state, in frames; `name` and `inputs` are as for `stationary`."""
        return LongRun(self._network, self._given, name, inputs or {}).dwell()

    @overload
    def transitions(self, clips: ClipValues) -> Marginals: ...
    @overload
    def transitions(self, clips: Iterable[ClipValues]) -> list[Marginals]: ...
    def transitions(self, clips: Clips) -> Marginals | list[Marginals]:
        """For each variable that follows its own past, the expected counts (from, to) of its moves.

        clips: one clip, or a list of them
        """
        with one_blas_thread():
            answers = expected_moves(self._network, self._given, pack(self._network, clips))
        return answers[0] if is_one_clip(clips) else answers

    def online(self, lag: int = 0, given: ClipValues | None = None) -> OnlineFilter:
        """A filter that takes one frame at a time.

        lag:   it answers for the frame this many frames back
        given: what is known of the static variables, and any static inputs, by name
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

    def summary(self, clips: Clips | None = None, names: Names | None = None) -> "Summary":
        """Its values as tables with named rows, to print or to show in a notebook.

        clips: adds their log-likelihood, AIC and BIC
        names: for the numbers in a vector or an input, such as {"V": ["brow", "lip"]}
        """
        from facepgm.inference.summary import summary

        return summary(self, clips, names or {})

    def plot(
        self,
        clip: ClipValues,
        path: str | os.PathLike[str] | None = None,
        *,
        only: Iterable[str] | None = None,
        names: Names | None = None,
        times: ArrayLike | None = None,
    ) -> "Figure":
        """A Matplotlib figure of the clip's data under its decoded states.

        clip:  one clip
        path:  an .svg, .png or .pdf file to write, if any
        only:  the variables or columns to show; by default the first eight columns
        names: as for `summary`
        times: (frames,) rising numbers for the horizontal axis, such as seconds or years
        """
        from facepgm.report.decoded import decoded_plot

        return decoded_plot(self, clip, path, only, names or {}, times)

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

    def _as_data(self, found: dict[str, Any], text: bool) -> dict[str, Any]:
        """State indices as the states' names: those that are numbers and, if asked, text."""
        for each in self._network.variables:
            labels = each.labels if isinstance(each, Discrete) and each.name in found else None
            if labels and (text or not isinstance(labels[0], str)):
                found[each.name] = np.array(labels)[found[each.name]]
        return found

    def _score_and_size(self, clips: Clips) -> tuple[float, int]:
        """The total log-likelihood, and how many frames hold a value."""
        batch = pack(self._network, clips)
        if not len(batch):
            raise DataError("AIC and BIC need at least one clip")
        seen = np.zeros(batch.bounds[-1], bool)
        for name, column in batch.columns.items():
            if not self._network[name].static:
                own = column.reshape(len(seen), -1)[:, -self._network.shape(name)[-1] :]
                seen |= (own != UNOBSERVED if column.ndim == 1 else ~np.isnan(own)).any(axis=1)
        with one_blas_thread():
            scores = Engine(self.cells, batch).log_likelihoods(self._parameters)
        return float(scores.sum()), int(seen.sum()) or len(batch)

    def _answers(
        self, clips: Clips, batch: Batch, found: dict[str, Any], framewise: bool = False
    ) -> dict[str, Any] | list[dict[str, Any]]:
        """Packed results as a dict for each clip, in the order of declaration."""
        answers: list[dict[str, Any]] = [{} for _ in range(len(batch))]
        bounds = batch.bounds.tolist()
        for variable in (*self._network.inputs, *self._network.variables):
            if variable.name in found:
                whole = found[variable.name]
                if framewise or not variable.static:
                    pieces = [whole[begin:end] for begin, end in pairwise(bounds)]
                else:
                    pieces = whole.tolist() if whole.ndim == 1 else list(whole)
                for answer, piece in zip(answers, pieces, strict=True):
                    answer[variable.name] = piece
        return answers[0] if is_one_clip(clips) else answers


def _with_exit(variable: Variable, given: object) -> Variable:
    """A table with exit probabilities makes them part of its variable's topology."""
    exits = isinstance(given, Table) and given.end is not None
    if not (exits and isinstance(variable, Discrete) and variable.end == "any"):
        return variable
    if (variable.name, True) not in variable.parents:
        refuse(variable.name, f"exit probabilities need previous({variable.name!r}) as a parent")
    return replace(variable, topology=replace(variable.topology or ergodic(), end="learned"))


def _same(a: Any, b: Any) -> bool:
    """Whether two tables or distributions hold equal numbers."""
    parts = [each.name for each in fields(a)]
    return type(a) is type(b) and all(np.array_equal(getattr(a, n), getattr(b, n)) for n in parts)
