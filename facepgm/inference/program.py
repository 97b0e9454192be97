"""A schedule as plain arrays of row numbers, for the kernels of `elimination`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Ints
from facepgm.inference.schedule import Schedule


class Source(NamedTuple):
    """Where a factor's logs lie, (lanes, *scope): in rows of tiles or, if constant, in cells."""

    places: Ints
    constant: bool = False


class Program(NamedTuple):
    """A clique is a run of rows: those of one of its factors where that fits, or else fresh ones.

    steps:     (steps, [first row, end row, size of the last axis, fresh, first link, end link]);
               a step's result lies in the rows from `results[step]` on
    links:     (links, [clique row, factor row]) for the other factors
    constants: (constants, [clique row, cell])
    """

    steps: Ints
    results: Ints
    links: Ints
    constants: Ints


def assemble(
    schedule: Schedule, sources: Sequence[Source], lanes: int, rows: int
) -> tuple[Program, int]:
    """The program for factors that fill this many rows, and the rows that it needs in all."""
    factors, steps, results = list(sources), [], []
    links, constants = [np.empty((0, 2), np.intp)], [np.empty((0, 2), np.intp)]
    link_count = 0
    for step in schedule.steps:
        shape = (lanes, *step.shape)
        count, others = math.prod(shape), dict(step.inputs)
        host = next((each for each in others if _is_run(factors[each], count)), None)
        if host is None:
            first, rows = rows, rows + count
        else:
            first = int(factors[host].places.flat[0])
            del others[host]
        first_link, clique = link_count, np.arange(first, first + count).reshape(shape)
        for factor, scope in others.items():
            places, constant = factors[factor]
            pairs = np.empty((*shape, 2), np.intp)
            pairs[..., 0] = clique
            pairs[..., 1] = places[:, *(slice(None) if a in scope else None for a in step.scope)]
            (constants if constant else links).append(pairs.reshape(-1, 2))
            link_count += 0 if constant else count
        steps.append((first, first + count, shape[-1], host is None, first_link, link_count))
        if step is not schedule.steps[-1]:
            results.append(rows)
            rows += count // shape[-1]
            factors.append(Source(np.arange(results[-1], rows).reshape(shape[:-1])))
    arrays = np.array(steps, np.intp), np.array(results, np.intp)
    return Program(*arrays, np.concatenate(links), np.concatenate(constants)), rows


def _is_run(source: Source, count: int) -> bool:
    places = source.places.ravel()
    return not source.constant and len(places) == count and bool((np.diff(places) == 1).all())
