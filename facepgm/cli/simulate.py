"""`facepgm simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli.options import Seed
from facepgm.errors import DataError


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    pain: Annotated[
        bool, typer.Option("--pain", help="Long pain recordings, not posed expressions.")
    ] = False,
    video: Annotated[
        bool, typer.Option("--video", help="Posed expressions as videos, with a manifest.")
    ] = False,
    subjects: Annotated[
        int | None, typer.Option(show_default="40; 25 with --pain; 10 with --video")
    ] = None,
    clips_per_subject: Annotated[int | None, typer.Option(show_default="6; 8 with --pain")] = None,
    frames: Annotated[
        int | None, typer.Option(help="In all, with --pain.", show_default="about 242 a clip")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write a simulated corpus in the layout of CK+ or of UNBC-McMaster, or as videos."""
    from facepgm.data.pain_simulation import SUBJECTS
    from facepgm.data.writing import write_simulated_faces, write_simulated_pain

    sizes = {"subjects": subjects, "clips_per_subject": clips_per_subject, "frames": frames}
    given = {name: size for name, size in sizes.items() if size is not None}
    if pain and video:
        raise DataError("choose --pain or --video; pain is simulated as landmarks only")
    if pain:
        each = given.pop("clips_per_subject", None)
        if each is not None:
            given["clips"] = each * given.get("subjects", SUBJECTS)
        write_simulated_pain(out, seed=seed, **given)
    elif frames is not None:
        raise DataError("--frames goes with --pain; a posed expression takes its own time")
    elif video:
        from facepgm.data.rendering import write_rendered_faces

        write_rendered_faces(out, seed=seed, **given)
    else:
        write_simulated_faces(out, seed=seed, **given)
    print(f"Wrote simulated {'pain recordings' if pain else 'faces'} to {out}")
