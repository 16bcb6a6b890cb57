"""Score exported models on clips, as `edged classify` would."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from edged.analysers.scene.decision import Verdict, judge_recording
from edged.errors import EdgedError
from edged.features.availability import unavailable
from edged.features.recipes import Recipe
from edged.model.file import Model
from edged.train.classifiers import Classifier
from edged.train.extract import Recording
from edged.train.progress import progress


@dataclass(frozen=True)
class Prediction:
    clip: Recording
    model: Model
    verdict: Verdict
    fold: str | None = None

    @property
    def right(self) -> bool:
        return self.verdict.best == self.clip.label

    def using(self, plugins: Collection[str]) -> "Prediction":
        """The same model's answer with the other plugins switched off."""
        windows = [
            replace(
                w, summaries={name: w.summaries[name] for name in w.summaries if name in plugins}
            )
            for w in self.clip.windows
        ]
        return predict(self.model, replace(self.clip, windows=windows), self.fold)


@dataclass(frozen=True)
class Evaluation:
    """Each of `doubts` says why the score may be too high. `notes` say what it leaves out."""

    predictions: list[Prediction]
    method: str
    doubts: list[str]
    notes: list[str] = field(default_factory=list)
    trained_on: int = 0
    """How many of the scored clips the model has been trained on."""
    untested: list[str] = field(default_factory=list)
    """The labels that could not be tested."""

    @property
    def accuracy(self) -> float:
        return sum(p.right for p in self.predictions) / len(self.predictions)


def predict(model: Model, clip: Recording, fold: str | None = None) -> Prediction:
    verdict = judge_recording(model, clip.windows)
    assert verdict, "every clip has a window"
    return Prediction(clip, model, verdict, fold)


def _unscored(predictions: Sequence[Prediction]) -> list[str]:
    reasons = Counter(p.verdict.reason for p in predictions if p.verdict.best is None)
    return [f"Counted as wrong: {n} clips with no score, as {why}." for why, n in reasons.items()]


def left_out(recipe: Recipe, model: Model) -> list[str]:
    """A sentence for each plugin that the user would expect, and that training could not use."""
    asked_for = () if recipe.name == "default" else recipe.plugins  # most audio is mono
    reasons = dict.fromkeys(asked_for, "it needs true stereo audio for every label.")
    reasons |= unavailable(recipe.absent, "float32")
    return [f"Left out {name}: {why}" for name, why in reasons.items() if name not in model.plugins]


def score_model(model: Model, clips: Sequence[Recording]) -> Evaluation:
    """Score `model` as it is. A clip with a label that it does not know counts as wrong."""
    labels = {clip.label for clip in clips}
    unknown = sorted(labels - set(model.info.labels))
    if len(unknown) == len(labels):
        raise EdgedError(
            f'the model "{model.name}" knows none of the labels in DATA. Its labels are: '
            f"{', '.join(model.info.labels)}."
        )
    notes, doubts = [], []
    if unknown:
        notes.append(f"The model does not know {', '.join(unknown)}, so those count as wrong.")
    digests = set(model.info.trained_on)
    if seen := sum(clip.digest in digests for clip in clips):
        doubts.append(
            f"The model was trained on {seen} of these {len(clips)} files, so the score is "
            "optimistic. Test on other recordings, or leave out --model to cross-validate."
        )
    elif any(not clip.format for clip in clips):
        doubts.append(
            "A model does not record which taught examples trained it. If these did, the score is "
            "optimistic: leave out --model to cross-validate."
        )
    elif not all(clip.entry.group for clip in clips):
        doubts.append(
            "DATA gives no groups. The score is possibly optimistic if these files were cut from "
            "the recordings that trained the model."
        )
    predictions = [predict(model, clip) for clip in progress(clips, "Scoring", "clip")]
    notes += _unscored(predictions)
    return Evaluation(predictions, f'the model "{model.name}", not refitted', doubts, notes, seen)


def cross_validate(
    clips: Sequence[Recording],
    recipe: Recipe,
    *,
    seed: int = 0,
    classifier: Classifier | None = None,
) -> Evaluation:
    """Fit and export a model for each fold, from that fold's training clips alone."""
    from edged.train.devices import plan_by_device
    from edged.train.fit import fit
    from edged.train.splits import plan_splits

    has_devices = any(clip.entry.is_device for clip in clips)
    plan = (plan_by_device if has_devices else plan_splits)(clips, recipe.window_seconds, seed)
    predictions = []
    for split in progress(plan.splits, f"Testing {recipe.name}", "fold"):
        try:
            model = Model(fit(split.train, recipe, seed=seed, classifier=classifier), recipe.name)
        except EdgedError as error:
            raise type(error)(f"fold {split.name}: {error}") from error
        predictions += [predict(model, clip, split.name) for clip in split.test]
    notes = _unscored(predictions)
    if plan.untested:
        lack = "device or recording" if has_devices else "recording"
        notes.append(f"Not tested, for lack of a second {lack}: {', '.join(plan.untested)}.")
    notes += left_out(recipe, predictions[0].model)
    if unseen := {p.clip.label for p in predictions if p.clip.label not in p.model.info.labels}:
        notes.append(f"A fold has no training audio of {', '.join(sorted(unseen))}.")
    return Evaluation(predictions, plan.method, plan.doubts, notes, untested=plan.untested)
