"""Timing, steadiness and thresholds. A stand-in for the network hears any 2 kHz tone as a class."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edged.analysers.listener import Listener
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.findings import SoundChange, SoundSpan
from edged.analysers.sounds.names import CLASSES, DEFAULT_SOUNDS
from edged.analysers.sounds.scores import calibrations
from edged.analysers.sounds.settings import SoundsSettings
from edged.model.backbone import answers, layout
from tests.analysers.sounds.playing import RATE, play, room, spans, tone, with_sound


@pytest.fixture
def tone_is(backbone, monkeypatch):
    """The logits, by class, of a step that holds the tone."""
    heard = {"Bark": 2.0}

    def describe(network, samples, rate, earlier):
        spectrum = np.abs(np.fft.rfft(samples))
        logits = np.full(layout.CLASSES, -10, np.float32)
        if spectrum[3960:4040].max() > 6 * np.median(spectrum):
            logits[[layout.class_names().index(name) for name in heard]] = list(heard.values())
        columns = np.zeros((layout.EMBEDDING, layout.COLUMNS), np.float32)
        return answers.Answer(np.zeros(layout.INNER.stop, np.float32), logits, columns, logits)

    monkeypatch.setattr("edged_plugins.audioset.describe", describe)
    return heard


def analyser(**options):
    return SoundsAnalyser(SoundsSettings(**options))


def test_every_name_is_calibrated():
    assert set(calibrations()) == {*CLASSES, *layout.class_names()}
    assert len(DEFAULT_SOUNDS) == 16


@pytest.mark.parametrize("start", [6.0, 6.7, 7.6, 7.97])
def test_a_sound_is_dated_and_announced_in_time(tone_is, start):
    found = play(analyser(), with_sound(room(20), tone(0.8), start))
    (on_at, on), (off_at, off), (_, span) = found
    assert (on, off) == (SoundChange("dog", True, span.start), SoundChange("dog", False, span.end))
    assert (span.start, span.end) == pytest.approx((start, start + 0.8), abs=0.15)
    assert on_at - start <= 3
    assert off_at - span.end <= 6
    assert span.confidence > 0.9
    assert span.peak_dbfs == pytest.approx(-28, abs=1.5)


def test_pauses_do_not_make_it_flicker(tone_is):
    samples = with_sound(room(50), tone(0.3), 4.5, 8.1, 11.5, 17.0, 19.0, 40)
    assert [round(span.start) for span in spans(play(analyser(), samples))] == [4, 40]


def test_music_stays_on_through_a_longer_pause(tone_is):
    tone_is["Music"] = 3
    found = play(analyser(), with_sound(room(30), tone(1), 4.5, 12.5))
    assert (len(spans(found, "music")), len(spans(found, "dog"))) == (1, 2)


def test_a_steady_sound_becomes_the_background(tone_is):
    (span,) = spans(play(analyser(), with_sound(room(300), tone(270), 30)))
    assert span.end - span.start == pytest.approx(120, abs=4)


def test_a_background_that_was_always_there_is_let_go_soon(tone_is):
    (span,) = spans(play(analyser(), with_sound(room(200), tone(200), 0)))
    assert span.end <= 20


def test_a_pulsing_alarm_stays_on(tone_is):
    starts = [10 + 4 * cycle + pulse for cycle in range(70) for pulse in range(3)]
    (span,) = spans(play(analyser(), with_sound(room(300), tone(0.5), *starts)))
    assert span.end > 288


def test_a_noise_counts_only_where_it_adds_to_the_background(tone_is):
    tone_is["Frying (food)"] = 2
    samples = with_sound(room(60), tone(0.2), 30)
    assert [span.sound for span in spans(play(analyser(), samples))] == ["dog"]
    samples = with_sound(samples, room(2, seed=1, level=0.008), 30)
    assert {span.sound for span in spans(play(analyser(), samples))} == {"dog", "frying"}


def test_classes_thresholds_and_rivals(tone_is):
    samples = with_sound(room(12), tone(1), 6)
    tone_is |= {"Bark": 0, "Chainsaw": 2}

    def heard(**options):
        return {
            s.sound for s in spans(play(analyser(listen=("dog", "chainsaw"), **options), samples))
        }

    assert heard() == {"dog", "Chainsaw"}
    assert heard(thresholds={"dog": 0.99}) == {"Chainsaw"}
    tone_is["Chicken, rooster"] = 5
    assert heard() == {"Chainsaw"}


def test_the_short_end_of_a_file_is_heard(tone_is):
    (span,) = spans(play(analyser(), with_sound(room(5), tone(0.5), 4.3)))
    assert (span.start, span.end) == pytest.approx((4.3, 4.8), abs=0.15)


def test_a_gap_or_zeros_end_a_sound(tone_is):
    pcm = with_sound(room(8), tone(2), 6)[:, None]
    listener = Listener([analyser()])
    assert listener.feed(pcm, RATE)[-1].findings[0].on
    assert [type(finding) for finding in listener.interrupt()] == [SoundChange, SoundSpan]
    assert listener.finish() == []
    found = play(analyser(), np.concatenate([pcm[:, 0], np.zeros(20 * RATE)]))
    assert found[-1][0] <= 14


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
@given(st.lists(st.floats(0, 23), max_size=6), st.integers(3000, 90000))
def test_findings_alternate_in_order_however_the_audio_is_cut(tone_is, starts, block):
    samples = with_sound(room(24.6), tone(0.6, level=0.2), *starts)
    found = play(analyser(), samples)
    cut = play(analyser(), samples, block=block)
    assert [(s.sound, round(s.start, 6), round(s.end, 6)) for s in spans(cut)] == [
        (s.sound, round(s.start, 6), round(s.end, 6)) for s in spans(found)
    ]
    for name in ("dog", "loud"):
        changes = [f for _, f in found if isinstance(f, SoundChange) and f.sound == name]
        assert [change.on for change in changes] == [True, False] * (len(changes) // 2)
        times = [0, *(change.time for change in changes), 24.6]
        assert times == sorted(times)


@pytest.mark.parametrize("numerics", ["float32", "fixed"])
def test_loud_needs_no_backbone(numerics):
    samples = with_sound(room(30), room(0.5, 1, level=0.012), 9)
    samples = with_sound(samples, room(0.5, 2, level=0.06), 19)

    def starts(**options):
        alone = SoundsAnalyser(SoundsSettings(**options), backbone=False)
        assert (alone.sounds, len(alone.plugins)) == (("loud",), 1)
        return [round(span.start) for span in spans(play(alone, samples, numerics=numerics))]

    assert starts() == [19]
    assert starts(loud_db=10) == [9, 19]


def test_a_place_that_stays_loud_becomes_the_usual():
    samples = np.concatenate([room(130), room(200, level=0.1)])
    (span,) = spans(play(SoundsAnalyser(SoundsSettings(), backbone=False), samples))
    assert (span.start, span.end) == pytest.approx((130, 192), abs=3)


def test_an_empty_list_turns_it_off():
    off = analyser(listen=())
    assert (off.sounds, off.plugins) == ((), {})
    assert play(off, with_sound(room(10), tone(1, level=0.9), 6)) == []
