"""`facepgm train`."""

import sys
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli import options
from facepgm.errors import DataError

SETTINGS = options.PASS_MODEL_OPTIONS


def command(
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
