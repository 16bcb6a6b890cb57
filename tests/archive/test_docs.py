"""The examples of the manual run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from edged.cli import main
from edged.features import registry

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def workplace(tmp_path, monkeypatch, cards, scene_folder, scene_model):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(cards / "forest", "cards")
    for scene in ("birds", "rain"):
        shutil.copytree(scene_folder / scene, f"recordings/{scene}")
    for name in ("new.wav", "walk.m4a", "take.wav"):
        shutil.copy(scene_folder / "rain" / "0.wav", name)
    shutil.copy(scene_model, "city.onnx")
    yield
    registry.installed.cache_clear()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_python_examples(workplace):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python-api.md").read_text(), re.DOTALL)
    names = {"__name__": "__main__"}
    for example in examples:
        exec(example, names)
    assert len(names["scenes"]) >= len(names["levels"]) == 2
    for model in ("mine", "loudness", "forest", "network"):
        assert names["edged"].classify("new.wav", model=f"{model}.onnx").best == "rain"


@pytest.mark.parametrize("page", ["classify.md", "levels.md"])
def test_the_command_examples(workplace, page):
    lines = re.findall(
        r"^    edged ((?:classify|levels|features) .*)", (DOCS / page).read_text(), re.M
    )
    examples = [line for line in lines if not re.search(r"\[|--scheduler", line)]
    assert len(examples) > 1
    for example in examples:
        assert main(shlex.split(example)) == 0, example
