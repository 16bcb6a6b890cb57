import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysers.levels.analyser import LevelsAnalyser, measure
from edged.analysers.levels.settings import LevelsSettings
from edged.analysers.listener import Listener
from edged.analysers.scene.decision import Verdict
from edged.analysers.sounds.findings import SoundChange
from edged.features.pipeline import Pipeline

RATE = 48_000
FIGURES = ("laeq", "lceq", "lzeq", "lafmax", "lafmin", "lcpeak", "la10", "la50", "la90")


def noise(seconds, level=0.05, channels=1, seed=0, rate=RATE):
    shape = round(seconds * rate), channels
    return np.random.default_rng(seed).normal(0, level, shape).astype(np.float32)


def figures(reading):
    return [getattr(reading, name) for name in FIGURES] + list(reading.octaves.values())


def readings(pcm, rate=RATE, full_scale_db=None, interval=None):
    listener = Listener([LevelsAnalyser(full_scale_db, interval)])
    heard = listener.feed(pcm, rate) + listener.flush()
    return [finding for step in heard for finding in step.findings] + listener.finish()


def test_stereo_is_the_mean_power_of_the_channels_as_in_level_dbfs():
    pcm = noise(2, channels=2) * np.float32([1, 0.5]) + np.float32([0.2, -0.1])
    [window] = Pipeline({}, RATE, 2).feed(pcm)
    both, left, right = (measure(part, RATE) for part in (pcm, pcm[:, :1], pcm[:, 1:]))
    assert both.lzeq == pytest.approx(window.signal.level_dbfs, abs=0.02)
    assert both.laeq == pytest.approx(left.laeq + 10 * math.log10(1.25 / 2), abs=0.1)
    assert both.lcpeak == left.lcpeak > right.lcpeak


def test_opposed_channels_do_not_cancel():
    mono = noise(3)
    assert figures(measure(np.hstack([mono, -mono]), RATE)) == figures(measure(mono, RATE))


