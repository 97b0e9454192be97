"""Reading a command's recordings."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facepgm.errors import DataError
from facepgm.ownership import reading

if TYPE_CHECKING:
    from facepgm.data import Corpus


def check_there(*paths: Path | None) -> None:
    """Refuse a slip before the libraries load. Of several inputs, one that is there will do."""
    if paths[0] is not None and not any(path and path.exists() for path in paths):
        raise DataError(f"{paths[0]}: there is no such file or folder")


def read(reader: "Callable[..., Corpus]", *arguments: Any, **options: Any) -> "Corpus":
    """Call `read_corpus` or the like under one progress bar, and protect the pictures."""
    from facepgm.cli.display import progress_bar

    with progress_bar("recordings", often_quick=True) as progress:
        corpus = reader(*arguments, progress=progress, **options)
    for source in {clip.source for clip in corpus if clip.source}:
        for path in source.iterdir() if source.is_dir() else [source]:
            reading(path)
    return corpus
