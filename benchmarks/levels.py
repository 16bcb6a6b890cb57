"""The CPU that levels take for each second of audio, beside that of the starter's scenes.

python -m benchmarks.levels
"""

from functools import partial

import numpy as np

from benchmarks.timing import cpu_seconds
from edged.analysers.levels.analyser import LevelsAnalyser
from edged.analysers.listener import Listener
from edged.analysers.scene.analyser import SceneAnalyser
from edged.base.text import table
from edged.demo.scenes import generate
from edged.model.file import Model

RATE, SECONDS = 48_000, 60


def main() -> None:
    left, right = (generate("traffic", SECONDS, seed=seed) for seed in (0, 1))
    inputs = {
        "mono": left,
        "the same in both channels": np.hstack([left, left]),
        "stereo": np.hstack([left, 0.7 * left + 0.3 * right]),
    }
    model = Model.load("starter")
    features = [name for name in model.plugins if name != "audioset"]
    rows = [("48 kHz input", "scenes, ms", "levels add, ms")]
    for name, pcm in inputs.items():
        listeners = {
            "scenes": Listener([SceneAnalyser(model, features)]),
            "both": Listener([SceneAnalyser(model, features), LevelsAnalyser(None)]),
        }
        steps = np.split(np.rint(pcm * 32767).astype(np.int16), SECONDS // 2)

        def hear(listener: Listener, steps: list[np.ndarray] = steps) -> None:
            for step in steps:
                listener.feed(step, RATE)

        times = cpu_seconds({key: partial(hear, each) for key, each in listeners.items()})
        scenes, both = (1000 * times[key] / SECONDS for key in listeners)
        rows.append((name, f"{scenes:.2f}", f"{both - scenes:.2f}"))
    print(table(rows, "<>>"))


if __name__ == "__main__":
    main()
