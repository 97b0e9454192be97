"""The parts from which a study is declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Builder


@dataclass(frozen=True)
class Arm:
    """One model under one set of options.

    `model` is a catalogue name (by default the arm's own), "file.py:function" or a function. An
    arm with `stages` is fitted once and reported under each of those names, from the estimator's
    `staged_predict_proba`.
    """

    name: str
    model: str | Builder | None = None
    options: Mapping[str, object] | Conditions = field(default_factory=dict)
    stages: tuple[str, ...] = ()

    @property
    def reported_names(self) -> tuple[str, ...]:
        return self.stages or (self.name,)


@dataclass(frozen=True)
class Contrast:
    """The effect of `factor`: the score of arm `second` less that of arm `first`."""

    factor: str
    first: str
    second: str
    note: str = ""
