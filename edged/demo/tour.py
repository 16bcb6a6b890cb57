"""The demo's generated audio: takes to train on, and other takes to play."""

from pathlib import Path

from edged.demo.scenes import SCENES, generate, write_wav
from edged.dsp.arithmetic import Array

RATE = 48000
TRAINING_TAKES = 6
TAKE_SECONDS = 12
VISIT_SECONDS = 30


def write_training_set(folder: Path) -> None:
    for scene in SCENES:
        for take in range(TRAINING_TAKES):
            pcm = generate(scene, TAKE_SECONDS, seed=take, rate=RATE)
            write_wav(folder / scene / f"{take}.wav", pcm, RATE)


def visit(scene: str) -> Array:
    """A take that is not in the training set."""
    return generate(scene, VISIT_SECONDS, seed=TRAINING_TAKES, rate=RATE)
