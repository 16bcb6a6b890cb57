import json
import subprocess
import sys

import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edged.cli import main
from edged.demo.scenes import generate, write_wav
from edged.errors import EdgedError
from edged.train import api

FOREST = RandomForestClassifier(20, random_state=0)
MLP = make_pipeline(StandardScaler(), MLPClassifier(16, solver="lbfgs", random_state=0))


@pytest.fixture(scope="module")
def data(scene_folder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        return api.load(scene_folder)


@pytest.fixture
def take(tmp_path):
    write_wav(tmp_path / "take.wav", generate("traffic", 10, seed=100))
    return tmp_path / "take.wav"


@pytest.mark.parametrize("estimator", [FOREST, MLP], ids=["forest", "mlp"])
def test_a_saved_classifier_gives_its_own_answers(estimator, data, take, tmp_path, capsys):
    model = str(tmp_path / "new/own.onnx")
    api.save(estimator.fit(data.x, data.y), data, model)
    features = api.features(take, recipe=data.recipe)
    assert (features.columns, features.times.tolist()) == (data.columns, [2, 4, 6, 8, 10])
    assert main(["classify", str(take), "--model", model, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert list(scores.values()) == pytest.approx(estimator.predict_proba(features.x)[-1], abs=1e-3)
    words = ["--input", str(take), "--fast", "--state-dir", str(tmp_path / "state")]
    command = [sys.executable, "-m", "edged", "run", "--model", model, *words]
    assert "traffic" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_classifier_without_probabilities_is_calibrated(data):
    assert api.evaluate(make_pipeline(StandardScaler(), SVC()), data).accuracy > 0.9


def test_a_classifier_of_other_columns_is_refused(data, tmp_path):
    for estimator in (RandomForestClassifier(), FOREST.fit(data.x[:, :5], data.y)):
        with pytest.raises(EdgedError, match="not fitted on this data"):
            api.save(estimator, data, tmp_path / "own.onnx")
    assert not (tmp_path / "own.onnx").exists()
