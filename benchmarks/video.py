"""python benchmarks/video.py [VIDEO]

Optical flow against scikit-image's, and the speed and memory of the whole chain. Without VIDEO,
the chain runs on a simulated face at 640 × 480.
"""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from skimage.registration import optical_flow_ilk
from timing import best_time

from facepgm.data import simulate
from facepgm.data.rendering import Portrait, steadied
from facepgm.face.alignment import as_complex, as_points
from facepgm.face.schemes import IBUG_68
from facepgm.video import Extractor, read_frames
from facepgm.video.extractor import LANDMARKERS, NO_FLOW
from facepgm.video.flow import FLOWS
from facepgm.video.writing import write_video

sys.path.append(str(Path(__file__).parents[1] / "studies"))
from known_motion import flow_errors, known_pairs

SHORT, LONG = 300, 6000
# A fresh process for each length, since a peak never falls. Its own `ru_maxrss` would start at its
# parent's.
PEAK = """
import re, sys
from facepgm.video import Extractor
Extractor(cache=False).extract(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def scikit_image(before, after, earlier):
    return np.dstack(optical_flow_ilk(before / 255, after / 255)[::-1])


def flows():
    pairs, methods = list(known_pairs(faces=3)), {"optical_flow_ilk": scikit_image, **FLOWS}
    errors = flow_errors(pairs, methods).groupby("method")["error"].mean()
    pictures = pairs[-1].before, pairs[-1].after
    times = {name: best_time(partial(flow, *pictures, None)) for name, flow in methods.items()}
    print("256 × 256, known motion of 0.3 to 5 px: time, times faster, region-mean error")
    for name, taken in times.items():
        faster = times["optical_flow_ilk"] / taken
        print(f"  {name:18}{1000 * taken:7.1f} ms{faster:7.1f}×{errors[name]:8.3f} px")


def simulated_video(path, frames):
    there = list(Portrait().film(steadied(simulate(1, 1)[0].landmarks)))
    write_video(path, islice(cycle(there + there[::-1]), frames), 30)
    return path


def chain(video):
    frames = sum(1 for _ in read_frames(video))
    decoding = best_time(lambda: sum(1 for _ in read_frames(video)))
    print(f"The whole chain on {frames} frames: frames a second; time over that of decoding")
    for flow, landmarker in product([*FLOWS, NO_FLOW], LANDMARKERS):
        extractor = Extractor(landmarker=landmarker, flow=flow, cache=False)
        taken = best_time(partial(extractor.extract, video), 3)
        print(f"  {flow:14}{landmarker:10}{frames / taken:7.0f}{taken / decoding:10.1f}×")


def rigid_face(path):
    """A face with 100 px between the eyes that sways by 20 px, 8 degrees and 3% of its size."""
    steps = np.arange(90)[:, None]
    factor = 100 * np.exp(0.03 * np.sin(steps / 11) + 0.14j * np.sin(steps / 8))
    place = 320 + 200j + 20 * np.sin(steps / 9) + 12j * np.sin(steps / 6)
    write_video(path, Portrait().film(as_points(factor * as_complex(IBUG_68.neutral) + place)), 30)
    left = np.linalg.norm(Extractor(cache=False).extract(path).velocities[1:], axis=2) * 100 / 30
    print(f"A rigid face that drifts and turns leaves {left.mean():.3f} px a frame in a region")


def memory(short, long):
    peaks = [int(subprocess.check_output([sys.executable, "-c", PEAK, v])) for v in (short, long)]
    print(f"Peak: {peaks[0] / 1024:.0f} MB for {SHORT} frames, {peaks[1] / 1024:.0f} for {LONG}")
    print(f"  {(peaks[1] - peaks[0]) / (LONG - SHORT):.1f} kB more a frame; its features take 1.3")


if __name__ == "__main__":
    flows()
    with tempfile.TemporaryDirectory() as scratch:
        rigid_face(Path(scratch, "rigid.avi"))
        short = simulated_video(Path(scratch, "short.mp4"), SHORT)
        chain(sys.argv[1] if sys.argv[1:] else short)
        if sys.platform == "linux":
            memory(short, simulated_video(Path(scratch, "long.mp4"), LONG))
