"""The minimal loop that `benchmarks.live` runs: MODEL BROKER_PORT RATE CHANNELS.

It reads 16-bit audio about 2 s at a time, and publishes only a change of class.
"""

import sys
from pathlib import Path

import numpy as np
import pyaudio
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.yamnet import RATE, WINDOW, Yamnet


def main(model: Path, port: int, rate: int, channels: int) -> None:
    net, client = Yamnet(model), Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port)
    client.loop_start()
    frames = 2 * WINDOW * rate // RATE
    stream = pyaudio.PyAudio().open(
        rate, channels, pyaudio.paInt16, input=True, frames_per_buffer=frames // 2
    )
    last = None
    while True:
        pcm = np.frombuffer(stream.read(frames, exception_on_overflow=False), np.int16)
        if rate == RATE:
            scores = [net.window(w) for w in (pcm * np.float32(1 / 32768)).reshape(-1, WINDOW)]
        else:
            scores = list(net.run(pcm.reshape(-1, channels), rate))
        best = int(np.sum(scores, axis=0).argmax())
        if best != last:
            client.publish(f"peer/{rate}", best)
        last = best


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
