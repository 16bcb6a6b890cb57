"""The `cues` plugin beside the literal equations on real stereo: python -m benchmarks.cues DATA"""

import argparse
from pathlib import Path

import numpy as np

from edged.inputs.audio import open_audio
from edged.testing import stream
from edged.train.dataset import read_data
from edged_plugins.cues import HOP, RATE, Cues
from tests import literal

NAMES = ("ITD (ms)", "ILD (dB)", "coherence")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    plugin, frame_gaps, summary_gaps, selected = Cues(), [], [], []
    for entry in read_data(parser.parse_args().data):
        with open_audio(entry.path) as audio:
            pcm = np.concatenate(list(audio.blocks))
        fast = stream(plugin, audio.rate)(pcm)
        bands = [literal.binaural_cues(pcm, audio.rate, centre) for centre in plugin.centres_hz]
        ends = (np.arange(len(fast)) * HOP + HOP - 1) * audio.rate // RATE
        slow = np.stack(bands, axis=2).reshape(len(pcm), -1)[: ends[-1] + 1]
        frame_gaps.append(np.abs(fast - slow[ends]).reshape(-1, 3, len(bands)))
        summary_gaps.append(np.abs(plugin.summarise(fast) - plugin.summarise(slow)))
        selected.append((fast[:, -len(bands) :] > plugin.thresholds).mean(axis=0))
    frames = np.concatenate(frame_gaps)
    summaries = np.reshape(summary_gaps, (-1, 3, len(plugin.centres_hz)))
    print("Gaps          frames: median     95%   summaries: median  largest")
    for cue, name in enumerate(NAMES):
        a, b = np.quantile(frames[:, cue], [0.5, 0.95])
        c, d = np.quantile(summaries[:, cue], [0.5, 1])
        print(f"{name:12}{a:16.4f}{b:8.4f}{c:20.4f}{d:9.4f}")
    print(f"Frames with the ITD within 25 us: {np.mean(frames[:, 0] <= 0.025):.1%}")
    print(f"Frames with the ILD within 0.5 dB: {np.mean(frames[:, 1] <= 0.5):.1%}")
    print("Share of frames selected in each band:", np.mean(selected, axis=0).round(3))


if __name__ == "__main__":
    main()
