"""Finding a model by name, and building its estimator."""

import inspect
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from facepgm.errors import ModelError, suggestion
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Builder, Target, abilities
from facepgm.recognition.options import (
    declared_options,
    keyword_arguments,
    makes_network,
    settle_options,
)
from facepgm.recognition.own_code import function_from, running

# A module of this package and a builder in it; the module is imported when its model is asked for.
MODELS = {
    "majority": "baselines:majority",
    "static": "baselines:static",
    "hmm": "paper:hmm",
    "hmm-fixed": "paper:hmm_fixed",
    "hmm-pomegranate": "paper:hmm_pomegranate",
    "hmm-nested": "searched:hmm_nested",
    "state-dbn": "paper:state_dbn",
    "state-dbn-fixed": "paper:state_dbn_fixed",
    "state-dbn-random": "paper:state_dbn_random",
    "state-dbn-regions": "paper:state_dbn_regions",
    "causal-dbn": "paper:causal_dbn",
    "causal-dbn-apex": "paper:causal_dbn_apex",
    "hankel-nn": "hankel:hankel_nn",
    "hankel-svm": "hankel:hankel_svm",
    "hankel-dtw": "hankel:hankel_dtw",
    "hankel-vote": "hankel:hankel_vote",
    "hankel-hmm": "hankel:hankel_hmm",
    "hankel-kernel": "hankel:hankel_kernel",
    "raw-dtw": "hankel:raw_dtw",
    "raw-vote": "hankel:raw_vote",
    "raw-hmm": "hankel:raw_hmm",
    "au-network": "units:au_network",
    "expression-dbn": "units:expression_dbn",
    "au-relations": "units:au_relations",
    "stream-hmm": "chains:stream_hmm",
    "coupled-hmm": "chains:coupled_hmm",
    "factorial-hmm": "chains:factorial_hmm",
    "autoregressive-hmm": "chains:autoregressive_hmm",
    "minimum-duration-hmm": "chains:minimum_duration_hmm",
    "explicit-duration-hmm": "chains:explicit_duration_hmm",
    "phase-hmm": "frames:phase_hmm",
    "frame-by-frame": "frames:frame_by_frame",
}
_FORMS = (
    "write either function(target) that returns a scikit-learn estimator over clips, or "
    "function(classes, dimension), with these very names, that returns a Network"
)


def find(model: str | Builder) -> Builder:
    """The builder for a catalogue name, "file.py:function", or a function of the user's."""
    if isinstance(model, str):
        path, _, function = model.rpartition(":")
        if model.casefold() in MODELS:
            module, _, function = MODELS[model.casefold()].partition(":")
            model = getattr(import_module(f"{__package__}.{module}"), function)
        elif path.endswith(".py"):
            model = function_from(Path(path), function)
        elif model.endswith(".py"):
            raise ModelError(f"name the function in the file too, as {model}:function")
        else:
            raise ModelError(f"no model is called {model!r}; {suggestion(model, MODELS)}")
    if not callable(model):
        raise ModelError(f"a model is a name or a function, not a {type(model).__name__}")
    return model


def all_options(builder: Builder) -> dict[str, tuple[Any, Any]]:
    """The type and default of each option that the model takes."""
    if makes_network(builder):
        from facepgm.recognition import own_network

        return own_network.OPTIONS | declared_options(builder)
    return declared_options(builder)


def options_of(
    builder: Builder, given: Mapping[str, object] | Conditions, seed: int
) -> dict[str, Any]:
    """The value of each of the model's options: those given, and defaults for the rest."""
    declared = all_options(builder)
    if isinstance(given, Conditions):
        given = given.as_options(declared)
    return settle_options(declared, given, seed)


def build(
    model: str | Builder,
    targets: Sequence[Target],
    options: Mapping[str, object] | Conditions | None = None,
    seed: int = 0,
) -> Any:
    """An unfitted estimator over clips, for one target or, if the model is joint, for several."""
    builder = find(model)
    if not inspect.signature(builder).parameters:
        raise ModelError(f"it takes no parameters: {_FORMS}")
    able = abilities(builder)
    for target in targets:
        level = "frames" if target.per_frame else "clips"
        if level not in able.levels and not makes_network(builder):
            raise ModelError(
                f"it labels {' and '.join(able.levels)}, but {target.name!r} is a label of "
                f"{level}; `facepgm models` shows which models label {level}"
            )
    settled = options_of(builder, options or {}, seed)
    arguments = keyword_arguments(builder, settled)
    if makes_network(builder):
        from facepgm.recognition import own_network

        with running(builder):
            return own_network.around(builder, arguments, targets[0], settled)

    with running(builder):
        estimator = builder(tuple(targets) if able.jointly else targets[0], **arguments)
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise ModelError(f"it gave a {type(estimator).__name__}: {_FORMS}")
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: settled.get("seed", seed)})
    return estimator


def describe(builder: Builder) -> str:
    """The first paragraph of the builder's docstring, on one line."""
    return " ".join((builder.__doc__ or "").strip().split("\n\n")[0].split())
