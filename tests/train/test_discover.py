import csv
import re

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.model.file import Model
from edged.train.cli import main


def splice(path, *scenes, seed=0):
    parts = [generate(scene, 40, seed=seed + n) for n, scene in enumerate(scenes)]
    write_wav(path, np.vstack(parts))


def rows(path):
    with path.open(encoding="utf-8") as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_finds_repeated_scenes_past_a_bad_file_and_fit_reads_its_manifest(tmp_path, capsys):
    first, second = "card/20270104_060000.WAV", "card/<b> #1/20270105_060000.WAV"
    splice(tmp_path / first, "rain", "birds", "rain")
    splice(tmp_path / second, "birds", "rain", seed=10)
    (tmp_path / "card/broken.wav").write_text("not audio")
    discover = ["discover", "card", "--out", "out/found.csv", "--jobs", "1"]
    assert main(discover) == 1
    manifest = tmp_path / "out/found.csv"
    assert rows(manifest) == [
        (f"../{first}", "0.0", "40.0", "scene 1"),
        (f"../{first}", "40.0", "80.0", "scene 2"),
        (f"../{first}", "80.0", "120.0", "scene 1"),
        (f"../{second}", "0.0", "40.0", "scene 2"),
        (f"../{second}", "40.0", "80.0", "scene 1"),
    ]
    page = (tmp_path / "out/found.html").read_text("utf-8")
    assert all(text in page for text in ("2027-01-05 06:01", "%3Cb%3E%20%231/", "&lt;b&gt; #1"))
    assert page.count("<audio") == 5
    assert not re.search("<b> #|<script|https?:", page)

    manifest.write_text(manifest.read_text().replace("scene 2", "dawn"))
    assert main(["fit", "out/found.csv", "--features", "mfcc", "--out", "found.onnx"]) == 0
    assert Model.load("found.onnx").info.labels == ("dawn", "scene 1")
    assert main(discover) == 2
    assert "your own labels" in capsys.readouterr().err
    assert "dawn" in manifest.read_text()


def test_brief_visits_are_cut_where_the_sound_changes(tmp_path):
    visits = [("rain", 15.5), ("birds", 22.5), ("machine", 14), ("birds", 18), ("rain", 32)]
    visits += [("machine", 16)]
    parts = [generate(scene, seconds, seed=n) for n, (scene, seconds) in enumerate(visits)]
    write_wav(tmp_path / "day.wav", np.vstack([np.zeros((48000, 1)), *parts]))
    assert main(["discover", "day.wav", "--out", "found.csv"]) == 0
    assert [
        (float(a), float(b), int(label[-1])) for _, a, b, label in rows(tmp_path / "found.csv")
    ] == [(1, 16.5, 1), (16.5, 39, 2), (39, 53, 3), (53, 71, 2), (71, 103, 1), (103, 119, 3)]


def test_one_steady_place_is_one_scene_and_zeros_are_left_out(tmp_path, capsys):
    rain = generate("rain", 36)
    write_wav(tmp_path / "=a.wav", np.vstack([rain, np.zeros((20 * 48000, 1)), rain[::-1]]))
    assert main(["discover", "=a.wav", "--out", "found.csv"]) == 0
    assert rows(tmp_path / "found.csv") == [
        ("'=a.wav", "0.0", "36.0", "scene 1"),
        ("'=a.wav", "56.0", "92.0", "scene 1"),
    ]
    assert "one scene" in capsys.readouterr().out
