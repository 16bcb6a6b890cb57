"""Recall, delay and false alarms of the default sounds, beside YAMNet.

Each example is mixed into a quiet room of `tut2017`. False alarms are counted on all of `tut2017`,
clip by clip. It needs the backbone and espeak-ng.
"""

import argparse
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import sound_material as material
from benchmarks.sound_material import Trial
from benchmarks.sound_synthesis import RATE
from edged.analysers.listener import Listener
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.findings import SoundChange
from edged.analysers.sounds.names import CLASSES, LOUD
from edged.analysers.sounds.settings import SoundsSettings
from edged.analysers.sounds.taught import TaughtSound
from edged.dsp.arithmetic import Array

TRIALS = 24
"""A sound with fewer examples has each mixed several times."""
DELAY_SECONDS = 3
FRIGATE_THRESHOLD = 0.8


def switched_on(samples: Array, taught: Sequence[TaughtSound] = ()) -> list[tuple[str, float]]:
    """Each sound that turns on, and the end of the step in which it does."""
    listener = Listener([SoundsAnalyser(SoundsSettings(), taught)])
    return [
        (finding.sound, heard.end)
        for heard in listener.feed(samples[:, None].astype(np.float32), RATE) + listener.flush()
        for finding in heard.findings
        if isinstance(finding, SoundChange) and finding.on
    ]


def delays(name: str, trial: Trial, found: list[tuple[str, float]]) -> list[float]:
    """One for each time that the sound turned on after its start."""
    return [time - trial.start for sound, time in found if sound == name and time > trial.start]


class Peer:
    """YAMNet, whose score for a sound is the highest of the same classes."""

    def __init__(self, path: Path) -> None:
        from benchmarks.yamnet import Yamnet

        self._net = Yamnet(path)
        with zipfile.ZipFile(path) as archive:
            labels = archive.read("yamnet_label_list.txt").decode().splitlines()
        self._classes = {n: [labels.index(c) for c in group] for n, group in CLASSES.items()}

    def highest(self, samples: Array) -> dict[str, float]:
        scores = self._net.run(samples[:, None].astype(np.float32), RATE)
        return {name: float(scores[:, index].max()) for name, index in self._classes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    material.add_arguments(parser)
    parser.add_argument("--yamnet", type=Path, help="yamnet.tflite, with Google's metadata")
    parser.add_argument("--over-db", type=float, default=10, help="a sound's level over the room")
    args = parser.parse_args()
    peer, rng = args.yamnet and Peer(args.yamnet), np.random.default_rng(1)

    rooms, alarms, peer_places, hours = [], Counter(), [], 0.0
    for recording in material.recordings(args.data / "tut2017"):
        alarms.update(sound for sound, _ in switched_on(recording.samples))
        hours += len(recording.samples) / RATE / 3600
        peer_places += [peer.highest(recording.samples)] if peer else []
        rooms += [recording.samples] if recording.label in material.QUIET_ROOMS else []
    examples = material.shippable_sounds(args.data, args.debian, range(12))
    for recording in material.recordings(args.data / "kitchen20", material.KITCHEN_SOUNDS):
        examples[material.KITCHEN_SOUNDS[recording.label]].append(recording.samples)

    print("sound          examples  alarms/h  found  in 3 s  twice  alone  YAMNet: tuned  at 0.8")
    rows = []
    for name in CLASSES:
        clips = examples[name]
        chosen = (clips[i % len(clips)] for i in range(max(len(clips), TRIALS)))
        trials = [
            material.mixed(c, rooms[rng.integers(len(rooms))], args.over_db, rng) for c in chosen
        ]
        ons = [delays(name, trial, switched_on(trial.samples)) for trial in trials]
        alone = [np.pad(c[: 10 * RATE], (0, max(2 * RATE - len(c), 0))) for c in clips]
        row = [
            np.mean([bool(on) for on in ons]),
            np.mean([bool(on) and on[0] <= DELAY_SECONDS for on in ons]),
            np.mean([len(on) > 1 for on in ons]),
            np.mean([name in dict(switched_on(clip)) for clip in alone]),
        ]
        if peer:
            # YAMNet's threshold is tuned on the test itself, to allow one alarm.
            tuned = sorted(scores[name] for scores in peer_places)[-2]
            tails = (trial.samples[material.LEAD_SECONDS * RATE :] for trial in trials)
            scores = np.array([peer.highest(tail)[name] for tail in tails])
            row += [np.mean(scores > tuned), np.mean(scores >= FRIGATE_THRESHOLD)]
        rows.append(row)
        print(f"{name:14} {len(clips):8} {alarms[name] / hours:9.1f}", *(f"{x:6.0%}" for x in row))
    mean_alarms = sum(alarms[name] for name in CLASSES) / len(CLASSES) / hours
    print(f"{'mean':23} {mean_alarms:9.1f}", *(f"{x:6.0%}" for x in np.mean(rows, axis=0)))
    print(f"{LOUD:23} {alarms[LOUD] / hours:9.1f}")


if __name__ == "__main__":
    main()
