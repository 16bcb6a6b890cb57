"""CPU time of training with altered copies and the backbone, beside YAMNet on the same copies.

Both sides decode the clips and make the copies, in one process and with no cache. edged also fits
and exports its model, while YAMNet only gives embeddings.
"""

import argparse
import time
import warnings
from pathlib import Path

import joblib
import numpy as np

from benchmarks.corpus import mono_recipe, read
from benchmarks.yamnet import Yamnet
from edged.train.copies import CONDITIONS
from edged.train.corpus import load_corpus
from edged.train.dataset import read_data
from edged.train.extract import Extractor
from edged.train.fit import fit
from edged.train.microphones import Alterer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled clips of 20 s at most")
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    parser.add_argument("--stride", type=int, default=3, help="take every so many clips")
    args = parser.parse_args()
    entries, recipe = read_data(args.data)[:: args.stride], mono_recipe()
    if recipe.absent:
        parser.error("install the backbone first: edged backbone install")
    with warnings.catch_warnings(action="ignore"):  # that inner tensors are kept
        yamnet = Yamnet(args.yamnet, embeddings=True)

    start = time.process_time()
    with joblib.parallel_config(backend="sequential"):
        clips = load_corpus(entries, Extractor.for_recipe(recipe), cache=False).clips
    extracted = time.process_time()
    fit(clips, recipe)
    fitted = time.process_time()
    for entry in entries:
        audio = read(entry.path)
        for version in (audio, *map(Alterer(*audio, np.random.default_rng(0)).copy, CONDITIONS)):
            yamnet.run(*version)
    peer = time.process_time() - fitted
    print(
        f"{len(entries)} clips: features {extracted - start:.1f} s, fit {fitted - extracted:.1f} s"
    )
    print(f"YAMNet {peer:.1f} s; edged takes {(fitted - start) / peer:.2f} of that")


if __name__ == "__main__":
    main()
