"""Taking a plain network out of a TensorFlow Lite model that OpenCV cannot run whole."""

import struct
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from flatbuffers import flexbuffers
from flatbuffers.table import Table

# The numbers of fields in TensorFlow Lite's schema: of a model, of a graph, and of an operator.
_GRAPHS = 2
_INPUTS, _OUTPUTS, _OPERATORS = 1, 2, 3
_CUSTOM_OPTIONS = 5


class Graph:
    """A model's operators. Tensors and operators are named by their numbers in the file."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        (self._graph,) = self._tables(self._table(0), _GRAPHS)
        self._operators = self._tables(self._graph, _OPERATORS)
        self._makers = {
            tensor: number
            for number, operator in enumerate(self._operators)
            for tensor in self._tensors(operator, _OUTPUTS)
        }

    def options(self, tensor: int) -> Any:
        """The settings of the custom operator that makes a tensor."""
        start, length = _vector(self._operators[self._makers[tensor]], _CUSTOM_OPTIONS)
        return flexbuffers.Loads(self._content[start : start + length])

    def network(self, source: int, results: Sequence[int]) -> "cv2.dnn.Net":
        """The operators that lead from one tensor to others.

        The graph's three lists only get shorter, so they are rewritten where they lie.
        """
        needed, wanted = set(), list(results)
        while wanted:
            tensor = wanted.pop()
            if tensor != source and tensor in self._makers and self._makers[tensor] not in needed:
                needed.add(self._makers[tensor])
                wanted += self._tensors(self._operators[self._makers[tensor]], _INPUTS)
        first = _vector(self._graph, _OPERATORS)[0]
        offsets = [self._operators[n].Pos - first - 4 * i for i, n in enumerate(sorted(needed))]
        content = bytearray(self._content)
        for field, items in ((_INPUTS, [source]), (_OUTPUTS, results), (_OPERATORS, offsets)):
            start = _vector(self._graph, field)[0]
            struct.pack_into(f"<{len(items) + 1}i", content, start - 4, len(items), *items)
        return cv2.dnn.readNetFromTFLite(np.frombuffer(content, np.uint8))

    def _table(self, pointer: int) -> Table:
        return Table(self._content, pointer + struct.unpack_from("<I", self._content, pointer)[0])

    def _tables(self, table: Table, field: int) -> list[Table]:
        start, length = _vector(table, field)
        return [self._table(start + 4 * index) for index in range(length)]

    def _tensors(self, operator: Table, field: int) -> tuple[int, ...]:
        start, length = _vector(operator, field)
        return struct.unpack_from(f"<{length}i", self._content, start)


def _vector(table: Table, field: int) -> tuple[int, int]:
    """Where a field's items begin, and how many there are."""
    offset = table.Offset(4 + 2 * field)
    return table.Vector(offset), table.VectorLen(offset)
