"""Finding the network that a script, a model's name or a saved file stands for."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.errors import ModelError, suggestion
from facepgm.face.schemes import REGIONS
from facepgm.graph.network import Network
from facepgm.recognition import catalogue
from facepgm.recognition.catalogue import module_from, running
from facepgm.recognition.contract import (
    Builder,
    abilities,
    declared_options,
    keyword_arguments,
    makes_network,
    settle_options,
)
from facepgm.recognition.names import MODELS

if TYPE_CHECKING:
    from facepgm.inference.model import Model


def find_network(
    source: str, target: str | None = None, options: Mapping[str, object] | None = None
) -> "Network | Model":
    """The network of "script.py", "script.py:name", a built-in model, or a saved file.

    A graph can depend on what it recognises: `target` is a label of the simulated faces, or one of
    a saved recogniser's. `options` go to a function or a built-in model.
    """
    script, _, name = source.rpartition(":") if ".py:" in source else (source, "", "")
    if script.endswith(".py"):
        return _in_script(Path(script), name, target, options or {})
    if source.casefold() in MODELS:
        return _of_builder(catalogue.find(source), source, target, options or {})
    settle_options({}, options or {}, seed=0)
    return _saved(Path(source), target)


def _in_script(
    path: Path, name: str, target: str | None, options: Mapping[str, object]
) -> "Network | Model":
    names = vars(module_from(path))
    graphs = [key for key, value in names.items() if _is_graph(value)]
    functions = [
        key
        for key, value in names.items()
        if inspect.isfunction(value) and value.__module__ == names["__name__"] and key[0] != "_"
    ]
    if not name:
        trained = [key for key in graphs if not isinstance(names[key], Network)]
        makers = [key for key in functions if makes_network(names[key])]
        choices = trained or graphs or makers or functions
        if not choices:
            raise ModelError(f"{path} holds no Network, no Model and no function that makes one")
        if choices[1:]:
            raise ModelError(f"{path} holds {', '.join(choices)}: choose, as {path}:{choices[0]}")
        name = choices[0]
    if name not in names:
        raise ModelError(f"{path} has no {name!r}; {suggestion(name, graphs + functions)}")
    found: Network | Model = names[name]
    if callable(found):
        return _of_function(found, f"{path}:{name}", target, options)
    if not _is_graph(found):
        raise ModelError(f"{path}:{name} is a {type(found).__name__}, not a Network or a Model")
    settle_options({}, options, seed=0)
    return found


def _is_graph(value: object) -> bool:
    return isinstance(value, Network) or (
        not isinstance(value, type) and hasattr(value, "draw_states")
    )


def _of_function(
    function: Builder, title: str, target: str | None, options: Mapping[str, object]
) -> "Network | Model":
    parameters = list(inspect.signature(function).parameters.values())
    if makes_network(function):
        given: tuple[object, ...] = (list(ABSENT_PRESENT), 2 * len(REGIONS))
        settled = settle_options(declared_options(function), options, seed=0)
        arguments = keyword_arguments(function, settled)
    elif parameters and parameters[0].name == "target":
        return _of_builder(function, title, target, options)
    else:
        declared = {p.name: (type(p.default), p.default) for p in parameters}
        given, arguments = (), settle_options(declared, options, seed=0)
    with running(function, f"{title} failed"):
        made: Network | Model = function(*given, **arguments)
    if not _is_graph(made):
        raise ModelError(f"{title} gave a {type(made).__name__}, not a Network or a Model")
    return made


def _of_builder(
    builder: Builder, title: str, target: str | None, options: Mapping[str, object]
) -> Network:
    """Models build their graphs as they are fitted, so this fits one to a few simulated clips."""
    from facepgm.data import simulate, simulate_pain
    from facepgm.recognition import fitting
    from facepgm.recognition.clips import network_of
    from facepgm.recognition.targets import select_targets

    able = abilities(builder)
    if "clips" in able.levels:
        corpus, usual = simulate(subjects=6), "au" if able.jointly else "AU12"
    else:
        corpus, usual = simulate_pain(subjects=2), "pain"
    targets = select_targets(corpus, target or usual)[: None if able.jointly else 1]
    declared = catalogue.all_options(builder)
    quick = {k: v for k, v in {"iterations": 1, "calibrate": False}.items() if k in declared}
    estimator = catalogue.build(builder, targets, {**quick, **options})
    fitted = fitting.fit(estimator, list(corpus), targets, able.jointly)
    model = network_of(fitted)
    if model is None:
        raise ModelError(f"{title} is no graphical model, so it has no network to draw")
    return model.network


def _saved(path: Path, target: str | None) -> "Model":
    from facepgm.storage.archive import kind_of, load

    if kind_of(path) == "model":
        return load(path)
    from facepgm.recognition.recogniser import Recogniser

    models = Recogniser.load(path).models
    if not models:
        raise ModelError(f"{path} holds no graphical model, so it has no network to draw")
    if target is None and len(set(map(id, models.values()))) > 1:
        raise ModelError(f"{path} has a network for each of {', '.join(models)}: give --target")
    if target is not None and target not in models:
        raise ModelError(f"{path} has no network for {target!r}; {suggestion(target, models)}")
    return models[target or next(iter(models))]
