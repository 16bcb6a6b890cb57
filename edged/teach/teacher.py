"""Teaching in the running daemon: the one implementation behind the CLI, the page and MQTT."""

import contextlib
import logging
import math
import threading
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

from edged.base.labels import clean_label
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError, UsageError, did_you_mean
from edged.features import registry
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.teach import commands, store
from edged.teach.lesson import Lesson
from edged.teach.models import STARTER, TaughtModels, describe_accuracy, known_features
from edged.teach.recent import Recent
from edged.teach.store import READY_SECONDS, Example, Store
from edged.teach.training import NoTrainer, Training

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 20.0
"""How long a lesson waits for its first audio."""


class Notice(msgspec.Struct, frozen=True):
    """An outcome, for the user."""

    number: int
    text: str
    ok: bool


class Teacher:
    """Safe on any thread. `on_change` is called when `status` or `choose` has news."""

    def __init__(self, state_dir: Path, on_change: Callable[[], object] = lambda: None) -> None:
        self.commands = {name: partial(self._command, name) for name in commands.COMMANDS}
        self._folder, self._on_change = state_dir / store.FOLDER, on_change
        self._lock = threading.RLock()
        self._numerics: Numerics = "float32"
        self._recent = Recent()
        self._lesson: Lesson | None = None
        self._patience: threading.Timer | None = None
        self._training: Training | None = None
        self._notices = deque([Notice(0, "", True)], maxlen=10)
        self._models: TaughtModels | None = None

    def configure(self, model: str | None, numerics: Numerics) -> None:
        """Take the config's model. The first call opens the store and resumes any training."""
        with self._lock, self._reporting():
            self._numerics = numerics
            opened = self._models is not None
            self._models = self._models or TaughtModels(self._store)
            self._models.configured = model or STARTER
            if not opened:
                with contextlib.suppress(OSError):
                    self._store.sweep()
                try:
                    self._models.open()
                except EdgedError as error:
                    self._tell(str(error), ok=False)
                    self._train(commands.Nothing(), self._models)
                else:
                    self._train_if_due()

    def choose(
        self, configured: Model, features: Sequence[str] | None
    ) -> tuple[Model, Sequence[str] | None]:
        """The model to run now, and those of `features` that it knows."""
        with self._lock:
            if self._models:
                self._models.configured_labels = configured.info.labels
            model = (self._models and self._models.in_use) or configured
            return model, known_features(model, features)

    def feed(self, pcm: Array, rate: int, ended: float = math.inf) -> None:
        """Take live PCM, shaped (samples, channels), that `ended` at this monotonic time."""
        with self._lock:
            self._recent.add(pcm, rate)
            if lesson := self._lesson:
                try:
                    lesson.feed(pcm, rate, ended)
                except EdgedError as error:
                    lesson.fault = str(error)
                if lesson.over:
                    self._end_lesson()

    def gap(self, dropped_seconds: float = 0.0) -> None:
        """The next audio will not follow on from the last. A lesson outlasts only a drop."""
        with self._lock:
            self._recent.clear()
            if self._lesson and self._lesson.heard:
                if dropped_seconds:
                    self._lesson.skip(dropped_seconds)
                else:
                    self._end_lesson("the input broke off")

    def status(self) -> dict[str, Any]:
        with self._lock:
            model = self._models and self._models.in_use
            accuracy = model.info.accuracy if model else None
            return {
                "state": "listening" if self._lesson else "training" if self._training else "idle",
                "message": self._notices[-1].text,
                "ok": self._notices[-1].ok,
                "labels": list(self._store.index.seconds()) if self._models else [],
                "accuracy": accuracy and round(accuracy.value, 3),
                "optimistic": accuracy and accuracy.optimistic,
            }

    @property
    def problem(self) -> str | None:
        """Why the store, and so the taught model, cannot be used."""
        return None if self._models else self._notices[-1].text

    def close(self) -> None:
        with self._lock:
            self._end_lesson("the daemon stopped")
            self._stop_training()

    @cached_property
    def _store(self) -> Store:
        return Store(self._folder)

    @property
    def _taught(self) -> TaughtModels:
        if self._models is None:
            raise EdgedError(f"{self.problem} Then reload or restart the daemon.")
        return self._models

    def _command(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run the method `_<name>`. The reply's `notice` lets a caller follow what comes of it."""
        request = commands.parse(name, arguments)
        with self._lock:
            before = self._notices[-1].number
            try:
                reply = getattr(self, f"_{name}")(request, self._taught)
            except OSError as error:
                raise EdgedError(_describe(error)) from error
            news = [notice for notice in self._notices if notice.number > before]
            return reply or {
                "message": " ".join(notice.text for notice in news),
                "ok": all(notice.ok for notice in news),
                "notice": news[-1].number,
            }

    def _teach(self, request: commands.Teach, _: TaughtModels) -> None:
        lesson = self._lesson = self._new_lesson(request.label, request.seconds)
        if self._patience:
            self._patience.cancel()
        self._patience = threading.Timer(PATIENCE_SECONDS, self._give_up_if_deaf, [lesson])
        self._patience.daemon = True
        self._patience.start()
        self._tell(f'Listening to "{lesson.label}" for {lesson.seconds} s.')

    def _correct(self, request: commands.Correct, _: TaughtModels) -> None:
        lesson = self._new_lesson(request.label, self._recent.seconds)
        if not lesson.seconds:
            raise EdgedError(
                "there is nothing to correct: no audio has come since the last lesson or break "
                "in the input. To relabel a lesson, rename its example."
            )
        for pcm in self._recent.last(lesson.seconds):
            lesson.feed(pcm, self._recent.rate)
        self._keep(lesson)

    def _cancel(self, _: commands.Nothing, __: TaughtModels) -> None:
        if self._lesson is None:
            raise EdgedError("there is no lesson to cancel.")
        label, self._lesson = self._lesson.label, None
        self._tell(f'Cancelled: nothing was kept of this lesson on "{label}".', ok=False)

    def _examples(self, _: commands.Nothing, models: TaughtModels) -> dict[str, Any]:
        lesson, model = self._lesson, models.latest
        reply: dict[str, Any] = msgspec.to_builtins(
            {
                **list_examples(self._store),
                "lesson": lesson
                and {"label": lesson.label, "seconds": lesson.seconds, "heard": lesson.heard},
                "level_dbfs": self._recent.level_dbfs(),
                "training": self._training is not None,
                "untrained": self._is_due(),
                "notices": list(self._notices),
                "can_undo": models.can_undo,
                "model": model
                and {
                    "name": model.name,
                    "labels": model.info.labels,
                    "in_use": models.in_use is not None,
                    "accuracy": model.info.accuracy,
                    "summary": describe_accuracy(model),
                },
            }
        )
        return reply

    def _rename(self, request: commands.Rename, _: TaughtModels) -> None:
        label, chosen = clean_label(request.to), self._select(request)
        examples = [
            msgspec.structs.replace(example, label=label) if example in chosen else example
            for example in self._store.index.examples
        ]
        self._store.update(examples=tuple(examples))
        self._after_change(f'Renamed {_count(chosen)} to "{label}".')

    def _forget(self, request: commands.Selection, _: TaughtModels) -> None:
        chosen = self._select(request)
        self._store.update(examples=tuple(e for e in self._store.index.examples if e not in chosen))
        self._after_change(f"Forgot {_count(chosen)}.")

    def _undo(self, _: commands.Nothing, models: TaughtModels) -> None:
        if self._training:
            raise EdgedError("a model is being trained. Undo once it is in use.")
        self._tell(models.undo())

    def _adopt(self, _: commands.Nothing, models: TaughtModels) -> None:
        self._tell(models.adopt())

    def _train(self, _: commands.Nothing, __: TaughtModels) -> None:
        if not self._store.index.ready():
            raise EdgedError(f"training needs two labels with {READY_SECONDS} s each.")
        self._start_training()

    def _select(self, request: commands.Selection) -> list[Example]:
        index = self._store.index
        label = unicodedata.normalize("NFC", request.label or "").strip()
        if chosen := [e for e in index.examples if e.id == request.example or e.label == label]:
            return chosen
        what = f'label "{label[:100]}"' if request.example is None else f"example {request.example}"
        hint = did_you_mean(label[:100], index.seconds())
        raise UsageError(f"no {what} has been taught.{hint} `edged examples` lists them.")

    def _new_lesson(self, label: str, seconds: float) -> Lesson:
        """With the default recipe's plugins, as the older examples have them after an upgrade."""
        label = clean_label(label)
        if self._lesson:
            raise EdgedError(
                f'a lesson on "{self._lesson.label}" is running. Wait for it, or cancel it '
                "(`edged examples cancel`)."
            )
        recipe = load_recipe()
        plugins, window_seconds = dict(recipe.plugins), recipe.window_seconds
        for example in self._store.index.examples[:1]:
            oldest = self._store.features(example)
            plugins |= {name: registry.restore(record) for name, record in oldest.plugins.items()}
            window_seconds = oldest.window_seconds
        lesson = Lesson(label, seconds, plugins, window_seconds, self._numerics)
        self._store.check_room(label, lesson.expected_bytes())
        return lesson

    def _give_up_if_deaf(self, lesson: Lesson) -> None:
        with self._lock:
            if self._lesson is lesson and not lesson.heard:
                self._end_lesson("no audio came (`edged status` says why)")

    def _end_lesson(self, fault: str | None = None) -> None:
        lesson, self._lesson = self._lesson, None
        if lesson:
            lesson.fault = lesson.fault or fault
            with self._reporting():
                self._keep(lesson)

    def _keep(self, lesson: Lesson) -> None:
        features = lesson.features()
        if features is None:
            why = lesson.fault or "its audio was dropped (`edged status` says why)"
            raise EdgedError(f'Nothing was kept of "{lesson.label}": {why}.')
        example = self._store.add(lesson.label, features)
        self._recent.clear()  # or a correction could put the same audio under a second label
        text = f'Kept {example.seconds:g} s of "{example.label}" as example {example.id}.'
        if lesson.fault:
            text = f"The lesson ended early: {lesson.fault}. {text}"
        self._after_change(text, ok=lesson.fault is None)

    def _after_change(self, text: str, *, ok: bool = True) -> None:
        """Tell of a change to the examples and of what is still missing, then act on it."""
        index = self._store.index
        for label, seconds in index.seconds().items():
            if seconds < READY_SECONDS:
                text += f' "{label}" needs {READY_SECONDS - seconds:g} s more.'
        if not index.ready():
            text += f" Training starts once two labels have {READY_SECONDS} s each."
        self._tell(text, ok=ok)
        with self._reporting():
            self._train_if_due()

    def _is_due(self) -> bool:
        return self._store.index.fingerprint() != self._store.index.trained

    def _train_if_due(self) -> None:
        self._stop_training()
        if self._is_due() and self._store.index.ready():
            try:
                self._start_training()
            except NoTrainer as error:
                self._tell(f"The examples are ready, but {error}")
        elif self._is_due():
            self._tell(f"Too little is left to train on. {self._taught.retire()}")

    def _start_training(self) -> None:
        self._stop_training()
        done = partial(self._finish_training, self._store.index.fingerprint())
        self._training = Training(self._folder, done)
        self._tell("Training a new model.")

    def _stop_training(self) -> None:
        training, self._training = self._training, None
        if training:
            training.kill()

    def _finish_training(self, fingerprint: str, run: Training, result: bytes | EdgedError) -> None:
        with self._lock:
            if run is not self._training:
                return
            self._training = None
            with self._reporting(
                "Training failed, so the model stays as it was (`edged examples train` tries "
                "again): "
            ):
                if isinstance(result, EdgedError):
                    raise result
                self._tell(self._taught.install(result, fingerprint))

    @contextlib.contextmanager
    def _reporting(self, prefix: str = "") -> Iterator[None]:
        """For work that nobody waits on: its errors become notices, and the daemon goes on."""
        try:
            yield
        except (EdgedError, OSError) as error:
            self._tell(prefix + _describe(error), ok=False)

    def _tell(self, text: str, *, ok: bool = True) -> None:
        self._notices.append(Notice(self._notices[-1].number + 1, text, ok))
        # The log's limit is per calling line, so each kind of notice gets an allowance of its own.
        log.log(logging.INFO if ok else logging.WARNING, "%s", text, stacklevel=2)
        self._on_change()


def list_examples(taught: Store) -> dict[str, Any]:
    """What a store holds, by label."""
    index = taught.index
    labels = [
        {
            "label": label,
            "seconds": seconds,
            "missing_seconds": max(READY_SECONDS - seconds, 0),
            "examples": [example for example in index.examples if example.label == label],
        }
        for label, seconds in index.seconds().items()
    ]
    return {"labels": labels, "used_bytes": taught.used_bytes(), "max_bytes": store.MAX_BYTES}


def _count(examples: Sequence[Example]) -> str:
    first = examples[0]
    which = f"example {first.id}" if len(examples) == 1 else f"{len(examples)} examples"
    return f'{which} of "{first.label}"'


def _describe(error: EdgedError | OSError) -> str:
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
