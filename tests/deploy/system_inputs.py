"""Write the audio and the checkpoint that `deploy/system-test` uses into the given folder."""

import sys
from pathlib import Path

from edged.demo.scenes import generate, write_wav
from tests.rigs.backbone import checkpoint_bytes, random_weights

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for scene in ("rain", "birds"):
        write_wav(folder / f"{scene}.wav", generate(scene, 300))
    (folder / "backbone.pt").write_bytes(checkpoint_bytes(random_weights()))
