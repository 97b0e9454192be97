"""Removing what an earlier run left in a folder, which would pass for this run's."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from facepgm.files import replacing


def remove_leftovers(listing: Path, candidates: Iterable[Path], written: Sequence[str]) -> None:
    """Delete the `candidates` that `listing` shows to be the last run's, and list this run's files.

    written: paths from the listing's folder. A file that was edited since is kept.
    """
    folder = listing.parent

    def entry(name: str) -> bytes:
        return hashlib.sha256(os.fsencode(name) + (folder / name).read_bytes()).hexdigest().encode()

    earlier = listing.read_bytes().split() if listing.exists() else []
    for path in candidates:
        name = path.relative_to(folder).as_posix()
        if name not in written and path.is_file() and entry(name) in earlier:
            path.unlink()
    with replacing(listing) as draft:
        draft.write_bytes(b"\n".join(map(entry, written)))
