import dataclasses
import threading

import numpy as np
import pytest

from edged.analysers.scene.decision import judge_recording
from edged.base.logs import RateLimit
from edged.demo.scenes import generate
from edged.errors import EdgedError, UsageError
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.teach import classroom, school, store, teacher
from tests.rigs.broker import wait_until
from tests.rigs.lessons import RATE


def best(model, scene, features=None):
    windows = model.pipeline(RATE, 1, features).run([generate(scene, 10, seed=100, rate=RATE)])
    return judge_recording(model, windows).best


def test_nothing_is_computed_twice_and_no_store_is_made_until_someone_teaches(pupil, monkeypatch):
    monkeypatch.setattr("edged.teach.moment.Pipeline", None)
    pupil.hear("rain", 40)
    assert pupil.seconds() == {}
    assert list(pupil.state_dir.iterdir()) == []


def test_twenty_seconds_of_two_labels_make_a_model(pupil):
    assert "two labels" in pupil.teach("rain")
    assert '"birds" needs 2 s more' in pupil.teach("birds", 18)
    assert pupil.model.name == "starter"
    message = pupil.teach("birds", 2)
    assert pupil.model.info.labels == ("birds", "rain")
    assert "gone, so check your automations: " in message
    for features in (None, ["mfcc"]):
        found = [best(pupil.model, scene, features) for scene in ("birds", "rain")]
        assert found == ["birds", "rain"]


def test_only_separate_occasions_give_an_accuracy(pupil):
    lessons = [("rain", "wet"), ("rain", "also wet"), ("birds", "birds")]
    for scene, label in lessons:
        pupil.teach(scene, label=label)
    assert "%" not in pupil.notices()
    assert (pupil.teacher.status.accuracy, pupil("examples")["model"]["accuracy"]) == (None, None)
    for scene, label in lessons:
        message = pupil.teach(scene, label=label)
    assert 0 < pupil.teacher.status.accuracy < 1
    assert 'wet" is taken for' in message


def test_a_short_label_waits_without_another_training(pupil):
    pupil.teach("rain"), pupil.teach("birds")
    model = pupil.model
    assert '"machine" needs 10 s more' in pupil.teach("machine", 10)
    assert pupil.model is model
    used = {x["label"]: x["examples"][0]["used"] for x in pupil("examples")["labels"]}
    assert used == {"birds": True, "machine": False, "rain": True}


def test_a_correction_takes_the_last_half_minute_once(pupil):
    pupil.hear("birds", 20), pupil.hear("rain", 30)
    assert "Kept 30 s" in pupil("correct", label="rain")["message"]
    with pytest.raises(EdgedError, match="nothing to correct"):
        pupil("correct", label="other")
    pupil.hear("rain", 30), pupil.gap(), pupil.hear("birds", 22)
    pupil("correct", label="birds"), pupil.settle()
    assert pupil.seconds() == {"birds": 22, "rain": 30}
    assert best(pupil.model, "birds") == "birds"


@pytest.mark.parametrize("station_runs_plugins", [True, False])
def test_a_correction_takes_only_the_sound_since_the_change(pupil, station_runs_plugins):
    if not station_runs_plugins:
        pupil.plugins = {}
    pupil.teach("rain"), pupil.hear("rain", 31), pupil.hear("machine", 13)
    assert "since it last changed" in pupil("correct", label="machine")["message"]
    assert pupil.seconds()["machine"] in (10, 12)
    taught = store.Store(pupil.state_dir / store.FOLDER)
    rain, corrected = (taught.features(e).windows() for e in taught.index.examples)
    machine = Pipeline(load_recipe().plugins, RATE, 1).feed(
        generate("machine", 13, seed=3, rate=RATE)
    )

    def distance(one, other):
        return np.linalg.norm(one.summaries["mfcc"] - other.summaries["mfcc"])

    for window in corrected:
        assert distance(window, machine[-1]) < distance(window, rain[-1]) / 2


def test_a_gap_ends_a_lesson_and_keeps_what_came_before(pupil):
    pupil("teach", label="rain", seconds=60)
    pupil.gap()  # before any audio, so nothing is torn
    pupil.hear("rain", 13), pupil.gap(), pupil.hear("birds", 10)
    assert "ended early: the input broke off. Kept 12 s" in pupil.settle()
    assert not pupil.teacher.status.ok


