"""Temporal models of faces as graphs.

Names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facepgm.errors import DataError, FacePGMError, ModelError, NoAnswerError, SequenceError

if TYPE_CHECKING:
    from facepgm.compute.threads import threads as threads
    from facepgm.distributions.additive import AdditiveGaussian as AdditiveGaussian
    from facepgm.distributions.exemplar import HankelExemplar as HankelExemplar
    from facepgm.distributions.gamma import Gamma as Gamma
    from facepgm.distributions.gaussian import Gaussian as Gaussian
    from facepgm.distributions.own import Distribution as Distribution
    from facepgm.distributions.poisson import Poisson as Poisson
    from facepgm.distributions.student import Student as Student
    from facepgm.distributions.table import Table as Table
    from facepgm.graph.network import Network as Network
    from facepgm.graph.variables import allowed as allowed
    from facepgm.graph.variables import cyclic as cyclic
    from facepgm.graph.variables import ergodic as ergodic
    from facepgm.graph.variables import left_to_right as left_to_right
    from facepgm.graph.variables import previous as previous
    from facepgm.inference.model import Model as Model
    from facepgm.inference.tables import clips as clips
    from facepgm.learning.bootstrap import Bootstrap as Bootstrap
    from facepgm.learning.bootstrap import bootstrap as bootstrap
    from facepgm.learning.discriminative import refine as refine
    from facepgm.learning.em import Fit as Fit
    from facepgm.learning.em import train as train
    from facepgm.learning.flattening import flatten as flatten
    from facepgm.learning.splitting import split_mixtures as split_mixtures
    from facepgm.learning.structure import learn_structure as learn_structure
    from facepgm.recognition.recogniser import Recogniser as Recogniser
    from facepgm.recognition.training import train_recogniser as train_recogniser
    from facepgm.storage.archive import load as load
    from facepgm.study.states import find_states as find_states

_HOMES = {
    "AdditiveGaussian": "distributions.additive",
    "Bootstrap": "learning.bootstrap",
    "Distribution": "distributions.own",
    "Fit": "learning.em",
    "Gamma": "distributions.gamma",
    "Gaussian": "distributions.gaussian",
    "HankelExemplar": "distributions.exemplar",
    "Model": "inference.model",
    "Network": "graph.network",
    "Poisson": "distributions.poisson",
    "Recogniser": "recognition.recogniser",
    "Student": "distributions.student",
    "Table": "distributions.table",
    "allowed": "graph.variables",
    "bootstrap": "learning.bootstrap",
    "clips": "inference.tables",
    "cyclic": "graph.variables",
    "ergodic": "graph.variables",
    "flatten": "learning.flattening",
    "learn_structure": "learning.structure",
    "find_states": "study.states",
    "left_to_right": "graph.variables",
    "load": "storage.archive",
    "previous": "graph.variables",
    "refine": "learning.discriminative",
    "split_mixtures": "learning.splitting",
    "threads": "compute.threads",
    "train": "learning.em",
    "train_recogniser": "recognition.training",
}
__all__ = ["DataError", "FacePGMError", "ModelError", "NoAnswerError", "SequenceError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facepgm' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"facepgm.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
