"""`facepgm compare`, `evaluate` and `models`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer

from facepgm.cli import options
from facepgm.cli.inputs import check_there
from facepgm.cli.scripts import Run
from facepgm.errors import ModelError
from facepgm.recognition.names import MODELS, RECOMMENDED, check_name

if TYPE_CHECKING:
    from facepgm.data import Corpus


def _condition(text: str, metavar: str = "N") -> Any:
    return typer.Option(help=text, metavar=metavar)


def compare(
    data: options.OptionalData = None,
    out: options.Out = Path("results/compare"),
    target: Annotated[
        str | None, typer.Option(help="Labels to recognise: by default the AUs, or else all.")
    ] = None,
    folds: Annotated[
        str | None,
        typer.Option(
            metavar="N|loso",
            help="Folds by subject, or leave one subject out.",
            show_default="10, and 5 for structure",
        ),
    ] = None,
    arms: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Run only these arms, and the baselines. 'structure' is the part that needs no "
            "labels, and file.py:function a network of your own.",
        ),
    ] = None,
    streams: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=COLUMNS;...",
            help="The columns that share a chain, as in 'brows=AU01*,AU02*;mouth=AU12*,AU25*'.",
            show_default="upper face, lower face and head",
        ),
    ] = None,
    toolbox: Annotated[
        bool, typer.Option("--toolbox", help="Add the arm hmm-pomegranate, which is slow.")
    ] = False,
    factorial: Annotated[
        bool, typer.Option("--factorial", help="Cross model, labelling, start and sampling.")
    ] = False,
    states: Annotated[int | None, _condition("Hidden states.")] = None,
    mixtures: Annotated[int | None, _condition("Gaussians in each state.")] = None,
    iterations: Annotated[int | None, _condition("EM steps at each mixture size.")] = None,
    samples: Annotated[int | None, _condition("Frames that fixed sampling keeps.")] = None,
    features: Annotated[str | None, _condition("velocity or displacement.", "KIND")] = None,
    scoring: Annotated[str | None, _condition("forward or viterbi.", "RULE")] = None,
    regions: Annotated[str | None, _condition("moved, main or face.", "SET")] = None,
    topology: Annotated[str | None, _condition("left-to-right or ergodic.", "KIND")] = None,
    covariance: Annotated[str | None, _condition("diagonal or full.", "KIND")] = None,
    flow: options.Flow = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare HMMs with DBNs under matched conditions.

    It finds how much training data a DBN and its flat HMM need, which takes no labels. With labels,
    it also runs the arms of Popa et al., whose default conditions `facepgm models hmm` shows.
    """
    check_there(data)
    from facepgm import study
    from facepgm.study.comparison import STRUCTURE
    from facepgm.study.designs import ARMS, TOOLBOX

    given: dict[str, Any] = {"states": states, "mixtures": mixtures, "iterations": iterations}
    given |= {"samples": samples, "features": features, "scoring": scoring, "regions": regions}
    given |= {"topology": topology, "covariance": covariance}
    conditions = study.Conditions(**{k: v for k, v in given.items() if v is not None})
    shared = {"conditions": conditions, "target": target} | ({"folds": folds} if folds else {})
    if factorial and (arms or toolbox or streams):
        raise ModelError(
            "--factorial makes its own arms, so it cannot go with --arms, --toolbox or --streams"
        )
    names = _arm_names(arms) if arms else [*ARMS, STRUCTURE] if toolbox else None
    with Run(data, out, seed, workers, scheduler, flow, columns) as run:
        if factorial:
            results = run.study(study.factorial, run.corpus(), **shared)
        else:
            corpus, names = run.corpus(), names and names + [TOOLBOX] * toolbox
            parts = {"arms": names, "streams": streams}
            results = run.study(
                study.compare, _with_streams(run, corpus, streams), **parts | shared
            )
        run.finish(results)
        unasked = not (factorial or arms or toolbox)
        if unasked and results.run["targets"] and find_spec("pomegranate"):
            print(f"pomegranate is installed: --toolbox adds the slow arm {TOOLBOX}.")


def _arm_names(text: str) -> list[str]:
    """A file's name keeps its case and its spaces."""
    parts = [part.strip() for part in text.split(",")]
    return [name for p in parts for name in ([p] if ".py" in p else p.casefold().split())]


def _with_streams(run: Run, corpus: "Corpus", streams: str | None) -> "Corpus":
    """A file with landmarks is read for those alone, so fetch the columns that streams name."""
    from facepgm.data.formats.columns import matching
    from facepgm.features.streams import patterns_of

    patterns = [each for own in patterns_of(streams).values() for each in own] if streams else []
    unread = [pattern for pattern in patterns if matching(corpus.unread, pattern)]
    if run.columns or not unread:
        return corpus
    wanted = ",".join([*corpus[0].columns, *unread])
    tables = {clip.name: clip for clip in replace(run, columns=wanted, flow=None).corpus()}
    clips = [
        replace(clip, values=tables[clip.name].values, columns=tables[clip.name].columns)
        for clip in corpus
    ]
    return replace(corpus, clips=clips)


def evaluate(
    context: typer.Context,
    data: options.Data,
    model: options.ModelName,
    target: options.TargetName = "au",
    folds: options.Folds = "10",
    out: options.Out = Path("results/evaluate"),
    flow: options.Flow = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Cross-validate one model, beside the baselines.

    Further options, given after DATA, go to the model; `facepgm models NAME` lists them.
    """
    check_there(data)
    check_name(model)
    from facepgm.study import evaluate

    given = options.model_options(context.args)
    with Run(data, out, seed, workers, scheduler, flow, columns) as run:
        run.finish(run.study(evaluate, run.corpus(), model, given, target=target, folds=folds))


def models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One model.")] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Also describe the study arms and baselines.")
    ] = False,
) -> None:
    """List the models that --model takes, or one model's options."""
    if name is not None:
        check_name(name)
    import pandas as pd

    from facepgm.cli.display import show_table
    from facepgm.recognition import catalogue
    from facepgm.recognition.contract import abilities

    def about(model: str) -> tuple[str, str]:
        builder = catalogue.find(model)
        return ", ".join(abilities(builder).levels), catalogue.describe(builder)

    if name is None:
        headings = ["labels", "what it is"]
        others = [model for model in MODELS if model not in RECOMMENDED]
        first = [(model, use, *about(model)) for model, use in RECOMMENDED.items()]
        show_table(pd.DataFrame(first, columns=["model", "for", *headings]), "Models to start with")
        if every:
            rest = [(model, *about(model)) for model in others]
            title = "Study arms, other graphs and baselines"
            show_table(pd.DataFrame(rest, columns=["model", *headings]), title)
        else:
            print(f"\n`facepgm models --all` adds {len(others)} study arms, graphs and baselines.")
        print("`facepgm models NAME` gives a model's options.")
        return
    builder = catalogue.find(name)
    rows = [
        ("--" + option.replace("_", "-"), str(default), _choices(kind))
        for option, (kind, default) in catalogue.all_options(builder).items()
        if option != "seed"
    ]
    title = f"{name}: {catalogue.describe(builder)}"
    if rows:
        show_table(pd.DataFrame(rows, columns=["option", "default", "choices"]), title)
    else:
        print(f"{title} It has no options.")


def _choices(kind: object) -> str:
    if get_origin(kind) is Literal:
        return ", ".join(map(str, get_args(kind)))
    return "".join(map(_choices, get_args(kind)))
