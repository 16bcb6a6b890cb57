import librosa
import numpy as np
import pytest
from scipy.signal import lfilter

from edged.demo.scenes import generate
from edged.errors import UsageError
from edged.features import registry
from edged.features.recipes import load_recipe
from edged.testing import stream
from edged_plugins.mfcc import Mfcc
from tests import literal

NOGUEIRA = load_recipe("nogueira-svm").plugins


def named(plugin, frames):
    return dict(zip([c.name for c in plugin.columns()], plugin.summarise(frames), strict=True))


@pytest.mark.parametrize("table", ["mfcc_low", "mfcc_high", "mfcc_modulation"])
def test_the_presets_match_rastamats_chain(table):
    plugin, pcm = NOGUEIRA[table], generate("birds", 1, rate=44100)
    expected = literal.rastamat_mfcc(pcm[:, 0], 44100, plugin.low_hz, plugin.high_hz)
    gaps = np.abs(stream(plugin, 44100)(pcm) - expected)
    assert np.median(gaps) < 1e-3
    assert gaps.max() < 0.05  # a band of one bin can dip near the floor of the logarithm


@pytest.mark.parametrize(
    ("plugin", "rate", "size", "hop", "window"),
    [
        (Mfcc(remove_dc=False), 48000, 1920, 960, "hann"),
        (Mfcc(remove_dc=False, scale="slaney", low_hz=50), 16000, 640, 320, "hann"),
        (load_recipe("mfcc-gmm").plugins["mfcc"], 22050, 256, 256, "boxcar"),
    ],
)
def test_it_matches_librosa(plugin, rate, size, hop, window):
    pcm = generate("machine", 1, rate=rate)
    taper = librosa.filters.get_window(window, size)
    spectrum = librosa.stft(pcm[:, 0], n_fft=size, hop_length=hop, window=taper, center=False)
    bands = librosa.feature.melspectrogram(
        S=np.abs(spectrum) ** 2 / (size * np.sum(taper**2)),
        sr=rate,
        n_mels=plugin.bands,
        fmin=plugin.low_hz,
        fmax=plugin.high_hz,
        htk=plugin.scale == "htk",
    )
    expected = librosa.feature.mfcc(S=np.log(bands), n_mfcc=13)[plugin.first :].T
    np.testing.assert_allclose(stream(plugin, rate)(pcm), expected, atol=1e-3, rtol=0)


def test_nogueiras_features_add_up():
    assert [len(plugin.columns()) for plugin in NOGUEIRA.values()] == [50, 13, 53, 1, 18]


def test_ledtas_are_differences_along_the_cepstrum():
    frames = np.random.default_rng(0).normal(size=(200, 13))
    summary = named(NOGUEIRA["mfcc_low"], frames)
    for i in range(1, 13):
        ledta = frames[:, i] - frames[:, i - 1]
        assert summary[f"c{i}.ledta.mean"] == pytest.approx(ledta.mean())
        assert summary[f"c{i}.ledta.deviation"] == pytest.approx(ledta.std())


@pytest.mark.parametrize(("hz", "band"), [(1, "0-2"), (3, "2-5"), (7, "5-10"), (15, "10-20")])
def test_modulation_is_the_rms_in_its_band(hz, band):
    frames = np.full((1000, 13), 5.0)
    frames[:, 4] += 3 * np.sin(2 * np.pi * hz * np.arange(1000) / 100)
    summary = named(NOGUEIRA["mfcc_modulation"], frames)
    assert summary.pop(f"c4.modulation{band}") == pytest.approx(3 / np.sqrt(2))
    assert summary.pop("spread") == pytest.approx(np.sqrt(4.5 / 13))
    assert max(summary.values()) < 1e-9


@pytest.mark.parametrize("plugin", [Mfcc(), Mfcc(summary=("modulation", "ledtas", "mean"))])
def test_colouring_foretells_what_a_filter_does(plugin):
    pcm, taps = generate("rain", 2, rate=44100), [2, -1.8]
    before, after = (
        plugin.summarise(stream(plugin, 44100)(x.astype(np.float32)))
        for x in (pcm, lfilter(taps, 1, pcm, axis=0))
    )
    shift = plugin.colouring(
        lambda hz: 20 * np.log10(abs(np.polyval(taps, np.exp(2j * np.pi * hz / 44100))))
    )
    np.testing.assert_allclose(after - before, shift, atol=0.15)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"low_hz": 7000}, "under high_hz"),
        ({"rate": 8000}, "half of rate"),
        ({"bands": 8}, "at most bands"),
        ({"pad": True}, "remove_dc"),
        ({"summary": ["mean", "mean"]}, "once"),
    ],
)
def test_parameters_that_clash_are_refused(params, message):
    with pytest.raises(UsageError, match=message):
        registry.create("mfcc", params)
