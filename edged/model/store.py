"""The one place that decides which model an input runs.

A fleet model ranks above the configured one. A taught model replaces the starter by itself, and
any other model once the user adopts it. That lasts until the config or the fleet names another.
"""

import contextlib
import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features.pipeline import check_numerics
from edged.model import taught
from edged.model.file import BUNDLED, Model
from edged.model.shelf import Shelf
from edged.model.taught import Adoption, TaughtModels

log = logging.getLogger(__name__)

STARTER = "starter"
FOLDER = "models"

Origin: TypeAlias = Literal["configured", "taught", "fleet"]


@dataclass(frozen=True)
class Running:
    """`features` are those of the config that `model` has, or None for all of its plugins."""

    model: Model
    origin: Origin
    features: tuple[str, ...] | None


class ModelStore:
    """Safe on any thread. Once it is configured, `current` and `problem` never wait."""

    current: Running
    problem: str | None = None
    """Why a model that should run does not, and what runs in its place."""

    def __init__(self, state_dir: Path, *, read_only: bool = False) -> None:
        self._read_only, self._lock = read_only, threading.RLock()
        self._last_good = Shelf(state_dir / FOLDER / "configured", 1)
        self._fleet_shelf = Shelf(state_dir / FOLDER / "fleet", 2)
        self._fleet, self._fleet_damaged = self._fleet_shelf.load()
        self.taught = TaughtModels(state_dir / taught.FOLDER)
        """The teacher's, which changes it only inside `changing`."""
        self._name: str | None = None
        self._configured: Model | None = None
        self._configured_error: EdgedError | None = None
        self._features: Sequence[str] | None = None
        self._numerics: Numerics = "float32"

    def configure(
        self, model: str, features: Sequence[str] | None = None, numerics: Numerics = "float32"
    ) -> None:
        """Take the config's settings, or raise why not and change nothing.

        At start-up there is nothing to carry on with, so the last good model stands in for one
        that cannot be loaded. It does so until a reload brings a model that works.
        """
        with self._lock:
            configured, fault = self._load(model, features, numerics)
            if not (self._configured and _same(self._configured, configured)):
                self._configured = configured
            self._name, self._configured_error = model, fault
            self._features, self._numerics = features, numerics
            self._decide()
            if fault is None:
                self._keep_a_copy(model, configured)

    def check(
        self, model: str, features: Sequence[str] | None = None, numerics: Numerics = "float32"
    ) -> Model:
        """Raise what `configure` would, and change nothing. Gives the configured model."""
        with self._lock:
            return self._load(model, features, numerics)[0]

    @property
    def fleet_digest(self) -> str | None:
        return self._fleet.digest if self._fleet else None

    def use_fleet(self, content: bytes | None, name: str = "fleet") -> None:
        """Run this fleet model, also after a restart, or raise why not. None leaves the fleet."""
        with self.changing():
            model = None if content is None else Model.shared(content, name)
            if model:
                plugins = model.select(_known(model, self._features), self._numerics)
                check_numerics(plugins, self._numerics)
            try:
                if content is not None:
                    self._fleet_shelf.put(content, name)
                elif not self._read_only:
                    self._fleet_shelf.clear()
            except OSError as error:
                raise EdgedError(f"{error.filename}: {error.strerror}.") from error
            if not (model and self._fleet and _same(model, self._fleet)):
                self._fleet = model
            self._fleet_damaged = False

    @property
    def adoption_needed(self) -> Adoption:
        """What lets taught models replace those that there are now."""
        return Adoption(self._name, self.fleet_digest)

    @contextlib.contextmanager
    def changing(self) -> Iterator[TaughtModels]:
        """Decides afresh at the end."""
        with self._lock:
            try:
                yield self.taught
            finally:
                if self._configured:
                    self._decide()

    def _decide(self) -> None:
        assert self._configured
        adoption = self.taught.record.adoption
        model = self._configured
        origin: Origin = "configured"
        adopted = self._name in (STARTER, adoption.configured)
        if self._fleet:
            model, origin, adopted = self._fleet, "fleet", adoption.fleet == self._fleet.digest
        if self.taught.model and adopted:
            model, origin = self.taught.model, "taught"
        self.current = Running(model, origin, _known(model, self._features))
        faults = " ".join(self._faults())
        self.problem = f'{faults} The last good model, "{model.name}", runs.' if faults else None

    def _faults(self) -> Iterator[str]:
        if self._configured_error:
            yield f"The configured model cannot be used: {self._configured_error}"
        if self._fleet_damaged:
            yield "The stored fleet model is damaged, or cannot run here."
        if self.taught.damaged:
            yield f"The taught model {self.taught.damaged} is damaged, or cannot run here."

    def _stand_in(self, name: str, error: EdgedError) -> Model:
        """A name that never worked and is no file is a mistake in the config, not damage."""
        if self._configured:
            if self._configured_error and name == self._name:
                return self._configured
            raise error
        copy, _ = self._last_good.load()
        if copy and copy.name == Path(name).stem:
            return copy
        other = copy or self._fleet or self.taught.model
        if other and Path(name).is_file():
            return other
        raise error

    def _load(
        self, name: str, features: Sequence[str] | None, numerics: Numerics
    ) -> tuple[Model, EdgedError | None]:
        """`features` may also name plugins that only a taught or fleet model has."""
        try:
            model, fault = Model.load(name), None
        except EdgedError as error:
            model, fault = self._stand_in(name, error), error
        others = [other for other in (self.taught.model, self._fleet) if other]
        if fault or (features and any(set(features) <= set(other.plugins) for other in others)):
            features = _known(model, features)
        check_numerics(model.select(features, numerics), numerics)
        return model, fault

    def _keep_a_copy(self, name: str, model: Model) -> None:
        if self._read_only:
            return
        try:
            if name in BUNDLED:
                self._last_good.clear()
            else:
                self._last_good.put(Path(name).read_bytes(), model.name)
        except OSError as error:
            log.warning("No spare copy of the model could be kept: %s.", error.strerror)


def _same(one: Model, other: Model) -> bool:
    return (one.name, one.digest, one.plugins) == (other.name, other.digest, other.plugins)


def _known(model: Model, features: Sequence[str] | None) -> tuple[str, ...] | None:
    """Those of `features` that `model` can run on. If there are none, None: all of its plugins."""
    known = tuple(name for name in features or () if name in model.plugins)
    return known if known and model.info.heads_for(known, 0) else None
