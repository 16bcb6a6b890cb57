"""Keep the taught model in step with the examples, and say what each swap changed."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from edged.errors import EdgedError
from edged.model.file import Model
from edged.model.info import Accuracy
from edged.model.store import ModelStore
from edged.model.taught import Adoption, TaughtModels
from edged.teach.notices import Notices, describe, quoted, without_commands
from edged.teach.store import READY_SECONDS, Store
from edged.teach.training import NoTrainer, Training

_CONFUSIONS_TOLD = 3


def fair_accuracy(model: Model | None) -> Accuracy | None:
    """Parts of one lesson are too alike to test each other, so they give no figure."""
    accuracy = model.info.accuracy if model else None
    return None if accuracy is None or accuracy.optimistic else accuracy


def describe_accuracy(model: Model) -> str:
    accuracy = fair_accuracy(model)
    if accuracy is None:
        return "To learn how accurate it is, teach each scene again at another time."
    confusions = [
        f'"{truth}" is taken for "{given}" {share:.0%} of the time'
        for truth, given, share in accuracy.confusions[:_CONFUSIONS_TOLD]
    ]
    return (
        f"Estimated accuracy: {accuracy.value:.0%}, on lessons that were held out. "
        f"{'; '.join(confusions) or 'No scenes were confused'}."
    )


class Coach:
    """`later` runs a function on the teacher's thread."""

    def __init__(
        self,
        store: Store,
        models: ModelStore,
        notices: Notices,
        later: Callable[[Callable[[], None]], object],
    ) -> None:
        self._store, self._models, self._notices, self._later = store, models, notices, later
        self._training: Training | None = None
        self._training_on = ""

    @property
    def training(self) -> bool:
        return self._training is not None

    @property
    def behind(self) -> bool:
        """Whether the examples have changed since the model was made."""
        return self._store.index.fingerprint() != self._models.taught.record.current.fingerprint

    @property
    def used(self) -> tuple[int, ...]:
        """The numbers of the examples that the running model learned from."""
        taught = self._models.current.origin == "taught"
        return (self._models.taught.loaded.examples or ()) if taught else ()

    def start(self) -> None:
        """Resume a training, and replace a model that is damaged or from an older trainer."""
        index = self._store.index
        with self._models.changing() as taught:
            current = taught.record.current
            if current.file and current.examples is None and not self.behind:
                labels = taught.model.info.labels if taught.model else ()
                learned = tuple(e.id for e in index.ready() if e.label in labels)
                taught.record = replace(taught.record, current=replace(current, examples=learned))
        self._store.skip_numbers(current.examples or ())
        if taught.damaged:
            self._notices.tell(f"The taught model {taught.damaged} is damaged.", ok=False)
        # While examples are lost to damage, the model that knew them is the better one.
        if taught.damaged or all(e.state in ("active", "undone") for e in index.examples):
            self.follow()

    def follow(self) -> None:
        """Call after each change to the examples."""
        wanted, taught = self._store.index.fingerprint(), self._models.taught
        if self._training and self._training_on == wanted:
            return
        self.stop()
        if not wanted:
            if taught.record.current.file:
                with self._swapping():
                    taught.retire()
            return
        if self.behind:
            with self._notices.reporting(), self._swapping():
                taught.go_back(wanted)
        if self.behind or taught.damaged or (taught.model and taught.model.outdated):
            try:
                self.train()
            except NoTrainer as error:
                text = "The examples are ready, but this device has no trainer installed."
                self._notices.tell(text, hint=str(error))
                self._retire_if_it_knows_too_much()

    def forgot(self) -> None:
        """Call in place of `follow` when examples were forgotten."""
        with self._models.changing() as taught:
            taught.drop_forgotten(self._kept(), unsure=True)
        self.follow()

    def train(self) -> None:
        index = self._store.index
        if not index.ready():
            raise EdgedError(f"training needs two labels with {READY_SECONDS} s each.")
        self.stop()
        self._training = Training(self._store.folder, self._hand_over)
        self._training_on = index.fingerprint()
        self._notices.tell("Training a new model.")

    def stop(self) -> None:
        training, self._training = self._training, None
        if training:
            training.kill()

    def adopt(self, adoption: Adoption) -> None:
        with self._swapping() as taught:
            taught.adopt(adoption)

    def _hand_over(self, run: Training, result: bytes | EdgedError) -> None:
        self._later(lambda: self._finish(run, result))

    def _finish(self, run: Training, result: bytes | EdgedError) -> None:
        if run is not self._training:
            return
        self._training = None
        try:
            if isinstance(result, EdgedError):
                raise result
            with self._swapping() as taught:
                learned = tuple(example.id for example in self._store.index.ready())
                taught.install(result, self._training_on, learned)
        except (EdgedError, OSError) as error:
            cause = without_commands(describe(error))
            hint = "`edged examples train` tries again."
            self._notices.tell(f"Training gave no new model: {cause}", ok=False, hint=hint)
            self._retire_if_it_knows_too_much()

    def _retire_if_it_knows_too_much(self) -> None:
        """A forgotten label must not stay on the air just because no new model can be made."""
        taught = self._models.taught
        labels = set(taught.model.info.labels if taught.model else ())
        forgotten = set(taught.loaded.examples or ()) - self._kept()
        if forgotten and labels - self._store.index.seconds().keys():
            with self._swapping("The taught model knew a label that was forgotten. "):
                taught.retire()

    def _kept(self) -> set[int]:
        return {example.id for example in self._store.index.examples}

    @contextlib.contextmanager
    def _swapping(self, reason: str = "") -> Iterator[TaughtModels]:
        """Change the taught model inside this, and the user is told what came of it."""
        running, latest = self._models.current, self._models.taught.model
        with self._models.changing() as taught:
            yield taught
            taught.drop_forgotten(self._kept(), unsure=False)
        now, hint = self._models.current, None
        if (now.model, taught.model) == (running.model, latest):
            return
        if now.origin == "taught":
            text = f"Now using {now.model.name}, which knows {quoted(now.model.info.labels)}."
        elif taught.model:
            text = (
                f"The {now.origin} model {now.model.name} is in use until you adopt "
                f"{taught.model.name}."
            )
            hint = "To adopt it, run `edged examples adopt`."
        else:
            text = f"Now using the model {now.model.name}."
        if gone := [
            label for label in running.model.info.labels if label not in now.model.info.labels
        ]:
            text += f" Labels that are gone, so check your automations: {quoted(gone)}."
        if taught.model and taught.model is not latest:
            text += f" {describe_accuracy(taught.model)}"
        self._notices.tell(reason + text, hint=hint)
