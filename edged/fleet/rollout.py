"""Publishing and rolling back. Each makes a newer signed release out of the one before."""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from edged.base.files import write_atomically
from edged.errors import EdgedError, UsageError
from edged.fleet import release as releases
from edged.fleet.desk import Desk
from edged.fleet.keys import PRIVATE_FILE, load_private_key
from edged.fleet.release import EVERYONE, Download, Parcel, Release, ReleaseError
from edged.model.file import Model
from edged.outputs.mqtt.connection import Message

log = logging.getLogger(__name__)

MODELS_KEPT = 4
MAX_NAME_LENGTH = 40
_PART_TOPIC_EXTRA = 32
"""How much longer than the release's topic that of a part can be."""


class _Receipt(msgspec.Struct, frozen=True, kw_only=True):
    """The last release from this computer. The broker may lose it, or be given an older one."""

    format: int = 1
    key_file: str
    sealed: bytes


def read_model(path: Path) -> tuple[bytes, Model]:
    """Only a model that passes its self-test here is released."""
    if path.is_file() and path.stat().st_size > releases.MAX_MODEL_BYTES:
        limit = releases.MAX_MODEL_BYTES >> 20
        raise UsageError(f"{path}: it is larger than a fleet's limit of {limit} MB.")
    content = path.read_bytes()
    try:
        return content, Model(content, path.stem)
    except EdgedError as error:
        raise EdgedError(f"{path}: {error}") from error


class Rollout:
    """One group's releases. Without `key_file`, the key is the one that this computer last used."""

    def __init__(self, desk: Desk, group: str, key_file: Path | None, receipts: Path) -> None:
        if not desk.limits.retain:
            raise EdgedError("the broker retains no messages, so it cannot hold a release.")
        self._desk, self._group = desk, group
        self._topic = releases.release_topic(desk.prefix, group)
        self._folder = receipts / _short_hash(f"{desk.address} {self._topic}".encode())
        self._key_file = (key_file or self._last_key_file()).absolute()
        self._key = load_private_key(self._key_file)
        self._public_key = self._key.public_key().public_bytes_raw()
        self._receipt = self._folder / f"{_short_hash(self._public_key)}.json"
        self.current = self._find_current()

    def publish(self, content: bytes, model: Model, share: int = EVERYONE) -> Release:
        """A model that is still staged is replaced, so the rest of the group never gets it."""
        room = self._desk.limits.room(self._topic) - _PART_TOPIC_EXTRA
        name = "".join(filter(str.isprintable, model.name))[:MAX_NAME_LENGTH]
        parcel = Parcel(
            name=name,
            digest=model.digest,
            sha256=hashlib.sha256(content).hexdigest(),
            size=len(content),
            part_bytes=max(min(room, releases.MAX_PART_BYTES), releases.MIN_PART_BYTES),
        )
        earlier = self.current.models if self.current else ()
        if self.current and self.current.share < EVERYONE:
            earlier = earlier[1:]
        if earlier and earlier[0].sha256 == parcel.sha256:
            if share < EVERYONE:
                raise UsageError(f"the whole group has {parcel} already. Leave out --share.")
            earlier = earlier[1:]
        release = self._next([parcel, *earlier], share)
        for number, topic in enumerate(release.part_topics(parcel)):
            start = number * parcel.part_bytes
            self._desk.send(Message(topic, content[start : start + parcel.part_bytes]))
        return self._announce(release)

    def roll_back(self) -> Release:
        if not (self.current and self.current.models):
            raise EdgedError(f'the group "{self._group}" has no model of this key to roll back.')
        release = self._next(self.current.models[1:], EVERYONE)
        if release.models:
            self._check_parts(release, release.models[0])
        elif self.current.forgot_earlier:
            raise EdgedError(
                f"the broker keeps no model from before {self.current.models[0]}. "
                "Publish the file that you want back."
            )
        return self._announce(release)

    def _next(self, models: Sequence[Parcel], share: int) -> Release:
        """The oldest models are left out where the broker's packet limit demands it."""
        current = self.current
        serial = max(time.time_ns() // 1_000_000, current.serial + 1 if current else 0)
        needed = 1 if share == EVERYONE else 2
        for kept in range(MODELS_KEPT, needed - 1, -1):
            release = Release(
                prefix=self._desk.prefix,
                group=self._group,
                serial=serial,
                share=share,
                models=tuple(models[:kept]),
                forgot_earlier=len(models) > kept or bool(current and current.forgot_earlier),
            )
            if len(releases.seal(release, self._key.sign)) <= self._desk.limits.room(self._topic):
                break
        return release

    def _announce(self, release: Release) -> Release:
        """The parts are there before the release, and those of dropped models go after it."""
        sealed = releases.seal(release, self._key.sign)
        self._desk.send(Message(self._topic, sealed))
        for model in self.current.models if self.current else ():
            if not any(model.same_parts(kept) for kept in release.models):
                for topic in release.part_topics(model):
                    self._desk.send(Message(topic, b""))
        self.current = release
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            receipt = _Receipt(key_file=str(self._key_file), sealed=sealed)
            write_atomically(self._receipt, msgspec.json.encode(receipt))
        except OSError as error:
            log.warning("No note of this release could be kept: %s. A rollback needs --key.", error)
        return release

    def _check_parts(self, release: Release, model: Parcel) -> None:
        download = Download(release, model)
        try:
            while not download.add(self._desk.retained(download.topic)):
                pass
        except EdgedError as error:
            raise EdgedError(
                f"the broker no longer has all of {model}. Publish that model's file again."
            ) from error

    def _find_current(self) -> Release | None:
        known = []
        if sealed := self._desk.retained(self._topic):
            try:
                known.append(self._unseal(sealed))
            except ReleaseError as error:
                log.warning("The release that the broker has on %s %s.", self._topic, error)
        if receipt := _read_receipt(self._receipt):
            with suppress(ReleaseError):
                known.append(self._unseal(receipt.sealed))
        return max(known, key=lambda release: release.serial, default=None)

    def _unseal(self, sealed: bytes) -> Release:
        return releases.unseal(sealed, self._public_key, self._desk.prefix, self._group)

    def _last_key_file(self) -> Path:
        paths = sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
        if paths and (receipt := _read_receipt(paths[-1])):
            return Path(receipt.key_file)
        raise UsageError(
            f'a rollback is signed, and this computer has not published to "{self._group}" on this '
            f"broker. Add --key with the path of {PRIVATE_FILE}."
        )


def _read_receipt(path: Path) -> _Receipt | None:
    with suppress(OSError, msgspec.DecodeError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=_Receipt)
    return None


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
