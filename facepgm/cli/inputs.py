"""Reading a command's recordings."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from facepgm.ownership import reading

if TYPE_CHECKING:
    from facepgm.data import Corpus

_QUICK_SECONDS = 5


def read(reader: "Callable[..., Corpus]", *arguments: Any, **options: Any) -> "Corpus":
    """Call `read_corpus` or the like under one progress bar, and protect the pictures."""
    from facepgm.cli.display import progress_bar

    # A log is spared the progress of a quick read.
    shown_from = time.monotonic() + (0 if sys.stderr.isatty() else _QUICK_SECONDS)
    with progress_bar("recordings") as advance:

        def progress(done: int, total: int) -> None:
            if total and time.monotonic() >= shown_from:
                advance(done, total)

        corpus = reader(*arguments, progress=progress, **options)
    for source in {clip.source for clip in corpus if clip.source}:
        for path in source.iterdir() if source.is_dir() else [source]:
            reading(path)
    return corpus
