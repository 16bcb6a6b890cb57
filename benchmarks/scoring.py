"""CPU time from PCM to decision with the default recipe, beside YAMNet.

The model is trained on DATA's clips, given a second channel so that `binaural` runs too. The timed
audio is a minute of those clips, as int16 in the 2 s blocks that capture delivers. Neither
side's set-up is timed.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from benchmarks.alterations import to_int16
from benchmarks.corpus import read, train, windows_of
from benchmarks.timing import cpu_seconds
from benchmarks.yamnet import Yamnet
from edged.analysers.scene.decision import Tracker
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline
from edged.train.dataset import read_data
from edged.train.examples import Clip

SECONDS = 60


def widen(pcm: Array) -> Array:
    """True stereo from one channel: the second has part of it later."""
    return np.hstack([pcm[:, :1], 0.4 * pcm[:, :1] + 0.6 * np.roll(pcm[:, :1], 3000)])


def decide(pipeline: Pipeline, tracker: Tracker, pcm: Array) -> None:
    for window in pipeline.run(np.split(pcm, SECONDS // 2)):
        tracker.update(window)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    args = parser.parse_args()
    clips, audio = [], []
    for entry in read_data(args.data):
        pcm, source_rate = read(entry.path)
        clips.append(Clip(entry.label, entry.group or "", windows_of(widen(pcm), source_rate)))
        if len(clips) % 20 == 1:
            audio.append(widen(pcm))
    model, yamnet = train(clips), Yamnet(args.yamnet)
    assert "binaural" in model.plugins
    print("| Input | edged, ms per second | YAMNet | Ratio |\n|---|---|---|---|")
    setups: list[tuple[int, int, list[str] | None, Numerics]] = [
        *((rate, width, None, "float32") for rate in (44100, 48000, 16000) for width in (1, 2)),
        *((48000, 2, [name], "float32") for name in model.plugins),
        *((rate, 2, None, "fixed") for rate in (44100, 48000)),
    ]
    for rate, width, features, numerics in setups:
        resampled = soxr.resample(np.concatenate(audio), source_rate, rate)
        pcm = to_int16(resampled[: SECONDS * rate, :width])
        pipeline = model.pipeline(rate, width, features, numerics)
        jobs = {
            "edged": partial(decide, pipeline, Tracker(model), pcm),
            "YAMNet": partial(yamnet.run, pcm, rate),
        }
        ours, peer = (1000 * seconds / SECONDS for seconds in cpu_seconds(jobs).values())
        name = f"{rate / 1000:g} kHz {'mono' if width == 1 else 'stereo'}, {numerics}"
        name += f", only {features[0]}" if features else ""
        print(f"| {name} | {ours:.2f} | {peer:.2f} | {ours / peer:.2f} |", flush=True)


if __name__ == "__main__":
    main()
