"""The look that all pictures share, and turning a figure into a file's bytes."""

import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

from facepgm.errors import ModelError
from facepgm.files import replacing

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#c3cbd4"
WASH = "#f3f5f8"
SHADE = "#c9d6e6"
BLUE = "#1f63b0"
# Okabe and Ito's colours stay apart for colour-blind readers; the last three extend them.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255",
    "#999933", "#000000",
)  # fmt: skip

# For scripts that the bundled DejaVu Sans lacks, where this machine has them.
_FALLBACK_FONTS = {
    "Arial Unicode MS", "Hiragino Sans", "Malgun Gothic", "Microsoft YaHei", "Nirmala UI",
    "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei",
}  # fmt: skip

_SETTINGS: dict[str, Any] = {
    "font.family": ["sans-serif", *sorted(_FALLBACK_FONTS & set(fontManager.get_font_names()))],
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "facepgm",
    "pdf.fonttype": 42,
}
_NO_DATES: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
_LARGEST_PIXELS = 6000


@contextmanager
def styled() -> Iterator[None]:
    """Make or save figures in the shared style, whatever the user's own settings."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """The figure as "svg", "pdf" or "png"; the same figure always gives the same bytes."""
    file = io.BytesIO()
    dpi = min(200, _LARGEST_PIXELS / max(figure.get_size_inches()))
    with styled(), warnings.catch_warnings():
        if kind == "svg":  # its text is set by the viewer, who has more fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATES[kind])
    return file.getvalue()


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write `figure` as SVG, PNG or PDF, as the ending of `path` says."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _NO_DATES:
        raise ModelError(
            f"{path}: a picture's name must end in .svg, .png or .pdf (or .dot, for a graph)"
        )
    with replacing(path) as draft:
        draft.write_bytes(figure_bytes(figure, kind))


def printable(text: object) -> str:
    """Text without the control characters that XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]", " ", str(text))
