"""Against the tables of IEC 61672-1, and against PyOctaveBand, which shares no code with us."""

import numpy as np
import pyoctaveband
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from edged.analysers.levels.analyser import measure
from edged.demo.scenes import SCENES, generate

RATES = (44_100, 48_000)
# Table 3, for the third-octave frequencies from 31.5 Hz to 10 kHz.
FREQUENCIES = 1000 * 10 ** (np.arange(-15, 11) / 10)
A_DB = [-39.4, -34.6, -30.2, -26.2, -22.5, -19.1, -16.1, -13.4, -10.9, -8.6, -6.6, -4.8, -3.2]
A_DB += [-1.9, -0.8, 0, 0.6, 1.0, 1.2, 1.3, 1.2, 1.0, 0.5, -0.1, -1.1, -2.5]
C_DB = [-3.0, -2.0, -1.3, -0.8, -0.5, -0.3, -0.2, -0.1, 0, 0, 0, 0, 0]
C_DB += [0, 0, 0, 0, -0.1, -0.2, -0.3, -0.5, -0.8, -1.3, -2.0, -3.0, -4.4]
# Table 4: LAFmax of a 4 kHz burst of so many seconds, less the level of the steady tone.
BURSTS = {1: 0, 0.5: -0.1, 0.2: -1, 0.1: -2.6, 0.05: -4.8, 0.02: -8.3, 0.01: -11.1, 0.005: -14.1}
BURSTS[0.002] = -18.0
HALF_SCALE_SINE_DB = -9.03


def tone(hertz, seconds, rate, phase=0.0):
    times = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * hertz * times + phase)).astype(np.float32)[:, None]


def decibels(power):
    return 10 * np.log10(power)


@pytest.mark.parametrize("rate", RATES)
def test_the_frequency_weightings(rate):
    for hertz, a_db, c_db in zip(FREQUENCIES, A_DB, C_DB, strict=True):
        found = measure(tone(hertz, 3, rate, phase=hertz), rate)
        assert found.lzeq == pytest.approx(HALF_SCALE_SINE_DB, abs=0.05)
        assert found.lceq - found.lzeq == pytest.approx(c_db, abs=0.15)
        assert found.lcpeak - found.lceq == pytest.approx(3.01, abs=0.25)
        steady = [found.laeq, found.lafmax, found.lafmin, found.la10, found.la50, found.la90]
        assert np.subtract(steady, found.lzeq) == pytest.approx(a_db, abs=0.2)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 32_000, 96_000, 384_000])
def test_other_rates_up_to_their_own_limit(rate):
    for hertz, a_db in zip(FREQUENCIES[::5], A_DB[::5], strict=True):
        if hertz < 0.4 * rate:
            found = measure(tone(hertz, 1, rate), rate)
            assert found.laeq - found.lzeq == pytest.approx(a_db, abs=0.3)


@pytest.mark.parametrize("rate", RATES)
@given(start=st.floats(0, 2.9) | st.sampled_from([0, 1.999, 2]))
def test_fast_tone_bursts_wherever_they_fall(rate, start):
    steady_db = HALF_SCALE_SINE_DB + 0.96
    for seconds, response in BURSTS.items():
        burst, before = tone(4000, seconds, rate), round(start * rate)
        found = measure(np.pad(burst, [(before, rate // 10), (0, 0)]), rate)
        assert found.lafmax - steady_db == pytest.approx(response, abs=0.2)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    ("hertz", "cycles", "sign", "expected"),
    [
        (31.5, 1, 1, 2.5),
        (500, 1, 1, 3.5),
        (8000, 1, 1, 3.4),
        (500, 0.5, 1, 2.4),
        (500, 0.5, -1, 2.4),
    ],
)
def test_the_peak_of_one_cycle(rate, hertz, cycles, sign, expected):
    """Table 5 gives LCpeak less the steady tone's level."""
    cycle = np.pad(sign * tone(hertz, cycles / hertz, rate), [(rate, rate), (0, 0)])
    difference = measure(cycle, rate).lcpeak - measure(tone(hertz, 2, rate), rate).lceq
    assert difference == pytest.approx(expected, abs=1 if hertz == 8000 else 0.2)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("scene", SCENES)
def test_changing_sound_beside_another_implementation(rate, scene):
    sound = generate(scene, 6, seed=3, rate=rate)[:, 0]
    sound *= np.interp(np.arange(len(sound)) / rate, [0, 1, 3, 3.1, 6], [0, 1, 0.1, 2, 0.5])
    sound = resample_poly(resample_poly(sound, 1, 2), 2, 1).astype(np.float32)
    a, c = (pyoctaveband.weighting_filter(sound.astype(float), rate, curve) for curve in "AC")
    fast = decibels(pyoctaveband.time_weighting(a, rate, "fast")[round(0.625 * rate) :])
    expected = {
        "laeq": decibels(np.mean(a**2)),
        "lceq": decibels(np.mean(c**2)),
        "lafmax": fast.max(),
        "lafmin": fast.min(),
        "la10": np.percentile(fast, 90),
        "la50": np.percentile(fast, 50),
        "la90": np.percentile(fast, 10),
    }
    found = measure(sound[:, None], rate)
    assert {key: getattr(found, key) for key in expected} == pytest.approx(expected, abs=0.25)
    assert found.lcpeak == pytest.approx(decibels(np.max(c**2)), abs=0.5)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_octaves_of_white_pink_and_brown_noise_beside_another_implementation(rate, slope):
    spectrum = np.fft.rfft(np.random.default_rng(1).normal(size=10 * rate))
    noise = np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)), 150) ** slope)
    noise *= 0.1 / noise.std()
    expected, _ = pyoctaveband.octavefilter(noise, rate, limits=[30, 9000], dbfs=True)
    found = measure(noise.astype(np.float32)[:, None], rate).octaves
    assert list(found.values())[:-1] == pytest.approx(list(expected), abs=0.6)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("hertz", "band"), [(220, "125"), (440, "250"), (3500, "2000")])
def test_a_tone_off_the_centre_does_not_drown_the_band_below(rate, hertz, band):
    assert measure(tone(hertz, 3, rate), rate).octaves[band] < HALF_SCALE_SINE_DB - 25


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_stays_in_its_octave(rate):
    for index, hertz in enumerate(1000 * 10 ** (0.3 * np.arange(-5, 5))):
        bands = np.array(list(measure(tone(hertz, 3, rate), rate).octaves.values()))
        distance = np.abs(np.arange(10) - index)
        assert bands[index] == pytest.approx(HALF_SCALE_SINE_DB, abs=0.25)
        assert (bands[distance == 1] < bands[index] - 16.6).all()
        assert (bands[distance > 1] < bands[index] - 40).all()
