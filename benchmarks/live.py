"""The live daemon with its capture child, against a minimal PyAudio, YAMNet and paho loop.

    python -m benchmarks.live DATA yamnet.tflite --backbone CHECKPOINT

DATA holds `stereo/`, whose clips are played in turn.
All sides run at the same time, each on its own virtual microphone, and publish to one Mosquitto.
The sound server and the broker are not counted. Wake-ups are voluntary context switches.
"libpulse" is the part of the CPU time that the sound server's client library takes on its own
thread, which a microphone read straight from ALSA does not have.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soxr

from benchmarks.daemon import (
    Side,
    changing_sound,
    daemon_seconds,
    family_of,
    memory_of,
    our_sides,
    start,
    write_loop,
)
from edged.outputs import control
from tests.rigs.broker import Broker
from tests.rigs.microphone import virtual_microphone

_RATE = 48_000
_WARM_UP_SECONDS = 30  # until the daemon holds all that it keeps for corrections


class Usage(NamedTuple):
    cpu_ms: float
    pulse_ms: float
    wake_ups: float


def _usage(process: subprocess.Popen[bytes]) -> Usage:
    """From the scheduler's own counts, which are finer than clock ticks."""
    total = np.zeros(3)
    for thread in (thread.id for member in family_of(process.pid) for thread in member.threads()):
        task = Path(f"/proc/{thread}/task/{thread}")
        cpu_ms = int((task / "schedstat").read_text().split()[0]) / 1e6
        is_pulse = (task / "comm").read_text().strip() == "threaded-ml"
        total += cpu_ms, cpu_ms * is_pulse, psutil.Process(thread).num_ctx_switches().voluntary
    return Usage(*total)


def _start_peer(environment: dict[str, str], *arguments: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.live_peer", *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", help="the path of yamnet.tflite")
    parser.add_argument("--backbone", required=True, help="a checkpoint to install from")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pcm = soxr.resample(*changing_sound(args.data), _RATE)
        sound = write_loop(folder / "sound.wav", pcm, _RATE, args.seconds + 4 * _WARM_UP_SECONDS)
        broker = stack.enter_context(Broker(folder / "broker")).start()
        subscriber = broker.subscribe()

        def new_microphone() -> dict[str, str]:
            microphone = stack.enter_context(virtual_microphone())
            microphone.play(sound)
            return microphone.env

        sides: dict[str, subprocess.Popen[bytes]] = {}

        def keep(name: str, process: subprocess.Popen[bytes], topic: str) -> None:
            sides[name] = stack.enter_context(process)
            stack.callback(process.terminate)
            subscriber.wait_for(topic)

        ours = our_sides(args.backbone, folder)
        brief = write_loop(folder / "brief.wav", pcm, _RATE, 4)
        daemon_seconds(ours["everything"], brief)  # compiles the bytecode
        devices = {"no backbone": "bare", "everything": "full"}
        for name, device in devices.items():
            side = Side(ours[name].program, ours[name].environment | new_microphone())
            flags = ["--input", "mic:vmic", "--name", device, "--broker", broker.url]
            keep(f"edged, {name}", start(side, folder / device, *flags), f"{device}/state")
        for rate, channels in ((_RATE, 2), (16_000, 1)):
            peer = _start_peer(new_microphone(), args.yamnet, broker.port, rate, channels)
            keep(f"YAMNet, {rate} Hz, {channels} channel(s)", peer, f"peer/{rate}")
        time.sleep(_WARM_UP_SECONDS)
        before = {name: _usage(process) for name, process in sides.items()}
        time.sleep(args.seconds)
        rows = {
            name: (*np.subtract(_usage(one), before[name]) / args.seconds, *memory_of(one.pid))
            for name, one in sides.items()
        }
        for device in devices.values():
            health = control.request(folder / device, "status")["health"]
            if health["input"]["state"] != "ok" or health["dropped_seconds"]:
                sys.exit(f"The daemon did not hear it all: {health}")
    headings = "CPU, ms/s", "libpulse", "wake-ups/s", "total MB", "own MB"
    print(" " * 32, *(f"{heading:>10}" for heading in headings))
    for name, figures in rows.items():
        print(f"{name:<32}", *(f"{figure:>10.2f}" for figure in figures))


if __name__ == "__main__":
    main()
