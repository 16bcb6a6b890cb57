import csv
import json

import numpy as np
import pytest

from edged.cli import main
from edged.demo.scenes import write_wav

RATE = 48_000


def sine(seconds, hertz=1000):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)[:, None]


@pytest.fixture
def levels(tmp_path, capsys):
    def run(pcm, *words):
        write_wav(tmp_path / "20240601_120000.wav", pcm)
        assert main(["levels", str(tmp_path), *words]) == 0
        lines = capsys.readouterr().out.splitlines()
        return [json.loads(line) for line in lines] if "--json" in words else lines

    return run


@pytest.mark.parametrize("channels", [1, 2])
def test_a_full_scale_sine(levels, channels):
    [found] = levels(np.tile(sine(3), channels), "--json")
    keys = ("laeq", "lceq", "lzeq", "lafmax", "la10", "la50", "la90")
    assert [found[key] for key in keys] == pytest.approx([-3.01] * 7, abs=0.03)
    assert found["octaves"]["1000"] == pytest.approx(-3.01, abs=0.2)
    assert (found["unit"], found["clipped"]) == ("dBFS", False)
    assert found["lcpeak"] == pytest.approx(0, abs=0.1)


def test_intervals_as_csv_in_sound_pressure(levels):
    pcm = np.concatenate([0.1 * sine(3), 0.01 * sine(4)])
    rows = list(csv.DictReader(levels(pcm, "--csv", "--interval", "3", "--full-scale-db", "117")))
    assert [(row["start"], row["end"], row["time"][11:19]) for row in rows] == [
        ("0.0", "3.0", "12:00:00"),
        ("3.0", "6.0", "12:00:03"),
        ("6.0", "7.0", "12:00:06"),
    ]
    assert [float(row["laeq"]) for row in rows] == pytest.approx([94, 74, 74], abs=0.1)
    assert {row["unit"] for row in rows} == {"dB SPL"}


@pytest.mark.parametrize("before", [0.5, 2.05])
def test_a_burst_in_less_than_a_step_is_measured(levels, before):
    pcm = np.pad(0.5 * sine(0.002, 4000), [(round(before * RATE), 1000), (0, 0)])
    [found] = levels(pcm, "--json")
    assert found["lafmax"] == pytest.approx(-9.03 + 0.96 - 18, abs=0.2)


def test_the_text_names_the_unit_and_the_flags(levels):
    title, header, row = levels((2 * sine(2)).clip(-1, 1))
    assert title.endswith("in dBFS")
    assert header.split()[3] == "LAeq"
    assert "clipped" in row


@pytest.mark.parametrize("words", ["--interval 0", "--interval nan", "--full-scale-db -26"])
def test_impossible_numbers(tmp_path, capsys, words):
    assert main(["levels", str(tmp_path), *words.split()]) == 2
    assert "must be a number" in capsys.readouterr().err
