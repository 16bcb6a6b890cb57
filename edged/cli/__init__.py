"""The `edged` command. Each sub-command is a module here, imported only when it is used."""

from collections.abc import Sequence

from edged.cli.dispatch import dispatch

COMMANDS = {
    "run": "label a microphone, stream or file, and publish the scenes",
    "classify": "label audio files",
    "features": "save the features of an audio file",
    "levels": "measure the noise levels of audio files",
    "history": "show past scenes, sounds and levels",
    "teach": "teach the running daemon what it hears now",
    "examples": "list, rename or forget what was taught, or undo a taught model",
    "unnamed": "list, name or dismiss the recurring scenes that no label fits",
    "calibrate": "make the levels of an input true sound pressure levels",
    "status": "show the running daemon",
    "page": "print the link to the live page, or open it to your network",
    "check": "test the config, microphone, model and broker",
    "devices": "list microphones",
    "plugins": "list feature plugins",
    "backbone": "install, show or remove the pretrained network",
    "fleet": "sign and roll out models, and watch many devices",
    "demo": "see the trainer and the daemon work, with no microphone or broker",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch(
        "edged", "Tell what kind of place a microphone hears.", __name__, COMMANDS, argv
    )
