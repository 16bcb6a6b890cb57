"""`edged devices`: list microphones by the names that a config takes."""

import argparse
from contextlib import closing

from edged.errors import EdgedError, require_extra
from edged.inputs.capture import wire
from edged.inputs.capture.child import Child

_TIMEOUT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give a line's first column to --input, or as `source` under [input]."


def run(args: argparse.Namespace) -> int:
    require_extra("mic", "Listing microphones", "pyaudio")
    with closing(Child({"kind": "devices"})) as child:
        reply = child.receive(_TIMEOUT_SECONDS)
    if reply is None:
        raise EdgedError("the sound system does not answer. Restart the sound server, or reboot.")
    if reply.kind == wire.FAILED:
        raise EdgedError(f"cannot list microphones: {reply.text}")
    print(reply.text or "No microphone is present. Plug one in, and see that `arecord -l` has it.")
    return 0
