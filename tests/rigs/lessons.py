"""Teaching: a teacher without a daemon, and a lesson's audio for a real one."""

import threading
import time

import pytest

from edged.demo.scenes import generate
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.model.store import ModelStore
from edged.teach import coach
from edged.teach.settings import UnnamedSettings
from edged.teach.teacher import Teacher
from tests.rigs.broker import wait_until

RATE = 16000


class Pupil:
    """Drives a `Teacher` as a station does. `plugins` are those that the station runs."""

    def __init__(self, state_dir, model="starter", numerics="float32", unnamed=None):
        self.state_dir, self.takes, self.now = state_dir, 0, time.time()
        self.models = ModelStore(state_dir)
        self.models.configure(str(model), None, numerics)
        self.teacher = Teacher(state_dir, self.models)
        self.teacher.configure(numerics, unnamed or UnnamedSettings())
        self.plugins, self._pipeline = load_recipe("default", numerics).plugins, None

    def __call__(self, command, **arguments):
        return self.teacher.commands[command](arguments)

    def feed(self, pcm, rate=RATE, verdict=None):
        self._pipeline = self._pipeline or Pipeline(self.plugins, rate, pcm.shape[1])
        for step in self._pipeline.steps(pcm):
            self.now += len(step.pcm) / rate
            self.teacher.hear(step, self.plugins, verdict, self.now, wait=True)

    def hear(self, scene, seconds, verdict=None):
        self.takes += 1
        self.feed(generate(scene, seconds, seed=self.takes, rate=RATE), verdict=verdict)

    def gap(self, dropped_seconds=0.0):
        self._pipeline = None
        self.teacher.gap(dropped_seconds)

    def teach(self, scene, seconds=20, label=None):
        self("teach", label=label or scene, seconds=seconds)
        self.hear(scene, seconds)
        return self.settle()

    def settle(self):
        """The last outcome, once no lesson or training is running."""
        self("examples")  # which waits its turn behind the audio
        wait_until(lambda: self.teacher.status.state == "idle", 120, lambda: self.teacher.status)
        return self.teacher.status.message

    def seconds(self):
        return {label["label"]: label["seconds"] for label in self("examples")["labels"]}

    def notices(self):
        return " ".join(notice["text"] for notice in self("examples")["notices"])

    @property
    def model(self):
        return self.models.current.model


class TrainingInThisProcess:
    """The trainer's own work, without the seconds that its imports take."""

    def __init__(self, store, done):
        from edged.train import taught
        from edged.train.fit import fit

        clips, recipe = taught.load(store, load_recipe())
        threading.Thread(target=lambda: done(self, fit(clips, recipe))).start()

    def kill(self):
        pass


@pytest.fixture
def quick_training(monkeypatch):
    monkeypatch.setattr(coach, "Training", TrainingInThisProcess)


@pytest.fixture
def make_pupil(tmp_path):
    """Each call is a new start on the same state folder."""
    started = []

    def start(*args, **options):
        if started:
            started[-1].teacher.close()
        started.append(Pupil(tmp_path, *args, **options))
        return started[-1]

    yield start
    if started:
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
