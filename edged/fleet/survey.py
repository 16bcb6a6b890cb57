"""Every device under the prefix, as its retained `status`, `health` and `scene` show it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

import msgspec

from edged.fleet.desk import Desk

STALE_HEALTH = timedelta(minutes=5)
"""Health comes each minute. A broker that was down when a device died still calls it online."""


class DeviceStatus(msgspec.Struct, frozen=True, kw_only=True):
    """A device needs attention if it has `problems`. Being offline is one."""

    name: str
    online: bool
    version: str | None
    model: str | None
    model_digest: str | None
    model_origin: str | None
    scene: str | None
    backlog: int | None
    location: dict[str, str]
    problems: tuple[str, ...]


class _Health(msgspec.Struct, frozen=True):
    """What is read of health, from any version of edged."""

    time: datetime | None = None
    problems: tuple[str, ...] = ()
    version: str | None = None
    model: str | None = None
    model_digest: str | None = None
    model_origin: str | None = None
    backlog: int | None = None
    location: dict[str, str] = {}


def survey(desk: Desk, wait_seconds: float = 0) -> list[DeviceStatus]:
    for topic in ("status", "health", "scene"):
        desk.subscribe(f"{desk.prefix}/+/{topic}")
    heard: dict[str, dict[str, bytes]] = defaultdict(dict)
    for message in desk.listen(wait_seconds):
        name, _, topic = message.topic.removeprefix(f"{desk.prefix}/").partition("/")
        if message.payload:
            heard[name][topic] = message.payload
            if topic == "health" and not message.retain:
                heard[name].setdefault("status", b"online")
    return [_status(name, heard[name]) for name in sorted(heard)]


def _status(name: str, topics: Mapping[str, bytes]) -> DeviceStatus:
    online = topics.get("status") == b"online"
    try:
        health = msgspec.json.decode(topics["health"], type=_Health)
    except KeyError:
        health = _Health(problems=("it has not sent its health.",))
    except (msgspec.DecodeError, ValueError, RecursionError):
        health = _Health(problems=("its health cannot be read.",))
    scene = topics.get("scene") if online else None
    return DeviceStatus(
        name=name,
        online=online,
        version=health.version,
        model=health.model,
        model_digest=health.model_digest,
        model_origin=health.model_origin,
        scene=scene.decode(errors="replace") if scene else None,
        backlog=health.backlog,
        location=health.location,
        problems=tuple(_problems(health, online=online)),
    )


def _problems(health: _Health, *, online: bool) -> Iterator[str]:
    sent = health.time.replace(tzinfo=health.time.tzinfo or UTC) if health.time else None
    when = f"{sent:%Y-%m-%d %H:%M %Z}" if sent else None
    if not online:
        yield f"it is offline, and last sent its health at {when}." if when else "it is offline."
    elif sent and datetime.now(UTC) - sent > STALE_HEALTH:
        yield f"its last health is dated {when}: it has gone silent, or its clock is wrong."
    yield from health.problems
