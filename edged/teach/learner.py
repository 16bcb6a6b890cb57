"""Learn a sound in a process of its own.

The work takes some 50 MB and libraries that would stay loaded, which the daemon has no room for.
"""

import contextlib
import subprocess
import sys
from collections.abc import Sequence

import msgspec
import numpy as np

from edged.analysers.sounds.taught import TaughtSound, learn
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline

TIMEOUT_SECONDS = 120


def learn_apart(blocks: Sequence[Array], rate: int) -> TaughtSound:
    """The sound that is repeated in these blocks of mono float32. It has no name yet."""
    try:
        reply = _ask(blocks, rate)
        outcome: TaughtSound | str = msgspec.msgpack.decode(reply, type=TaughtSound | str)
    except (OSError, msgspec.DecodeError) as error:
        raise EdgedError("the process that learns a sound failed. Is memory short?") from error
    if isinstance(outcome, str):
        raise EdgedError(outcome)
    return outcome


def _ask(blocks: Sequence[Array], rate: int) -> bytes:
    command = [sys.executable, "-P", "-m", __name__, str(rate)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0) as process:
        assert process.stdin
        process.stdin.writelines(block.tobytes() for block in blocks)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=TIMEOUT_SECONDS)[0]
        process.kill()
    raise EdgedError(f"learning the sound was stopped after {TIMEOUT_SECONDS} s.")


def _answer(rate: int) -> None:
    pcm = np.frombuffer(sys.stdin.buffer.read(), np.float32)[:, None]
    outcome: TaughtSound | str
    try:
        outcome = learn("", Pipeline({}, rate, 1).steps(pcm))
    except EdgedError as error:
        outcome = str(error)
    sys.stdout.buffer.write(msgspec.msgpack.encode(outcome))


if __name__ == "__main__":
    _answer(int(sys.argv[1]))
