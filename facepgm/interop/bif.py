"""BIF and XMLBIF files, through pgmpy."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pgmpy.readwrite import BIFReader, BIFWriter, XMLBIFReader, XMLBIFWriter

from facepgm.errors import DataError, ModelError
from facepgm.files import replacing
from facepgm.inference.model import Model
from facepgm.interop.common import cannot
from facepgm.interop.pgmpy import from_pgmpy, to_pgmpy

# pgmpy would write any other character as an underscore, or not read it back.
_PLAIN = re.compile(r"[A-Za-z0-9_]+")


def write_bif(
    model: Model, path: str | os.PathLike[str], frames: int = 2, *, leave_out: Collection[str] = ()
) -> None:
    """Write the discrete part of `model`.

    path: ends in .bif for BIF, or in .xml, .xmlbif or .bifxml for XMLBIF.
    frames: how many to unroll.
    leave_out: the names of its continuous variables.
    """
    title, _, writer = _format(path)
    network = to_pgmpy(model, frames, leave_out=leave_out)
    for cpd in network.cpds:
        for word in (cpd.variable, *cpd.state_names[cpd.variable]):
            if not _PLAIN.fullmatch(str(word)):
                cannot(title, word, "its names hold only ASCII letters, digits and underscores")
    network.name = "_".join(_PLAIN.findall(model.network.name)) or "network"
    with replacing(path) as draft:
        draft.write_text(str(writer(network)), encoding="utf-8")


def read_bif(path: str | os.PathLike[str]) -> Model:
    """A model whose variables are all static, since these formats know nothing of time.

    path: ends in .bif, .xml, .xmlbif or .bifxml.
    """
    title, reader, _ = _format(path)
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        if not text.strip():
            raise ValueError("it is empty")
        if reader is BIFReader:  # it sees a block's end only at the very end of a line
            text = re.sub(r"\}(?!\s*;)", "}\n", text)
        return from_pgmpy(reader(string=text).get_model(), Path(path).stem)
    except OSError:
        raise
    except Exception as error:  # pgmpy's readers fail in many ways of their own
        raise DataError(f"{path} cannot be read as {title}: {error}") from error


def _format(path: str | os.PathLike[str]) -> tuple[str, Any, Any]:
    suffix = Path(path).suffix.lower()
    if suffix == ".bif":
        return "BIF", BIFReader, BIFWriter
    if suffix in (".xml", ".xmlbif", ".bifxml"):
        return "XMLBIF", XMLBIFReader, XMLBIFWriter
    raise ModelError(f"{path}: the name must end in .bif, .xml, .xmlbif or .bifxml")
