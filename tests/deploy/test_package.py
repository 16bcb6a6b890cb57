"""The package, installed outside the checkout on the oldest and newest supported Python."""

import os
import re
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from edged.demo.scenes import generate, write_wav

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = SETTINGS["tool"]["setuptools"]["package-dir"]
PROJECT = SETTINGS["project"]

# Taken before the tests hide the user's cache, where uv keeps its downloads. uv looks for each
# Python on PATH, and fetches one that it does not find.
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
TOOLS = os.environ | {
    "PATH": os.pathsep.join([*map(str, PYENV.glob("versions/3.1[13]*/bin")), os.environ["PATH"]])
}


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def uv(*arguments):
    return run(find_uv_bin(), "--quiet", *arguments, env=TOOLS)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the source as it is now, less what .gitignore hides."""
    copy = tmp_path_factory.mktemp("repository")
    for name in FOLDERS.values():
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--message=Copy"]):
        run(*git, *step, cwd=copy, env={"PATH": os.environ["PATH"]})
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, as a release would be."""
    out = tmp_path_factory.mktemp("dist")
    uv("build", repository, "--out-dir", out)
    return next(out.glob("*.whl"))


def test_the_wheel_holds_every_source_and_data_file(repository, wheel):
    wanted = {
        f"{package}/{path.relative_to(repository / folder)}"
        for package, folder in FOLDERS.items()
        for path in (repository / folder).rglob("*")
        if path.is_file()
    }
    assert "edged_models/starter.onnx" in wanted
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "-info/" not in name} == wanted


def test_every_built_in_plugin_has_an_entry_point():
    plugins = [
        path for path in ROOT.glob("plugins/*.py") if "def edged_plugins" in path.read_text()
    ]
    modules = sorted(PROJECT["entry-points"]["edged"].values())
    assert modules == sorted(f"edged_plugins.{path.stem}" for path in plugins)


def lower_bounds():
    extras = PROJECT["optional-dependencies"]
    needs = " ".join(PROJECT["dependencies"] + extras["plot"] + extras["train"])
    return [f"{name}=={version}" for name, version in re.findall(r"([\w-]+)>=([\d.]+)", needs)]


@pytest.mark.parametrize(
    ("origin", "python", "pins"),
    [("wheel", "3.11", lower_bounds()), ("git", "3.13", [])],
    ids=["wheel-3.11-oldest-libraries", "git-3.13-newest-libraries"],
)
def test_an_install_runs_the_main_job(
    origin, python, pins, repository, wheel, scene_folder, broker, subscriber, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    url = wheel.as_uri() if origin == "wheel" else f"git+{repository.as_uri()}"
    Path("pins.txt").write_text("\n".join(pins))
    write_wav(Path("heard.wav"), generate("rain", 14, seed=100))
    uv("venv", "--python", python, "venv")
    edged, trainer = "venv/bin/edged", "venv/bin/edged-train"
    fit = [trainer, "fit", scene_folder, "--out", "model.onnx"]

    def install(requirement):
        wheels_only = ["--only-binary=:all:", *(["--no-binary=edged"] if origin == "git" else [])]
        uv("pip", "install", "-p", "venv", "-c", "pins.txt", *wheels_only, f"{requirement} @ {url}")

    install("edged")
    assert "heard.wav" in run(edged, "classify", "heard.wav").stdout
    for extra, command in {"train": fit, "demo": [edged, "demo"], "mic": [edged, "run"]}.items():
        message = run(*command, status=1, timeout=120).stderr.splitlines()[-1]
        assert f'pip install ".[{extra}]"' in message

    install("edged[train]")
    run(*fit)
    run(edged, "run", "--input=heard.wav", "--fast", "--model=model.onnx", f"--broker={broker.url}")
    subscriber.wait_for("scene", "rain")
