import csv
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from edged.cli import main

WALK, BANG = (f"forest/Data/OAK_{time}.wav" for time in ("20240601_235940", "20240603_060000"))


@pytest.fixture
def classify(cards, scene_model, capsys, monkeypatch):
    monkeypatch.chdir(cards)

    def run(*words, status=0):
        assert main(["classify", "--model", str(scene_model), *map(str, words)]) == status
        captured = capsys.readouterr()
        return captured.err if status == 2 else captured.out

    return run


def test_a_folder_goes_on_past_its_bad_file(classify, caplog):
    results = [json.loads(line) for line in classify(".", "--json", status=1).splitlines()]
    assert [(Path(r["file"]).name, r["time"]) for r in results] == [
        ("a.WAV", "2024-06-01T12:00:00.000+02:00"),
        ("c.wav", None),
        ("OAK_20240601_235940.wav", "2024-06-01T23:59:40.000"),
        ("OAK_20240603_060000.wav", "2024-06-03T06:00:00.000"),
    ]
    assert [results[index]["scene"] for index in (0, 1)] == ["machine", "machine"]
    [error] = caplog.messages
    assert error.startswith("edged: ./=works <b>/b.wav: it is not audio")


def test_the_timeline_as_csv_has_clock_times_and_no_formula(classify, tmp_path):
    classify("=works <b>/c.wav", WALK, "--timeline", "--out", tmp_path / "out.csv")
    undated, first, *_, last = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert list(first) == ["file", "start", "end", "time", "scene", "confidence"]
    assert (undated["file"], undated["time"]) == ("'=works <b>/c.wav", "")
    assert (first["scene"], last["scene"], last["end"]) == ("birds", "rain", "48.0")
    elapsed = pd.Timestamp(last["time"]) - pd.Timestamp(first["time"])
    assert elapsed.total_seconds() == float(last["start"])
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_other_flags_do_not_change_the_scene(classify):
    plain = json.loads(classify(BANG, "--json"))
    full = json.loads(classify(BANG, "--json", "--timeline", "--sounds", "--scores"))
    assert full.keys() - plain.keys() == {"timeline", "sounds", "windows"}
    assert {key: full[key] for key in plain} == plain
    [bang] = full["sounds"]
    assert list(bang) == ["start", "end", "time", "sound", "confidence"]
    assert (bang["sound"], bang["start"]) == ("loud", pytest.approx(15, abs=0.5))


def test_scores_for_every_window(classify):
    table = pd.read_csv(io.StringIO(classify(WALK, "--scores", "--format", "csv")))
    assert table.end.tolist() == list(range(2, 50, 2))
    assert table.filter(like="score_").sum(axis=1).tolist() == pytest.approx([1] * 24, abs=0.01)
    assert table.score_birds[10] > 0.9 > 0.1 > table.score_birds[23]


def test_one_raven_table_counts_time_through_its_recordings(classify):
    text = classify("forest", "--format", "raven", "--sounds")
    table = pd.read_csv(io.StringIO(text), sep="\t")
    assert text.startswith(
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    )
    assert table.Selection.tolist() == list(range(1, len(table) + 1))
    [bang] = table[table.Kind == "sound"].to_dict("records")
    assert bang["Begin Time (s)"] - bang["File Offset (s)"] == pytest.approx(48)
    assert (bang["Begin Path"], bang["High Freq (Hz)"]) == (str(Path(BANG).absolute()), 24_000)


def test_audacity_labels(classify):
    lines = classify(BANG, "--format", "audacity", "--sounds").splitlines()
    labels = [
        (float(start), float(end), text) for start, end, text in csv.reader(lines, "excel-tab")
    ]
    assert labels[0][0] == 0
    assert max(end for _, end, _ in labels) == 20
    assert [text for _, _, text in labels].count("sound: loud") == 1


@pytest.mark.parametrize(
    ("form", "ending"), [("raven", ".Table.1.selections.txt"), ("audacity", ".txt")]
)
def test_files_beside_the_audio_are_never_overwritten(classify, tmp_path, caplog, form, ending):
    shutil.copytree("forest", tmp_path / "forest")
    words = tmp_path / "forest", "--format", form, "--out"
    classify(*words, tmp_path / "forest")
    classify(*words, tmp_path / "elsewhere")
    table = tmp_path / WALK.replace(".wav", ending)
    assert table.read_text() == (tmp_path / "elsewhere" / "Data" / table.name).read_text()
    table.write_text(table.read_text().replace("birds", "wren"))
    classify(*words, tmp_path / "forest", status=1)
    assert "wren" in table.read_text()
    [message] = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert table.name in message


@pytest.mark.parametrize(
    ("form", "name"),
    [("raven", "a.raven"), ("audacity", "labels"), ("json", "a.txt"), ("csv", "a.out")],
)
def test_a_named_format_goes_to_a_file_of_any_name(classify, tmp_path, form, name):
    classify(BANG, "--format", form, "--out", tmp_path / name)
    assert (tmp_path / name).read_bytes().decode() == classify(BANG, "--format", form)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--json --format csv", "different formats"),
        ("--json --out a.csv", "ends in .json"),
        ("--out a.xlsx", "ends in .csv"),
        ("--format csv --out a.xlsx", "ends in .csv"),
        ("--format csv --out new.wav", "ends in .csv"),
        ("--out a.html", "--report"),
        (f"--out {WALK}", "ends in"),
        ("--format audacity", "Name a folder"),
        ("--format raven --scores", "no place for --scores"),
        ("--format csv --scores --timeline", "Use json for both"),
        ("--full-scale-db 120", "--report"),
        ("--report a.pdf", "ends in .html"),
        ("--listen dog", "cannot be listened for"),
        ("--listen dgo", "dgo"),
        ("--timezone Mars", "not a time zone"),
        ("--jobs 0", "jobs must be"),
    ],
)
def test_no_flag_is_dropped(classify, words, message):
    assert message in classify("forest", *words.split(), status=2)
