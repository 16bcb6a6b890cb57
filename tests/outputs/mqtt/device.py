"""A process around the real publisher. It hears a dog and a cat, and waits to be killed."""

import sys

from edged.base.messages import SoundState
from tests.rigs.publisher import Device

if __name__ == "__main__":
    device = Device(*sys.argv[1:])
    device.knows("rain", sounds=("dog", "cat"))
    device.flush()
    device.take(SoundState("dog", on=True), SoundState("cat", on=True))
    sys.stdin.read()
