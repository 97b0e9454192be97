"""A model's graph, declared a variable at a time."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, TypeVar

import numpy as np

from facepgm.distributions.gamma import GammaOptions
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.own import Distribution, OwnOptions
from facepgm.distributions.poisson import PoissonOptions
from facepgm.distributions.protocol import Family, Node
from facepgm.distributions.student import StudentOptions
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, suggestion
from facepgm.graph.checks import check_complete, check_declaration, node_of, parameter_shape, refuse
from facepgm.graph.variables import (
    Continuous,
    Discrete,
    Input,
    Parent,
    Reference,
    Topology,
    Variable,
)

Declared = TypeVar("Declared", bound=Variable)
References = Iterable[Reference] | Reference


class Network:
    """One slice of a dynamic Bayesian network, and the static variables above it.

    The network says nothing of what is observed: the data decides that.

    name:      a title for drawings and messages
    variables: those of another network, to begin with
    inputs:    those of that network
    """

    def __init__(
        self,
        name: str = "network",
        variables: Iterable[Variable] = (),
        inputs: Iterable[Input] = (),
    ) -> None:
        self.name = name
        self._variables: dict[str, Variable] = {}
        self._inputs: dict[str, Input] = {}
        for each in inputs:
            self.input(each.name, each.dimension, static=each.static)
        for variable in variables:
            self._add(variable)

    def input(self, name: str, dimension: int, *, static: bool = False) -> Input:
        """Add covariates: numbers that every clip gives, and that are never modelled or scored.

        As a parent, an input makes a Gaussian's mean linear in it, a Poisson's rate log-linear, and
        each row of a table a softmax. It adds no axis to the parameters, but `coefficients`.

        name:      its key in clips, where it is (frames, dimension), or (dimension,) if static
        dimension: the numbers in one value
        static:    one value per sequence rather than one per frame
        """
        declared = Input(name, dimension, static)
        check_declaration(declared, self._variables, self._inputs)
        self._inputs[name] = declared
        return declared

    def discrete(
        self,
        name: str,
        states: int | Iterable[str] | Iterable[int],
        given: References = (),
        *,
        static: bool = False,
        topology: Topology | None = None,
        initial: Table | None = None,
        frozen: bool = False,
        tied: References = (),
        pseudo_count: float = 0.0,
        same_as: Discrete | str | None = None,
    ) -> Discrete:
        """Add a variable with a number of states, or with named states.

        name:         its key in clips, parameters and answers
        states:       how many, or their names as text or whole numbers
        given:        its parents, as variables, names or `previous(name)`, in the order of its
                      table's axes
        static:       one value per sequence rather than one per frame
        topology:     the moves allowed from its own previous state, such as `left_to_right()`
        initial:      starting values, (*parents, states); their zeros stay zero
        frozen:       training leaves the table as it starts
        tied:         parents across which the table is the same
        pseudo_count: added to the count of every allowed entry
        same_as:      an earlier variable whose table, and options, this one shares
        """
        if isinstance(states, set | frozenset):
            refuse(name, "a set of states has no order; give a list")
        size: Any = states
        labels = None
        if isinstance(states, Iterable) and not isinstance(states, str):
            labels = tuple(map(_plain, states))
            size = len(labels)
        parents, inputs = self._given(name, given)
        axes = self._tied_axes(name, parents, tied)
        variable = Discrete(
            name,
            size,
            labels,
            parents,
            static,
            topology,
            initial,
            frozen,
            axes,
            pseudo_count,
            inputs=inputs,
        )
        source = self._shared(variable, same_as)
        if isinstance(source, Discrete):
            own = {"name": name, "size": size, "labels": labels, "parents": parents}
            variable = replace(source, **own, static=static, same_as=source.name, inputs=inputs)
        return self._add(variable)

    def gaussian(
        self,
        name: str,
        dimension: int,
        given: References = (),
        *,
        covariance: Literal["diagonal", "full"] = "diagonal",
        static: bool = False,
        tied: bool | References = False,
        variance_floor: float | None = None,
        shrinkage: float = 0.0,
        shrink_towards: Literal["diagonal", "spherical"] = "diagonal",
        order: int = 1,
        weight: float = 1.0,
        initial: Gaussian | None = None,
        frozen: bool | Literal["means", "covariances"] = False,
        same_as: Continuous | str | None = None,
    ) -> Continuous:
        """Add a Gaussian vector. Given `previous(name)`, it is autoregressive of that `order`.

        name:           its key in clips, where it is (frames, dimension), or (dimension,) if static
        dimension:      the numbers in one value
        given:          its discrete parents, in the order of its means' axes, and perhaps inputs
                        and its own past
        covariance:     "diagonal" or "full"
        static:         one value per sequence rather than one per frame
        tied:           parents across which the covariance is shared, or True for all
        variance_floor: the least variance, as a share of the training data's in that dimension;
                        by default it lies far below the data's tightest cluster
        shrinkage:      the share of a covariance with an average amount of data that comes from a
                        prior
        shrink_towards: that prior: the data's variances if "diagonal", or their mean if "spherical"
        order:          how many earlier frames the mean depends on
        weight:         multiplies the log-density, for weighted streams
        initial:        starting values, with means (*parents, dimension)
        frozen:         training leaves all, the "means" or the "covariances" as they start
        same_as:        an earlier Gaussian whose values, and options, this one shares
        """
        if frozen not in (True, False, "means", "covariances"):
            refuse(name, f"frozen must be True, False, 'means' or 'covariances', not {frozen!r}")
        given = self._parents(name, given)
        lagged = any(parent.lagged for parent in given)
        if not isinstance(order, Integral) or order < 1 or (order > 1 and not lagged):
            refuse(
                name, f"order is a whole number from 1, and needs previous({name!r}) as a parent"
            )
        options = GaussianOptions(
            covariance,
            (),
            variance_floor,
            shrinkage,
            shrink_towards,
            int(order) if lagged else 0,
            frozen_means=frozen in (True, "means"),
            frozen_covariances=frozen in (True, "covariances"),
        )
        whole = options.frozen_means and options.frozen_covariances
        return self.continuous(
            name,
            dimension,
            options,
            given,
            static=static,
            tied=tied,
            weight=weight,
            initial=initial,
            frozen=whole,
            same_as=same_as,
        )

    def poisson(
        self, name: str, dimension: int, given: References = (), **options: Any
    ) -> Continuous:
        """Add counts, each Poisson; with inputs among the parents, the rates are log-linear.

        name, dimension, given, options: as for `continuous`; `tied` shares the rates
        """
        return self._of_family(name, dimension, PoissonOptions(), given, options)

    def student(
        self,
        name: str,
        dimension: int,
        given: References = (),
        *,
        variance_floor: float | None = None,
        **options: Any,
    ) -> Continuous:
        """Add a vector with heavy tails: a multivariate t, whose degrees of freedom are learned.

        name, dimension, given, options: as for `continuous`; `tied` shares scales and degrees
        variance_floor: the least squared scale, as for `gaussian`
        """
        return self._of_family(name, dimension, StudentOptions((), variance_floor), given, options)

    def gamma(
        self,
        name: str,
        dimension: int,
        given: References = (),
        *,
        zeros: bool = False,
        **options: Any,
    ) -> Continuous:
        """Add positive values, each gamma.

        name, dimension, given, options: as for `continuous`; `tied` shares the shapes
        zeros: each value also has a probability of being exactly 0
        """
        return self._of_family(name, dimension, GammaOptions(bool(zeros)), given, options)

    def _of_family(
        self, name: str, dimension: int, family: Family, given: References, options: dict[str, Any]
    ) -> Continuous:
        own = [key for key in vars(family) if key != "tied_axes"]
        known = [*own, *(Network.continuous.__kwdefaults__ or ())]
        for option in sorted(options.keys() - known):
            hint = suggestion(option, known)
            refuse(name, f"a {family.title} variable has no option {option!r}; {hint}")
        return self.continuous(name, dimension, family, given, **options)

    def continuous(
        self,
        name: str,
        dimension: int,
        family: Family,
        given: References = (),
        *,
        static: bool = False,
        tied: bool | References = False,
        weight: float = 1.0,
        initial: Any = None,
        frozen: bool = False,
        same_as: Continuous | str | None = None,
    ) -> Continuous:
        """Add a vector of any family.

        name:      its key in clips, where it is (frames, dimension), or (dimension,) if static
        dimension: the numbers in one value
        family:    its kind, with that kind's own options
        given:     its discrete parents, in the order of its parameters' axes, and any inputs
        static:    one value per sequence rather than one per frame
        tied:      parents across which the family's spread is shared, or True for all
        weight:    multiplies the log-density, for weighted streams
        initial:   starting values, such as a `Poisson`, `Student` or `Gamma`
        frozen:    training leaves the values as they start
        same_as:   an earlier variable of this family whose values, and options, this one shares
        """
        if frozen not in (True, False):
            refuse(name, f"frozen must be True or False, not {frozen!r}")
        parents, inputs = self._given(name, given)
        axes = [parent for parent in parents if not parent.lagged]
        across = (axes if tied else []) if isinstance(tied, bool) else tied
        if tied_axes := self._tied_axes(name, axes, across):
            family = replace(family, tied_axes=tied_axes)  # type: ignore[type-var]
        variable = Continuous(
            name, dimension, family, parents, static, initial, frozen, weight, inputs=inputs
        )
        source = self._shared(variable, same_as)
        if isinstance(source, Continuous):
            shared = {"family": source.family, "initial": source.initial, "frozen": source.frozen}
            variable = replace(variable, **shared, same_as=source.name)
        return self._add(variable)

    def custom(
        self,
        name: str,
        dimension: int,
        distribution: Distribution,
        given: References = (),
        *,
        static: bool = False,
        weight: float = 1.0,
        frozen: bool = False,
    ) -> Continuous:
        """Add a vector that follows your own distribution; training starts from its values.

        name:         its key in clips, where it is (frames, dimension), or (dimension,) if static
        dimension:    the numbers in one value
        distribution: follows `Distribution`, with log-densities (frames, *parents)
        given:        its discrete parents, in the order of those axes
        static:       one value per sequence rather than one per frame
        weight:       multiplies the log-density
        frozen:       training leaves the distribution as it is
        """
        return self.continuous(
            name,
            dimension,
            OwnOptions(),
            given,
            static=static,
            weight=weight,
            initial=distribution,
            frozen=frozen,
        )

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The covariates, which are not among `variables`."""
        return tuple(self._inputs.values())

    @property
    def variables(self) -> tuple[Variable, ...]:
        """In the order of declaration, which puts every parent in the slice first."""
        return tuple(self._variables.values())

    def __getitem__(self, name: str | Variable) -> Variable:
        name = name.name if isinstance(name, Discrete | Continuous) else name
        if name not in self._variables:
            raise ModelError(f"no variable {name!r}: {suggestion(name, self._variables)}")
        return self._variables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of a variable's probabilities or means: its parents' sizes, then its own."""
        return parameter_shape(self[name], self._variables)

    def node(self, name: str) -> Node:
        """A variable as its family sees it."""
        return node_of(self[name], self._variables, self._inputs)

    def check(self) -> None:
        """Refuse a network that is incomplete or unsupported."""
        check_complete(self._variables, self._inputs)

    def with_variables(self, *changed: Variable) -> "Network":
        """A copy in which these variables take the place of their namesakes."""
        copy = Network(self.name)
        copy._inputs = dict(self._inputs)
        copy._variables = self._variables | {variable.name: variable for variable in changed}
        return copy

    def draw(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        """Draw the graph.

        path:    an .svg, .png or .dot file to write, if any
        options: those of `facepgm.report.drawing.draw`, such as `unroll` and `observed`
        """
        from facepgm.report.drawing import draw

        return draw(self, path, **options)

    def _repr_svg_(self) -> str:
        return str(self.draw()._repr_svg_())

    def __repr__(self) -> str:
        return f"Network({self.name!r}: {', '.join([*self._inputs, *self._variables])})"

    def _add(self, variable: Declared) -> Declared:
        check_declaration(variable, self._variables, self._inputs)
        self._variables[variable.name] = variable
        return variable

    def _parents(self, name: str, given: References) -> tuple[Parent, ...]:
        single = isinstance(given, Parent | str) or not isinstance(given, Iterable)
        references: Any = [given] if single else given
        parents = []
        for reference in references:
            if isinstance(reference, Discrete | Continuous | Input):
                if (self._variables | self._inputs).get(reference.name) is not reference:
                    refuse(name, f"{reference.name!r} belongs to another network")
                reference = reference.name
            if not isinstance(reference, Parent | str):
                refuse(name, f"{reference!r} is not a variable, a name or previous(name)")
            parents.append(Parent(reference) if isinstance(reference, str) else reference)
        return tuple(parents)

    def _given(self, name: str, given: References) -> tuple[tuple[Parent, ...], tuple[str, ...]]:
        """The parents that are variables, and the names of those that are inputs."""
        parents = self._parents(name, given)
        inputs = tuple(p.name for p in parents if p.name in self._inputs and not p.lagged)
        return tuple(p for p in parents if p.lagged or p.name not in inputs), inputs

    def _tied_axes(self, name: str, axes: Sequence[Parent], tied: References) -> tuple[int, ...]:
        across = self._parents(name, tied)
        for parent in across:
            if parent not in axes:
                refuse(name, f"it cannot be tied across {parent.name!r}, which is not a parent")
        return tuple(axis for axis, parent in enumerate(axes) if parent in across)

    def _shared(self, variable: Variable, same_as: Variable | str | None) -> Variable | None:
        if same_as is None:
            return None
        source = self[self._parents(variable.name, same_as)[0].name]
        if type(getattr(source, "family", source)) is not type(
            getattr(variable, "family", variable)
        ):
            refuse(variable.name, f"it cannot share with {source.name!r}, which is of another kind")
        theirs = _options(source)
        defaults = _options(
            Continuous("", 1, type(variable.family)())
            if isinstance(variable, Continuous)
            else Discrete("", 1)
        )
        for option, value in _options(variable).items():
            if value not in (defaults[option], theirs[option]):
                refuse(variable.name, f"it takes its {option} from {source.name!r}; give it there")
        return self[source.same_as] if source.same_as else source


def _options(variable: Variable) -> dict[str, Any]:
    """The settings that belong to a variable's parameters."""
    if isinstance(variable, Continuous):
        return {
            "initial": variable.initial,
            "frozen": variable.frozen,
            **vars(variable.family),
            "order": None,
        }
    shape = variable.topology and [np.asarray(v).tolist() for v in vars(variable.topology).values()]
    names = ("initial", "frozen", "tied_axes", "pseudo_count")
    return {"topology": shape} | {name: getattr(variable, name) for name in names}


def _plain(state: Any) -> Any:
    """NumPy's text and numbers as Python's."""
    if isinstance(state, str):
        return str(state)
    return state.item() if isinstance(state, np.generic) else state
