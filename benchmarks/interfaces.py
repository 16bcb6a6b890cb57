"""Time each recipe, numerics mode, source and page request, on a small and a large input."""

import argparse
import os
import shlex
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import EDGED, TRAIN, Command, enlarge, measure
from edged.features.recipes import bundled
from edged.outputs import control
from edged.train.dataset import read_data
from tests.rigs.broker import free_port

LONG_SECONDS = 1200


def page_requests(work: Path, audio: Path) -> None:
    state, config = work / "state", work / "edged.toml"
    config.write_text(f"[web]\nport = {free_port()}\n")
    command: Command = [EDGED, "run", "--input", audio, "--state-dir", state, "--config", config]
    daemon = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        assert daemon.stdout
        daemon.stdout.readline()  # its first scene
        url = control.request(state, "status")["page"]
        for path in ("", "api/state", "api/timeline", "api/spans", "api/day", "metrics"):
            times = []
            for _ in range(50):
                started = time.perf_counter()
                with urllib.request.urlopen(url + path) as response:
                    response.read()
                times.append(time.perf_counter() - started)
            print(f"GET /{path}: {1000 * statistics.median(times):.1f} ms")
        for name in ("status", "history", "examples"):
            print(f"edged {name}: {measure([EDGED, name, '--state-dir', state]).wall:.2f} s")
    finally:
        daemon.terminate()
        daemon.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled 10 s clips")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ |= {"XDG_STATE_HOME": name, "XDG_CONFIG_HOME": name}
        files = [work / "short.wav", work / "long.wav"]
        for path, seconds in zip(files, (10, LONG_SECONDS), strict=True):
            source = ["-stream_loop", "-1", "-i", read_data(args.data)[0].path, "-t", str(seconds)]
            subprocess.run(["ffmpeg", "-v", "error", *source, path], check=True)

        def row(title: str, command: Callable[[Path], Command]) -> None:
            short, long = (measure(command(path)) for path in files)
            print(f"| {title} | {short.cpu:.2f} | {long.cpu:.1f} | {long.memory:.0f} |", flush=True)

        print(f"| | CPU s, 10 s | CPU s, {LONG_SECONDS // 60} min | Peak MB |\n|---|---|---|---|")
        data = enlarge(args.data, work / "data", 60, 3)
        for recipe in bundled():
            measure([TRAIN, "fit", data, "--recipe", recipe, "--out", work / f"{recipe}.onnx"])
            model = ["--model", work / f"{recipe}.onnx"]
            row(f"classify, {recipe}", lambda path, model=model: [EDGED, "classify", path, *model])
        row("classify --numerics fixed", lambda p: [EDGED, "classify", p, "--numerics", "fixed"])
        row("classify --timeline", lambda path: [EDGED, "classify", path, "--timeline"])
        row("classify --sounds", lambda path: [EDGED, "classify", path, "--sounds"])
        row("levels", lambda path: [EDGED, "levels", path])
        export = ["--features", "mspc,mfcc,texture", "--out", work / "features.npz"]
        row("features", lambda path: [EDGED, "features", path, *export])
        row("run --fast, a file", lambda path: [EDGED, "run", "--fast", "--input", path])
        piped = f'cat "$0" | {shlex.quote(str(EDGED))} run --input -'
        row("run, standard input", lambda path: ["sh", "-c", piped, path])
        page_requests(work, files[1])


if __name__ == "__main__":
    main()
