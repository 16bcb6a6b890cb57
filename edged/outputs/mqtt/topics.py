"""The live topics of a device: what each message becomes, and what earlier runs left behind."""

import math
import time
from collections.abc import Iterable
from datetime import datetime

from edged.base import messages
from edged.base.labels import NO_INPUT, UNCERTAIN
from edged.base.messages import Health, Levels, SceneEvent, SoundState, State, Vocabulary
from edged.outputs.mqtt import entities
from edged.outputs.mqtt.connection import Limits, Message
from edged.outputs.mqtt.discovery import SPLIT_TOPIC, Announcer
from edged.outputs.mqtt.link import Link
from edged.outputs.mqtt.payloads import json_message, whole
from edged.outputs.mqtt.settings import MqttSettings

STATE_SECONDS = 10.0
READINGS_SECONDS = 60.0
JITTER_SECONDS = 1.0

_COMES_AND_GOES = ("sound/", "meter/", "teaching")
SURVEYED = ("status", "scene", "teaching", SPLIT_TOPIC, "sound/+", "meter/+")
"""The device reads these back, to learn what the broker retains from an earlier run."""


class Throttle:
    """Lets a `State` through when its scene is new, and otherwise every `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._scene: str | None = None
        self._at = -math.inf

    def passes(self, state: State, now: float) -> bool:
        if state.scene == self._scene and 0 <= now - self._at < self._seconds - JITTER_SECONDS:
            return False
        self._scene, self._at = state.scene, now
        return True


class Topics:
    """The caller holds one lock around its calls."""

    def __init__(self, settings: MqttSettings, name: str, link: Link) -> None:
        self._settings, self._link = settings, link
        self._base = f"{settings.prefix}/{name}/"
        self._announcer = Announcer(settings, name, link) if settings.home_assistant else None
        self.limits: Limits | None = None
        """None while there is no connection."""
        self._vocabulary: Vocabulary | None = None
        self._scene: str | None = None
        self._retained_scene: str | None = None
        self._sounds: dict[str, bool] = {}
        self._retained: set[str] = set()
        self.reads_back: bool | None = None
        """Whether the broker passes on the device's own topics. None until that is known."""
        self._states, self._readings = Throttle(STATE_SECONDS), Throttle(READINGS_SECONDS)

    @property
    def has_sounds(self) -> bool:
        return bool(self._sounds)

    def take(self, message: messages.Message) -> None:
        match message:
            case Vocabulary():
                self._set_vocabulary(message)
            case SceneEvent():
                self._set_scene(message.scene)
            case State():
                self._set_state(message)
            case SoundState():
                self._set_sound(message.sound, on=message.on)
            case Levels():
                self._set_meter(message)
            case Health():
                self._link.put(json_message(f"{self._base}health", message))
                if message.input.state == "lost":
                    self.end_sounds()

    def end_sounds(self) -> None:
        for sound in self._sounds:
            self._set_sound(sound, on=False)

    def on_connect(self, limits: Limits) -> None:
        self.limits = limits
        self._reconcile()

    def on_own_message(self, topic: str, payload: bytes, *, retained: bool) -> None:
        """One of the `SURVEYED` topics."""
        self.reads_back = True
        if not (retained and payload):
            return
        self._retained.add(topic)
        if topic == "scene":
            self._retained_scene = payload.decode(errors="replace")
            self._replace_old_scene()
        self._reconcile()

    def on_online(self) -> None:
        """A device that did not even hear its own `online` cannot know what the broker retains."""
        if not self.reads_back:
            self.reads_back = False
            self._replace_old_scene()

    def on_sent(self, message: Message) -> float:
        if message.topic == f"{self._base}scene":
            self._retained_scene = message.payload.decode()
            self._reconcile()
        return self._announcer.pause_after(message) if self._announcer else 0

    def _replace_old_scene(self) -> None:
        if self._scene is None:
            self._set_scene(UNCERTAIN)
            self._set_readings(None, None)

    def _set_vocabulary(self, vocabulary: Vocabulary) -> None:
        earlier, self._vocabulary = self._vocabulary, vocabulary
        for sound in set(self._sounds) - set(vocabulary.sounds):
            del self._sounds[sound]
        self._reconcile()
        for sound in vocabulary.sounds:
            self._set_sound(sound, on=self._sounds.get(sound, False))
        if not earlier or earlier.level_unit != vocabulary.level_unit:
            self._set_meter(None)

    def _set_scene(self, scene: str) -> None:
        if scene == self._scene:
            return
        self._scene = scene
        self._reconcile()
        self._link.put(Message(f"{self._base}scene", scene.encode()))
        if scene == NO_INPUT:
            self.end_sounds()
            self._set_meter(None)

    def _set_state(self, state: State) -> None:
        self._set_scene(state.scene)
        if self._states.passes(state, datetime.fromisoformat(state.time).timestamp()):
            self._link.put(json_message(f"{self._base}state", state, retain=False))
        if self._readings.passes(state, time.monotonic()):
            self._set_readings(state.confidence, state.level_dbfs)

    def _set_readings(self, confidence: float | None, level_dbfs: float | None) -> None:
        """Home Assistant stores every change, so it gets a slower, rounded copy of the state."""
        if self._settings.home_assistant:
            readings = {
                "confidence_percent": whole(confidence, scale=100),
                "level_dbfs": whole(level_dbfs),
            }
            self._link.put(json_message(f"{self._base}readings", readings))

    def _set_sound(self, sound: str, *, on: bool) -> None:
        """Only OFF is retained, so a broker that dies with the device does not keep ON either."""
        if self._sounds.get(sound) != on:
            self._sounds[sound] = on
            topic = entities.sound_topic(sound)
            self._retained.add(topic)
            off = Message(self._base + topic, b"OFF")
            self._link.put(Message(off.topic, b"ON", retain=False, will=off.payload) if on else off)

    def _set_meter(self, levels: Levels | None) -> None:
        """The newest levels, for Home Assistant, which would take replayed ones for the present."""
        unit = self._vocabulary.level_unit if self._vocabulary else None
        if not (unit and self._settings.home_assistant):
            return
        known = levels is not None and levels.unit == unit and self._scene != NO_INPUT
        figures = {key: getattr(levels, key) if known else None for key in entities.LEVEL_NAMES}
        self._retained.add(entities.METER_TOPICS[unit])
        self._link.put(json_message(self._base + entities.METER_TOPICS[unit], figures))

    def _in_use(self, vocabulary: Vocabulary) -> Iterable[str]:
        yield from map(entities.sound_topic, {*vocabulary.sounds, *self._sounds})
        if vocabulary.level_unit and self._settings.home_assistant:
            yield entities.METER_TOPICS[vocabulary.level_unit]
        if self._settings.remote_control:
            yield "teaching"

    def _reconcile(self) -> None:
        """Bring discovery up to date, and clear the retained topics that are no longer in use."""
        if not (self._vocabulary and self.limits):
            return
        stale = {topic for topic in self._retained if topic.startswith(_COMES_AND_GOES)}
        stale -= set(self._in_use(self._vocabulary))
        if self._announcer:
            # Home Assistant rejects a state that is not an option, so the last model's scene stays
            # one until the broker has its successor.
            scenes = (self._scene, self._retained_scene)
            self._announcer.announce(self._vocabulary, scenes, self.limits, self._retained, stale)
        self._retained -= stale
        for topic in sorted(stale):
            if topic.startswith("sound/"):
                self._link.put_once(Message(self._base + topic, b"OFF", retain=False))
            self._link.clear(self._base + topic)
            if topic == "teaching":
                self._link.clear(f"{self._base}label")
