"""An evaluation as one self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edged.base.text import printable
from edged.train.advice import what_to_record
from edged.train.cost import cpu_cost
from edged.train.evaluation import Evaluation, Prediction
from edged.train.metrics import Summary, accuracy, calibration
from edged.train.pages import write_page

_WORST = 15


class Contribution(NamedTuple):
    """A plugin's accuracy alone, the others' without it, and the CPU that it needs alone.

    A figure is None where the model cannot run with that choice of plugins.
    """

    plugin: str
    alone: float | None
    without: float | None
    cost: float | None


def write_report(path: Path, data: Sequence[str], evaluation: Evaluation, summary: Summary) -> None:
    predictions = evaluation.predictions
    sample = max(predictions, key=lambda p: (len(_plugins_of(p)), bool(p.clip.format)))
    plugins = _plugins_of(sample)
    answers = {answer for row in summary.confusion.values() for answer in row}
    files = [p.clip.entry.path for p in predictions]
    shared = (folder for folder in files[0].parents if all(f.is_relative_to(folder) for f in files))
    write_page(
        path,
        "report.html",
        data=[printable(name) for name in data],
        folder=printable(next(shared, "")),
        recipe=sample.model.info.recipe,
        summary=summary,
        answers=[*summary.labels, *sorted(answers - summary.labels.keys())],
        bins=calibration(predictions),
        plugins=[_contribution(name, plugins, predictions, sample) for name in plugins],
        cost=cpu_cost(sample.model, sample.clip, plugins) if plugins else None,
        worst=sorted((p for p in predictions if not p.right), key=_badness)[:_WORST],
        advice=what_to_record(summary),
    )


def _plugins_of(prediction: Prediction) -> list[str]:
    """Those of the model that could run on the clip."""
    windows = prediction.clip.windows
    return [name for name in prediction.model.plugins if any(name in w.summaries for w in windows)]


def _badness(prediction: Prediction) -> float:
    verdict = prediction.verdict
    return verdict.scores.get(prediction.clip.label, 0.0) - verdict.confidence


def _contribution(
    plugin: str, plugins: list[str], predictions: list[Prediction], sample: Prediction
) -> Contribution:
    def score(chosen: set[str]) -> float | None:
        if not sample.model.info.heads_for(chosen, 0):
            return None
        return accuracy([p.using(chosen) for p in predictions])

    cost = cpu_cost(sample.model, sample.clip, [plugin])
    return Contribution(plugin, score({plugin}), score(set(plugins) - {plugin}), cost)
