"""Sounds, levels and calibration, through a real daemon."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edged.cli import main
from edged.daemon.calibration import Calibration
from edged.demo.scenes import generate
from edged.errors import EdgedError, UsageError
from edged.features.pipeline import Pipeline
from edged.inputs.capture.settings import InputSettings
from tests.rigs.broker import wait_until

RATE = 48000


def tone(seconds, dbfs, hz=1000):
    time = np.arange(seconds * RATE)[:, None] / RATE
    return (10 ** (dbfs / 20) * np.sqrt(2) * np.sin(2 * np.pi * hz * time)).astype(np.float32)


def calibration_of(folder, source, channels=()):
    return Calibration(folder, InputSettings(source=source, channels=channels))


def calibrate(calibration, pcm, db=94):
    steps = Pipeline({}, RATE, 1).steps(pcm)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(calibration.command, {"db": db})
        wait_until(lambda: [calibration.hear(step) for step in steps] and reply.done())
        return reply.result()


@pytest.mark.parametrize("hz", [250, 1000])
def test_a_calibration_is_kept_for_its_own_source(tmp_path, hz):
    calibrate(calibration_of(tmp_path, "mic:a"), tone(4, -26, hz))
    assert calibration_of(tmp_path, "mic:a").full_scale_db == pytest.approx(120, abs=0.2)
    for other in (calibration_of(tmp_path, "mic:b"), calibration_of(tmp_path, "mic:a", (3,))):
        assert other.full_scale_db is None
        assert "not used" in other.note
    calibration_of(tmp_path, "mic:a").command({"db": None})
    assert calibration_of(tmp_path, "mic:a").full_scale_db is None


@pytest.mark.parametrize(
    ("pcm", "why"),
    [
        (tone(4, 6).clip(-1, 1), "clips"),
        (tone(4, -20) * 0, "only zeros"),
        (np.concatenate([tone(2, -20), tone(2, -30)]), "moved by 10"),
    ],
)
def test_a_sound_that_would_give_a_wrong_calibration_is_refused(tmp_path, pcm, why):
    with pytest.raises(EdgedError, match=why):
        calibrate(calibration_of(tmp_path, "mic"), pcm)
    assert not list(tmp_path.iterdir())


def test_a_bad_level_or_file_is_named(tmp_path):
    (tmp_path / "calibration.json").write_text("{")
    calibration = calibration_of(tmp_path, "mic")
    assert "Calibrate again" in calibration.problem
    with pytest.raises(UsageError, match="20 to 160 dB"):
        calibration.command({"db": -26})


def test_levels_are_dbfs_until_the_input_is_calibrated(daemon, broker, subscriber):
    run = daemon("--broker", broker.url)
    run.play(tone(70, -26))
    first = run.wait_for(lambda status: status["levels"])["levels"]
    assert (first["unit"], first["laeq"]) == ("dBFS", pytest.approx(-26, abs=0.3))
    with ThreadPoolExecutor() as pool:
        status = pool.submit(main, ["calibrate", "--db", "94", "--state-dir", str(run.state_dir)])
        wait_until(lambda: run.play(tone(2, -26)) or status.done())
    assert status.result() == 0
    assert main(["calibrate", "--db", "nan", "--state-dir", str(run.state_dir)]) == 2
    run.play(tone(130, -26))
    subscriber.wait_for("levels", lambda levels: levels["unit"] == "dB SPL")
    assert subscriber.json("levels")[-1]["laeq"] == pytest.approx(94, abs=0.2)


def test_a_loud_sound_is_announced_and_never_left_on(daemon, broker, subscriber):
    run = daemon("--broker", broker.url, "--name", "hall")
    subscriber.wait_for("status", "online")
    run.play(generate("rain", 60, seed=100) / 30)
    run.play(generate("machine", 4, seed=100) * 3)
    subscriber.wait_for("sound/loud", "ON")
    assert run.wait() == 0
    subscriber.wait_for("sound_event", lambda event: event["sound"] == "loud")
    assert subscriber.json("sound_event")[0]["seconds"] == pytest.approx(4, abs=1)
    assert broker.retained()["edged/hall/sound/loud"] == "OFF"


def test_health_reports_clipping_and_notes_the_missing_backbone(daemon):
    run = daemon()
    run.play(generate("rain", 40, seed=100) * 40)
    health = run.wait_for(lambda status: "clip" in str(status["health"]["problems"]))["health"]
    assert not health["ok"]
    assert "edged backbone install" in str(health["notes"])
