"""`facepgm train` and `predict`."""

import sys
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from facepgm.cli import options
from facepgm.errors import DataError


def train(
    context: typer.Context,
    data: options.Data,
    model: options.ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the recogniser.")],
    target: options.TargetName = "au",
    flow: options.Flow = None,
    calibration_folds: Annotated[
        int, typer.Option(help="Held-out folds that calibrate the probabilities; 0 for none.")
    ] = 3,
    seed: options.Seed = 0,
) -> None:
    """Train a recogniser on all of DATA and save it, features included.

    Further options, given after DATA, go to the model; `facepgm models NAME` lists them.
    """
    from facepgm.cli.display import progress_bar
    from facepgm.data import read_corpus
    from facepgm.data.summary import rate_notes
    from facepgm.recognition.inputs import InputForm
    from facepgm.recognition.training import train_recogniser

    given = options.model_options(context.args)
    _check_replaceable(out)
    corpus = read_corpus(data)
    if corpus.left_out:
        print("Note: some of DATA is left out; `facepgm info` says why.", file=sys.stderr)
    # Clips without times are taken to have the rate of those with times.
    on_reading = rate_notes(corpus.clips)
    on_training = rate_notes(corpus.clips, InputForm.of(corpus.clips).rate)
    for note in [*(note for note in corpus.notes if note not in on_reading), *on_training]:
        print(f"Note: {note}", file=sys.stderr)
    with progress_bar("models") as progress:
        recogniser = train_recogniser(
            corpus,
            model,
            target,
            given,
            flow=flow,
            calibration_folds=calibration_folds,
            seed=seed,
            progress=progress,
        )
    recogniser.save(out)
    print(f"{recogniser.model} for {', '.join(recogniser.classes)}, from {recogniser.form}.")
    print(*recogniser.notes, f"Saved as {out}", sep="\n")


def _check_replaceable(out: Path) -> None:
    """A slip of the hand must not put a recogniser in the place of any other file."""
    if out.is_dir():
        raise DataError(f"{out} is a folder; --out takes the name of a file")
    if not out.exists() or (out.is_file() and (out.suffix == ".fpgm" or not out.stat().st_size)):
        return
    if not (
        out.is_file() and zipfile.is_zipfile(out) and zipfile.Path(out, "content.json").exists()
    ):
        raise DataError(f"{out} is there already and is no recogniser; choose another name")


if TYPE_CHECKING:
    from facepgm.data import Clip, Corpus
    from facepgm.recognition.inputs import InputForm
    from facepgm.recognition.timelines import Timeline

_Answer = TypeVar("_Answer")


def predict(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `facepgm train` saved.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Recordings, folders or manifests.")
    ],
    events: Annotated[
        bool, typer.Option("--events", help="Print a row an event, not a row a frame.")
    ] = False,
    elan: Annotated[
        Path | None, typer.Option(metavar="FILE.eaf", help="Also write the events for ELAN.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a timeline: .svg, .png or .pdf.")
    ] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Use no later frame, as a live recogniser must.")
    ] = False,
    rate: Annotated[
        float | None,
        typer.Option(
            help="The inputs' frames a second.", show_default="their own, or else the training rate"
        ),
    ] = None,
    code: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Your own file, if the model uses its classes."),
    ] = None,
) -> None:
    """Apply a saved recogniser, and print CSV.

    With several recordings, --elan and --plot write a file for each, named after it. One that
    cannot be used is named, the others are answered, and the exit code is 1.
    """
    import pandas as pd

    from facepgm.files import write_csv
    from facepgm.recognition.recogniser import Recogniser
    from facepgm.recognition.timelines import event_table, frame_table

    recogniser = Recogniser.load(file, code or ())
    failures: list[Exception] = []
    corpus = _read(inputs, rate, recogniser.form, failures)
    if events or elan or plot or causal:
        found = _answers(lambda clips: recogniser.timelines(clips, causal), corpus, failures)
        timelines = [timeline for part in found for timeline in part]
        _write_files(corpus, timelines, elan, plot)
        tables = [(event_table if events else frame_table)(timelines)] if timelines else []
    else:
        tables = _answers(recogniser.predict, corpus, failures)
    if tables:
        write_csv(pd.concat(tables), sys.stdout)
    for failure in failures:
        print(f"facepgm: error: {failure}", file=sys.stderr)
    if failures:
        raise typer.Exit(1)


def _answers(
    ask: "Callable[[Corpus | Clip], _Answer]", corpus: "Corpus", failures: list[Exception]
) -> list[_Answer]:
    """For all clips at once, which is faster; if that fails, for each that can be answered."""
    if len(corpus) > 1:
        with suppress(DataError):
            return [ask(corpus)]
    answers = []
    for clip in corpus:
        try:
            answers.append(ask(clip))
        except DataError as error:
            failures.append(error)
    return answers


def _read(
    inputs: list[Path], rate: float | None, form: "InputForm", failures: list[Exception]
) -> "Corpus":
    from facepgm.data import at_rate
    from facepgm.data.summary import rate_notes
    from facepgm.recognition.inputs import gather

    corpus = gather(inputs, failures)
    notes = [f"Left out {omission.item}: {omission.reason}" for omission in corpus.left_out]
    if rate is not None:
        corpus = replace(corpus, clips=[at_rate(clip, rate) for clip in corpus])
    else:
        notes += rate_notes(corpus.clips, form.rate, "--rate sets another rate.")
    if form.method and any(clip.flow and not clip.source for clip in corpus):
        notes.append(f"Flow in a table must come from `facepgm extract --flow {form.method}`.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    return corpus


def _write_files(
    corpus: "Corpus", timelines: "Sequence[Timeline]", elan: Path | None, plot: Path | None
) -> None:
    for clip, ending in zip(corpus, _endings([clip.name for clip in corpus]), strict=True):
        own = [timeline for timeline in timelines if timeline.clip == clip.name]
        if plot and own:
            from facepgm.report.style import save_figure
            from facepgm.report.timeline import timeline_plot

            save_figure(timeline_plot(own), plot.parent / (plot.stem + ending + plot.suffix))
        if elan and own:
            from facepgm.report.elan import write_elan

            write_elan(own, elan.parent / (elan.stem + ending + elan.suffix), clip.source)


def _endings(names: Sequence[str]) -> list[str]:
    """What tells each recording's files apart, in characters that any file system takes."""
    if len(names) == 1:
        return [""]
    plain = ["-" + "".join(c if c.isalnum() else "_" for c in name[-60:]) for name in names]
    if len({ending.casefold() for ending in plain}) == len(plain):
        return plain
    return [f"-{number}{ending}" for number, ending in enumerate(plain, 1)]
