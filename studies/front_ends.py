"""What the studies of regions and of optical flow share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from facepgm.cli.display import progress_bar
from facepgm.cli.scripts import Run
from facepgm.data import Corpus, read_corpus
from facepgm.data.rendering import write_rendered_faces
from facepgm.features.flow import with_flow
from facepgm.recognition.flow import LEARNED, on_flow
from facepgm.study import Arm, Results
from facepgm.video import Extractor
from facepgm.video.entropy import CANDIDATES

_SMALL_SAMPLE = 150
"""Below this many clips, most action units have too few positives to tell arms apart."""


def filmed_corpus(run: Run, subjects: int) -> Corpus:
    """The clips of DATA that have pictures; without DATA, videos of simulated people."""
    folder = run.data or run.out / f"simulated_{subjects}_seed_{run.seed}"
    if run.data is None and not folder.exists():
        write_rendered_faces(folder, subjects, seed=run.seed)
    corpus = read_corpus(folder, columns=run.columns)
    with progress_bar("clips") as progress:
        filmed = {clip.name for clip in with_flow(corpus, Extractor(), True, progress)}
    clips = [clip for clip in corpus if clip.name in filmed]
    notes = list(corpus.notes)
    if len(clips) < len(corpus):
        notes.append(f"Only {len(clips)} of the {len(corpus)} clips have usable pictures.")
    if len(clips) < _SMALL_SAMPLE:
        notes.append(
            f"This is a small sample: {len(clips)} clips of "
            f"{len({clip.subject for clip in clips})} subjects. Read the intervals, not the order."
        )
    return replace(corpus, clips=clips, notes=notes)


def compare_front_ends(
    run: Run,
    corpus: Corpus,
    front_ends: Mapping[str, tuple[str, str]],
    options: Mapping[str, object],
    **study: Any,
) -> Results:
    """The paper's HMMs with these `options` behind each {arm: (flow, regions)}, and baselines."""
    # Measured here once, the flow comes from the cache in every worker.
    with progress_bar("front ends") as progress:
        for done, (flow, regions) in enumerate(front_ends.values(), 1):
            layout = CANDIDATES if regions == LEARNED else regions
            with_flow(corpus, Extractor(flow=flow, regions=layout), track=True)
            progress(done, len(front_ends))
    arms = [Arm(name, on_flow("hmm", options, *ends)) for name, ends in front_ends.items()]
    settings = ", ".join(f"{name} {value}" for name, value in options.items())
    note = f"The HMMs have their default settings and {settings}; facepgm's tracker finds the face."
    tracked = with_flow(corpus, Extractor(), track=True)
    return run.cross_validate(tracked, [*arms, "majority", "static"], notes=[note], **study)
