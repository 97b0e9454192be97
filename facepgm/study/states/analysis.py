"""From recordings to their states, tables and tests."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.threads import one_blas_thread
from facepgm.data import Clip, Corpus, Omission
from facepgm.data.formats.columns import listed, places_of
from facepgm.data.reading import Names, Progress
from facepgm.data.resampling import nearest_frames, with_columns
from facepgm.errors import DataError, ModelError, check_count
from facepgm.features.base import plain_values
from facepgm.files import write_csv
from facepgm.graph.network import Network
from facepgm.recognition.contract import whole_numbers
from facepgm.recognition.inputs import InputForm, Inputs
from facepgm.recognition.recogniser import Recogniser
from facepgm.recognition.states import (
    Design,
    Person,
    StateLabeller,
    StateModel,
    as_units,
    by_subject,
    chain_of,
    ergodic_hmm,
    runs_of,
    usual_level,
)
from facepgm.study.states import measures
from facepgm.study.states.choice import LEAST_SUBJECTS, STABLE, choose, hardly_moving, spread_of
from facepgm.study.states.groups import COLUMNS, Grouping, group_tests, grouping
from facepgm.study.states.measures import Labelled

TABLES = ("frames", "people", "transitions", "examples", "profiles", "choice", "tests")
MODEL = "states.fpgm"
INTENSITIES = "AU*_r"

_MOST_STATES, _MOST_COLUMNS, _FRAMES_A_STATE = 30, 200, 20
# A probability that hardly leaves 0 must not be magnified into a state.
_LEAST_UNIT_SPREAD = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class States:
    """What `find_states` gives. Its tables are DataFrames, in which states count from 1.

    frames, people, transitions, examples, tests: as in the files of `save`.
    names: each state's leading columns. There is one state if no stable ones exist.
    profiles: each state's mean in each column, and its change from rest.
    choice: the evidence for each number of states.
    recogniser: labels new recordings with these states.
    notes: what qualifies the results.
    """

    corpus: Corpus
    recordings: Sequence[Labelled]
    names: tuple[str, ...]
    profiles: pd.DataFrame
    choice: pd.DataFrame
    recogniser: Recogniser
    seed: int
    grouping: Grouping | None = None

    def __repr__(self) -> str:
        return f"States({', '.join(self.names)})"

    @property
    def stable(self) -> bool:
        """Whether these states passed every check."""
        return STABLE in set(self.choice["verdict"][self.choice["states"] == len(self.names)])

    @property
    def notes(self) -> list[str]:
        notes = [*self.recogniser.notes, *(self.grouping.notes if self.grouping else ())]
        if not self.corpus.subjects:
            notes.append(
                "No subjects are given, so each recording is taken to be another person. If some "
                "are not, name the subjects in a manifest: tests would overstate the evidence."
            )
        return notes

    @cached_property
    def frames(self) -> pd.DataFrame:
        return measures.frame_table(self.recordings)

    @cached_property
    def visits(self) -> pd.DataFrame:
        visits = pd.concat([each.visits for each in self.recordings], ignore_index=True)
        if self.grouping:
            visits["group"] = visits["clip"].map(self.grouping.groups)
        return visits

    @cached_property
    def _by_person(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return measures.person_tables(self.visits, len(self.names))

    @property
    def people(self) -> pd.DataFrame:
        return self._by_person[0]

    @property
    def transitions(self) -> pd.DataFrame:
        return self._by_person[1]

    @cached_property
    def examples(self) -> pd.DataFrame:
        return measures.clearest(self.visits)

    @cached_property
    def tests(self) -> pd.DataFrame:
        if self.grouping is None or len(self.names) == 1:
            return pd.DataFrame(columns=COLUMNS)
        return group_tests(self.people, self.transitions, self.grouping, self.seed)

    def by(self, label: str) -> "States":
        """The same states, with the tables and tests of another label."""
        return replace(self, grouping=grouping(self.corpus, label))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as NAME.csv, and the recogniser as states.fpgm."""
        for name in TABLES:
            write_csv(getattr(self, name), Path(folder, f"{name}.csv"))
        self.recogniser.save(Path(folder, MODEL))


