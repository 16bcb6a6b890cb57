"""Teaching: a teacher without a daemon, and a lesson's audio for a real one."""

import threading

import pytest

from edged.demo.scenes import generate
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.teach import teacher as teacher_module
from edged.teach.teacher import Teacher
from edged.train import taught
from edged.train.fit import fit
from tests.rigs.broker import wait_until

RATE = 16000


class Pupil:
    """Drives a `Teacher` as the daemon does."""

    def __init__(self, state_dir, configured, name="starter", numerics="float32"):
        self.state_dir, self.configured, self.takes = state_dir, configured, 0
        self.teacher = Teacher(state_dir)
        self.teacher.configure(name, numerics)
        self.teacher.choose(configured, None)

    def __call__(self, command, **arguments):
        return self.teacher.commands[command](arguments)

    def hear(self, scene, seconds):
        self.takes += 1
        pcm = generate(scene, seconds, seed=self.takes, rate=RATE)
        for start in range(0, len(pcm), 2 * RATE):
            self.teacher.feed(pcm[start : start + 2 * RATE], RATE)

    def teach(self, scene, seconds=20, label=None):
        self("teach", label=label or scene, seconds=seconds)
        self.hear(scene, seconds)
        return self.settle()

    def settle(self):
        """The last outcome, once no lesson or training is running."""
        wait_until(lambda: self.teacher.status()["state"] == "idle", 120, self.teacher.status)
        return self.teacher.status()["message"]

    def seconds(self):
        return {label["label"]: label["seconds"] for label in self("examples")["labels"]}

    @property
    def model(self):
        return self.teacher.choose(self.configured, None)[0]


class TrainingInThisProcess:
    """The trainer's own work, without the seconds that its imports take."""

    def __init__(self, store, done):
        clips, recipe = taught.load(store, load_recipe())
        threading.Thread(target=lambda: done(self, fit(clips, recipe))).start()

    def kill(self):
        pass


@pytest.fixture
def quick_training(monkeypatch):
    monkeypatch.setattr(teacher_module, "Training", TrainingInThisProcess)


@pytest.fixture
def make_pupil(tmp_path, scene_model):
    """Each call is a new start on the same state folder."""
    started = []

    def start(*args, **options):
        if started:
            started[-1].teacher.close()
        started.append(Pupil(tmp_path, Model.load(scene_model), *args, **options))
        return started[-1]

    yield start
    started[-1].teacher.close()


@pytest.fixture
def pupil(make_pupil, quick_training):
    return make_pupil()


def play_until(daemon, scene, condition, timeout=150):
    """Play `scene` to a running daemon until its status satisfies `condition`."""

    def step():
        daemon.play(scene, 4)
        status = daemon.status()
        return condition(status) and status

    return wait_until(step, timeout, lambda: daemon.stderr)


def give_lesson(daemon, scene, start):
    """Change to `scene`, call `start` to begin a lesson, and play until that has been kept."""
    before = daemon.status()["health"]["teaching"]["labels"]
    daemon.play(scene, 16)  # more than the pipes hold, so nothing older is still on its way
    result = start()
    daemon.wait_for(lambda status: status["health"]["teaching"]["state"] == "listening")
    play_until(daemon, scene, lambda status: status["health"]["teaching"]["labels"] != before)
    return result


def play_until_named(daemon, scene, label):
    """The status once a taught model calls `scene` by `label`."""
    return play_until(daemon, scene, lambda s: s["state"] and s["state"]["scene"] == label)
