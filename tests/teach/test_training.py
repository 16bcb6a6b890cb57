"""The trainer's process, with scripts in its place that fail in each way."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from edged.errors import EdgedError
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.teach import coach, training
from edged.train import taught
from tests.rigs.broker import wait_until

HOG = 'import time; held = b"x" * (150 << 20); time.sleep(100)'


@pytest.fixture
def script(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("bin") / "edged-train"
    path.touch(0o700)
    monkeypatch.setattr(training, "_program", lambda: str(path))
    return lambda text: path.write_text(f"#!/bin/sh\n{text}\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("echo first >&2; echo the cause >&2; exit 1", "the cause"),
        ("kill -9 $$", "killed by signal 9"),
        ("sleep 100", "stopped after"),
        ('echo junk > "$4"', "no new model: it is damaged"),
        ("echo 'Bad. Try `edged-train fit`.' >&2; exit 1", "no new model: Bad."),
        (f"exec {sys.executable} -c '{HOG}'", "more than its 100 MB"),
        ("true", "No such file"),
    ],
)
def test_a_failed_trainer_changes_nothing(
    make_pupil, script, scene_model, monkeypatch, text, words
):
    script(text)
    pupil = make_pupil()
    with monkeypatch.context() as patch:
        patch.setattr(training, "TIMEOUT_SECONDS", 0.2 if text == "sleep 100" else 60)
        patch.setattr(training, "MAX_RESIDENT_BYTES", 100 << 20)
        pupil.teach("rain")
        assert words in pupil.teach("birds")
    assert pupil.model.name == "starter"
    assert not list(pupil.state_dir.glob("taught/*.onnx"))
    assert "`" not in pupil.notices()
    script(f'cp "{scene_model}" "$4"')
    pupil("train"), pupil.settle()
    assert pupil.model.name == "taught-1"


def test_the_trainer_yields_and_gives_way_to_newer_examples(
    make_pupil, script, tmp_path, monkeypatch
):
    monkeypatch.setenv("EDGED_MQTT__PASSWORD", "secret")
    pids = tmp_path / "pids"
    pids.touch()
    script(f'echo $$ >> "{pids}"; sleep 100')
    pupil = make_pupil()
    pupil.teach("rain")
    pupil("teach", label="birds", seconds=20), pupil.hear("birds", 20)
    first = Path("/proc", wait_until(pids.read_text).strip())
    ours = os.getpriority(os.PRIO_PROCESS, 0)
    assert os.getpriority(os.PRIO_PROCESS, int(first.name)) == min(ours + 10, 19)
    assert (first / "oom_score_adj").read_text() == "1000\n"
    assert b"secret" not in (first / "environ").read_bytes()
    assert "unlimited" not in re.search("Max data size.*", (first / "limits").read_text())[0]
    pupil("rename", example=1, to="wet")
    wait_until(lambda: not first.exists() and len(pids.read_text().split()) == 2)
    pupil.teacher.close()
    wait_until(lambda: not Path("/proc", pids.read_text().split()[1]).exists())


def test_without_the_trainer_a_copy_of_the_store_trains_elsewhere(
    make_pupil, tmp_path, monkeypatch
):
    pupil = make_pupil()
    pupil.teach("rain"), pupil.teach("machine", 4)
    with pytest.raises(EdgedError, match="two labels with 20 s"):
        taught.load(tmp_path, load_recipe())
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "sklearn", None)
        assert "no trainer" in pupil.teach("birds")
    assert "edged-train fit taught --out" in pupil("examples")["notices"][-1]["hint"]
    assert pupil.teacher.status.ok
    copy, out = shutil.copytree(tmp_path / "taught", tmp_path / "laptop"), tmp_path / "home.onnx"
    command = [sys.executable, "-m", "edged.train", "fit", copy, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert '"machine" is left out' in done.stderr
    assert Model.load(out).info.labels == ("birds", "rain")
    with pytest.raises(EdgedError, match="hold no audio"):
        taught.load(copy, load_recipe("mfcc-gmm"))


def test_the_trainer_dies_with_a_killed_daemon(script, tmp_path):
    pids = tmp_path / "pids"
    pids.touch()
    script(f'echo $$ >> "{pids}"; exec sleep 1000')
    code = (
        "import pathlib, sys; from edged.teach import training;"
        f"training._program = lambda: {training._program()!r};"
        "training.Training(pathlib.Path('.'), print); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as daemon:
        trainer = psutil.Process(int(wait_until(pids.read_text)))
        daemon.kill()

    def is_dead():
        try:
            return trainer.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_dead)


def test_a_forgotten_label_goes_even_if_no_new_model_can_be_made(pupil, monkeypatch):
    for scene in ("rain", "birds", "machine"):
        pupil.teach(scene)

    def fail(_, done):
        run = SimpleNamespace(kill=lambda: None)
        done(run, EdgedError("no luck."))
        return run

    monkeypatch.setattr(coach, "Training", fail)
    pupil("forget", label="rain"), pupil.settle()
    assert pupil.model.name == "starter"
    assert not list(pupil.state_dir.glob("taught/*.onnx"))