def find_states(
    data: Inputs,
    *,
    columns: Names = None,
    states: int | str | Iterable[int] | None = None,
    by: str | None = None,
    network: Network | Design | None = None,
    raw: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> States:
    """Learn the facial states that recur in recordings, without any label.

    data: a folder, a manifest, a corpus, or a list of recordings or clips.
    columns: names or patterns. By default OpenFace's intensities; else the built-in recogniser's
        units, for video or landmarks; else every column.
    states: the numbers to choose among, by default "2-10". A single number is used in any case.
    by: a label of the recordings, whose groups or conditions are compared.
    network: in place of the HMM, a network or a `function(states, dimension)` that makes one. Its
        chain holds the state, and its continuous variables take the columns in turn.
    raw: give the network the values as they are, not centred on each person's rest or scaled.
    seed: fixes every random choice.
    progress: is told how many steps are done, and of how many.
    """
    counts, design = _settings(states, network)
    check_count("seed", seed, least=0)
    corpus = read_measurements(data, columns=columns)
    if not len(corpus):
        raise DataError("there are no recordings")
    if by is not None:
        grouping(corpus, by)  # Refuse a label ahead of the work.
    kinds = {plain_values(clip) is None: clip.name for clip in corpus}
    if len(kinds) > 1:
        raise DataError(f"{kinds[True]} holds a face and {kinds[False]} a table; give one kind")
    units = Recogniser.builtin() if True in kinds else None
    form = units.form if units else InputForm.of(corpus.clips)
    corpus, tables = _tables(corpus, form, units)
    groups = None if by is None else grouping(corpus, by)
    clips = [form.timed(clip) for clip in corpus]
    varying, notes = _varying(tables, counts)
    kept = np.flatnonzero(varying)
    places = slice(None) if varying.all() else kept
    people = [runs_of(own, places) for own in by_subject(tables).values()]
    spread = spread_of(people).clip(_LEAST_UNIT_SPREAD if units else 0)
    still = hardly_moving(people, spread)
    lively = list(compress(people, ~still))
    with one_blas_thread():
        model, choice = choose(
            lively, counts, design, None if raw else spread, seed, progress or (lambda *_: None)
        )
        names = [tables[0].columns[place] for place in kept]
        labeller, recordings, means, changes = _labelled(model, clips, tables, people, spread, kept)
    signed = [not unit_of(name) for name in names]
    # A unit that is off is no part of an expression.
    changes -= np.where(signed, 0, changes.min(axis=0))
    titles = tuple(measures.leading(change / spread, names, signed) for change in changes)
    profiles = pd.DataFrame({
        "state": np.arange(1, len(titles) + 1).repeat(len(names)),
        "name": np.repeat(titles, len(names)),
        "column": names * len(titles),
        "mean": means.ravel(),
        "change": changes.ravel(),
        "spreads": (changes / spread).ravel(),
    })  # fmt: skip
    if units:
        notes.append(
            "The units are the built-in recogniser's probabilities, not coded intensities."
        )
    if quiet := ", ".join(compress(by_subject(tables), still)):
        notes.append(f"Labelled and tested, but too still to learn the states from: {quiet}.")
    if len(people) < LEAST_SUBJECTS:
        notes.append(
            f"With fewer than {LEAST_SUBJECTS} subjects, states were checked on the earlier and "
            "later half of each one's frames, so they may not hold for other people."
        )
    classes = {"state": ("lost", *map(str, range(1, len(titles) + 1)))}
    estimators = {tuple(classes): replace(labeller, units=units)}
    recogniser = Recogniser("states", {}, classes, True, form, estimators, {}, tuple(notes))
    return States(corpus, recordings, titles, profiles, choice, recogniser, seed, groups)


def read_measurements(data: Inputs, *, columns: Names = None, **options: Progress) -> Corpus:
    """Read as the built-in recogniser does, but prefer OpenFace's intensities to its landmarks."""
    read: Callable[..., Corpus] = Recogniser.builtin().form.read
    if not isinstance(data, Clip | Corpus | str | os.PathLike):
        data = list(data)
    corpus = None
    if not columns:
        with suppress(DataError):
            corpus = read(data, columns=INTENSITIES, **options)
    corpus = corpus or read(data, columns=columns, **options)
    clips = list(corpus)
    # Clips that were given as such have not been through a reader.
    if clips and (wanted := listed(columns)):
        names = [clips[0].columns[i] for i in places_of(clips[0].columns, wanted, clips[0].name)]
        clips = [_just(clip, names) for clip in clips]
    return replace(corpus, clips=clips)


def unit_of(column: str) -> str | None:
    """The action unit that a column such as AU04_r measures, as "AU4"."""
    match = re.fullmatch(r"AU[ _]?0*(\d+)(_[rc])?", column, re.IGNORECASE)
    return match and f"AU{match[1]}"


def _just(clip: Clip, names: list[str]) -> Clip:
    if plain_values(clip) is not None and list(clip.columns) == names:
        return clip
    return replace(with_columns(clip, names), landmarks=None, flow={})


def _tables(corpus: Corpus, form: InputForm, units: Recogniser | None) -> tuple[Corpus, list[Clip]]:
    """The clips that can be used, and each as a plain table at the common rate."""
    refusals = {clip.name: "every frame is lost" for clip in corpus if clip.lost.all()}
    tables = [form.conform(clip.unlabelled()) for clip in corpus if clip.name not in refusals]
    tables = as_units(units, tables, refusals) if units else tables
    refusals = {each.name: "every frame is lost" for each in tables if each.lost.all()} | refusals
    if len(refusals) == len(corpus):
        raise DataError(f"no recording can be used; {corpus[0].name}: {refusals[corpus[0].name]}")
    clips = [clip for clip in corpus if clip.name not in refusals]
    left_out = [*corpus.left_out, *(Omission(*each) for each in refusals.items())]
    kept = [table for table in tables if table.name not in refusals]
    return replace(corpus, clips=clips, left_out=left_out), kept


def _settings(
    states: int | str | Iterable[int] | None, network: Network | Design | None
) -> tuple[tuple[int, ...], Design]:
    design = (lambda *_: network) if isinstance(network, Network) else network or ergodic_hmm
    if states is None:
        states = chain_of(network).size if isinstance(network, Network) else "2-10"
    counts = whole_numbers(states if isinstance(states, str | Iterable) else [states])
    if not 2 <= counts[-1] <= _MOST_STATES:
        raise ModelError(f"there can be 2 to {_MOST_STATES} states, not {counts[-1]}")
    return tuple(count for count in counts if count > 1), design


def _varying(tables: Sequence[Clip], counts: Sequence[int]) -> tuple[Bools, list[str]]:
    """(columns,) true where some person's values change, and a note on the others."""
    columns = tables[0].columns
    if len(columns) > _MOST_COLUMNS:
        raise DataError(f"there are {len(columns)} columns; choose at most {_MOST_COLUMNS}")
    frames = sum(int((~clip.lost).sum()) for clip in tables)
    if frames < _FRAMES_A_STATE * counts[-1]:
        raise DataError(
            f"{frames} frames are too few for {counts[-1]} states, which take "
            f"{_FRAMES_A_STATE * counts[-1]}; give more recordings, or ask for fewer states"
        )
    varying = np.zeros(len(columns), bool)
    for own in by_subject(tables).values():
        values = np.vstack(runs_of(own))
        varying |= np.fmax.reduce(values) > np.fmin.reduce(values)
    constant = ", ".join(np.array(columns)[~varying])
    if not varying.any():
        raise DataError(f"every column is constant within each subject: {constant}")
    return varying, [f"Left out, as constant within each subject: {constant}."] * bool(constant)


def _labelled(
    model: StateModel,
    clips: Sequence[Clip],
    tables: Sequence[Clip],
    people: Sequence[Person],
    spread: Floats,
    columns: Ints,
) -> tuple[StateLabeller, list[Labelled], Floats, Floats]:
    """States numbered from the commonest, and their (states, columns) means and changes."""
    count = len(model.profiles)
    labeller = StateLabeller(model, np.arange(count), columns)
    profiles = (model.profiles - np.median(model.profiles, axis=0)) / spread
    found, sums = {}, np.zeros((3, count + 1, len(columns)))
    for own, person in zip(by_subject(tables).values(), people, strict=True):
        usual = usual_level(person)
        for table, chances in zip(own, labeller.predict_proba(own), strict=True):
            path, values = chances.argmax(axis=1), np.asarray(table.values)[:, columns]
            parts = np.nan_to_num([~np.isnan(values), values, values - usual])
            sums += np.eye(count + 1)[path].T @ parts
            clarity = measures.clarity((values - usual) / spread, profiles, path - 1)
            found[table] = path, chances.max(axis=1), clarity
    order = np.argsort(-sums[0, 1:].max(axis=1), kind="stable")
    numbers, recordings = np.append(0, order.argsort() + 1), []
    for clip, table in zip(clips, tables, strict=True):
        path, *rest = (each[nearest_frames(table.times, clip.times)] for each in found[table])
        states = np.where(clip.lost, 0, numbers[path.astype(np.intp)])
        recordings.append(Labelled(clip, states, *rest))
    means, changes = sums[1:, 1 + order] / sums[0, 1 + order].clip(1)
    return replace(labeller, order=order), recordings, means, changes
