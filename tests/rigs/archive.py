"""A small archive of generated recordings."""

import struct

import numpy as np
import pytest

from edged.demo.scenes import generate, write_wav


def add_chunk(path, kind, content):
    """Put a chunk after the audio of a WAV file, as recorders do."""
    wav = path.read_bytes() + kind + struct.pack("<I", len(content)) + content
    wav += b"\0" * (len(content) % 2)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(wav) - 8) + wav[8:])


@pytest.fixture(scope="session")
def cards(tmp_path_factory):
    """Two sites with four good recordings, of which one holds a bang, and one bad file."""
    folder = tmp_path_factory.mktemp("archive") / "cards"
    forest, works = folder / "forest" / "Data", folder / "=works <b>"
    walk = [generate(scene, 24, seed=100) for scene in ("birds", "rain")]
    write_wav(forest / "OAK_20240601_235940.wav", np.concatenate(walk))
    quiet = 0.2 * generate("rain", 20, seed=101)
    quiet[15 * 48000 : 16 * 48000] *= 40
    write_wav(forest / "OAK_20240603_060000.wav", quiet)
    write_wav(works / "a.WAV", generate("machine", 6, seed=100))
    add_chunk(works / "a.WAV", b"guan", b"GUANO|Version:1.0\nTimestamp:2024-06-01T12:00:00+02:00")
    write_wav(works / "c.wav", generate("machine", 4, seed=101))
    for clutter in ("b.wav", "._a.WAV", "CONFIG.TXT"):
        (works / clutter).write_text("not audio")
    return folder
