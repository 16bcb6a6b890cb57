"""The scene as an analyser: a steady `Verdict` for each step, once the first scene is known."""

from collections.abc import Sequence

from edged.analysers.scene.decision import Tracker, Verdict
from edged.features.pipeline import Step
from edged.model.file import Model


class SceneAnalyser:
    """`features` names the model's plugins to use, and by default is all of them."""

    def __init__(
        self,
        model: Model,
        features: Sequence[str] | None = None,
        min_confidence: float | None = None,
    ) -> None:
        self.model, self.plugins = model, model.select(features)
        self._min_confidence = min_confidence
        self._tracker = Tracker(model, min_confidence)

    def hear(self, step: Step, end: float, earlier: Sequence[object]) -> list[Verdict]:
        verdict = self._tracker.update(step.window)
        return [verdict] if verdict else []

    def interrupt(self) -> list[Verdict]:
        """A device that keeps dropping audio would otherwise never settle on a scene."""
        unsettled = self._tracker.finish()
        self._tracker = Tracker(self.model, self._min_confidence)
        return [unsettled] if unsettled else []

    def finish(self) -> list[Verdict]:
        return self.interrupt()
