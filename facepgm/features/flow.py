"""Optical flow for clips that have pictures, and regions learned from such clips."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip, remembered
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.resampling import resample
from facepgm.errors import DataError
from facepgm.features.base import plain_values
from facepgm.features.motion import RegionMotion
from facepgm.video import Extractor, Layout
from facepgm.video.entropy import CANDIDATES, most_informative, motion_counts
from facepgm.video.extraction import as_polar


def measured(clip: Clip, extractor: Extractor, track: bool = False) -> Clip:
    """The clip with the flow of its pictures. `track` replaces any landmarks by the tracker's."""
    if clip.source is None:
        raise DataError(f"{clip.name} has no video or pictures, which optical flow needs")
    found = extractor.extract(clip.source, None if track else clip.landmarks)
    cuts = tuple(found.times[found.cuts].tolist())
    seen = Clip(clip.name, found.times, landmarks=found.landmarks, flow=found.flow, cuts=cuts)
    if len(seen) != len(clip):
        seen = resample(seen, clip.rate)
    if len(seen) != len(clip):
        raise DataError(f"{clip.source} has {len(found)} frames, but {clip.name} has {len(clip)}")
    # A corpus may know the frame rate better than a folder of pictures does.
    stretch = np.append(1, np.diff(seen.times) / np.diff(clip.times))[:, None]
    ours = track or clip.landmarks is None
    return replace(
        clip,
        landmarks=seen.landmarks if ours else clip.landmarks,
        measured_with=found.record if ours or clip.measured_with else "",
        flow={region: velocities * stretch for region, velocities in seen.flow.items()},
        cuts=clip.cuts or tuple(np.interp(seen.cuts, seen.times, clip.times).tolist()),
    )


def with_flow(
    corpus: Corpus,
    extractor: Extractor | None = None,
    track: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Corpus:
    """The clips that have pictures, with their optical flow, which every model then reads.

    corpus: its clips without pictures are listed as left out.
    extractor: how to measure. Without one, flow that a clip has is kept.
    track: find the landmarks anew, in place of a clip's own.
    progress: called with (clips done, clips in all).
    """
    clips, left_out = [], []
    for done, clip in enumerate(corpus, 1):
        if clip.flow and extractor is None and not (track and clip.source):
            clips.append(clip)
        elif clip.source is None:
            left_out.append(Omission(clip.name, "it has no video or pictures"))
        else:
            try:
                clips.append(measured(clip, extractor or Extractor(), track))
            except DataError as error:
                left_out.append(Omission(clip.name, str(error)))
        if progress:
            progress(done, len(corpus))
    if not clips:
        reason = f"; {left_out[0].item}: {left_out[0].reason}" if left_out else ""
        raise DataError(f"optical flow can be measured in no clip of {corpus.name}{reason}")
    notes = list(corpus.notes)
    if left_out:
        notes.append(
            f"Optical flow could be measured in {len(clips)} of the {len(corpus)} clips; the "
            "others have no usable pictures and are left out."
        )
    return replace(corpus, clips=clips, left_out=[*corpus.left_out, *left_out], notes=notes)


def learn_regions(
    clips: Iterable[Clip], extractor: Extractor | None = None, track: bool = False
) -> Layout:
    """The 13 regions, sized and placed for the highest motion entropy.

    clips: training clips with pictures.
    extractor: how to measure; its regions are not used.
    track: find the landmarks anew, in place of a clip's own.
    """
    searching = replace(extractor or Extractor(), regions=CANDIDATES)

    def count(clip: Clip) -> Ints:
        return motion_counts(np.stack(list(measured(clip, searching, track).flow.values()), axis=1))

    counts = [remembered(clip, (motion_counts, searching, track), count) for clip in clips]
    if not counts:
        raise DataError("regions cannot be learned from no clips")
    return most_informative(np.sum(counts, axis=0))


class PolarMotion(RegionMotion):
    """`RegionMotion`, with its parameters, giving each region's angle in radians and its length."""

    def describe(self, clip: Clip) -> Floats:
        motion = super().describe(clip)
        if plain_values(clip) is not None:
            return motion
        columns = motion.shape[1] - 4 * self.head
        polar = as_polar(motion[:, :columns].reshape(len(motion), -1, 2))
        return np.hstack([polar.reshape(len(motion), -1), motion[:, columns:]])

    def get_feature_names_out(self, input_features: object = None) -> list[str]:
        names = super().get_feature_names_out(input_features)
        for column in range(len(names) - 4 * self.head):
            names[column] = names[column][:-2] + ("angle", "length")[column % 2]
        return names
