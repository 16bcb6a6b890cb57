import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.features import registry
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.train.examples import Clip
from edged.train.fit import fit

MOODY = """
import os, pathlib, time
from edged.plugin import hookimpl
from edged_plugins.mfcc import Mfcc

class Moody(Mfcc, frozen=True):
    def summarise(self, frames):
        mood = pathlib.Path(os.environ["MOOD"]).read_text() if "MOOD" in os.environ else ""
        if mood == "raise":
            raise RuntimeError(f"bad mood at {time.monotonic()}")
        time.sleep({"slow": 3.5, "hang": 3600}.get(mood, 0))
        return super().summarise(frames) * (float("nan") if mood == "nan" else 1)

@hookimpl
def edged_plugins():
    return {"moody": Moody}
"""


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """20 s of rain, then 20 s of birds."""
    path = tmp_path_factory.mktemp("audio") / "walk.wav"
    write_wav(path, np.concatenate([generate(scene, 20, seed=100) for scene in ("rain", "birds")]))
    return path


@pytest.fixture(scope="session")
def moody_site(tmp_path_factory):
    """An installed plugin that misbehaves on demand, and a model of it and of `mspc`."""
    site = tmp_path_factory.mktemp("site")
    (site / "moody.py").write_text(MOODY)
    (site / "moody-1.dist-info").mkdir()
    (site / "moody-1.dist-info/METADATA").write_text("Name: moody\nVersion: 1\n")
    (site / "moody-1.dist-info/entry_points.txt").write_text("[edged]\nmoody = moody\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        registry.installed.cache_clear()
        recipe = load_recipe().with_features(["mspc", "moody"])
        clips = [
            Clip(scene, f"{scene}{seed}", list(Pipeline(recipe.plugins, 48000, 1).run([pcm])))
            for scene in ("rain", "birds")
            for seed in range(4)
            for pcm in [generate(scene, 12, seed=seed)]
        ]
        (site / "moody.onnx").write_bytes(fit(clips, recipe))
    registry.installed.cache_clear()
    return site
