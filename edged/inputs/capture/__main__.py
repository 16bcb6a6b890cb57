"""The capture child. Its request comes on standard input, where no process list shows it."""

import marshal
import os
import sys

from edged.errors import EdgedError
from edged.inputs.capture import wire


def main() -> None:
    sender = wire.Sender()
    request = marshal.load(sys.stdin.buffer)
    kind = request.pop("kind")
    try:
        if kind == "mic":
            from edged.inputs.capture.microphone import record

            record(sender, **request)
        elif kind == "devices":
            from edged.inputs.capture.microphone import describe

            sender.text(wire.END, describe())
        else:
            from edged.inputs.capture.decoder import play

            play(sender, kind, **request)
            sender.text(wire.END)
    except EdgedError as error:
        sender.text(wire.FAILED, error)
    except Exception as error:  # its text might quote a password
        sender.text(wire.FAILED, f"the capture process failed with {type(error).__name__}.")
    os._exit(0)  # PortAudio's clean-up can hang


main()
