"""CPU time from PCM to the starter's decision, in one process, beside YAMNet.

    python -m benchmarks.scoring DATA yamnet.tflite

DATA holds `stereo/`, whose clips are fed as int16 in the 2 s blocks that capture delivers. The
backbone is left out, and neither side's set-up is timed.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from benchmarks.alterations import to_int16
from benchmarks.daemon import changing_sound
from benchmarks.timing import cpu_seconds
from benchmarks.yamnet import Yamnet
from edged.analysers.scene.decision import Tracker
from edged.base.step import STEP_SECONDS
from edged.base.text import table
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline
from edged.model.file import Model

SECONDS = 60
SETUPS: list[tuple[int, int, Numerics]] = [
    (48_000, 2, "float32"),
    (44_100, 2, "float32"),
    (48_000, 1, "float32"),
    (16_000, 1, "float32"),
    (48_000, 2, "fixed"),
]


def decide(pipeline: Pipeline, tracker: Tracker, pcm: Array) -> None:
    for window in pipeline.run(np.split(pcm, SECONDS // STEP_SECONDS)):
        tracker.update(window)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    args = parser.parse_args()
    model, yamnet = Model.load("starter"), Yamnet(args.yamnet)
    features = [name for name in model.plugins if name != "audioset"]
    sound, own_rate = changing_sound(args.data)
    rows = [("input", "numerics", "edged, ms per second", "YAMNet")]
    for rate, channels, numerics in SETUPS:
        resampled = soxr.resample(sound[:, :channels], own_rate, rate)
        pcm = to_int16(np.resize(resampled, (SECONDS * rate, channels)))
        pipeline = model.pipeline(rate, channels, features, numerics)
        jobs = {
            "edged": partial(decide, pipeline, Tracker(model), pcm),
            "YAMNet": partial(yamnet.run, pcm, rate),
        }
        costs = (f"{1000 * seconds / SECONDS:.2f}" for seconds in cpu_seconds(jobs).values())
        rows.append((f"{rate / 1000:g} kHz, {channels} channel(s)", numerics, *costs))
    print(table(rows, "<<>>"))


if __name__ == "__main__":
    main()
