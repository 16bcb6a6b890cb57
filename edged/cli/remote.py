"""How a command reaches the running daemon."""

import argparse
from collections.abc import Mapping
from typing import Any

from edged.daemon.config import add_config_flags, find_state_dir
from edged.outputs import control


def add_daemon_flags(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument(
        "--input",
        dest="input_name",
        metavar="NAME",
        help="which input, if the daemon has several",
    )


class Remote:
    """The daemon, and the input of it, that the flags name."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.state_dir = find_state_dir(args)
        self.input_name: str | None = args.input_name

    def request(self, command: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """The command's result, as plain JSON values. Its errors are raised here."""
        return control.request(self.state_dir, command, arguments, self.input_name)
