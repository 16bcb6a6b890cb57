"""The main job, on real processes."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

from edged.base.labels import UNCERTAIN
from edged.cli import main
from edged.demo.scenes import generate, write_wav
from tests.rigs.broker import wait_until

RECORDER = 'input.command = ["sox", "-n", "-r16000", "-b16", "-twav", "-", "synth", "brownnoise"]\n'


def labels(scenes):
    return [scene for scene in scenes if scene != UNCERTAIN]


def test_a_file_reaches_the_broker(daemon, broker, subscriber, recording):
    run = daemon("--input", recording, "--fast", "--broker", broker.url, "--name", "hall")
    assert run.wait() == 0, run.stderr
    subscriber.catch_up()
    events, states = subscriber.events("edged/hall/event"), subscriber.json("state")
    assert [event["scene"] for event in events] == run.scenes()
    assert labels(run.scenes()) == ["rain", "birds"]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (events[0]["previous"], events[1]["previous"]) == (None, "rain")
    first, second = (datetime.fromisoformat(event["time"]) for event in events[:2])
    assert abs(first - datetime.now(UTC)) < timedelta(minutes=2)
    assert 12 <= events[1]["previous_seconds"] <= 28
    assert (second - first).total_seconds() == pytest.approx(events[1]["previous_seconds"], abs=0.2)
    state = states[-1]
    assert (state["scene"], state["since"]) == ("birds", events[-1]["time"])
    assert state["confidence"] == state["scores"]["birds"]
    assert (state["model"], -80 < state["level_dbfs"] < 0) == ("scenes", True)
    retained = broker.retained()
    assert (retained["edged/hall/scene"], retained["edged/hall/status"]) == ("birds", "offline")
    health = json.loads(retained["edged/hall/health"])
    assert (health["ok"], health["input"]["state"], health["backlog"]) == (True, "ok", 0)
    assert "mfcc" in health["plugins"]


def test_standard_input_gives_a_state_every_ten_seconds_until_sigterm(daemon, broker, subscriber):
    run = daemon("--broker", broker.url)
    subscriber.wait_for("status", "online")
    run.play("traffic", 40)
    wait_until(lambda: len(subscriber.json("state")) >= 4)
    times = [datetime.fromisoformat(state["time"]) for state in subscriber.json("state")[:4]]
    assert [round(step.total_seconds()) for step in np.diff(times)] == [10, 10, 10]
    assert run.stop() == 0
    subscriber.wait_for("status", "offline")
    assert "Traceback" not in run.stderr
    assert not (run.state_dir / "control.sock").exists()


def test_a_short_file_plays_in_real_time_and_gives_its_scene(daemon, tmp_path):
    write_wav(tmp_path / "short.wav", generate("rain", 3, seed=100))
    began = datetime.now(UTC)
    run = daemon("--input", tmp_path / "short.wav", config="min_confidence = 0")
    assert run.wait() == 0
    assert datetime.now(UTC) - began > timedelta(seconds=3)
    assert run.scenes() == ["rain"]
    assert (run.state_dir / "journal.sqlite3").stat().st_mode & 0o077 == 0


IMPATIENT = "from edged.daemon import outputs; outputs.FLUSH_SECONDS = 0"


def test_events_wait_for_a_broker_that_stays_away(daemon, make_broker, recording):
    broker = make_broker()
    flags = ("--input", recording, "--fast", "--broker", broker.url)
    first = daemon(*flags, state_dir=False, patch=IMPATIENT)
    assert first.wait() == 1
    assert "the broker stayed away" in first.stderr
    subscriber = broker.start().subscribe()
    assert daemon(*flags, state_dir=False).wait() == 0
    subscriber.catch_up()
    assert [event["scene"] for event in subscriber.events()] == 2 * first.scenes()


def test_a_broker_that_refuses_events_is_not_said_to_be_away(daemon, make_broker):
    broker = make_broker(acl="topic readwrite #\ntopic deny edged/+/event").start()
    run = daemon("--broker", broker.url, patch=IMPATIENT)
    run.play("rain")
    run.wait_for(lambda status: "refuses" in str(status["health"]["problems"]))
    assert run.wait() == 1
    assert "edged: the broker refuses messages" in run.stderr


def test_sigterm_ends_the_wait_for_the_broker(daemon, make_broker, recording):
    run = daemon("--input", recording, "--fast", "--broker", make_broker().url)
    run.wait_for_scene("birds")
    run.wait_for(lambda _: not psutil.Process(run.process.pid).children())
    assert run.stop() == 0
    assert "stayed away" not in run.stderr


def test_one_daemon_per_folder_and_file_runs_keep_off_it(daemon, recording, tmp_path, capsys):
    config = f'name = "hall"\nstate_dir = "{tmp_path}/state"'
    live = daemon(config=config, state_dir=tmp_path / "state")
    live.status()
    second = daemon(state_dir=live.state_dir)
    assert second.wait() == 1
    assert "another daemon is running" in second.stderr
    runs = [daemon("--input", recording, config=config, state_dir=False) for _ in range(2)]
    names = [wait_until(lambda r=r: re.search('"(.*)" listens', r.stderr))[1] for r in runs]
    assert sorted(names) == ["hall-file", "hall-file2"]
    assert live.status()["name"] == "hall"
    assert main(["status"]) == 1
    assert re.search(r"A run on a file has --state-dir \S+/hall-file2", capsys.readouterr().err)


def test_an_uncertain_starter_gives_its_best_guess_and_points_to_teaching(daemon):
    run = daemon(config="min_confidence = 1", model=None)
    run.play("machine", 20)
    assert run.wait() == 0
    assert re.search(r"uncertain  \(best guess \w+, \d+%: \w", run.stdout)
    assert run.stderr.count("edged teach") == 1


def test_status(daemon, capsys):
    run = daemon("--name", "hall", "--features", "mfcc", config=RECORDER)
    scene = run.wait_for(lambda status: status["state"])["state"]["scene"]
    assert main(["status", "--state-dir", str(run.state_dir)]) == 0
    text = capsys.readouterr().out
    for row in [
        "name +hall",
        f"scene +{scene}",
        "input +command sox, ok, 16000",
        "plugins +mfcc\n",
    ]:
        assert re.search(row, text), text
    assert main(["status", "--state-dir", str(run.state_dir), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["health"]["plugins"] == ["mfcc"]
    assert run.stop(signal.SIGINT) == 0
    assert main(["status", "--state-dir", str(run.state_dir)]) == 1
    assert "no daemon is running" in capsys.readouterr().err


def test_a_taken_port_stops_nothing(daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = daemon(config=f"web.port = {taken.getsockname()[1]}")
        run.play("rain")
        run.wait_for_scene("rain")


def test_systemd_hears_each_phase_and_a_watchdog_without_input(daemon, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("n") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        manager.settimeout(60)

        def next_phase():
            while (message := manager.recv(1000)) == b"WATCHDOG=1":
                pass
            return message

        run = daemon(env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"})
        assert [manager.recv(1000) for _ in range(4)] == [b"READY=1", *[b"WATCHDOG=1"] * 3]
        run.reload("not TOML")
        assert re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=\d+", next_phase())
        assert next_phase() == b"READY=1"
        run.process.terminate()
        assert next_phase() == b"STOPPING=1"


def test_it_contacts_only_the_broker_and_writes_only_its_state(
    broker, scene_model, recording, tmp_path
):
    home, state, trace = tmp_path / "home", tmp_path / "state", tmp_path / "trace"
    home.mkdir()
    command = [
        *(shutil.which("strace"), "-f", "-qq", "-o", trace, "-e", "trace=%file,%network"),
        *(sys.executable, "-m", "edged", "run", "--input", recording, "--fast"),
        *("--model", scene_model, "--broker", broker.url, "--state-dir", state),
    ]
    environment = {"HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run(command, env=environment, cwd=home, check=True, capture_output=True)
    calls = trace.read_text().splitlines()
    contacts = [call for call in calls if re.search(r" (connect|send\w+)\(.*AF_INET", call)]
    assert contacts
    assert all(f'htons({broker.port}), sin_addr=inet_addr("127.0.0.1")' in c for c in contacts)
    changes = r"O_WRONLY|O_RDWR|O_CREAT| (mkdir|rename|unlink|f?chmod|creat|(sym)?link)\w*\("
    written = {Path(call.split('"')[1]) for call in calls if re.search(changes, call)}
    assert state / "journal.sqlite3" in written
    outside = {path for path in written if not path.is_relative_to(state)}
    assert outside <= {Path(os.devnull)}
    assert not re.search(r"/(sklearn|skl2onnx|scipy|joblib|onnx|edged/train)/", "".join(calls))


def test_with_no_records_to_keep_a_steady_scene_writes_nothing(daemon, broker, subscriber):
    config = "history.enabled = false\nlevels.enabled = false\nunnamed.enabled = false"
    run = daemon("--broker", broker.url, config=config)
    rain = generate("rain", 10, seed=100)

    def snapshot(states):
        wait_until(lambda: len(subscriber.json("state")) >= states)
        run.wait_for(lambda status: status["health"]["backlog"] == 0)
        run.request("history_sync")  # an acknowledgement reaches the disk a moment after it comes
        paths = [run.state_dir, *run.state_dir.rglob("*")]
        return {path: path.stat().st_mtime_ns for path in paths}, run.stdout, run.stderr

    subscriber.wait_for("status", "online")
    run.play(np.tile(rain, (3, 1)))
    before = snapshot(3)
    run.play(np.tile(rain, (30, 1)))
    assert snapshot(33) == before


@pytest.fixture(scope="module")
def bad(tmp_path_factory, scene_model):
    folder = tmp_path_factory.mktemp("bad")
    (folder / "empty.wav").touch()
    (folder / "text.wav").write_text("not audio")
    write_wav(folder / "short.wav", generate("rain", 1))
    samples = np.tile(np.float32([0.1, np.nan]), 48000)
    header = struct.pack("<IHHIIHH", 16, 3, 1, 16000, 64000, 4, 32)
    body = b"WAVEfmt " + header + b"data" + struct.pack("<I", samples.nbytes) + samples.tobytes()
    (folder / "nan.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    (folder / "damaged.onnx").write_bytes(scene_model.read_bytes()[:5000])
    foreign = onnx.load(scene_model)
    del foreign.metadata_props[:]
    onnx.save(foreign, folder / "foreign.onnx")
    (folder / "typo.toml").write_text('featurse = ["mfcc"]')
    return folder


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--input absent.wav", 1, "absent.wav: "),
        ("--input empty.wav", 1, "empty.wav: "),
        ("--input text.wav", 1, "text.wav: "),
        ("--input short.wav", 1, "short.wav: .*2 s"),
        ("--input nan.wav", 1, "nan.wav: .*NaN"),
        ("--model damaged.onnx", 1, "damaged.onnx: it is damaged"),
        ("--model foreign.onnx", 1, "foreign.onnx: .*edged's metadata"),
        ("--config typo.toml", 2, 'Did you mean "features"'),
        ("--features mfc", 2, 'Did you mean "mfcc"'),
        ("--features mfcc,lpc", 2, "edged-train fit .*--features .*lpc"),
        ("--state-dir text.wav", 2, "the state folder is a file"),
    ],
)
def test_bad_input_gets_one_message(bad, scene_model, recording, flags, status, message):
    given = {"--model": scene_model, "--input": recording} | dict([flags.split()])
    command = [sys.executable, "-m", "edged", "run", "--fast", *chain(*given.items())]
    done = subprocess.run(command, cwd=bad, capture_output=True)
    errors = [line for line in done.stderr.decode().splitlines() if line.startswith("edged: ")]
    assert (done.returncode, len(errors)) == (status, 1), done.stderr
    assert re.search(message, errors[0])
    assert b"Traceback" not in done.stderr


def test_a_bad_file_announces_nothing(daemon, broker):
    run = daemon("--input", "absent.wav", "--broker", broker.url)
    assert run.wait() == 1
    assert len(run.stderr.splitlines()) == 1
    assert broker.retained() == {}


def test_a_missing_extra_gets_its_install_command(daemon, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pyaudio'] = None")
    run = daemon("--input", "mic:absent", env={"PYTHONPATH": str(tmp_path)})
    assert run.wait() == 1
    assert 'pip install ".[mic]"' in run.stderr
