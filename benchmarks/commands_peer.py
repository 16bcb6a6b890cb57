"""The peer of `edged-train fit`: mean YAMNet embeddings on every core, then a logistic regression.

    python -m benchmarks.commands_peer DATA yamnet.tflite

It embeds each clip, and as many altered copies of it as the trainer makes, in the same way.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from joblib import Parallel, cpu_count, delayed

from benchmarks.yamnet import Yamnet
from edged.train.copies import CONDITIONS
from edged.train.dataset import read_data
from edged.train.microphones import Alterer


def embed(paths: list[Path], model: Path) -> list[np.ndarray]:
    net = Yamnet(model, embeddings=True)
    rng, rows = np.random.default_rng(0), []
    for path in paths:
        pcm, rate = soundfile.read(path, dtype="float32", always_2d=True)
        alterer = Alterer(pcm, rate, rng)
        sounds = [(pcm, rate), *map(alterer.copy, CONDITIONS)]
        rows += [net.run(*sound).mean(axis=0) for sound in sounds]
    return rows


def main() -> None:
    entries, model, cores = read_data(sys.argv[1]), Path(sys.argv[2]), cpu_count()
    shares = [entries[core::cores] for core in range(cores)]
    jobs = (delayed(embed)([entry.path for entry in share], model) for share in shares)
    rows = Parallel(cores, backend="multiprocessing")(jobs)

    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    labels = [entry.label for share in shares for entry in share]
    labels = np.repeat(labels, 1 + len(CONDITIONS))
    make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(np.vstack(rows), labels)


if __name__ == "__main__":
    main()
