"""Renaming, forgetting and undoing."""

import pytest

from edged.errors import EdgedError


def test_rename_and_forget_retrain_and_report_lost_labels(pupil):
    for scene in ("rain", "birds", "machine"):
        pupil.teach(scene)
    odd = "../é/<b>#+ 雨"
    pupil("rename", label="rain", to=odd)
    assert 'automations: "rain"' in pupil.settle()
    assert odd in pupil.model.info.labels
    pupil("forget", example=3)
    assert 'automations: "machine"' in pupil.settle()
    assert len(list(pupil.state_dir.glob("*/*.onnx"))) == 1
    assert "Now using the model starter" in pupil("forget", label="birds")["message"]
    assert [path.name for path in pupil.state_dir.glob("*/example-*")] == ["example-1.msgpack"]
    assert not list(pupil.state_dir.glob("*/*.onnx"))


def test_twins_of_a_label_are_that_label(pupil):
    for label in ("my office", "My Office", "my  office.", "my_office", "my\u200b office"):
        pupil.teach("rain", 2, label=label)
    pupil.teach("birds", 2)
    assert 'Merged example 6 of "birds" into "my office"' in str(
        pupil("rename", label="Birds", to="MY OFFICE")
    )
    pupil("rename", label="my office", to="My office")
    assert pupil.seconds() == {"My office": 12}


def test_undo_takes_back_a_lesson_for_good_and_deletes_nothing(pupil, make_pupil):
    with pytest.raises(EdgedError, match="nothing to undo"):
        pupil("undo")
    for scene in ("rain", "birds", "machine"):
        pupil.teach(scene)
    restarted = make_pupil()
    assert restarted("examples")["undo"]["text"] == 'Undo the lesson on "machine"'
    assert 'automations: "machine"' in restarted("undo")["message"]
    assert restarted.model.name == "taught-1"
    restarted("undo")
    assert restarted.model.name == "taught-2"
    restarted("undo"), restarted("rename", label="rain", to="wet"), restarted.settle()
    assert restarted.model.info.labels == ("birds", "wet")
    assert [e["label"] for e in restarted("examples")["set_aside"]] == ["machine"]
    restarted("restore", example=3), restarted.settle()
    assert restarted.model.info.labels == ("birds", "machine", "wet")


def test_what_was_forgotten_never_comes_back(pupil, make_pupil):
    for scene in ("rain", "birds", "machine"):
        pupil.teach(scene)
    pupil("forget", label="rain"), pupil.settle()
    with pytest.raises(EdgedError, match="cannot come back"):
        pupil("undo")
    [model] = pupil.state_dir.glob("taught/*.onnx")
    model.write_bytes(b"junk")
    restarted = make_pupil()
    assert "rain" not in restarted.model.info.labels
    restarted.settle()
    assert restarted.model.info.labels == ("birds", "machine")


def test_a_merge_can_be_confirmed_first_and_undone(pupil):
    pupil.teach("rain", 4), pupil.teach("birds", 6)
    assert "Merge example 1" in pupil("rename", label="rain", to="Birds", merge=False)["confirm"]
    assert pupil.seconds() == {"birds": 6, "rain": 4}
    pupil("rename", label="rain", to="birds")
    assert pupil.seconds() == {"birds": 10}
    pupil("undo")
    assert pupil.seconds() == {"birds": 6, "rain": 4}
    assert "confirm" not in pupil("rename", label="rain", to="wet", merge=False)


@pytest.mark.parametrize("taught_before", [0, 4])
def test_a_lesson_follows_its_label_through_a_rename(pupil, taught_before):
    if taught_before:
        pupil.teach("rain", taught_before)
    pupil("teach", label="rain", seconds=8), pupil.hear("rain", 4)
    pupil("rename", label="rain", to="wet"), pupil.hear("rain", 4)
    assert pupil.seconds() == {"wet": 8 + taught_before}


@pytest.mark.parametrize("taught_before", [0, 4])
def test_undo_takes_a_running_lesson_back_out_of_a_merge(pupil, taught_before):
    if taught_before:
        pupil.teach("rain", taught_before)
    pupil.teach("birds", 4)
    pupil("teach", label="rain", seconds=8), pupil.hear("rain", 4)
    pupil("rename", label="rain", to="birds")
    for label in ("rain", "birds", "rain"):
        pupil("undo")
        assert pupil("examples")["lesson"]["label"] == label
    pupil.hear("rain", 4)
    assert pupil.seconds() == {"birds": 4, "rain": 8 + taught_before}


def test_a_double_tap_acts_once_and_is_no_failure(pupil, monkeypatch):
    monkeypatch.setattr("edged.teach.school.DOUBLE_TAP_SECONDS", 1000)

    def twice(command, **arguments):
        first, second = pupil(command, **arguments), pupil(command, **arguments)
        assert first["ok"] == second["ok"] == (command != "cancel")

    twice("teach", label="birds"), twice("cancel"), pupil.hear("rain", 10)
    twice("correct", label="rain"), twice("rename", label="rain", to="wet")
    twice("undo", action=pupil("examples")["undo"]["action"])
    assert pupil.seconds() == {"rain": 10}
    twice("forget", label="rain")
    assert pupil.seconds() == {}


def test_a_configured_model_stays_until_the_user_adopts(make_pupil, quick_training, scene_model):
    pupil = make_pupil(scene_model)
    pupil.teach("rain")
    assert "until you adopt" in pupil.teach("birds")
    assert pupil.model.name == "scenes"
    assert "gone" in pupil("adopt")["message"]
    pupil("undo")
    assert pupil.model.name == "scenes"
    pupil("adopt"), pupil.teach("machine")
    assert make_pupil(scene_model).model.name == "taught-2"
    assert "`" not in pupil.teacher.status.message