def test_a_lesson_goes_on_after_an_overrun_and_no_window_spans_it(pupil):
    pupil("teach", label="rain", seconds=30)
    pupil.hear("rain", 4), pupil.gap(dropped_seconds=2), pupil.hear("rain", 40)
    assert pupil.settle().startswith("Kept 28 s")
    taught = store.Store(pupil.state_dir / store.FOLDER)
    windows = taught.features(taught.index.examples[0]).windows()
    assert [(w.end, w.seconds) for w in windows[:4]] == [(2, 2), (4, 4), (6, 2), (8, 4)]


def test_a_lesson_without_sound_says_so(pupil, monkeypatch):
    pupil("teach", label="rain")
    pupil.feed(np.zeros((4 * RATE, 1), np.float32))
    assert "muted" in pupil.settle()
    monkeypatch.setattr(classroom, "PATIENCE_SECONDS", 0.01)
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
    restarted = make_pupil()
    assert restarted.seconds() == {"rain": 24}
    assert "ended early: the daemon stopped. Kept 24 s" in restarted.teacher.status.message
    assert not restarted.teacher.status.ok


def test_a_lesson_lost_to_a_kill_is_told_of_once(pupil, make_pupil, monkeypatch):
    pupil("teach", label="rain", seconds=600), pupil.hear("rain", 4)
    with monkeypatch.context() as patch:
        patch.setattr(school.School, "close", lambda _: None)
        make_pupil()
    assert make_pupil().notices().count('during the lesson on "rain". Nothing of it was kept') == 1


@pytest.mark.parametrize(
    ("command", "arguments", "words"),
    [
        ("teach", {"label": "Silence"}, "reserves"),
        ("teach", {"label": " "}, "1 to 100"),
        ("teach", {"label": "a\nb"}, "control character"),
        ("teach", {"label": "\ud800"}, "control character"),
        ("teach", {"label": "\u200b"}, "visible"),
        ("teach", {"label": "a", "seconds": 122, "sound": True}, "2 to 120"),
        ("teach", {"label": "Loud", "sound": True}, "jump in level"),
        ("restore", {"example": 1}, "was not undone"),
        ("export", {"name": "../index.json"}, "no example file"),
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
    with pytest.raises(UsageError, match=words) as caught:
        pupil(command, **arguments)
    assert "`" not in str(caught.value)
    assert pupil.seconds() == {"rain": 2}
    assert pupil.teacher.status.state == "idle"


def test_examples_outlive_a_change_of_the_default_recipe(pupil, make_pupil, monkeypatch):
    pupil.teach("rain")
    recipe = load_recipe()
    changed = type(recipe.plugins["mfcc"])(coefficients=7)
    assert changed != recipe.plugins["mfcc"]
    newer = dataclasses.replace(recipe, plugins={**recipe.plugins, "mfcc": changed, "new": changed})
    for module in ("edged.teach.moment", "tests.rigs.lessons"):
        monkeypatch.setattr(f"{module}.load_recipe", lambda *_: newer)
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


def test_audio_does_not_wait_for_a_stuck_disk(pupil, monkeypatch):
    pupil("teach", label="rain", seconds=60)
    steps = Pipeline({}, RATE, 1).steps(generate("rain", 60, rate=RATE))
    stuck, free = threading.Event(), threading.Event()
    monkeypatch.setattr("os.fsync", lambda _: (stuck.set(), free.wait()))
    rename = threading.Thread(target=lambda: pupil("rename", label="rain", to="wet"))
    rename.start(), stuck.wait()
    for step in steps[:20]:
        pupil.teacher.hear(step, {}, None, 0.0)
    assert pupil.teacher.status.state == "listening"
    free.set(), rename.join()
    wait_until(lambda: pupil("examples")["lesson"]["heard"] == 2 * teacher.QUEUED_STEPS)
    for step in steps[20:]:
        pupil.teacher.hear(step, {}, None, 0.0, wait=True)
    assert pupil.settle().startswith('Kept 52 s of "wet"')


def test_the_log_keeps_every_outcome_of_an_ordinary_sitting(pupil, caplog):
    caplog.set_level("INFO", "edged")
    caplog.handler.addFilter(limit := RateLimit())
    for _ in range(6):
        pupil.teach("rain", 2)
    caplog.handler.removeFilter(limit)
    assert caplog.text.count("Kept 2 s") == 6
