import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav
from edged.errors import EdgedError
from edged.features import registry
from edged.train import cache, extract
from edged.train.corpus import load_corpus
from edged.train.extract import Extractor


def extractor(**params):
    return Extractor({"mfcc": registry.create("mfcc", params)})


def values(corpus):
    return np.array(
        [w.summaries["mfcc"] for clip in corpus.clips for w in clip.windows if w.summaries]
    )


@pytest.fixture
def data(tmp_path):
    for scene in ("birds", "rain"):
        for seed in range(2):
            write_wav(tmp_path / scene / f"{seed}.wav", generate(scene, 4, seed=seed))
    return tmp_path


def test_the_cache_spares_decoding_and_gives_the_same(data, monkeypatch):
    cold = load_corpus(data, extractor())
    monkeypatch.delattr(Extractor, "features")
    warm = load_corpus(data, extractor())
    assert np.array_equal(values(cold), values(warm))
    assert cold.clips[0].windows[1].signal == warm.clips[0].windows[1].signal


def test_the_cache_follows_content_and_parameters_and_survives_damage(data):
    before = values(load_corpus(data, extractor()))
    write_wav(data / "birds/0.wav", generate("machine", 4))
    for params in ({}, {"coefficients": 5}):
        fresh = values(load_corpus(data, extractor(**params), cache=False))
        assert np.array_equal(values(load_corpus(data, extractor(**params))), fresh)
        assert not np.array_equal(fresh, before)
    for path in cache.Cache.open({}).folder.iterdir():
        path.write_bytes(path.read_bytes()[:99])
    assert np.array_equal(values(load_corpus(data, extractor(coefficients=5))), fresh)


def test_padding_is_not_learned(data):
    plain = values(load_corpus(data, extractor()))
    write_wav(data / "rain/0.wav", np.pad(generate("rain", 4), [(192_000, 150_000), (0, 0)]))
    assert np.array_equal(values(load_corpus(data, extractor())), plain)


def test_an_end_far_past_the_file_is_reported(data):
    rows = "path,label,end\nrain/0.wav,rain,00:03:00\nbirds/0.wav,birds,5"
    (data / "manifest.csv").write_text(rows)
    (warning,) = load_corpus(data, extractor()).warnings
    assert "rain/0.wav from 0 s to 180 s has only 4 s" in warning


def test_the_cache_is_bounded(data, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1500)
    load_corpus(data, extractor())
    sizes = [path.stat().st_size for path in cache.Cache.open({}).folder.iterdir()]
    assert 0 < len(sizes) < 4
    assert sum(sizes) <= 1500


def test_workers_give_the_same(data, monkeypatch):
    alone = values(load_corpus(data, extractor(), cache=False))
    monkeypatch.setattr(extract, "_PARALLEL_BYTES", 0)
    assert np.array_equal(values(load_corpus(data, extractor(), cache=False)), alone)


def test_bad_files_are_reported_and_a_lost_label_is_an_error(data):
    (data / "rain/0.wav").write_text("not audio")
    corpus = load_corpus(data, extractor())
    assert (len(corpus.clips), len(corpus.skipped), corpus.warnings) == (3, 1, [])
    assert "rain/0.wav" in corpus.skipped[0]
    write_wav(data / "rain/1.wav", np.zeros((200_000, 1)))
    with pytest.raises(EdgedError, match='label "rain"'):
        load_corpus(data, extractor())


def test_duplicates_are_found_whatever_their_tags_and_share_a_group(data):
    (data / "rain/copy.wav").write_bytes((data / "rain/0.wav").read_bytes() + b"TAG" + bytes(125))
    corpus = load_corpus(data, extractor())
    [warning] = corpus.warnings
    assert "Duplicates" in warning
    assert corpus.clips[2].group == corpus.clips[4].group != corpus.clips[3].group


def test_a_format_that_gives_the_label_away(data):
    for seed in range(2):
        write_wav(data / f"rain/{seed}.wav", generate("rain", 4, seed=seed, rate=16000), 16000)
    assert "rain (pcm_s16le, 16000 Hz, mono)" in load_corpus(data, extractor()).warnings[0]
