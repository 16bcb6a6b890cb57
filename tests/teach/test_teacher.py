import dataclasses
import errno

import numpy as np
import pytest

from edged.analysers.scene.decision import judge_recording
from edged.base.logs import RateLimit
from edged.demo.scenes import generate
from edged.errors import EdgedError, UsageError
from edged.features.recipes import load_recipe
from edged.teach import store
from edged.teach import teacher as teacher_module
from tests.rigs.lessons import RATE


def best(model, scene, features=None):
    windows = model.pipeline(RATE, 1, features).run([generate(scene, 10, seed=100, rate=RATE)])
    return judge_recording(model, windows).best


def test_nothing_is_written_or_computed_until_someone_teaches(pupil, monkeypatch):
    monkeypatch.setattr("edged.teach.lesson.Pipeline", None)
    pupil.hear("rain", 40)
    assert pupil.seconds() == {}
    assert list(pupil.state_dir.iterdir()) == []


def test_twenty_seconds_of_two_labels_make_a_model(pupil):
    assert "two labels" in pupil.teach("rain")
    assert '"birds" needs 2 s more' in pupil.teach("birds", 18)
    assert pupil.model is pupil.configured
    message = pupil.teach("birds", 2)
    assert pupil.model.info.labels == ("birds", "rain")
    assert 'gone, so check your automations: "machine", "traffic"' in message
    assert "optimistic" in message
    assert pupil.teacher.status()["optimistic"] is True
    for features in (None, ["mfcc"]):
        assert [best(pupil.model, scene, features) for scene in ("birds", "rain")] == [
            "birds",
            "rain",
        ]


def test_separate_occasions_give_a_fair_estimate_and_name_confusions(pupil):
    for scene, label in [("rain", "wet"), ("rain", "also wet"), ("birds", "birds")] * 2:
        message = pupil.teach(scene, label=label)
    assert pupil.teacher.status()["optimistic"] is False
    assert "optimistic" not in message
    assert 'wet" is taken for' in message


def test_a_short_label_waits_without_another_training(pupil):
    pupil.teach("rain"), pupil.teach("birds")
    model = pupil.model
    assert '"machine" needs 10 s more' in pupil.teach("machine", 10)
    assert pupil.model is model


def test_a_correction_takes_the_last_half_minute_once(pupil):
    pupil.hear("birds", 20), pupil.hear("rain", 30)
    assert "Kept 30 s" in pupil("correct", label="rain")["message"]
    with pytest.raises(EdgedError, match="nothing to correct"):
        pupil("correct", label="other")
    pupil.hear("rain", 30), pupil.teacher.gap(), pupil.hear("birds", 22)
    pupil("correct", label="birds"), pupil.settle()
    assert pupil.seconds() == {"birds": 22, "rain": 30}
    assert best(pupil.model, "birds") == "birds"


def test_a_gap_ends_a_lesson_and_keeps_what_came_before(pupil):
    pupil("teach", label="rain", seconds=60)
    pupil.teacher.gap()  # before any audio, so nothing is torn
    pupil.hear("rain", 13), pupil.teacher.gap(), pupil.hear("birds", 10)
    assert "ended early: the input broke off. Kept 12 s" in pupil.settle()
    assert not pupil.teacher.status()["ok"]


def test_a_lesson_goes_on_after_an_overrun_and_no_window_spans_it(pupil):
    pupil("teach", label="rain", seconds=30)
    pupil.hear("rain", 5), pupil.teacher.gap(dropped_seconds=2), pupil.hear("rain", 40)
    assert pupil.settle().startswith("Kept 26 s")
    taught = store.Store(pupil.state_dir / store.FOLDER)
    windows = taught.features(taught.index.examples[0]).windows()
    assert [(w.end, w.seconds) for w in windows[:4]] == [(2, 2), (4, 4), (6, 2), (8, 4)]


def test_a_lesson_without_sound_says_so(pupil, monkeypatch):
    pupil("teach", label="rain")
    pupil.teacher.feed(np.zeros((4 * RATE, 1), np.float32), RATE)
    assert "muted" in pupil.settle()
    monkeypatch.setattr(teacher_module, "PATIENCE_SECONDS", 0.01)
    pupil("teach", label="rain")
    assert "no audio came" in pupil.settle()
    assert pupil.seconds() == {}


def test_one_lesson_at_a_time_and_a_cancelled_one_leaves_nothing(pupil):
    pupil("teach", label="rain"), pupil.hear("rain", 10)
    with pytest.raises(EdgedError, match='"rain" is running'):
        pupil("teach", label="birds")
    pupil("cancel"), pupil.hear("rain", 30)
    assert pupil.seconds() == {}


def test_stopping_the_daemon_keeps_the_lesson_so_far(pupil, make_pupil):
    pupil("teach", label="rain", seconds=600), pupil.hear("rain", 24)
    assert make_pupil().seconds() == {"rain": 24}


@pytest.mark.parametrize(
    ("command", "arguments", "words"),
    [
        ("teach", {"label": "Silence"}, "reserves"),
        ("teach", {"label": " "}, "1 to 100"),
        ("teach", {"label": "a\nb"}, "control character"),
        ("teach", {"label": "\ud800"}, "control character"),
        ("teach", {"label": 3}, "label"),
        ("teach", {"label": "a", "seconds": 1}, "2 to 3600"),
        ("teach", {"label": "a", "seconds": "nan"}, "2 to 3600"),
        ("teach", {"label": "a", "seconds": 1e99}, "2 to 3600"),
        ("teach", {"label": "a", "second": 20}, "unknown field"),
        ("forget", {}, "either a label"),
        ("forget", {"label": "rian"}, 'Did you mean "rain"'),
        ("forget", {"example": 7}, "no example 7"),
        ("rename", {"label": "rain", "to": "no_input"}, "reserves"),
    ],
)
def test_bad_requests_change_nothing(pupil, command, arguments, words):
    pupil.teach("rain", 2)
    with pytest.raises(UsageError, match=words):
        pupil(command, **arguments)
    assert pupil.seconds() == {"rain": 2}
    assert pupil.teacher.status()["state"] == "idle"


