"""`facepgm train` and `predict`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import typer

from facepgm.cli import options
from facepgm.cli.inputs import check_there, read
from facepgm.errors import DataError
from facepgm.files import VIDEO_SUFFIXES, write_csv
from facepgm.ownership import overwriting, reading, will_write
from facepgm.recognition.names import check_name

if TYPE_CHECKING:
    from facepgm.data import Clip, Corpus
    from facepgm.recognition.inputs import InputForm
    from facepgm.recognition.timelines import Timeline

_Answer = TypeVar("_Answer")
_BUILTIN = "builtin"


def train(
    context: typer.Context,
    data: options.Data,
    model: options.ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the recogniser.")],
    target: options.TargetName = "au",
    flow: options.Flow = None,
    columns: options.Columns = None,
    calibration_folds: Annotated[
        int | None,
        typer.Option(help="Held-out folds that calibrate; 0 for none. By default as in evaluate."),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Train a recogniser on all of DATA and save it, features included.

    Further options, given after DATA, go to the model; `facepgm models NAME` lists them.
    """
    check_there(data)
    check_name(model)
    from facepgm.cli.display import progress_bar
    from facepgm.data import read_corpus
    from facepgm.data.summary import rate_notes
    from facepgm.recognition.inputs import InputForm
    from facepgm.recognition.training import train_recogniser

    given = options.model_options(context.args)
    if ".py" in model:
        reading(model.rpartition(".py")[0] + ".py")
    will_write(out)
    corpus = read(read_corpus, data, columns=columns)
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


def predict(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="What `train` or `states` saved, or builtin for action units."
        ),
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Recordings, folders or manifests.")
    ],
    events: Annotated[
        bool, typer.Option("--events", help="Print a row an event, not a row a frame.")
    ] = False,
    elan: Annotated[
        Path | None, typer.Option(metavar="FILE.eaf", help="Also write the events for ELAN.")
    ] = None,
    elan_from: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.eaf|DIR",
            help="Make --elan a copy of this coder's file, with the events as new tiers.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a timeline: .svg, .png or .pdf.")
    ] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Use no later frame, as a live recogniser must.")
    ] = False,
    neutral: Annotated[
        str | None,
        typer.Option(
            metavar="first|START-END|PICTURE",
            help="For builtin, the face at rest: the first frame, these seconds, or a picture.",
            show_default="found in each recording",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            help="The inputs' frames a second.", show_default="their own, or else the training rate"
        ),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Measurements to read from tables: names and patterns.",
            show_default="those of training",
        ),
    ] = None,
    code: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Your own file, if the model uses its classes."),
    ] = None,
) -> None:
    """Apply a saved recogniser or the built-in one, and print CSV.

    With several recordings, --elan and --plot write a file for each, named after it. One that
    cannot be used is named, the others are answered, and the exit code is 1.
    """
    check_there(None if file == _BUILTIN else Path(file))
    check_there(*inputs)
    import pandas as pd

    from facepgm.recognition.recogniser import Recogniser
    from facepgm.recognition.timelines import event_table, frame_table

    if file == _BUILTIN:
        recogniser = Recogniser.builtin(neutral)
    elif neutral is not None:
        raise DataError(f"--neutral is for {_BUILTIN}; {file} finds the rest as it did in training")
    else:
        recogniser = Recogniser.load(Path(file), code or ())
    if neutral and Path(neutral).is_file():
        reading(Path(neutral))
    if code:
        reading(code)
    # Videos take long to measure, but their names are known; other inputs may hold several clips.
    videos = all(path.suffix.lower() in VIDEO_SUFFIXES for path in inputs)
    _plan([path.name for path in inputs] * videos, elan, elan_from, plot)
    failures: list[Exception] = []
    corpus = _read(inputs, rate, columns, recogniser.form, failures)
    plans = _plan([clip.name for clip in corpus], elan, elan_from, plot)
    if events or elan or plot or causal:
        found = _answers(
            lambda clips, own: recogniser.timelines(clips, causal, own), corpus, failures
        )
        timelines = [timeline for part in found for timeline in part]
        for clip, files in zip(corpus, plans, strict=True):
            if own := [timeline for timeline in timelines if timeline.clip == clip.name]:
                _write(files, own, clip.source)
        tables = [(event_table if events else frame_table)(timelines)] if timelines else []
    else:
        tables = [each for each in _answers(recogniser.predict, corpus, failures) if len(each)]
    if tables:
        write_csv(pd.concat(tables), sys.stdout)
    for failure in failures:
        print(f"facepgm: error: {failure}", file=sys.stderr)
    if failures:
        raise typer.Exit(1)