def test_neither_the_sample_format_nor_a_dc_offset_matters():
    whole = np.rint(noise(3, level=10)).astype(np.int16)
    expected = figures(measure((whole / 32768).astype(np.float32), RATE))
    assert figures(measure(whole + np.int16(5000), RATE)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("value", [0, 0.25, np.nan])
def test_digital_silence_has_finite_figures(value):
    [reading] = readings(np.full((3 * RATE, 2), value, np.float32))
    assert set(figures(reading)) == {-200}
    assert not reading.narrow_band


def test_calibration_moves_every_figure_and_changes_the_unit():
    [plain], [calibrated] = readings(noise(3)), readings(noise(3), full_scale_db=120)
    assert (plain.unit, calibrated.unit) == ("dBFS", "dB SPL")
    assert np.subtract(figures(calibrated), figures(plain)) == pytest.approx(120)


def test_clipping_is_flagged_in_its_own_interval():
    pcm = noise(6)
    pcm[3 * RATE : 3 * RATE + 500] *= 100
    assert [r.clipped for r in readings(pcm.clip(-1, 1), interval=2)] == [False, True, False]
    assert measure(np.rint(pcm.clip(-1, 1) * 32767).astype(np.int16), RATE).clipped


def test_narrow_band_is_flagged_at_any_rate():
    spectrum = np.fft.rfft(noise(4), axis=0)
    spectrum[4 * 4000 :] = 0
    telephone = np.fft.irfft(spectrum, axis=0).astype(np.float32)
    assert not readings(noise(4))[0].narrow_band
    assert readings(telephone)[0].narrow_band
    [slow] = readings(noise(4, rate=16_000), 16_000)
    assert (slow.narrow_band, list(slow.octaves)[-1]) == (True, "4000")


@given(interval=st.floats(0.1, 8), rate=st.sampled_from([8000, 44_100]))
def test_intervals_share_out_the_whole(interval, rate):
    pcm = noise(7, rate=rate) * np.linspace(0.1, 1, 7 * rate, dtype=np.float32)[:, None]
    [whole], parts = readings(pcm, rate), readings(pcm, rate, interval=interval)
    assert [p.start for p in parts] == pytest.approx(np.arange(len(parts)) * interval, abs=1e-3)
    assert sum(part.seconds for part in parts) == pytest.approx(7, abs=0.04)
    energy = sum(10 ** (part.laeq / 10) * part.seconds for part in parts)
    assert 10 * math.log10(energy / 7) == pytest.approx(whole.laeq, abs=0.05)
    assert max(part.lafmax for part in parts) == pytest.approx(whole.lafmax, abs=0.02)
    assert all(p.lafmin <= p.la90 <= p.la50 <= p.la10 <= p.lafmax for p in parts)


@given(start=st.sampled_from([0, 0.004, 1.996, 0.7]), seed=st.integers(0, 99))
def test_each_minute_comes_once_though_step_times_jitter(start, seed):
    analyser, pcm, found = LevelsAnalyser(None), noise(2, rate=8000), []
    jitter = np.random.default_rng(seed).uniform(-0.008, 0.008, 92)
    for step, error in enumerate(jitter, 1):
        found += analyser.add(pcm, 8000, 1_800_000_000 + start + 2 * step + error)
    assert [reading.start - 1_800_000_000 for reading in found] == [0, 60, 120]
    assert [reading.seconds for reading in found[1:]] == pytest.approx([60, 60], abs=0.04)


def test_a_gap_is_neither_silence_nor_the_end_of_the_minute():
    analyser = LevelsAnalyser(None)
    found = analyser.add(noise(2), RATE, 10) + analyser.interrupt()
    found += analyser.add(noise(2, rate=44_100), 44_100, 30) + analyser.interrupt()
    [first] = found + analyser.add(noise(2), RATE, 500)
    [last] = analyser.finish()
    assert (first.start, first.seconds, last.start, last.seconds) == (0, 4, 480, 2)
    assert first.lafmin == pytest.approx(first.laeq, abs=0.5)


def test_the_energy_is_shared_out_by_scene_and_by_sound():
    pcm = noise(40, level=0.01)
    pcm[9 * RATE : 10 * RATE] *= 10  # as much energy as 100 s of the rest
    findings = {
        4: [Verdict("home")],
        12: [SoundChange("dog", True, 9)],
        16: [SoundChange("dog", False, 10), SoundChange("music", True, 15)],
        22: [Verdict("street")],
    }
    analyser = LevelsAnalyser(None, 30)
    [first, second] = [
        reading
        for step in Pipeline({}, RATE, 1).steps(pcm)
        for reading in analyser.hear(step, step.window.end, findings.get(step.window.end, []))
    ] + analyser.finish()
    assert first.energy_by_scene == pytest.approx({"home": 119 / 129, "street": 10 / 129}, abs=0.01)
    assert first.energy_by_sound == pytest.approx({"dog": 100 / 129, "music": 15 / 129}, abs=0.01)
    assert (second.energy_by_scene, second.energy_by_sound) == ({"street": 1}, {"music": 1})


@pytest.mark.parametrize(("settles", "scene"), [(True, "home"), (False, "uncertain")])
def test_sound_after_zeros_counts_for_its_scene_and_never_for_no_input(settles, scene):
    pcm, analyser = np.vstack([0 * noise(4), noise(10), 0 * noise(4)]), LevelsAnalyser(None, 60)
    for step in Pipeline({}, RATE, 1).steps(pcm):
        end = step.window.end
        analyser.hear(step, end, [Verdict("home" if settles and 8 <= end <= 14 else "no_input")])
    assert analyser.finish()[0].energy_by_scene == {scene: 1}


@pytest.mark.parametrize("value", [-26, math.nan, math.inf])
def test_an_impossible_full_scale_is_refused(value):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"full_scale_db": value}, LevelsSettings)


def test_channels_that_begin_alike_may_part():
    pcm = noise(6, channels=2) * np.float32([1, 3])
    pcm[: 3 * RATE, 1] = pcm[: 3 * RATE, 0]
    powers = [10 ** (measure(pcm[:, [side]], RATE).laeq / 10) for side in (0, 1)]
    assert measure(pcm, RATE).laeq == pytest.approx(10 * math.log10(np.mean(powers)), abs=0.02)
