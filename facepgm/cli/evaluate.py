"""`facepgm evaluate`."""

from pathlib import Path

import typer

from facepgm.cli import options
from facepgm.cli.scripts import Run

SETTINGS = options.PASS_MODEL_OPTIONS


def command(
    context: typer.Context,
    data: options.Data,
    model: options.ModelName,
    target: options.TargetName = "au",
    folds: options.Folds = "10",
    out: options.Out = Path("results/evaluate"),
    flow: options.Flow = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Cross-validate one model, beside the baselines.

    Further options, given after DATA, go to the model; `facepgm models NAME` lists them.
    """
    from facepgm.study import evaluate

    given = options.model_options(context.args)
    with Run(data, out, seed, workers, scheduler, flow) as run:
        run.finish(run.study(evaluate, run.corpus(), model, given, target=target, folds=folds))
