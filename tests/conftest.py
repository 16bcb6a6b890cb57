"""Fixtures for all tests. Those of real parts, such as a broker, are the modules of `rigs/`."""

import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from edged.demo.scenes import SCENES, generate, write_wav
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.train.examples import Clip

pytest_plugins = [
    f"tests.rigs.{p.stem}" for p in sorted(Path(__file__).parent.glob("rigs/[!_]*.py"))
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

TAKES = 4


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """Keep tests away from the user's own config, state and cache."""
    for name in [name for name in os.environ if name.startswith("EDGED_")]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("xdg")
    for kind in ("CONFIG", "STATE", "CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))


@pytest.fixture(scope="session")
def scene_folder(tmp_path_factory):
    """DATA with a sub-folder per generated scene: 12 s each of the seeds below TAKES."""
    folder = tmp_path_factory.mktemp("scenes")
    for scene in SCENES:
        for seed in range(TAKES):
            write_wav(folder / scene / f"{seed}.wav", generate(scene, 12, seed=seed))
    return folder


@pytest.fixture(scope="session")
def scene_clips():
    """The same takes as the default recipe's windows."""
    plugins = load_recipe().plugins

    def windows(scene, seed):
        return list(Pipeline(plugins, 48000, 1).run([generate(scene, 12, seed=seed)]))

    return [
        Clip(scene, f"{scene}{seed}", windows(scene, seed))
        for scene in SCENES
        for seed in range(TAKES)
    ]


@pytest.fixture(scope="session")
def scene_model(tmp_path_factory, scene_clips):
    """The path of a default-recipe model of the generated scenes. Test it on seeds from 100."""
    from edged.train.fit import fit

    path = tmp_path_factory.mktemp("model") / "scenes.onnx"
    path.write_bytes(fit(scene_clips, load_recipe()))
    return path
