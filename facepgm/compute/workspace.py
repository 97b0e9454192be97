"""Working arrays that each thread uses again.

The allocator may hand a large array back to the system as soon as it is freed. Touching fresh pages
for every block then takes as long as the arithmetic.
"""

import math
import threading
import weakref
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.compute.simd import aligned

SMALLEST, LARGEST, MOST_HELD = 2**14, 2**21, 4


@dataclass
class _Memory:
    numbers: Floats
    user: "weakref.ref[Floats]"


_thread = threading.local()


def working_array(*shape: int) -> Floats:
    """As `aligned`. Its memory is used again only once it and every view of it are gone."""
    count = math.prod(shape)
    if not SMALLEST <= count <= LARGEST:
        return aligned(*shape)
    held: list[_Memory] = vars(_thread).setdefault("held", [])
    free = sorted((each for each in held if each.user() is None), key=lambda m: len(m.numbers))
    fitting = next((each for each in free if len(each.numbers) >= count), None)
    # Blocks differ a little in size, so leave room for the next.
    numbers = fitting.numbers if fitting else aligned(count + count // 8)
    # Behind a memoryview, this array rather than `numbers` is the base of all its views.
    array: Floats = np.frombuffer(numbers.data, count=count)
    if replaced := fitting or (free[0] if free and len(held) == MOST_HELD else None):
        replaced.numbers, replaced.user = numbers, weakref.ref(array)
    elif len(held) < MOST_HELD:
        held.append(_Memory(numbers, weakref.ref(array)))
    return array.reshape(shape)
