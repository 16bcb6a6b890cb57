"""Faults of the device: its process is killed, or its disk fails."""

import json
import os
import random
import resource
import subprocess
import sys

import pytest

from edged.outputs.mqtt.publisher import OUTBOX_FILE

DEVICE = [sys.executable, "-m", "tests.outputs.mqtt.device"]

# Forking spares each of the victims the imports. Replies stay under PIPE_BUF, so none is cut.
KILLER = """
import itertools, os, random, signal, sys, time
from tests.outputs.mqtt.device import serve
for line in sys.stdin:
    if not (victim := os.fork()):
        serve(*sys.argv[1:], (time.sleep(0.002) or str(n) for n in itertools.count()))
    time.sleep(float(line))
    os.kill(victim, signal.SIGKILL)
    os.waitpid(victim, 0)
    os.write(1, b"killed\\n")
"""


@pytest.fixture
def start(broker, tmp_path, pytestconfig):
    processes = []

    def start(command=DEVICE):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        command = [*command, broker.url, tmp_path]
        processes.append(subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def record(process, scene):
    print(scene, file=process.stdin)
    return json.loads(process.stdout.readline())


def finish(process):
    process.stdin.close()
    assert process.wait(120) == 0


def test_a_hundred_kills_lose_no_event_and_reuse_no_seq(start, broker, subscriber, tmp_path):
    killer, dice, recorded = start([sys.executable, "-c", KILLER]), random.Random(0), []
    for kill in range(100):
        if kill % 10 == 0:
            broker.stop() if broker.process else broker.start()
        print(dice.uniform(0, 0.1), file=killer.stdin)
        for line in iter(killer.stdout.readline, "killed\n"):
            reply = json.loads(line)
            assert reply["delivery"]["outbox_problem"] is None
            recorded.append(reply["event"])
    device = start()
    recorded.append(record(device, "last")["event"])
    finish(device)
    subscriber.catch_up()
    arrived = subscriber.events()
    assert len(recorded) > 1
    assert [event["seq"] for event in arrived] == list(range(1, len(arrived) + 1))
    assert [arrived[event["seq"] - 1] for event in recorded] == recorded
    assert len({event["seq"] for event in recorded}) == len(recorded)
    assert broker.retained()["edged/hall/scene"] == "last"


def test_the_will_says_offline_after_a_kill(start, subscriber):
    device = start()
    subscriber.wait_for("status", "online")
    device.kill()
    subscriber.wait_for("status", "offline")


def test_a_disk_that_fills_and_is_freed(start, subscriber):
    device = start()
    record(device, "before")
    subscriber.wait_for("event")
    limits = resource.prlimit(device.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(device.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert "cannot use the outbox" in record(device, "full")["delivery"]["outbox_problem"]
    subscriber.wait_for("scene", "full")
    subscriber.wait_for("event", lambda event: event["scene"] == "full")
    resource.prlimit(device.pid, resource.RLIMIT_FSIZE, limits)
    assert record(device, "freed")["delivery"]["outbox_problem"] is None
    finish(device)
    subscriber.catch_up()
    assert [event["scene"] for event in subscriber.events()] == ["before", "full", "freed"]


def test_a_read_only_disk_still_gives_up_its_backlog(start, broker, subscriber, tmp_path):
    broker.stop()
    device = start()
    record(device, "stored")
    device.kill()
    device.wait()
    for path in (*tmp_path.iterdir(), tmp_path):
        path.chmod(0o500)
    broker.start()
    bound_by_permissions = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    device = start([*bound_by_permissions, *DEVICE])
    assert "readonly" in record(device, "live")["delivery"]["outbox_problem"]
    finish(device)
    tmp_path.chmod(0o700)
    subscriber.catch_up()
    assert [event["scene"] for event in subscriber.events()] == ["stored", "live"]


def test_a_damaged_outbox_is_set_aside_and_labels_go_on(start, subscriber, tmp_path):
    junk = random.Random(0).randbytes(20000)
    (tmp_path / OUTBOX_FILE).write_bytes(junk)
    assert "set aside" in record(start(), "rain")["delivery"]["outbox_problem"]
    subscriber.wait_for("event", lambda event: (event["seq"], event["scene"]) == (1, "rain"))
    assert [path.read_bytes() for path in tmp_path.glob("*.damaged-*")] == [junk]
