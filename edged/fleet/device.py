"""A device's side of a fleet: it follows its group's releases, and fetches its model."""

import hashlib
import logging
import math
import time
from pathlib import Path

import msgspec

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.fleet.keys import load_public_key
from edged.fleet.release import Download, Release, ReleaseError, release_topic, unseal
from edged.fleet.settings import FleetSettings
from edged.model.store import ModelStore

log = logging.getLogger(__name__)

RECORD_FILE = "fleet.json"
PART_PATIENCE_SECONDS = 10.0
FIRST_RETRY_SECONDS = 10.0
LONGEST_RETRY_SECONDS = 3600.0


class _Accepted(msgspec.Struct, frozen=True):
    """`sha256` is that of the sealed release. With it, a restart need not verify it again."""

    sha256: str
    release: Release


class _Record(msgspec.Struct):
    """The newest release of each key and group that was ever followed. No older one is taken."""

    format: int = 1
    accepted: dict[str, _Accepted] = {}


class Follower:
    """The publisher calls it on its network thread. Any thread may read `problem`."""

    def __init__(
        self, settings: FleetSettings, prefix: str, name: str, state_dir: Path, models: ModelStore
    ) -> None:
        assert settings.public_key_file
        self._key = load_public_key(settings.public_key_file)
        self._prefix, self._group, self._name, self._models = prefix, settings.group, name, models
        self._topic = release_topic(prefix, settings.group)
        self._record_path = state_dir / RECORD_FILE
        self._record, self._record_key = (
            _read(self._record_path),
            f"{self._key.hex()} {self._topic}",
        )
        self._followed: _Accepted | None = None
        self._download: Download | None = None
        self._asked_at = self._retry_at = math.inf
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._rejected: str | None = None
        self._failed: str | None = None

    @property
    def problem(self) -> str | None:
        download = self._download
        if download and time.monotonic() - self._asked_at > PART_PATIENCE_SECONDS:
            return self._rejected or (
                f"the fleet model {download.model} is not in use: {download.position} has not "
                f"come. Publish it again, and check that this device may read {download.topic}."
            )
        return self._rejected or self._failed

    def topics(self) -> list[str]:
        if time.monotonic() >= self._retry_at:
            self._pursue()
        if not self._download:
            return [self._topic]
        self._asked_at = min(self._asked_at, time.monotonic())
        return [self._topic, self._download.topic]

    def receive(self, topic: str, payload: bytes | None) -> None:
        if topic == self._topic:
            self._consider(payload)
        elif self._download and topic == self._download.topic and payload != b"":
            self._add(self._download, payload)

    def on_disconnect(self) -> None:
        """The parts so far are kept, and the next connection brings the release again."""
        self._asked_at, self._rejected = math.inf, None

    def _consider(self, sealed: bytes | None) -> None:
        try:
            accepted = self._verify(sealed) if sealed != b"" else self._followed
        except ReleaseError as error:
            self._rejected = _logged(
                f"the fleet release on {self._topic} {error}. It is ignored.", self._rejected
            )
            return
        self._rejected = None
        if accepted != self._followed:
            self._followed, self._failed = accepted, None
            self._retry_seconds = FIRST_RETRY_SECONDS
            self._pursue()

    def _verify(self, sealed: bytes | None) -> _Accepted:
        if sealed is None:
            raise ReleaseError("is far too large to be one")
        newest = self._followed or self._record.accepted.get(self._record_key)
        sha256 = hashlib.sha256(sealed).hexdigest()
        if newest and newest.sha256 == sha256:
            return newest
        release = unseal(sealed, self._key, self._prefix, self._group)
        if newest and release.serial <= newest.release.serial:
            raise ReleaseError(
                f"dates from {release.time}, and is older than one that this device has taken "
                f"({newest.release.time}). It may be a replay"
            )
        return _Accepted(sha256, release)

    def _pursue(self) -> None:
        """Store the release first, so that after any crash no older one can undo it."""
        assert self._followed
        release = self._followed.release
        model = release.model_for(self._name)
        self._download, self._asked_at, self._retry_at = None, math.inf, math.inf
        try:
            self._store(self._followed)
            if model is None:
                self._models.use_fleet(None)
            elif model.digest != self._models.fleet_digest:
                self._download = Download(release, model)
                return
        except EdgedError as error:
            self._fail(error)
        else:
            self._failed = None

    def _add(self, download: Download, part: bytes | None) -> None:
        self._asked_at = math.inf
        try:
            if content := download.add(part):
                self._models.use_fleet(content, download.model.name)
                self._download = self._failed = None
                log.info("Took the fleet model %s.", download.model)
        except EdgedError as error:
            self._fail(error)

    def _fail(self, error: EdgedError) -> None:
        """The cause may pass, as a full disk does, so it is tried again ever more seldom."""
        assert self._followed
        model = self._followed.release.model_for(self._name)
        what = f"the fleet model {model} is not in use" if model else "the fleet's rollback failed"
        self._download, self._failed = None, _logged(f"{what}: {error}", self._failed)
        self._retry_at = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)

    def _store(self, accepted: _Accepted) -> None:
        if self._record.accepted.get(self._record_key) == accepted:
            return
        record = _Record(accepted=self._record.accepted | {self._record_key: accepted})
        try:
            self._record_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._record_path, msgspec.json.encode(record))
        except OSError as error:
            raise EdgedError(f"cannot write {self._record_path}: {error.strerror}.") from error
        self._record = record


def _logged(problem: str, before: str | None) -> str:
    if problem != before:
        log.warning("%s", problem)
    return problem


def _read(path: Path) -> _Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Record)
    except FileNotFoundError:
        return _Record()
    except (OSError, msgspec.DecodeError, ValueError) as error:
        log.warning("%s cannot be read (%s), so any signed release will be taken.", path, error)
        return _Record()