def _answers(
    ask: "Callable[[Corpus | Clip, list[Exception]], _Answer]",
    corpus: "Corpus",
    failures: list[Exception],
) -> list[_Answer]:
    """For all clips at once, which is faster; if that fails, for each that can be answered."""
    if len(corpus) > 1:
        with suppress(DataError):
            refused: list[Exception] = []
            answer = ask(corpus, refused)
            failures += refused
            return [answer]
    answers = []
    for clip in corpus:
        try:
            answers.append(ask(clip, failures))
        except DataError as error:
            failures.append(error)
    return answers


def _read(
    inputs: list[Path],
    rate: float | None,
    columns: str | None,
    form: "InputForm",
    failures: list[Exception],
) -> "Corpus":
    from facepgm.data.summary import rate_notes

    corpus = read(form.read, inputs, failures, rate=rate, columns=columns)
    notes = [f"Left out {omission.item}: {omission.reason}" for omission in corpus.left_out]
    if rate is None:
        notes += rate_notes(corpus.clips, form.rate, "--rate sets another rate.")
    tables = [clip for clip in corpus if not clip.source]
    if form.method and any(clip.flow and not clip.measured_with for clip in tables):
        notes.append(f"Flow in a table must come from `facepgm extract --flow {form.method}`.")
    if (
        form.points
        and not form.screened
        and any("landmarker=attention" in clip.measured_with for clip in tables)
    ):
        notes.append("This recogniser is from 0.1; extract its tables with `--landmarker mesh`.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    return corpus


class _Files(NamedTuple):
    """Where one recording's ELAN file and plot go, and the coder's file that the first keeps."""

    elan: Path | None
    beside: Path | None
    plot: Path | None


def _plan(
    names: Sequence[str], elan: Path | None, coded: Path | None, plot: Path | None
) -> list[_Files]:
    """The files of each recording; any that could not be written is refused now."""
    if elan and elan.suffix.lower() != ".eaf":
        raise DataError(f"{elan}: the name of an ELAN file must end in .eaf")
    if plot and plot.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise DataError(f"{plot}: a picture's name must end in .svg, .png or .pdf")
    if coded and not elan:
        raise DataError("--elan-from needs --elan, which names the copy")
    if coded and not coded.is_dir() and len(names) > 1:
        raise DataError(f"{coded}: with several recordings, --elan-from takes a folder")
    plans = []
    for name, ending in zip(names, _endings(names), strict=True):
        own, picture = (path and path.with_stem(path.stem + ending) for path in (elan, plot))
        beside = coded / Path(name).with_suffix(".eaf") if coded and coded.is_dir() else coded
        if beside:
            reading(beside)
        elif own and overwriting() and own.is_file() and own.stat().st_size:
            beside = own
        if own:
            from facepgm.report.elan import check_elan

            # The tiers tell whether anything would be lost, however the file was saved.
            will_write(own, own=True)
            check_elan(own, beside)
        if picture:
            will_write(picture)
        plans.append(_Files(own, beside, picture))
    return plans


def _write(files: _Files, timelines: "Sequence[Timeline]", video: Path | None) -> None:
    if files.plot:
        from facepgm.report.style import save_figure
        from facepgm.report.timeline import timeline_plot

        save_figure(timeline_plot(timelines), files.plot)
    if files.elan:
        from facepgm.report.elan import write_elan

        write_elan(timelines, files.elan, video, files.beside)


def _endings(names: Sequence[str]) -> list[str]:
    """What tells each recording's files apart, in characters that any file system takes."""
    if len(names) == 1:
        return [""]
    plain = ["-" + "".join(c if c.isalnum() else "_" for c in name[-60:]) for name in names]
    if len({ending.casefold() for ending in plain}) == len(plain):
        return plain
    return [f"-{number}{ending}" for number, ending in enumerate(plain, 1)]
