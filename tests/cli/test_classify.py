import json
import subprocess
import sys

import numpy as np
import pytest

from edged.cli import main
from edged.demo.scenes import SCENES, generate, write_wav
from edged.model.file import Model


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classify")
    write_wav(folder / "rain.wav", generate("rain", 10, seed=100))
    write_wav(folder / "two.wav", generate("rain", 2, seed=100))
    write_wav(folder / "short.wav", generate("rain", 1.9, seed=100))
    write_wav(folder / "zeros.wav", np.zeros((200_000, 1)))
    walk = [generate(scene, 40, seed=100) for scene in ("birds", "machine")]
    write_wav(folder / "$walk_$.wav", np.concatenate(walk))
    return folder


@pytest.fixture
def classify(scene_model, files, capsys, monkeypatch):
    monkeypatch.chdir(files)

    def run(*words):
        status = main(["classify", "--model", str(scene_model), *map(str, words)])
        lines = capsys.readouterr().out.splitlines()
        return status, [json.loads(line) for line in lines] if "--json" in words else lines

    return run


@pytest.mark.parametrize("flags", [[], ["--numerics", "fixed"]])
def test_json(classify, flags):
    status, [result] = classify("rain.wav", "--json", *flags)
    assert (status, result["file"], result["scene"]) == (0, "rain.wav", "rain")
    assert result["confidence"] == result["scores"][result["best"]]
    assert tuple(result["scores"]) == SCENES
    assert sum(result["scores"].values()) == pytest.approx(1, abs=1e-4)


def test_padding_changes_nothing(classify, tmp_path):
    rain = generate("rain", 10, seed=100)
    write_wav(tmp_path / "padded.wav", np.pad(rain, [(150_000, 250_000), (0, 0)]))
    _, (plain, padded) = classify("rain.wav", tmp_path / "padded.wav", "--json")
    assert (padded["scene"], padded["scores"]) == ("rain", plain["scores"])


def test_surround_with_only_a_centre(classify, tmp_path):
    write_wav(tmp_path / "six.wav", np.pad(generate("rain", 10, seed=100), [(0, 0), (2, 3)]))
    assert classify(tmp_path / "six.wav", "--json")[1][0]["scene"] == "rain"


def test_bad_files_do_not_lose_the_others(classify, caplog):
    status, results = classify("gone.wav", "rain.wav", "short.wav", "two.wav", "--json")
    assert (status, [result["file"] for result in results]) == (1, ["rain.wav", "two.wav"])
    gone, short = caplog.messages
    assert "gone.wav" in gone
    assert "short.wav: it is too short" in short


def test_audio_that_cannot_be_scored_has_a_reason(classify):
    _, [result] = classify("zeros.wav", "--json")
    assert (result["scene"], result["best"]) == ("no_input", None)
    assert "zeros" in result["reason"]


def test_min_confidence_abstains_but_keeps_the_best(classify):
    _, [result] = classify("$walk_$.wav", "--json", "--min-confidence", "0.95")
    assert result["scene"] == "uncertain"
    assert result["best"] in ("birds", "machine")


def test_the_timeline_covers_the_file_and_dates_the_change(classify):
    _, [result] = classify("$walk_$.wav", "--json", "--timeline")
    first, *_, last = segments = result["timeline"]
    assert (first["scene"], last["scene"]) == ("birds", "machine")
    assert [0] + [s["end"] for s in segments] == [s["start"] for s in segments] + [80]
    assert (first["end"] + last["start"]) / 2 == pytest.approx(40, abs=6)
    _, lines = classify("$walk_$.wav", "--timeline")
    assert lines[-1].split()[1:3] == ["0:01:20", "machine"]


def test_the_timeline_dates_a_muted_stretch(classify, tmp_path):
    rain = generate("rain", 20, seed=100)
    write_wav(tmp_path / "muted.wav", np.concatenate([rain, 0 * rain, rain]))
    _, [result] = classify(tmp_path / "muted.wav", "--json", "--timeline")
    muted = [(s["start"], s["end"]) for s in result["timeline"] if s["scene"] == "no_input"]
    assert muted == [(20, 40)]


def test_a_mute_ends_with_the_first_sound_whatever_that_is_taken_for(classify, tmp_path):
    parts = np.zeros((20 * 48000, 1)), generate("birds", 2), generate("machine", 20, seed=100)
    write_wav(tmp_path / "late.wav", np.concatenate(parts))
    _, [result] = classify(tmp_path / "late.wav", "--json", "--timeline")
    first = result["timeline"][0]
    assert (first["scene"], first["end"]) == ("no_input", 20)


def test_padding_only_shifts_the_timeline(classify, tmp_path):
    walk = np.concatenate([generate("birds", 4), generate("machine", 26), generate("rain", 30)])
    write_wav(tmp_path / "plain.wav", walk)
    write_wav(tmp_path / "padded.wav", np.pad(walk, [(11 * 48000, 0), (0, 0)]))
    _, results = classify(tmp_path / "plain.wav", tmp_path / "padded.wav", "--json", "--timeline")
    plain, padded = ([(s["scene"], s["end"]) for s in result["timeline"]] for result in results)
    assert padded == [("no_input", 11), *((scene, end + 11) for scene, end in plain)]


@pytest.mark.parametrize("after", [0, 3, 9])
def test_a_short_doubtful_sound_between_zeros_is_still_input(classify, tmp_path, after):
    hiss = np.random.default_rng(0).normal(0, 0.1, (4 * 48000, 1))
    write_wav(tmp_path / "a.wav", np.pad(hiss, [(3 * 48000, after * 48000), (0, 0)]))
    _, [result] = classify(tmp_path / "a.wav", "--json", "--timeline")
    expected = [("no_input", 3), ("uncertain", 7), ("no_input", 7 + after)]
    assert [(s["scene"], s["end"]) for s in result["timeline"]] == expected[: 3 if after else 2]
    assert result["scene"] == "uncertain"


def test_each_window_is_scored_once(classify, monkeypatch):
    ends, score = [], Model.score
    monkeypatch.setattr(Model, "score", lambda model, w: ends.append(w.end) or score(model, w))
    classify("$walk_$.wav", "--timeline", "--scores")
    assert [end for end in ends if end >= 10] == list(range(10, 82, 2))


def test_the_shortest_file_has_a_timeline(classify):
    _, [result] = classify("two.wav", "--json", "--timeline")
    assert [(s["start"], s["end"]) for s in result["timeline"]] == [(0, 2)]


def test_pictures(classify, tmp_path):
    for name in ("a.svg", "a.png"):
        assert classify("$walk_$.wav", "--plot", tmp_path / name)[0] == 0
    assert all(f">{text}<" in (tmp_path / "a.svg").read_text() for text in ("birds", "$walk_$.wav"))
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert classify("rain.wav", "--plot", "rain.wav") == (2, [])


def test_it_imports_neither_training_nor_plotting(scene_model, files):
    words = ["classify", "--timeline", "--model", scene_model, files / "rain.wav"]
    command = [sys.executable, "-X", "importtime", "-m", "edged", *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "onnxruntime" in imports
    assert not any(name in imports for name in ("sklearn", "scipy", "matplotlib"))
