"""The live daemon with its capture child, against a minimal PyAudio, YAMNet and paho loop.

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
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from edged.demo.scenes import generate, write_wav
from edged.outputs import control
from tests.rigs.broker import Broker, free_port
from tests.rigs.microphone import virtual_microphone

_WARM_UP_SECONDS = 30  # until the daemon holds all the recent audio that it keeps for teaching


class Usage(NamedTuple):
    cpu_ms: float
    pulse_ms: float
    wake_ups: float


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def _usage(process: subprocess.Popen[bytes]) -> Usage:
    """From the scheduler's own counts, which are finer than clock ticks."""
    total = np.zeros(3)
    for thread in (thread.id for member in _family(process) for thread in member.threads()):
        task = Path(f"/proc/{thread}/task/{thread}")
        cpu_ms = int((task / "schedstat").read_text().split()[0]) / 1e6
        is_pulse = (task / "comm").read_text().strip() == "threaded-ml"
        total += cpu_ms, cpu_ms * is_pulse, psutil.Process(thread).num_ctx_switches().voluntary
    return Usage(*total)


def _memory_mb(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """PSS, and what it would be if no other program shared a library."""
    maps = [mapping for member in _family(process) for mapping in member.memory_maps()]
    files: dict[str, int] = {}
    for mapping in maps:
        files[mapping.path] = max(files.get(mapping.path, 0), mapping.rss - mapping.anonymous)
    alone = sum(files.values()) + sum(mapping.anonymous for mapping in maps)
    return sum(mapping.pss for mapping in maps) / 1e6, alone / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yamnet", help="the path of yamnet.tflite")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        takes = [generate("rain", args.seconds + 90, seed=seed) for seed in (0, 1)]
        write_wav(folder / "stereo.wav", np.hstack(takes))
        broker = stack.enter_context(Broker(folder / "broker")).start()
        subscriber = broker.subscribe()
        daemon = ["edged", "run", "--input", "mic:vmic", "--model", args.model, "--name", "edged"]
        peer = ["benchmarks.live_peer", args.yamnet, str(broker.port)]
        commands = {
            "edged": [*daemon, "--broker", broker.url, "--state-dir", str(folder / "state")],
            "YAMNet, 48 kHz stereo": [*peer, "48000", "2"],
            "YAMNet, server makes 16 kHz mono": [*peer, "16000", "1"],
        }
        (folder / "edged.toml").write_text(f"[web]\nport = {free_port()}\n")
        commands["edged"] += ["--config", str(folder / "edged.toml")]
        sides = {}
        for name, command in commands.items():
            microphone = stack.enter_context(virtual_microphone())
            microphone.play(folder / "stereo.wav")
            process = subprocess.Popen(
                [sys.executable, "-m", *command],
                env=os.environ | microphone.env,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            sides[name] = stack.enter_context(process)
            stack.callback(process.terminate)
        for topic in ("edged/state", "peer/48000", "peer/16000"):
            subscriber.wait_for(topic)
        status = control.request(folder / "state", "status")
        urllib.request.urlopen(status["page"]).close()
        time.sleep(_WARM_UP_SECONDS)
        before = {name: _usage(process) for name, process in sides.items()}
        time.sleep(args.seconds)
        rates = {
            name: Usage(*np.subtract(_usage(process), before[name]) / args.seconds)
            for name, process in sides.items()
        }
        health = control.request(folder / "state", "status")["health"]
        if health["input"]["state"] != "ok" or health["dropped_seconds"]:
            sys.exit(f"The daemon did not hear it all: {health}")
        memory = {name: _memory_mb(process) for name, process in sides.items()}
    headings = "CPU, ms/s", "libpulse", "wake-ups/s", "PSS, MB", "if alone"
    print(" " * 32, *(f"{heading:>10}" for heading in headings))
    for name, usage in rates.items():
        print(f"{name:<32}", *(f"{value:>10.2f}" for value in (*usage, *memory[name])))
    ours, best = rates.pop("edged"), min(rates.values())
    own_share = (ours.cpu_ms - ours.pulse_ms) / (best.cpu_ms - best.pulse_ms)
    print(f"edged takes {ours.cpu_ms / best.cpu_ms:.2f} of the better peer's CPU (target: 0.50),")
    print(f"and {own_share:.2f} with libpulse left out of both.")


if __name__ == "__main__":
    main()