def test_rename_and_forget_retrain_and_report_lost_labels(pupil):
    for scene in ("rain", "birds", "machine"):
        pupil.teach(scene)
    odd = "../é/<b>#+ 雨"
    pupil("rename", label="rain", to=odd)
    assert 'automations: "rain"' in pupil.settle()
    assert best(pupil.model, "rain") == odd
    pupil("forget", example=3)
    assert 'automations: "machine"' in pupil.settle()
    assert "Now using the model starter" in pupil("forget", label="birds")["message"]
    assert pupil.model is pupil.configured
    assert [path.name for path in pupil.state_dir.glob("*/example-*")] == ["example-1.msgpack"]


def test_undo_is_one_step_that_lasts_and_keeps_every_example(pupil, make_pupil):
    with pytest.raises(EdgedError, match="nothing to undo"):
        pupil("undo")
    pupil.teach("rain"), pupil.teach("birds")
    pupil("undo")
    assert pupil.model is pupil.configured
    pupil("undo"), pupil.teach("machine")
    assert 'automations: "machine"' in pupil("undo")["message"]
    restarted = make_pupil()
    restarted.settle()
    assert restarted.model.name == "taught-1"
    assert len(restarted.seconds()) == 3


def test_a_configured_model_stays_until_the_user_adopts(make_pupil, quick_training):
    pupil = make_pupil("/models/mine.onnx")
    pupil.teach("rain")
    assert "edged examples adopt" in pupil.teach("birds")
    assert pupil.model is pupil.configured
    assert "gone" in pupil("adopt")["message"]
    pupil("undo")
    assert pupil.model is pupil.configured
    pupil("adopt"), pupil.teach("machine")
    pupil = make_pupil("/models/mine.onnx")
    assert pupil.model.name == "taught-2"
    assert pupil.teacher.choose(pupil.configured, ["lpc", "mfcc"])[1] == ("mfcc",)
    pupil.teacher.configure("/models/newer.onnx", "float32")
    assert pupil.model is pupil.configured


def test_a_damaged_taught_model_is_trained_again(pupil, make_pupil):
    pupil.teach("rain"), pupil.teach("birds")
    (pupil.state_dir / "taught/taught-1.onnx").write_bytes(b"junk")
    restarted = make_pupil()
    restarted.settle()
    assert best(restarted.model, "rain") == "rain"


def test_examples_outlive_a_change_of_the_default_recipe(pupil, make_pupil, monkeypatch):
    pupil.teach("rain")
    recipe = load_recipe()
    changed = type(recipe.plugins["mfcc"])(coefficients=7)
    assert changed != recipe.plugins["mfcc"]
    newer = dataclasses.replace(recipe, plugins={**recipe.plugins, "mfcc": changed, "new": changed})
    for module in ("edged.teach.teacher", "tests.rigs.lessons"):
        monkeypatch.setattr(f"{module}.load_recipe", lambda: newer)
    upgraded = make_pupil()
    upgraded.teach("birds")
    assert upgraded.model.plugins["mfcc"] == recipe.plugins["mfcc"]
    assert best(upgraded.model, "rain") == "rain"


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_EXAMPLES", "MAX_LABELS"])
def test_a_full_store_refuses_and_evicts_nothing(pupil, monkeypatch, limit):
    pupil.teach("rain")
    used = pupil("examples")["used_bytes"]
    monkeypatch.setattr(store, limit, 2 * used if limit == "MAX_BYTES" else 1)
    with pytest.raises(EdgedError, match="Nothing was removed"):
        pupil("teach", label="birds", seconds=22)
    assert pupil.seconds() == {"rain": 20}
    pupil("forget", label="rain")
    assert "Kept 22 s" in pupil.teach("birds", 22)


def test_a_full_disk_is_reported_and_loses_no_older_example(pupil, make_pupil, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    pupil.teach("rain")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "No space left" in pupil.teach("birds")
        with pytest.raises(EdgedError, match="No space left"):
            pupil("forget", label="rain")
    assert make_pupil().seconds() == {"rain": 20}


@pytest.mark.parametrize(
    ("index", "words"), [('{"format": 2}', "Upgrade edged"), ("{", "damaged"), (None, "No such")]
)
def test_a_store_that_cannot_be_read_is_left_alone(pupil, make_pupil, index, words):
    pupil.teach("rain")
    path = pupil.state_dir / "taught/index.json"
    path.write_text(index) if index else path.unlink()
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    restarted = make_pupil()
    with pytest.raises(EdgedError, match=words):
        restarted("teach", label="birds")
    assert restarted.model is restarted.configured
    assert not restarted.teacher.status()["ok"]
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_the_log_keeps_every_outcome_of_an_ordinary_sitting(pupil, caplog):
    caplog.set_level("INFO", "edged")
    caplog.handler.addFilter(limit := RateLimit())
    for _ in range(6):
        pupil.teach("rain", 2)
    caplog.handler.removeFilter(limit)
    assert caplog.text.count("Kept 2 s") == 6
