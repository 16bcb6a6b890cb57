"""The scene as an analyser: a steady `Verdict` for each step, once the first scene is known."""

from collections.abc import Sequence
from dataclasses import replace

from edged.analysers.scene.decision import Tracker, Verdict, judge
from edged.base.labels import UNCERTAIN
from edged.dsp.frontend import Numerics
from edged.features.availability import is_optional
from edged.features.pipeline import Step, Window
from edged.model.file import Model


class SceneAnalyser:
    """`features` names the model's plugins to use, and by default is all that can run here.

    With a `starter`, a verdict of `uncertain` has that model's label as `sounds_like`.
    """

    def __init__(
        self,
        model: Model,
        features: Sequence[str] | None = None,
        min_confidence: float | None = None,
        *,
        numerics: Numerics = "float32",
        starter: Model | None = None,
    ) -> None:
        self.model, self.plugins = model, model.select(features, numerics)
        self._min_confidence = min_confidence
        self._tracker = Tracker(model, min_confidence)
        self._starter = starter if starter and starter.digest != model.digest else None
        self._starter_keys: dict[str, str] = {}
        if self._starter:
            self._share_plugins(self._starter, numerics, add_backbone=features is None)

    def _share_plugins(self, starter: Model, numerics: Numerics, *, add_backbone: bool) -> None:
        """The starter makes do with the plugins that run anyway, and with the backbone."""
        for name, plugin in starter.select(None, numerics).items():
            if plugin in self.plugins.values() or (add_backbone and is_optional(plugin)):
                self._starter_keys[name] = f"starter {name}"
                self.plugins[f"starter {name}"] = plugin

    def hear(self, step: Step, end: float, earlier: Sequence[object]) -> list[Verdict]:
        verdict = self._tracker.update(step.window)
        if verdict and verdict.scene == UNCERTAIN:
            verdict = replace(verdict, sounds_like=self._sounds_like(step.window))
        return [verdict] if verdict else []

    def _sounds_like(self, window: Window) -> str | None:
        if self._starter is None:
            return None
        summaries = {
            name: window.summaries[key]
            for name, key in self._starter_keys.items()
            if key in window.summaries
        }
        verdict = judge(self._starter, replace(window, summaries=summaries))
        return None if verdict.reason else verdict.scene

    def interrupt(self) -> list[Verdict]:
        """A device that keeps dropping audio would otherwise never settle on a scene."""
        unsettled = self._tracker.finish()
        self._tracker = Tracker(self.model, self._min_confidence)
        return [unsettled] if unsettled else []

    def finish(self) -> list[Verdict]:
        return self.interrupt()
