"""A process around the real publisher. It says that a dog barks, and waits to be killed."""

import sys

from edged.base.messages import SoundState
from tests.rigs.publisher import Device

if __name__ == "__main__":
    device = Device(*sys.argv[1:])
    device.knows("rain", sounds=("dog",))
    device.flush()
    device.take(SoundState("dog", on=True))
    sys.stdin.read()
