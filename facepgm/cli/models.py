"""`facepgm models`."""

from typing import Annotated, Literal, get_args, get_origin

import typer


def command(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One model.")] = None,
) -> None:
    """List the models that --model takes, or one model's options."""
    import pandas as pd

    from facepgm.cli.display import show_table
    from facepgm.recognition import catalogue
    from facepgm.recognition.contract import abilities

    if name is None:
        builders = {model: catalogue.find(model) for model in catalogue.MODELS}
        rows = [
            (model, ", ".join(abilities(builder).levels), catalogue.describe(builder))
            for model, builder in builders.items()
        ]
        show_table(pd.DataFrame(rows, columns=["model", "labels", "what it is"]), "Models")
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
