"""The `audioset` plugin, on a backbone with random weights."""

import numpy as np
import pytest
import soxr

from edged.demo.scenes import generate
from edged.features import registry
from edged.features.pipeline import Pipeline
from edged.model.backbone import layout, mel
from edged.model.backbone.network import Network
from edged.testing import check_plugin, stream
from edged_plugins.audioset import AudioSet

RATE = 16000


def frames(pcm, **parameters):
    return stream(AudioSet(**parameters), RATE)(pcm)


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.01, (seconds * RATE, 1)).astype(np.float32)


@pytest.fixture
def runs(monkeypatch, backbone):
    """Gains an item each time that the network runs."""
    calls, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


def test_conformance(backbone):
    check_plugin(AudioSet(), rates=(11025, 48000))


def test_it_says_why_it_cannot_run(backbone):
    assert registry.unavailable(AudioSet()) is None
    assert "fixed" in registry.unavailable(AudioSet(), "fixed")
    backbone.unlink()
    assert "edged backbone install" in registry.unavailable(AudioSet())
    assert len(AudioSet().columns()) == 504 + 527


def test_a_running_stream_outlives_a_removal(backbone):
    pipeline = Pipeline({"audioset": AudioSet(reuse_steps=0)}, RATE, 1)
    pipeline.feed(hiss(2))
    backbone.unlink()
    assert "audioset" in pipeline.feed(hiss(2))[0].summaries


def test_gain_does_not_matter(backbone):
    pcm = generate("birds", 4, rate=RATE)
    np.testing.assert_allclose(frames(pcm / 100), frames(pcm), atol=2e-3)
    assert np.abs(frames(generate("machine", 4, rate=RATE)) - frames(pcm)).max() > 0.1


def test_a_dc_offset_does_not_matter(backbone):
    pcm = generate("birds", 4, rate=RATE) / 10
    np.testing.assert_allclose(frames(pcm + 0.05), frames(pcm), atol=2e-3)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000, 192000])
def test_the_front_end_agrees_between_rates(rate):
    samples = soxr.resample(hiss(2)[:, 0], RATE, 8000)[:16000]
    power, trained = (
        mel.front_end(r).power(soxr.resample(samples, 8000, r)) for r in (rate, 32000)
    )
    ratio_db = 10 * np.log10(power.mean(axis=0)[2:70] / trained.mean(axis=0)[2:70])
    assert np.abs(ratio_db).max() < 0.5
    assert mel.front_end(rate).mean_square(power) == pytest.approx(samples.var(), rel=0.1)


def test_a_steady_room_spares_the_network(runs):
    assert len(frames(hiss(64))) == 32
    assert len(runs) == 4
    frames(hiss(8), reuse_steps=0)
    assert len(runs) == 8


@pytest.mark.parametrize("start", [4.5, 5.9, 6.0])
def test_a_faint_short_beep_is_never_skipped(backbone, start):
    pcm, beep = hiss(12), 0.01 * np.sin(np.arange(RATE // 5) * 2 * np.pi * 3000 / RATE)
    pcm[round(start * RATE) :][: len(beep), 0] += beep
    step = int(start // 2)
    found, computed = frames(pcm), frames(pcm, reuse_steps=0)
    np.testing.assert_array_equal(found[step, layout.INNER], computed[step, layout.INNER])
    np.testing.assert_array_equal(found[5, layout.PEAK_LOGITS], found[5, layout.LOGITS])
