"""HTK's model definitions and parameter files."""

from facepgm.interop.htk.definitions import ModelSet, read_htk, write_htk
from facepgm.interop.htk.parameters import ParameterFile, read_parameters, write_parameters

__all__ = [
    "ModelSet", "ParameterFile", "read_htk", "read_parameters", "write_htk", "write_parameters",
]  # fmt: skip
