import numpy as np
import pytest

from edged.analysers.levels.analyser import LevelReading, LevelsAnalyser
from edged.analysers.listener import Listener
from edged.analysers.scene.analyser import SceneAnalyser
from edged.analysers.scene.decision import Verdict
from edged.demo.scenes import generate
from edged.model.file import Model

RATE = 48000


@pytest.mark.parametrize("features", [["mfcc"], ["mspc", "texture"]], ids=["alike", "other"])
@pytest.mark.parametrize("min_confidence", [None, 1.1], ids=["named", "uncertain"])
@pytest.mark.parametrize("swap_at", [11, 24])
def test_a_new_model_misses_no_step(scene_model, features, min_confidence, swap_at):
    model, levels = Model.load(scene_model), LevelsAnalyser(None)
    listener = Listener([SceneAnalyser(model, ["mfcc"]), levels])
    heard = []
    for number, block in enumerate(np.split(generate("rain", 24, seed=100), 32)):
        if number == swap_at:
            scene = SceneAnalyser(model, features, min_confidence)
            before, listener = listener, Listener([scene, levels])
            listener.continue_from(before, scene)
        heard += listener.feed(block, RATE)
    assert [one.end for one in heard] == list(range(2, 26, 2))
    assert all(isinstance(one.findings[0], Verdict) for one in heard[3:])
    assert heard[-1].findings[0].scene == ("uncertain" if min_confidence else "rain")
    assert [one.seconds for one in listener.finish() if isinstance(one, LevelReading)] == [24]
