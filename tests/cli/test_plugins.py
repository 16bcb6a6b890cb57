"""A plugin author's way: install the sample, list it, train with it, run the daemon on it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

SAMPLE = Path(__file__).parents[2] / "docs" / "sample-plugin"


def python(*arguments, path=()):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the sample is installed."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(SAMPLE, folder / "source")
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*install, "--target", folder / "site", source], check=True, timeout=300)
    return folder / "site"


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """A folder with a plugin that fails to import."""
    folder = tmp_path_factory.mktemp("broken")
    info = folder / "shaky-2.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: shaky\nVersion: 2.0\n")
    (info / "entry_points.txt").write_text("[edged]\nanemic = shaky\n")
    (folder / "shaky.py").write_text("import a_missing_library\n")
    return folder


@pytest.fixture(scope="module")
def model(site, broken, scene_folder):
    recipe, out = site.parent / "bright.toml", site.parent / "bright.onnx"
    recipe.write_text("[plugins.mfcc]\n[plugins.brightness]\nsplit_hz = 2000\n")
    flags = ["--recipe", recipe, "--out", out, "--no-cache"]
    result = python("-m", "edged.train", "fit", scene_folder, *flags, path=[site, broken])
    assert result.returncode == 0, result.stderr
    return out


def test_the_sample_passes_the_checks(site):
    script = (
        "from edged.testing import check_plugin; from edged_brightness import Brightness; "
        "check_plugin(Brightness(), [16000])"
    )
    result = python("-c", script, path=[site])
    assert result.returncode == 0, result.stderr


def test_the_list_shows_origin_parameters_and_load_errors(site, broken):
    result = python("-m", "edged", "plugins", path=[site, broken])
    assert (result.returncode, result.stderr) == (0, "")
    blocks = {b.split()[0]: " ".join(b.split()) for b in result.stdout.strip().split("\n\n")}
    assert "origin edged-brightness 1.0" in blocks["brightness"]
    assert "integer form yes parameters split_hz = 1000.0" in blocks["brightness"]
    assert "origin shaky 2.0 load error ModuleNotFoundError" in blocks["anemic"]
    assert "integer form no" in blocks["cues"]


def test_the_list_as_json(broken):
    lines = python("-m", "edged", "plugins", "--json", path=[broken]).stdout.splitlines()
    plugins = {facts["name"]: facts for facts in map(json.loads, lines)}
    assert "a_missing_library" in plugins["anemic"]["error"]
    assert plugins["lpc"]["error"] is None
    assert plugins["lpc"]["parameters"]["order"] == 10


def test_the_daemon_runs_on_it_through_the_config_alone(site, broken, model, daemon):
    assert b'"split_hz":2000' in model.read_bytes()
    config = f'model = "{model}"\nfeatures = ["mfcc", "brightness"]\n'
    running = daemon(config=config, env={"PYTHONPATH": f"{site}{os.pathsep}{broken}"})
    running.play("birds")
    assert running.wait() == 0, running.stderr
    assert running.scenes() == ["birds"]


def test_a_model_whose_plugin_is_missing_is_refused(model, daemon):
    running = daemon(model=model)
    assert running.wait() != 0
    assert 'needs the plugin "brightness", which is not installed. Install' in running.stderr
    assert "Traceback" not in running.stderr


def test_a_model_of_another_revision_is_refused(site, model, scene_folder, tmp_path):
    module = shutil.copytree(site, tmp_path / "site") / "edged_brightness.py"
    module.write_text(module.read_text().replace("ClassVar[int] = 1", "ClassVar[int] = 12"))
    audio = scene_folder / "rain" / "0.wav"
    result = python("-m", "edged", "classify", audio, "--model", model, path=[module.parent])
    assert result.returncode == 1
    assert "but revision 12 is installed. Install the release that has revision 1" in result.stderr
