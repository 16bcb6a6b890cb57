"""`run`, `classify` and its timeline give one label for audio with zeros or a bad channel."""

import json
import subprocess
import sys

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav

SOUND = generate("machine", 16, seed=100)
TIME = np.arange(len(SOUND))[:, None] / 48000
STATIC = np.random.default_rng(0).normal(0, 0.1, SOUND.shape)
TAKES = {
    "padded": np.vstack([0 * SOUND[:160_000], SOUND, 0 * SOUND]),
    "dropouts": SOUND * (TIME % 3.1 < 2.9),
    "centre": SOUND * [0, 0, 1, 0, 0, 0],
    "static": np.hstack([STATIC, SOUND]),
    "inverted": SOUND * [1, -1],
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for name, pcm in TAKES.items():
        write_wav(folder / f"{name}.wav", pcm)
    return {name: folder / f"{name}.wav" for name in TAKES}


@pytest.mark.parametrize("flags", [[], ["--timeline"]])
def test_classify(paths, scene_model, flags):
    command = [sys.executable, "-m", "edged", "classify", "--json", "--model", scene_model, *flags]
    lines = subprocess.check_output([*command, *paths.values()]).splitlines()
    results = [json.loads(line) for line in lines]
    assert [result["scene"] for result in results] == ["machine"] * len(TAKES)
    for name, result in zip(TAKES, results, strict=True) if flags else ():
        expected = ["no_input", "machine", "no_input"] if name == "padded" else ["machine"]
        assert [segment["scene"] for segment in result["timeline"]] == expected


@pytest.mark.parametrize("name", TAKES)
def test_run(paths, daemon, name):
    running = daemon("--input", paths[name], "--fast")
    assert running.wait() == 0
    expected = ["no_input", "machine", "no_input"] if name == "padded" else ["machine"]
    assert running.scenes() == expected
