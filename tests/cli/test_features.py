import hashlib
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from edged.cli import main
from edged.demo.scenes import generate, write_wav


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "a.wav", generate("birds", 5))

    def run(*words):
        assert main(["features", "a.wav", "--out", "a.npz", *words]) == 0
        with np.load("a.npz") as archive:
            return dict(archive)

    return run


def test_every_array_has_named_columns_and_times(export):
    arrays = export("--features", "mspc,mfcc")
    for name in ("mspc", "mfcc"):
        assert arrays[f"{name}.times"].tolist() == [2, 4, 5]
        assert arrays[f"{name}.summaries"].shape == (3, len(arrays[f"{name}.columns"]))
        times, columns = arrays[f"{name}.frame_times"], arrays[f"{name}.frame_columns"]
        assert arrays[f"{name}.frames"].shape == (len(times), len(columns))
        assert (np.diff(times) > 0).all()
        assert times[-1] == 5


def test_fixed_numerics_give_integers_and_describe_the_input(export, tmp_path):
    real = export("--features", "mfcc")["mfcc.frames"]
    arrays = export("--features", "mfcc", "--numerics", "fixed")
    assert arrays["mfcc.frames"].dtype == np.int32
    assert np.abs(arrays["mfcc.frames"] / 2.0 ** arrays["q"] - real).max() < 0.1
    samples = (tmp_path / "a.wav").read_bytes()[44:]
    described = json.loads(arrays["info"].item())["input"]
    assert described["sha256"] == hashlib.sha256(samples).hexdigest()
    assert (described["rate"], described["samples"]) == (48000, len(samples) // 2)


def test_a_recipe_sets_parameters(export, tmp_path):
    (tmp_path / "mine.toml").write_text("[plugins.mfcc]\ncoefficients = 7\n")
    assert export("--recipe", "mine.toml")["mfcc.frames"].shape[1] == 7


def test_a_stereo_plugin_on_mono_audio(export, capsys, caplog):
    assert "binaural.frames" not in export("--features", "mfcc,binaural")
    assert "binaural needs true stereo" in caplog.text
    assert main(["features", "a.wav", "--out", "b.npz", "--features", "binaural"]) == 1
    assert "needs true stereo" in capsys.readouterr().err


def test_the_recording_is_never_overwritten(export, tmp_path):
    assert main(["features", "a.wav", "--out", "a.wav"]) == 2
    assert (tmp_path / "a.wav").read_bytes().startswith(b"RIFF")


def test_a_table_has_a_row_for_each_window(export, tmp_path):
    arrays = export("--features", "mspc,mfcc")
    assert main(["features", "a.wav", "--features", "mspc,mfcc", "--out", "a.csv"]) == 0
    table = pd.read_csv("a.csv", index_col="time")
    assert table.index.tolist() == [2, 4, 5]
    columns = [f"mfcc.{column}" for column in arrays["mfcc.columns"]]
    assert (table[columns].to_numpy(np.float32) == arrays["mfcc.summaries"]).all()
    assert main(["features", "a.wav", "--out", "a.mat"]) == 2
    assert not (tmp_path / "a.mat").exists()


def test_memory_grows_by_little_more_than_the_output(export, tmp_path):
    export("--features", "mfcc")
    write_wav(tmp_path / "long.wav", np.tile(generate("rain", 10, rate=8000), (60, 1)), 8000)
    (tmp_path / "wide.toml").write_text("[plugins.mspc]\n[plugins.mfcc]\n[plugins.texture]\n")
    tracemalloc.start()
    try:
        assert main(["features", "long.wav", "--recipe", "wide.toml", "--out", "long.npz"]) == 0
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * (tmp_path / "long.npz").stat().st_size
