"""An evaluation as one self-contained HTML page."""

from importlib.resources import files
from typing import NamedTuple

import jinja2

from edged import __version__
from edged.train.advice import what_to_record
from edged.train.cost import cpu_cost
from edged.train.evaluation import Evaluation, Prediction
from edged.train.metrics import Summary, accuracy, calibration

_WORST = 15


class Contribution(NamedTuple):
    """A plugin's accuracy alone, the others' without it, and the CPU that it needs alone.

    A figure is None where the model cannot run with that choice of plugins.
    """

    plugin: str
    alone: float | None
    without: float | None
    cost: float | None


def render(data: str, evaluation: Evaluation, summary: Summary) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = lambda share, digits=0: (
        "n/a" if share is None else f"{share:.{digits}%}"
    )
    predictions = evaluation.predictions
    sample = max(predictions, key=lambda p: len(p.clip.windows[-1].summaries))
    plugins = [name for name in sample.model.plugins if name in sample.clip.windows[-1].summaries]
    answers = {answer for row in summary.confusion.values() for answer in row}
    template = environment.from_string((files("edged.train") / "report.html").read_text("utf-8"))
    return template.render(
        data=data,
        version=__version__,
        recipe=sample.model.info.recipe,
        summary=summary,
        answers=[*summary.labels, *sorted(answers - summary.labels.keys())],
        bins=calibration(predictions),
        plugins=[_contribution(name, plugins, predictions, sample) for name in plugins],
        cost=cpu_cost(sample.model, sample.clip, plugins) if plugins else None,
        worst=sorted((p for p in predictions if not p.right), key=_badness)[:_WORST],
        advice=what_to_record(summary),
    )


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
