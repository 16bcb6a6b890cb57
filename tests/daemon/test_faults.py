"""Faults of plugins, the clock and the disk, on real processes."""

import os
import resource
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from edged.base.labels import NO_INPUT, UNCERTAIN
from edged.demo.scenes import generate, write_wav
from tests.rigs.broker import wait_until


@pytest.fixture
def mood(tmp_path):
    (tmp_path / "mood").touch()
    return tmp_path / "mood"


@pytest.fixture
def moody(daemon, moody_site, mood):
    environment = {"PYTHONPATH": str(moody_site), "MOOD": str(mood)}
    return partial(daemon, model=moody_site / "moody.onnx", env=environment)


@pytest.fixture(scope="module")
def rain(tmp_path_factory):
    path = tmp_path_factory.mktemp("rain") / "rain.wav"
    write_wav(path, np.tile(generate("rain", 10, seed=100), (18, 1)))
    return path


@pytest.mark.parametrize(("fault", "why"), [("raise", "bad mood"), ("nan", "not finite")])
def test_the_others_carry_on_without_a_failing_plugin(moody, mood, fault, why):
    mood.write_text(fault)
    run = moody()
    run.play("rain")
    health = run.wait_for_scene("rain")["health"]
    assert (health["ok"], health["plugins"]) == (False, ["mspc"])
    assert why in health["plugin_errors"]["moody"]
    mood.write_text("")
    run.play("rain")
    run.wait_for(lambda status: status["health"]["plugins"] == ["mspc", "moody"])


def test_bad_numbers_give_no_label(moody, mood):
    mood.write_text("nan")
    run = moody("--features", "moody")
    run.play("rain")
    assert run.wait() == 0
    assert run.scenes() == [UNCERTAIN]
    assert '"moody" failed' in run.stdout


@pytest.mark.parametrize("fault", ["slow", "hang"])
def test_a_slow_plugin_is_left_out(moody, mood, rain, fault):
    mood.write_text(fault)
    patch = "from edged.features import overrun; overrun.HANG_SECONDS = 1"
    run = moody("--input", rain, patch=patch if fault == "hang" else None)
    run.wait_for(lambda status: "slower" in status["health"]["plugin_errors"].get("moody", ""))
    assert run.wait_for_scene("rain")["health"]["plugins"] == ["mspc"]


def test_with_only_a_slow_plugin_audio_is_dropped_and_counted(moody, mood, rain):
    mood.write_text("slow")
    run = moody("--input", rain, "--features", "moody")
    status = run.wait_for(lambda status: status["health"]["dropped_seconds"])
    assert "dropped" in status["health"]["problems"][0]
    assert status["state"]["scene"] == "rain"
    then, now = (datetime.fromisoformat(status[part]["time"]) for part in ("state", "health"))
    assert now - then < timedelta(seconds=20)


def days_ahead(time):
    return round((datetime.fromisoformat(time) - datetime.now(UTC)) / timedelta(days=1))


def test_durations_and_order_survive_clock_steps(daemon, broker, subscriber, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    offset = tmp_path / "offset"
    offset.write_text("+0")
    environment = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    run = daemon("--broker", broker.url, env=environment)
    for scene, days in [("rain", 0), ("birds", 400), ("traffic", -400)]:
        (tmp_path / "next").write_text(f"{days:+}d")
        (tmp_path / "next").replace(offset)
        run.wait_for(lambda status, days=days: days_ahead(status["health"]["time"]) == days)
        run.play(scene, 24)
        subscriber.wait_for("event", lambda event, scene=scene: event["scene"] == scene)
    events = subscriber.events()
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    times = {event["scene"]: datetime.fromisoformat(event["time"]) for event in events}
    assert (times["birds"] - times["rain"]).days == 400
    assert (times["traffic"] - times["rain"]).days == -400
    assert all(0 < event["previous_seconds"] < 60 for event in events[1:])
    for state in subscriber.json("state"):
        lasted = datetime.fromisoformat(state["time"]) - datetime.fromisoformat(state["since"])
        assert timedelta(0) <= lasted < timedelta(seconds=60)


def test_labels_go_on_while_the_disk_is_full(daemon, broker, subscriber):
    run = daemon("--broker", broker.url)
    run.play("rain")
    subscriber.wait_for("event")
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    run.play("birds", 24)
    subscriber.wait_for("event", lambda event: event["scene"] == "birds")
    subscriber.wait_for("health", lambda health: "journal" in str(health["problems"]))
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    run.play("traffic", 24)
    subscriber.wait_for("scene", "traffic")
    run.wait_for(lambda status: "journal" not in str(status["health"]["problems"]))


@pytest.mark.parametrize("state", [".", "absent"])
def test_labels_go_on_with_a_read_only_state_folder(daemon, broker, subscriber, tmp_path, state):
    tmp_path.chmod(0o555)
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    run = daemon("--broker", broker.url, state_dir=tmp_path / state, prefix=bound_by_modes)
    run.play("rain")
    subscriber.wait_for("event", lambda event: event["scene"] == "rain")
    subscriber.wait_for("health", lambda health: "cannot write to" in str(health["problems"]))
    assert run.wait() == 0
    tmp_path.chmod(0o755)


def test_faults_that_keep_coming_cost_nothing_that_lasts(daemon, moody_site, mood, broker):
    """A plugin that raises, audio that keeps turning to zeros, and reloads that fail."""
    mood.write_text("raise")
    cycle = np.concatenate([generate("rain", 8, seed=100, rate=8000), np.zeros((16 * 8000, 1))])
    environment = {"PYTHONPATH": str(moody_site), "MOOD": str(mood)}
    run = daemon("--broker", broker.url, model=moody_site / "moody.onnx", env=environment)
    process = Path(f"/proc/{run.process.pid}")

    def footprint(minutes):
        before = run.scenes().count(NO_INPUT)
        for _ in range(minutes * 60 // 24):
            run.play(cycle, rate=8000)
            run.reload("broken")
        wait_until(lambda: run.scenes().count(NO_INPUT) >= before + minutes * 60 // 24)
        children = "".join(path.read_text() for path in process.glob("task/*/children")).split()
        return np.array(
            [len(list(process.glob(f"{p}/*"))) for p in ("task", "fd")] + [len(children)]
        )

    early, late = footprint(2), footprint(20)
    assert (late - early <= [2, 3, 0]).all()
    assert len(run.stderr.splitlines()) < 50


@pytest.mark.parametrize(
    "redirection",
    ['"$@" > /dev/full', '"$@" | true', 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/1) "$@"'],
)
def test_scenes_reach_the_broker_without_standard_output(
    daemon, broker, subscriber, recording, redirection
):
    shell = ["bash", "-o", "pipefail", "-c", redirection, "bash"]
    run = daemon("--input", recording, "--fast", "--broker", broker.url, prefix=shell)
    assert run.wait() == 0, run.stderr
    subscriber.wait_for("scene", "birds")
    assert run.stdout == ""
