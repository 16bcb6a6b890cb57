import numpy as np
import pytest

from edged.demo.scenes import generate
from edged.features.pipeline import Pipeline
from edged.inputs.quality import SignalMonitor, assess

RATE = 32000
LIMITS = {"silence_dbfs": -60, "needed_hz": 7000}
RAIN = generate("rain", 4, rate=RATE)
TIME = np.arange(len(RAIN), dtype=np.float32)[:, None] / RATE
HISS = np.random.default_rng(0).standard_normal(RAIN.shape, np.float32)


def tone(hz, under_db, harmonics=7):
    wave = sum(np.sin(2 * np.pi * hz * k * TIME + k) / k for k in range(1, harmonics + 1))
    return wave / wave.std() * RAIN.std() * 10 ** (-under_db / 20)


def complaints(pcm, channels=()):
    findings = assess(pcm, RATE, channels, **LIMITS)
    return {f"{f.grade} {f.subject}": f.text for f in findings if f.grade != "ok"}


def heard(*parts):
    """The monitor's problems and notes after each step."""
    monitor, pipeline = SignalMonitor(), Pipeline({}, RATE, parts[0].shape[1])
    said = []
    for step in (step for part in parts for step in pipeline.steps(part)):
        monitor.hear(step, **LIMITS)
        said.append((monitor.problems, monitor.notes))
    return said


CASES = [
    ((RAIN * 40).clip(-1, 1), "FAIL clipping", "of samples clip"),
    (RAIN / 100, "FAIL level", "for silence"),
    (RAIN + 0.2, "FAIL DC offset", "20."),
    (np.hstack([RAIN, 0.1 * HISS]), "FAIL channels", "channel 2 carries static"),
    (np.hstack([0.1 * HISS, RAIN]), "FAIL channels", "channels = [2]"),
    (np.hstack([0 * HISS, RAIN]), "FAIL channels", "channel 1 is dead"),
    (np.hstack([RAIN, -RAIN]), "warn channels", "inverted"),
    (RAIN + tone(50.1, 10), "warn hum", "50 Hz"),
    (RAIN + tone(59.9, 10, 1), "warn hum", "60 Hz"),
    (RAIN + tone(100, 10), "warn hum", "50 Hz"),
    (RAIN + tone(1000, 20), "warn whine", "1000 Hz"),
    (RAIN + tone(8000, 20, 1), "warn whine", "8000 Hz"),
    (RAIN + tone(3117, 10, 2), "warn whine", "3117 Hz"),
    (RAIN * (TIME % 1 > 0.2), "warn dropouts", "20.0%"),
]


@pytest.mark.parametrize(("pcm", "kind", "words"), CASES)
def test_check_and_health_name_the_same_fault(pcm, kind, words):
    found = complaints(pcm)
    assert list(found) == [kind]
    assert words in found[kind]
    problems, notes = heard(pcm, pcm)[-1]
    (said,) = problems + notes
    assert words in said
    assert bool(problems) == kind.startswith("FAIL")


@pytest.mark.parametrize("scene", ["rain", "birds", "traffic"])
def test_good_audio_gets_no_complaint(scene):
    assert complaints(generate(scene, 4, rate=RATE)) == {}


def test_channels_are_named_as_in_the_config():
    text = complaints(np.hstack([RAIN, 0 * RAIN]), (5, 3))["FAIL channels"]
    assert "channel 3 is dead" in text
    assert "channels = [5]" in text


def test_health_ignores_a_bang_and_does_not_flap():
    loud = (RAIN * 40).clip(-1, 1)
    assert not any(problems for problems, _ in heard(loud, *[RAIN] * 5))
    said = [problems for problems, _ in heard(*[loud, loud * 0.99, RAIN] * 5, *[RAIN] * 10)]
    changes = [now for before, now in zip([(), *said], said, strict=False) if now != before]
    assert [len(problems) for problems in changes] == [1, 0]
