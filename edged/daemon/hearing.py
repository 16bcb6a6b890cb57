"""The analysers of one station. This is where a new analyser is registered."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from edged.analysers.contract import Analyser
from edged.analysers.levels.analyser import LevelsAnalyser
from edged.analysers.listener import Listener
from edged.analysers.scene.analyser import SceneAnalyser
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.settings import SoundsSettings
from edged.analysers.sounds.taught import TaughtSound
from edged.base.messages import LevelUnit, Vocabulary
from edged.daemon.config import Config
from edged.dsp.frontend import Numerics
from edged.features import registry
from edged.features.overrun import TimedPlugin
from edged.model.file import Model
from edged.model.store import STARTER, Running
from edged.plugin import Plugin


class SceneSetup(NamedTuple):
    running: Running
    min_confidence: float | None


class SoundsSetup(NamedTuple):
    settings: SoundsSettings
    taught: tuple[TaughtSound, ...]


class LevelsSetup(NamedTuple):
    enabled: bool
    full_scale_db: float | None

    @property
    def unit(self) -> LevelUnit | None:
        if not self.enabled:
            return None
        return "dBFS" if self.full_scale_db is None else "dB SPL"


class Setup(NamedTuple):
    """All that the analysers depend on. `no_backbone` says why that cannot run, if it cannot."""

    scene: SceneSetup
    sounds: SoundsSetup
    levels: LevelsSetup
    numerics: Numerics
    no_backbone: str | None


def no_backbone(numerics: Numerics) -> str | None:
    return registry.unavailable(registry.create("audioset", {}), numerics)


def setup_of(
    config: Config,
    running: Running,
    taught: tuple[TaughtSound, ...],
    calibrated_db: float | None,
    no_backbone: str | None,
) -> Setup:
    """An input's own calibration beats the config's `full_scale_db`, which is for all inputs."""
    full_scale_db = config.levels.full_scale_db if calibrated_db is None else calibrated_db
    return Setup(
        SceneSetup(running, config.min_confidence),
        SoundsSetup(config.sounds, taught),
        LevelsSetup(config.levels.enabled, full_scale_db),
        config.numerics,
        no_backbone,
    )


class Hearing:
    """An analyser whose set-up is as it was `before` is kept, with all that it has heard.

    In `real_time`, a plugin that cannot keep up is rested, and the others carry on.
    """

    def __init__(self, setup: Setup, before: "Hearing | None", *, real_time: bool) -> None:
        self.setup, running = setup, setup.scene.running
        self.model_plugins = running.model.select(running.features, setup.numerics)
        basis = setup.numerics, setup.no_backbone
        if before and (before.setup.numerics, before.setup.no_backbone) != basis:
            before = None
        self._scene: SceneAnalyser = (
            before._scene if before and before.setup.scene == setup.scene else _scene(setup)
        )
        self._sounds: SoundsAnalyser = (
            before._sounds if before and before.setup.sounds == setup.sounds else _sounds(setup)
        )
        self._levels: LevelsAnalyser | None = (
            before._levels if before and before.setup.levels == setup.levels else _levels(setup)
        )
        analysers: list[Analyser | None] = [self._scene, self._sounds, self._levels]
        self.listener = Listener(
            [analyser for analyser in analysers if analyser],
            numerics=setup.numerics,
            window_seconds=running.model.info.window_seconds,
            keep_frames=running.model.info.per_frame,
            skip_padding=not real_time,
            guard=self._timed if real_time else None,
        )

    def continue_from(self, before: "Hearing") -> list[object]:
        """Take over the stream, and give what the analysers that were not kept had open."""
        return self.listener.continue_from(before.listener, self._scene)

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(
            labels=self.setup.scene.running.model.info.labels,
            sounds=tuple(self._sounds.sounds),
            level_unit=self.setup.levels.unit,
        )

    @cached_property
    def notes(self) -> list[str]:
        """What is left out for want of a plugin that cannot run here."""
        setup, running = self.setup, self.setup.scene.running
        missing = running.model.missing(running.features, setup.numerics)
        losses = defaultdict(list)
        for name, why in missing.items():
            losses[why].append(f'scenes are less accurate without the plugin "{name}"')
        wanted = {*setup.sounds.settings.listen, *(sound.name for sound in setup.sounds.taught)}
        if setup.no_backbone and wanted - set(self._sounds.sounds):
            losses[setup.no_backbone].append('no sound but "loud" can be heard')
        notes = [f"{', and '.join(lost)}: {why}" for why, lost in losses.items()]
        return [note[0].upper() + note[1:] for note in notes]

    def _timed(self, key: str, plugin: Plugin) -> Plugin:
        others = set(self.model_plugins) - {key}
        heads = self.setup.scene.running.model.info.heads_for(others, 0)
        return TimedPlugin(plugin=plugin, dispensable=bool(heads))


def _scene(setup: Setup) -> SceneAnalyser:
    running, min_confidence = setup.scene
    return SceneAnalyser(
        running.model,
        running.features,
        min_confidence,
        numerics=setup.numerics,
        starter=Model.load(STARTER),
    )


def _sounds(setup: Setup) -> SoundsAnalyser:
    return SoundsAnalyser(*setup.sounds, backbone=setup.no_backbone is None)


def _levels(setup: Setup) -> LevelsAnalyser | None:
    return LevelsAnalyser(setup.levels.full_scale_db) if setup.levels.enabled else None
