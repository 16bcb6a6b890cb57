"""Whatever befalls the store's files, no example is lost."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import msgspec
import pytest

from edged.errors import EdgedError
from edged.model.file import Model
from edged.model.taught import TaughtModels
from edged.teach.store import Features, Store
from tests.rigs.broker import wait_until

RELEASED = Path(__file__).parents[1] / "released/taught-format-1"
RELEASED_LABELS = ["rain", "Wäsche", "birds"]
ID = rb'"id": (.)'


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "taught")


def labels(folder):
    return [example.label for example in Store(folder).index.active()]


def assert_features_are_the_released_ones(folder):
    store = Store(folder)
    assert len(store.index.examples) == 3
    for example in store.index.examples:
        pinned = (RELEASED / f"example-{example.id}.msgpack").read_bytes()
        assert store.features(example) == msgspec.msgpack.decode(pinned, type=Features)


def flips(content):
    for position in range(len(content)):
        flipped = bytearray(content)
        flipped[position] ^= 1 << position % 7
        yield bytes(flipped)


def test_format_1_migrates_whole_and_then_needs_no_index(released, make_pupil, quick_training):
    assert labels(released) == RELEASED_LABELS
    pupil = make_pupil()
    pupil.settle()
    assert pupil.model.info.labels == ("Wäsche", "birds", "rain")
    assert not pupil.model.outdated
    assert all(x["examples"][0]["used"] for x in pupil("examples")["labels"])
    assert (pupil.teacher.problem, pupil.models.problem) == (None, None)
    pupil.teacher.close()
    for path in [*released.glob("*.json"), *released.glob("*.onnx")]:
        path.unlink()
    assert labels(released) == RELEASED_LABELS
    assert str(Store(released).index.examples[0].time) == "2027-01-04 12:59:49+00:00"
    assert_features_are_the_released_ones(released)


def test_format_1_keeps_its_adoption(released, make_pupil, quick_training, scene_model):
    index = json.loads((released / "index.json").read_bytes())
    index["choice"]["replaces"] = str(scene_model)
    (released / "index.json").write_text(json.dumps(index))
    make_pupil(scene_model).settle()
    assert make_pupil(scene_model).models.current.origin == "taught"


def test_a_model_of_an_older_trainer_is_trained_again(pupil, make_pupil, monkeypatch):
    pupil.teach("rain"), pupil.teach("birds")
    restarted = make_pupil()
    assert (restarted.teacher.status.state, restarted.model.name) == ("idle", "taught-1")
    monkeypatch.setattr(Model, "outdated", property(lambda model: model.name == "taught-1"))
    upgraded = make_pupil()
    upgraded.settle()
    assert upgraded.model.name == "taught-2"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace('"examples"', '"exampler"'),
        lambda text: text.replace('"id": 1', '"id": 3'),
        lambda text: text[:200],
        lambda text: "\0" * len(text),
        lambda text: json.dumps(json.loads(text) | {"examples": json.loads(text)["examples"][:1]}),
    ],
)
def test_format_1_is_recovered_if_damaged_before_it_migrates(
    released, make_pupil, quick_training, damage
):
    index = released / "index.json"
    index.write_text(damage(index.read_text("utf-8")), "utf-8")
    pupil = make_pupil()
    pupil.settle()
    assert "rebuilt" in pupil.notices()
    assert labels(released) == RELEASED_LABELS
    assert_features_are_the_released_ones(released)


def test_examples_that_nothing_can_label_wait_for_the_user(released, make_pupil, quick_training):
    for path in [released / "index.json", *released.glob("*.onnx")]:
        path.unlink()
    make_pupil()
    pupil = make_pupil()
    assert "label was lost with the index: examples 1, 2, 3" in pupil.teacher.problem
    for number, label in enumerate(RELEASED_LABELS, 1):
        pupil("rename", example=number, to=label)
    pupil.settle()
    assert (pupil.teacher.problem, len(pupil.model.info.labels)) == (None, 3)
    assert_features_are_the_released_ones(released)


def test_a_flipped_bit_in_format_1_costs_one_label_at_most_even_without_a_model(released):
    for model in released.glob("*.onnx"):
        model.unlink()
    path, whole = released / "index.json", 0
    damaged = [content for content in flips(path.read_bytes()) if b'"format": 1' in content]
    for content in damaged:
        path.write_bytes(content)
        examples = Store(released).index.examples
        assert [example.seconds for example in examples] == [20, 20, 20]
        right = sum(e.label == label for e, label in zip(examples, RELEASED_LABELS, strict=True))
        assert right >= (2 if content.count(b'"id": ') == len({*re.findall(ID, content)}) else 1)
        whole += right == 3
    assert whole > 0.8 * len(damaged)


def test_no_flipped_bit_in_the_index_changes_an_example(released):
    store = Store(released)
    store.catch_up()
    path = released / "index.json"
    for content in flips(path.read_bytes()):
        path.write_bytes(content)
        if b'"format": 2' in content:
            assert Store(released).index.examples == store.index.examples


def test_an_older_index_neither_loses_nor_revives_anything(pupil, make_pupil):
    pupil.teach("rain", 4), pupil.teach("traffic", 4)
    path = pupil.state_dir / "taught/index.json"
    older = path.read_bytes()
    pupil.teach("birds", 4), pupil("rename", label="rain", to="wet"), pupil("forget", example=2)
    path.write_bytes(older)
    restarted = make_pupil()
    assert restarted.seconds() == {"birds": 4, "wet": 4}
    assert "as example 4" in restarted.teach("machine", 4)


def test_a_damaged_example_is_kept_reported_and_can_be_restored(pupil, make_pupil):
    pupil.teach("rain"), pupil.teach("birds")
    path = pupil.state_dir / "taught/example-1.msgpack"
    whole = path.read_bytes()
    path.write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    restarted = make_pupil()
    assert "Damaged, and left out of training: example 1" in restarted.teacher.problem
    assert restarted.model.name == "taught-1"
    path.write_bytes(whole)
    restored = make_pupil()
    assert (restored.seconds(), restored.teacher.problem) == ({"birds": 20, "rain": 20}, None)


def test_a_newer_store_is_left_alone(released, make_pupil):
    (released / "index.json").write_text('{"format": 3}')
    before = {file: file.read_bytes() for file in released.iterdir()}
    pupil = make_pupil()
    with pytest.raises(EdgedError, match="Upgrade edged"):
        pupil("teach", label="birds")
    assert "Upgrade edged" in pupil.teacher.problem
    assert {file: file.read_bytes() for file in released.iterdir()} == before


def fill_the_disk(patch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    patch.setattr("os.fsync", full)
    patch.setattr("shutil.disk_usage", lambda _: shutil._ntuple_diskusage(1, 1, 0))


def test_a_full_disk_refuses_a_lesson_at_once_and_lets_forget_work(pupil, make_pupil, monkeypatch):
    pupil.teach("rain"), pupil.teach("birds")
    with monkeypatch.context() as patch:
        fill_the_disk(patch)
        with pytest.raises(EdgedError, match="disk is full"):
            pupil("teach", label="machine")
        with pytest.raises(EdgedError, match="Nothing was changed"):
            pupil("rename", label="birds", to="garden")
        assert pupil("forget", label="rain")["ok"]
        assert pupil.model.name == "starter"
    restarted = make_pupil()
    assert restarted.seconds() == {"birds": 20}
    assert (restarted.model.name, restarted.models.problem) == ("starter", None)


def test_a_lesson_waits_in_memory_if_the_disk_fills_meanwhile(pupil, monkeypatch):
    monkeypatch.setattr("edged.teach.classroom.RETRY_SECONDS", 0.01)
    pupil("teach", label="rain", seconds=10)
    with monkeypatch.context() as patch:
        fill_the_disk(patch)
        pupil.hear("rain", 10)
        assert "No space left" in pupil.settle()
        assert "waits in memory" in pupil.teacher.problem
    wait_until(lambda: pupil.teacher.problem is None)
    assert pupil.seconds() == {"rain": 10}


def test_the_store_is_private_and_far_too_small_to_hold_audio(pupil):
    pupil.teach("rain", 60)
    folder = pupil.state_dir / "taught"
    assert folder.stat().st_mode & 0o077 == 0
    assert sum(path.stat().st_size for path in folder.iterdir()) < 60 * 2000


def test_exported_files_are_a_store(pupil, tmp_path_factory):
    pupil.teach("rain", 6), pupil.teach("birds", 4), pupil.teach("machine", 2), pupil("undo")
    folder = tmp_path_factory.mktemp("collected")
    for file in pupil("export")["files"]:
        offsets = range(0, file["bytes"], 1000)
        parts = [pupil("export", name=file["name"], offset=at, length=1000) for at in offsets]
        (folder / file["name"]).write_bytes(b"".join(b64decode(part["data"]) for part in parts))
    assert Store(folder).index.seconds() == {"birds": 4, "rain": 6}


def test_a_kill_at_any_step_leaves_a_working_model_and_every_example(released, scene_model):
    script = Path(__file__).with_name("crash.py")
    subprocess.run([sys.executable, script, released, scene_model], check=True)
    seen = set()
    for folder in released.parent.glob("taught-*"):
        store = Store(folder)
        assert all(len(store.features(e).windows()) == 10 for e in store.index.examples)
        seen.add((" ".join(labels(folder)), TaughtModels(folder).model.name))
    assert seen == {
        ("rain Wäsche birds", "taught-2"),
        ("rain Wäsche birds rain", "taught-2"),
        ("wet Wäsche birds wet", "taught-2"),
        ("wet Wäsche birds wet", "taught-3"),
    }
