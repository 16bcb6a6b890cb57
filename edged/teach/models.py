"""Which taught model is in use: install one, adopt it, undo it, and say what each step changed."""

from collections.abc import Sequence
from pathlib import Path

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.file import Model
from edged.teach.store import FOLDER, Choice, Store

STARTER = "starter"


def quoted(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)


def describe_accuracy(model: Model) -> str:
    accuracy = model.info.accuracy
    if accuracy is None:
        return "The model's accuracy could not be estimated."
    text = f"Estimated accuracy: {accuracy.value:.0%}" + (
        ", which is optimistic. For a fair figure, teach each scene again at another time."
        if accuracy.optimistic
        else ", on lessons that were held out."
    )
    confusions = [
        f'"{truth}" is taken for "{given}" {share:.0%} of the time'
        for truth, given, share in accuracy.confusions[:3]
    ]
    return f"{text} {'; '.join(confusions) or 'No scenes were confused'}."


def model_in_use(state_dir: Path, configured: str) -> Model | None:
    """The taught model that a daemon runs in place of `configured`, if any. Writes nothing."""
    models = TaughtModels(Store(state_dir / FOLDER))
    models.configured = configured
    models.open()
    return models.in_use


def known_features(model: Model, features: Sequence[str] | None) -> tuple[str, ...] | None:
    """Those of `features` that `model` has. If there are none, None: all of its plugins."""
    return tuple(name for name in features or () if name in model.plugins) or None


class TaughtModels:
    """`latest` is the store's chosen model, which is `in_use` unless the config names another."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.configured = STARTER
        self.configured_labels: Sequence[str] = ()
        self.latest: Model | None = None

    @property
    def in_use(self) -> Model | None:
        return self.latest if self._applies(self._store.index.choice) else None

    @property
    def can_undo(self) -> bool:
        choice, previous = self._store.index.choice, self._store.index.previous
        return len({c.file if self._applies(c) else None for c in (choice, previous)}) > 1

    def open(self) -> None:
        """Load the chosen model, or raise why not, after falling back on the one before it."""
        index = self._store.index
        try:
            self.latest = self._load(index.choice)
        except EdgedError:
            self.latest = self._load(index.previous)
            raise

    def install(self, content: bytes, fingerprint: str) -> str:
        index, path = self._store.index, self._store.next_model()
        try:
            model = Model(content, path.stem)
        except EdgedError as error:
            raise EdgedError(f"the new model was not installed: {error}") from error
        write_atomically(path, content)
        choice = Choice(path.name, index.choice.replaces)
        change = self._choose(choice, model, trained=fingerprint, last_model=index.last_model + 1)
        return f"{change} {describe_accuracy(model)}"

    def retire(self) -> str:
        """Give up the taught model, when the examples that it was trained on are gone."""
        return self._choose(Choice(None, self._store.index.choice.replaces), None, trained="")

    def adopt(self) -> str:
        if self.latest is None:
            raise EdgedError("there is no taught model to adopt. Teach two scenes first.")
        if self.in_use:
            return f"{self.latest.name} is in use already."
        return self._choose(Choice(self._store.index.choice.file, self.configured), self.latest)

    def undo(self) -> str:
        if not self.can_undo:
            raise EdgedError("there is nothing to undo: teaching has not changed the model.")
        index = self._store.index
        # Marking the examples as dealt with keeps a restart from training on them again.
        change = self._choose(
            index.previous, self._load(index.previous), trained=index.fingerprint()
        )
        return f"Undone. {change} Every example is kept, and a second undo reverses this."

    def _applies(self, choice: Choice) -> bool:
        return self.configured in (STARTER, choice.replaces)

    def _load(self, choice: Choice) -> Model | None:
        return Model.load(self._store.folder / choice.file) if choice.file else None

    def _labels(self) -> Sequence[str]:
        return self.in_use.info.labels if self.in_use else self.configured_labels

    def _choose(self, choice: Choice, model: Model | None, **changes: object) -> str:
        before = self._labels()
        self._store.update(choice=choice, previous=self._store.index.choice, **changes)
        self.latest = model
        if model and not self.in_use:
            text = (
                f"The config names the model {self.configured}, which stays in use until you "
                f"adopt {model.name} (`edged examples adopt`)."
            )
        elif model:
            text = f"Now using {model.name}, which knows {quoted(model.info.labels)}."
        else:
            text = f"Now using the model {self.configured}."
        if gone := [label for label in before if label not in self._labels()]:
            text += f" Labels that are gone, so check your automations: {quoted(gone)}."
        return text
