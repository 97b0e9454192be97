"""Forecasts: filtering on through frames in which only the inputs are known."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete
from facepgm.inference.batch import Batch, Clips, is_one_clip, pack
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import Parameters


def ahead_of(
    parameters: Parameters,
    batch: Batch,
    steps: int,
    inputs: Clips | None,
    only: Iterable[str] | None,
) -> dict[str, Floats]:
    """(sequences · steps, states or d) by variable; the settings are those of `Model.forecast`."""
    network = parameters.cells.network
    chosen = [network[name] for name in ([only] if isinstance(only, str) else only or ())]
    wanted = [e for e in chosen or network.variables if isinstance(e, Discrete) or not e.static]
    ahead = _inputs_ahead(network, inputs, [steps] * len(batch))
    batch = batch.extended(network, steps, ahead)
    future = (batch.bounds[1:, None] + np.arange(-steps, 0)).ravel()
    engine = Engine(parameters.cells, batch, marginals=True)
    whole = engine.filtered(parameters, [each.name for each in wanted])
    found = {each.name: whole[each.name][future] for each in wanted if each.name in whole}
    for each in wanted:
        if each.name not in found or np.isnan(found[each.name]).any():
            refuse(
                each.name,
                "its mean can be forecast only with a weight above 0 and, if it has lags, one "
                "step after they were seen; use `sample`, or name the others in `only`",
            )
    return found


def _inputs_ahead(network: Network, given: Clips | None, lengths: list[int]) -> dict[str, Floats]:
    framewise = [each for each in network.inputs if not each.static]
    if given is None:
        for each in framewise:
            refuse(
                each.name, f"a forecast needs its values ahead, as inputs={{{each.name!r}: values}}"
            )
        return {}
    listed: list[Any] = [given] * len(lengths) if is_one_clip(given) else list(given)
    if len(listed) != len(lengths):
        raise DataError(f"there are {len(lengths)} clips, but inputs ahead for {len(listed)}")
    return pack(Network("inputs", (), framewise), listed, lengths).inputs
