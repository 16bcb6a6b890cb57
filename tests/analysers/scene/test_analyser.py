from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edged.analysers.listener import Listener
from edged.analysers.scene import decision
from edged.analysers.scene.analyser import SceneAnalyser
from edged.analysers.scene.decision import CLOSE_CALL, Tracker, Verdict
from edged.demo.scenes import generate
from edged.dsp.probe import Signal
from edged.features.pipeline import Window
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.train.fit import fit

LABELS = ("home", "office", "street")


def verdict(*scores):
    best = LABELS[np.argmax(scores)]
    sure = Verdict(best, best, max(scores), dict(zip(LABELS, scores, strict=True)))
    return sure if max(scores) >= 0.65 else replace(sure, scene="uncertain", reason=CLOSE_CALL)


@pytest.mark.parametrize(
    ("after", "seconds", "changing"),
    [
        ([verdict(0.16, 0.44, 0.4)], 16, True),
        ([verdict(0.5, 0.3, 0.2)], 32, False),
        ([verdict(0.1, 0.8, 0.1), verdict(0.1, 0.1, 0.8)], 32, True),
    ],
    ids=["beaten", "still ahead", "rivals take turns"],
)
def test_no_scene_is_held_for_long_and_best_is_always_the_top_label(
    monkeypatch, after, seconds, changing
):
    heard = [verdict(0.9, 0.05, 0.05)] * 10 + after * 40
    monkeypatch.setattr(decision, "judge", lambda _, window, __: heard[int(window.end) // 2 - 1])
    tracker = Tracker(SimpleNamespace(info=SimpleNamespace(window_seconds=10)))
    signal = Signal(-40, 20000, "mono")
    found = [tracker.update(Window(2 * n + 2, 10, signal, {})) for n in range(len(heard))][10:]
    held = seconds // 2 - 1
    assert [v.scene for v in found] == ["home"] * held + ["uncertain"] * (len(found) - held)
    assert {v.changing for v in found[:held]} == {changing}
    assert all(v.confidence == v.scores[v.best] == max(v.scores.values()) for v in found)


def test_an_untaught_scene_sounds_like_the_starters_label(scene_clips, scene_model):
    two = [clip for clip in scene_clips if clip.label in ("rain", "birds")]
    model = Model(fit(two, load_recipe()), "two")

    def last(scene):
        listener = Listener([SceneAnalyser(model, starter=Model.load(scene_model))])
        (found,) = listener.feed(generate(scene, 12, seed=100), 48000)[-1].findings
        return found.scene, found.sounds_like

    assert last("machine") == ("uncertain", "machine")
    assert last("rain") == ("rain", None)
