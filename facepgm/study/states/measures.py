"""Tables of states: by frame, by person, and the clearest examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip
from facepgm.data.resampling import stretches
from facepgm.recognition.states import subject_of

_EXAMPLES = 5
# In spreads: a column leads a state if it moves this much, and a third as much as any other.
_LEADING, _MOST_LEADING = 0.4, 4
_CLEAR_SECONDS = 0.3


@dataclass(frozen=True, eq=False)
class Labelled:
    """One recording with its (frames,) states from 1, or 0 where lost, and their probability.

    clarity: (frames,) as the function of that name gives it.
    """

    clip: Clip
    states: Ints
    probability: Floats
    clarity: Floats

    @cached_property
    def visits(self) -> pd.DataFrame:
        """A row for each stay in a state. It bridges a few lost frames, but no pause.

        `next` is the state that follows, or 0 if the end was not seen; `begun` is its mirror.
        """
        times, parts = self.clip.times, []
        for part in stretches(self.clip):
            seen = part.start + np.flatnonzero(self.states[part])
            if not len(seen):
                continue
            first = np.flatnonzero(np.diff(self.states[seen], prepend=0))
            states, starts = self.states[seen[first]], times[seen[first]]
            ends = np.append(starts[1:], times[seen[-1]] + 1 / self.clip.rate)
            clarity = np.add.reduceat(self.clarity[seen], first) / np.diff([*first, len(seen)])
            parts.append((states, starts, ends, np.append(states[1:], 0), first > 0, clarity))
        names = ("state", "start", "end", "next", "begun", "clarity")
        table = pd.DataFrame(
            dict(zip(names, map(np.hstack, zip(*parts, strict=True)), strict=True))
        )
        return table.assign(clip=self.clip.name, subject=subject_of(self.clip))


def frame_table(recordings: Sequence[Labelled]) -> pd.DataFrame:
    lengths = [len(each.clip) for each in recordings]
    states = np.concatenate([each.states for each in recordings])
    names = {"clip": [each.clip.name for each in recordings]}
    names["subject"] = [subject_of(each.clip) for each in recordings]
    return pd.DataFrame({
        **{key: np.array(values, object).repeat(lengths) for key, values in names.items()},
        "frame": np.concatenate([np.arange(length) for length in lengths]),
        "time": np.concatenate([each.clip.times for each in recordings]).round(6),
        "state": pd.arrays.IntegerArray(states, states == 0),
        "probability": np.where(
            states, np.concatenate([each.probability for each in recordings]).round(3), np.nan
        ),
    })  # fmt: skip


def person_tables(visits: pd.DataFrame, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each person and state, and one for each person and move between two states.

    A person has rows for each of their values of `group`, if `visits` has that column. Dwell is
    the time in a state for each visit that was seen to end, which short recordings do not bias.
    """
    keys = [key for key in ("subject", "group") if key in visits]
    people, moves = [], []
    numbers, (sources, targets) = np.arange(1, count + 1), np.nonzero(1 - np.eye(count))
    for key, own in visits.groupby(keys, sort=False, dropna=False):
        who, states = dict(zip(keys, key, strict=True)), own["state"].to_numpy() - 1
        seconds = np.bincount(states, own["end"] - own["start"], count)
        counts = np.zeros((count, count + 1), int)
        np.add.at(counts, (states, own["next"]), 1)
        ended = counts[:, 1:].sum(axis=1)
        ended = np.where(ended, ended, np.nan)
        people.append(who | {
            "state": numbers,
            "seconds": seconds,
            "occupancy": seconds / seconds.sum(),
            "dwell": seconds / ended,
            "visits": counts.sum(axis=1),
            "visits_per_minute": 60 * np.bincount(states, own["begun"], count) / seconds.sum(),
        })  # fmt: skip
        made = counts[sources, targets + 1]
        between = {"state": sources + 1, "to": targets + 1}
        moves.append(who | between | {"count": made, "share": made / ended[sources]})
    first, second = (pd.concat(map(pd.DataFrame, t), ignore_index=True) for t in (people, moves))
    return first, second


def clarity(moved: Floats, profiles: Floats, states: Ints) -> Floats:
    """(frames,) how much nearer each frame is to its own state's profile than to the next nearest.

    moved: (frames, columns) and profiles: (states, columns), in spreads. states: (frames,) indices.
    """
    # A slip of the tracker must not pass for a very clear expression.
    nearness = np.nan_to_num(moved).clip(-3, 3) @ profiles.T - (profiles**2).sum(axis=1) / 2
    own = np.eye(len(profiles), dtype=bool)[states]
    return np.asarray(nearness[own] - nearness.max(axis=1, where=~own, initial=nearness.min()))


def clearest(visits: pd.DataFrame) -> pd.DataFrame:
    """For each state, the visits of the highest mean clarity, each of another person."""
    ranked = visits.assign(long=visits["end"] - visits["start"] >= _CLEAR_SECONDS)
    ranked = ranked.sort_values(["long", "clarity"], ascending=False, kind="stable")
    ranked["turn"] = ranked.groupby(["state", "subject"]).cumcount()
    best = ranked.sort_values(["state", "turn"], kind="stable").groupby("state").head(_EXAMPLES)
    return best[["state", "clip", "subject", "start", "end"]].round(3).reset_index(drop=True)


def leading(change: Floats, columns: Sequence[str], signed: Sequence[bool]) -> str:
    """A name such as "AU06 + AU12", from a state's (columns,) change in spreads.

    signed: (columns,) true for those that may also fall, and so are called high or low.
    """
    sizes = abs(change)
    order = np.argsort(-sizes, kind="stable")[:_MOST_LEADING]
    chosen = sorted(order[sizes[order] >= max(_LEADING, sizes.max() / 3)])
    words = [
        columns[i].removesuffix("_r") + signed[i] * (" high" if change[i] > 0 else " low")
        for i in chosen
    ]
    return " + ".join(words) or "rest"
