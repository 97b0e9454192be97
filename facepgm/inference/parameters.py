"""A model's values in the form in which the engine runs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.custom import CustomEmission
from facepgm.distributions.diagonal import DiagonalEmission
from facepgm.distributions.full import FullEmission
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import Distribution, Emission
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete
from facepgm.inference.cells import Cells


class Parameters:
    """`values` holds every table's cells; `emissions` are keyed by the variable that owns them."""

    def __init__(self, cells: Cells, values: Floats, emissions: dict[str, Emission]) -> None:
        self.cells = cells
        self.values = values
        self.logs = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
        self.emissions = emissions

    @classmethod
    def of(
        cls, cells: Cells, given: Mapping[str, Any], moments: Mapping[str, Moments] | None = None
    ) -> "Parameters":
        """From checked users' values; `moments` are needed only to learn."""
        emissions = {
            variable.name: _emission(cells.network, variable, given[variable.name], moments or {})
            for variable in cells.network.variables
            if isinstance(variable, Continuous) and not variable.same_as
        }
        tables = {name: table for name, table in given.items() if name in cells.tables}
        return cls(cells, cells.vector(tables), emissions)

    def emission(self, variable: Continuous) -> Emission:
        return self.emissions[variable.same_as or variable.name]

    def at(self, cells: Ints) -> tuple[Floats, Floats]:
        """The probabilities of these cells, and their logs."""
        return self.values.take(cells), self.logs.take(cells)

    def distributions(self) -> dict[str, Any]:
        return {
            variable.name: self.cells.table(variable, self.values)
            if isinstance(variable, Discrete)
            else self.emission(variable).distribution
            for variable in self.cells.network.variables
        }

    def log_prior(self) -> float:
        network = self.cells.network
        learned = [each for name, each in self.emissions.items() if not network[name].frozen]
        return self.cells.log_prior(self.logs) + sum(each.log_prior() for each in learned)


def _emission(
    network: Network, variable: Continuous, given: Any, moments: Mapping[str, Moments]
) -> Emission:
    name, shape, options = variable.name, network.shape(variable.name), variable.gaussian
    if options is None:
        if not isinstance(given, Distribution):
            refuse(name, "its distribution needs log_density, statistics and updated")
        return CustomEmission(given, name, shape[:-1])
    gaussian = _checked(name, given, shape, options)
    scale = moments.get(name) or Moments.for_scoring(gaussian.means)
    if options.covariance == "diagonal" and not options.order:
        return DiagonalEmission(gaussian.means, gaussian.variances, options, scale)
    return FullEmission(gaussian, options, scale)


def _checked(
    name: str, given: object, shape: tuple[int, ...], options: GaussianOptions
) -> Gaussian:
    if not isinstance(given, Gaussian):
        refuse(name, f"a Gaussian variable needs a Gaussian, not {type(given).__name__}")
    if given.means.shape != shape:
        refuse(name, f"its means have shape {given.means.shape}, not {shape}")
    if (given.covariances is None) == (options.covariance == "full"):
        wanted = "covariances" if options.covariance == "full" else "variances"
        refuse(name, f"it is declared with covariance={options.covariance!r}, so it needs {wanted}")
    lags = 0 if given.coefficients is None else given.coefficients.shape[-1]
    if lags != options.order * shape[-1]:
        refuse(
            name, f"it is declared with {options.order} lags, which its coefficients do not match"
        )
    spread = given.variances if given.covariances is None else given.covariances
    if any(np.ptp(spread, axis=axis).any() for axis in options.tied_axes):
        refuse(name, "its covariances differ where they are tied")
    return given
