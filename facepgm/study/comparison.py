"""HMM against DBN: the question of structure, and the matched arms of Popa et al."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

from facepgm.data.corpus import Corpus
from facepgm.errors import DataError, ModelError, suggestion
from facepgm.features.streams import Streams
from facepgm.graph.network import Network
from facepgm.learning.flattening import flatten
from facepgm.recognition.catalogue import all_options, find
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import makes_network
from facepgm.study import contenders
from facepgm.study.designs import ARMS, BASELINES, TOOLBOX, compare_recognition
from facepgm.study.jobs import Arm
from facepgm.study.results import Results
from facepgm.study.structure import OwnNetwork, StructureStudy, own_names
from facepgm.study.workers import same_workers

STRUCTURE = "structure"


def compare(
    corpus: Corpus,
    conditions: Conditions | None = None,
    *,
    target: str | Sequence[str] | None = None,
    arms: Sequence[OwnNetwork] | OwnNetwork | None = None,
    streams: Streams | None = None,
    **settings: Any,
) -> Results:
    """Run the structure study and, on labels, the arms and baselines that measure each factor.

    conditions: what all arms on labels share; its `states` are also those of each stream.
    target: as for `cross_validate`; by default the AUs, or else every label.
    arms: those to run; by default, all but the slow "hmm-pomegranate". "structure", or the name of
        any arm of that part, runs it whole. A network of your own, as `compare_structures` takes
        it, joins that part beside its flat HMM; a `function(classes, dimension)` joins both parts.
    streams: as for `compare_structures`.
    Other keywords are those of `cross_validate`.
    """
    conditions = conditions or Conditions()
    listed = [*ARMS, STRUCTURE] if arms is None else arms
    listed = [listed] if isinstance(listed, str) or not isinstance(listed, Sequence) else listed
    names = [each for each in listed if isinstance(each, str) and ".py" not in each]
    own = [each for each in listed if each not in names]
    structural, recognising = (STRUCTURE, *contenders.ARMS), (*ARMS, TOOLBOX, *BASELINES)
    for name in names:
        if name not in (known := (*recognising, *structural)):
            raise ModelError(f"the study has no arm {name!r}; {suggestion(name, known)}")
    pairs = [pair for each in own if (pair := _with_flat(each, conditions))]
    labelled = bool(target or corpus.label_names or corpus.frame_label_names)
    on_labels = bool(set(names) & set(recognising) or pairs) and labelled
    needed = bool(own or streams or not on_labels)
    if not (on_labels or own or streams or set(names) & set(structural)):
        raise DataError(f"with no labels or no arms on them, only {STRUCTURE!r} can run")

    def given(*keys: str) -> dict[str, Any]:
        return {key: settings[key] for key in keys if key in settings}

    study, notes = None, []
    try:
        if needed or set(names) & set(structural):
            states = conditions.states
            study = StructureStudy(corpus, own, streams, states, **given("folds", "seed"))
    except (DataError, ModelError) as error:
        if needed:
            raise
        notes.append(f"The structure study was left out: {error}.")

    settings.setdefault("title", f"HMM against DBN on {corpus.name}")
    with same_workers():
        if on_labels:
            results = compare_recognition(corpus, conditions, target, names, pairs, **settings)
        else:
            results = Results.without_labels(corpus, settings["title"], settings.get("seed", 0))
        if study is None:
            return replace(results, run=results.run | {"notes": [*results.run["notes"], *notes]})
        curves = study.run(**given("workers", "scheduler", "cache", "progress"))
    return results.with_structure(curves)


def _with_flat(given: OwnNetwork, conditions: Conditions) -> tuple[Arm, Arm] | None:
    """The arms on labels of a user's network and of its flat HMM, if it takes classes."""
    if isinstance(given, Network) or not makes_network(function := find(given)):
        return None
    name, flat_name = own_names(given)
    usual, taken = vars(Conditions()), all_options(function)
    options = {k: v for k, v in vars(conditions).items() if k in taken and v != usual[k]}
    return Arm(name, function, options), Arm(flat_name, _flattening(function), options)


def _flattening(function: Callable[..., Network]) -> Callable[..., Network]:
    @wraps(function)
    def flat(*arguments: Any, **options: Any) -> Network:
        return flatten(function(*arguments, **options))

    flat.__doc__ = "The flat HMM that contains your network."
    return flat
