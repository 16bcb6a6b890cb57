"""Lower bounds on the figures of `docs/accuracy.md`, on the same folds.

To be quick, altered audio is tested on every third clip, and fewer lessons are drawn. So each
bound lies about two standard errors under the figure. The rows of a corpus share one test, which
keeps its features and models in one process.
"""

import joblib
import pytest

from benchmarks import measures, teaching
from benchmarks.corpus import Corpus
from benchmarks.measures import accuracy, balanced_accuracy, named, right_when_named
from tests.rigs.backbone import SHARED

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("trained_backbone", "one_process")]


@pytest.fixture
def one_process():
    with joblib.parallel_config(backend="sequential"):
        yield


def trained_rows(tut):
    bounds = {
        "clean": (0.81, 0.78),
        "high-pass": (0.72, 0.66),
        "real microphones": (0.66, 0.61),
        "cheap microphone": (0.66, 0.61),
    }
    for form, (with_backbone, without) in bounds.items():
        yield form, accuracy(tut.predictions(form)), with_backbone
        yield f"{form}, no backbone", accuracy(tut.predictions(form, backbone=False)), without
    yield "right when named", right_when_named(tut.predictions()), 0.88
    for form in measures.TONES:
        yield f"still named rightly under {form}", 1 - measures.lost_to(tut, form), 0.86


def starter_rows(tut):
    found = measures.starter(tut)
    yield "starter", balanced_accuracy(found), 0.62
    yield "starter names", named(found), 0.39
    yield "starter is then right", right_when_named(found), 0.75
    yield "starter, no backbone", balanced_accuracy(measures.starter(tut, backbone=False)), 0.50
    yield "starter on a camera", balanced_accuracy(measures.starter(tut, "camera")), 0.52


def taught_rows(tut):
    two, without = (outcome.figures() for outcome in teaching.teach(tut, 2, 3, count=24))
    yield "untaught scenes not named", 1 - two["untaught named"], 0.87
    yield "the same, no backbone", 1 - without["untaught named"], 0.87
    yield "two places, same recordings", two["same named rightly"], 0.83
    yield "two places, other recordings", two["other named rightly"], 0.32
    five, _ = teaching.teach(tut, 5, 2, count=8)
    yield "five places", five.figures()["other best"], 0.67


def test_tut2017():
    tut = Corpus(SHARED / "data", "tut2017", stride=3, cache=False)
    rows = [*trained_rows(tut), *starter_rows(tut), *taught_rows(tut)]
    for name, figure, least in rows:
        print(f"{name}: {figure:.3f} (at least {least})")
    assert {name: figure for name, figure, least in rows if not figure >= least} == {}


def test_kitchen20():
    assert accuracy(Corpus(SHARED / "data", "kitchen20", cache=False).predictions()) >= 0.81
