"""`facepgm info`, `simulate` and `extract`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli.inputs import check_there, read
from facepgm.cli.options import Columns, Data, Seed
from facepgm.errors import DataError, check_rate
from facepgm.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, natural_order, write_csv
from facepgm.ownership import TABLES, is_result, reading, will_write

_OTHER_TABLES = (".txt", ".xls", ".xlsx", ".ods", ".json", ".parquet", ".npy", ".npz", ".mat")


def info(data: Data, columns: Columns = None) -> None:
    """Say what is read from DATA: clips, subjects, frames, labels, and what is left out."""
    check_there(data)
    from facepgm.data import read_corpus
    from facepgm.data.summary import summary

    print(summary(read(read_corpus, data, columns=columns)))


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    pain: Annotated[
        bool, typer.Option("--pain", help="Long pain recordings, not posed expressions.")
    ] = False,
    video: Annotated[
        bool, typer.Option("--video", help="Posed expressions as videos, with a manifest.")
    ] = False,
    subjects: Annotated[
        int | None, typer.Option(help="People.", show_default="40; 25 with --pain; 10 with --video")
    ] = None,
    clips_per_subject: Annotated[
        int | None, typer.Option(help="Clips of each.", show_default="6; 8 with --pain")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(help="In all, with --pain.", show_default="about 242 a clip")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write a simulated corpus in the layout of CK+ or of UNBC-McMaster, or as videos."""
    from facepgm.data.simulation.pain import SUBJECTS
    from facepgm.data.simulation.writing import write_simulated_faces, write_simulated_pain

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


def extract(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, folders of frames or folders of videos."),
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE.csv|DIR", help="One table, or a folder with a table an input."),
    ],
    flow: Annotated[
        str, typer.Option(help="lucas-kanade, 3drs, horn-schunck, phase, dis or none.")
    ] = "lucas-kanade",
    regions: Annotated[
        str, typer.Option(help="landmarks (13), large (8), grid (24), or a saved layout's file.")
    ] = "landmarks",
    detector: Annotated[str, typer.Option(help="blazeface or viola-jones.")] = "blazeface",
    landmarker: Annotated[
        str | None, typer.Option(help="attention or mesh.", show_default="attention")
    ] = None,
    polar: Annotated[
        bool, typer.Option("--polar", help="Add each region's angle and length.")
    ] = False,
    rate: Annotated[
        float | None,
        typer.Option(help="Frames a second.", show_default="a video's timestamps; 30 for a folder"),
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Draw points, regions and arrows: a video (.mp4) or sheet (.png)."
        ),
    ] = None,
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder with the face models.")
    ] = None,
    cache: Annotated[bool, typer.Option(help="Reuse and keep measurements.")] = True,
) -> None:
    """Track the face in videos, and write its landmarks and optical flow, a row a frame.

    Velocities are in eye distances a second. An input that fails does not stop the others.
    """
    import pandas as pd

    from facepgm.cli.display import progress_bar
    from facepgm.video import Extractor, Layout, write_overlay
    from facepgm.video.overlay import check_overlay
    from facepgm.video.regions import LAYOUTS

    check_rate(rate)
    saved = regions not in LAYOUTS and Path(regions).is_file()
    layout = Layout.load(regions) if saved else regions
    extractor = Extractor(
        detector=detector,
        landmarker=landmarker or Extractor.landmarker,
        regions=layout,
        flow=flow,
        models=models,
        cache=cache,
    )
    names = _names([source for given in inputs for source in _recordings(given)])
    several, one_table = len(names) > 1, out.suffix.lower() in TABLES
    other_table = out.suffix.lower() in _OTHER_TABLES and not out.is_dir()
    if out.is_dir() if one_table else out.is_file() or other_table:
        raise DataError(f"{out}: --out must be a .csv or .tsv file, or a folder")
    overlays = {
        source: overlay.with_stem(f"{overlay.stem}_{name}") if several else overlay
        for source, name in names.items()
        if overlay
    }
    for drawing in overlays.values():
        for source in names:
            check_overlay(source, drawing)
    for source in [*names, *[Path(regions)] * saved]:
        reading(source)
    will_write(*([out] if one_table else [out / f"{name}.csv" for name in names.values()]))
    will_write(*overlays.values())

    tables, failed = [], 0
    for position, (source, name) in enumerate(names.items(), 1):
        label = f"[{position}/{len(names)}] " * several + str(source)
        try:
            with progress_bar(f"frames of {label}", often_quick=True) as progress:
                found = extractor.extract(source, rate=rate, progress=progress)
            table = found.table(polar).round(6)
            if not one_table:
                write_csv(table, out / f"{name}.csv")
            elif several:
                table.insert(0, "input", str(source))
                tables.append(table)
            else:
                write_csv(table, out)
            if overlays:
                write_overlay(source, found, overlays[source])
        except (DataError, OSError) as error:
            if not several:
                raise
            failed += 1
            print(f"facepgm: error: {error}", file=sys.stderr)
        else:
            print("; ".join([f"{label}: {len(found)} frames", *found.notes]), file=sys.stderr)
    if tables:
        write_csv(pd.concat(tables), out)
    if failed:
        raise DataError(f"{failed} of {len(names)} inputs failed; {len(names) - failed} are done")


def _recordings(given: Path) -> list[Path]:
    """The videos in a folder that has some; otherwise the input itself."""
    videos = [
        path
        for path in given.glob("[!.]*")
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and not is_result(path)
    ]
    pictures = sum(path.suffix.lower() in IMAGE_SUFFIXES for path in given.glob("[!.]*"))
    # A few pictures beside videos are thumbnails; a video beside many pictures was made of them.
    if not videos or pictures > 2 * len(videos):
        return [given]
    return sorted(videos, key=lambda path: natural_order(path.name))


def _names(sources: list[Path]) -> dict[Path, str]:
    """A file name for each distinct input: its own, with as much of its path as tells it apart."""
    whole = {Path(os.path.abspath(source)): source for source in sources}  # noqa: PTH100
    spellings = [{path: path.name if path.is_dir() else path.stem for path in whole}]
    for depth in range(1, max(len(path.parts) for path in whole)):
        spellings.append({path: "_".join(path.parts[1:][-depth:]) for path in whole})
    spellings.append({path: f"{number}_{path.name}" for number, path in enumerate(whole, 1)})
    names = next(s for s in spellings if len({name.casefold() for name in s.values()}) == len(s))
    return {whole[path]: name for path, name in names.items()}
