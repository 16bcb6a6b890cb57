"""Run the main job with this Python and with others, and compare. `deploy/qemu` calls this."""

import argparse
import hashlib
import json
import os
import queue
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from edged.demo import tour
from edged.demo.broker import HOST, loopback_broker, subscribe
from edged.demo.scenes import SCENES, write_wav
from edged.features.recipes import load_recipe


def run(python: Path, *arguments: object) -> str:
    result = subprocess.run([python, "-P", *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stderr}{python.name} ended with status {result.returncode}.")
    return result.stdout


def published(python: Path, recording: Path, model: Path) -> list[str]:
    """The scenes that a subscriber receives from the daemon."""
    scenes = []
    with loopback_broker() as port, subscribe(port, "edged/+/event") as events:
        flags = [f"--input={recording}", f"--model={model}", f"--broker=mqtt://{HOST}:{port}"]
        run(python, "-m", "edged", "run", "--fast", *flags)
        with suppress(queue.Empty):
            while True:
                scenes.append(events.get(timeout=2)["scene"])
    return scenes


def timeline(python: Path, recording: Path, model: Path) -> list[tuple[float, str]]:
    flags = ["--timeline", "--json", f"--model={model}"]
    result = json.loads(run(python, "-m", "edged", "classify", recording, *flags))
    return [(part["start"], part["scene"]) for part in result["timeline"]]


def integer_features(python: Path, recording: Path, out: Path) -> dict[str, str]:
    """The size and a digest of each plugin's per-frame integers."""
    flags = [
        "--numerics=fixed",
        f"--features={','.join(load_recipe(numerics='fixed').plugins)}",
        f"--out={out}",
    ]
    run(python, "-m", "edged", "features", recording, *flags)
    with np.load(out) as arrays:
        return {
            name: f"{array.shape} {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
            for name, array in arrays.items()
            if array.dtype.kind == "i" and array.ndim == 2
        }


def train(python: Path, data: Path, model: Path) -> Path:
    run(python, "-m", "edged.train", "fit", data, f"--out={model}", "--no-cache")
    return model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, action="append", required=True, metavar="PYTHON")
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("recording", type=Path, nargs="?")
    parser.add_argument("model", type=Path, nargs="?")
    args = parser.parse_args()
    here, data = Path(sys.executable), args.scratch / "generated"
    os.environ |= {f"XDG_{kind}_HOME": str(args.scratch) for kind in ("CONFIG", "STATE")}
    recording = args.recording or args.scratch / "scenes.wav"
    stereo = args.recording or args.scratch / "stereo.wav"
    if not args.model:
        tour.write_training_set(data)
        pcm = np.concatenate([tour.visit(scene) for scene in SCENES])
        write_wav(recording, pcm, tour.RATE)
        write_wav(stereo, np.hstack([pcm, np.roll(pcm, 12) + 0.3 * pcm[::-1]]), tour.RATE)
    model = args.model or train(here, data, args.scratch / "here.onnx")

    jobs = {
        "published scenes": lambda python: published(python, recording, model),
        "timeline": lambda python: timeline(python, recording, model),
        "fixed point": lambda python: integer_features(python, stereo, args.scratch / "f.npz"),
    }
    if not args.model:
        jobs["scenes of a model trained there"] = lambda python: published(
            python, recording, train(python, data, args.scratch / "there.onnx")
        )
    failed = False
    for name, job in jobs.items():
        wanted = job(here)
        print(f"{name}: {wanted}", flush=True)
        for python in args.against:
            found = job(python)
            same = bool(wanted) and found == wanted
            print(f"  {python.name}: {'the same' if same else f'FAILED with {found}'}", flush=True)
            failed |= not same
    return failed


if __name__ == "__main__":
    sys.exit(main())
