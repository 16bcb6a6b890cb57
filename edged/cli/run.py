"""`edged run`: the daemon."""

import argparse
import ctypes
import itertools
import os
import signal
import sys
from contextlib import suppress

from msgspec.structs import replace

from edged.base import folders
from edged.base.logs import limit_logs
from edged.cli.options import add_features, add_numerics
from edged.daemon.config import Config, add_config_flags, load_config, load_run_config
from edged.errors import UsageError

M_ARENA_MAX = -8
SWITCH_SECONDS = 0.0005
"""A busy thread holds the others up this long at each NumPy call, in place of Python's 5 ms."""


def add_overrides(parser: argparse.ArgumentParser) -> None:
    """The config flags, and those that override its keys."""
    add_config_flags(parser)
    parser.add_argument(
        "--input",
        metavar="SOURCE",
        help="mic (the default), mic:NAME, an audio file, a stream's URL, - for standard input, "
        "or the NAME of one of the config's [inputs.NAME] tables",
    )
    parser.add_argument("--model", help="a model file, or a bundled name (default: starter)")
    parser.add_argument("--broker", metavar="URL", help="such as mqtt://broker.local:1883")
    parser.add_argument("--name", metavar="ID", help="the device's name in its topics")
    add_features(parser)
    add_numerics(parser, default=None)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--fast", action="store_true", help="play a file at full speed")


def run(args: argparse.Namespace) -> int:
    # Until the daemon takes these signals over, there is nothing to reload or to clean up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    with suppress(AttributeError):  # glibc only: or each thread keeps the memory that it frees
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    sys.setswitchinterval(SWITCH_SECONDS)
    limit_logs()
    config = _claim(args)

    def reread() -> Config:
        new = load_config(args)
        if config.input.kind == "file":
            mqtt = replace(new.mqtt, client_id=config.mqtt.client_id)
            return replace(
                new, name=config.name, state_dir=config.state_dir, web=config.web, mqtt=mqtt
            )
        return new

    from edged.daemon.loop import Daemon

    Daemon(config, reread, fast=args.fast).run()
    return 0


def _claim(args: argparse.Namespace) -> Config:
    """The config, with its state folder locked. A run on a file takes the first free slot."""
    config = load_run_config(args)
    for slot in itertools.count(2):
        _check_folder(config)
        try:
            with suppress(OSError):  # labels go on without a state folder, and health says so
                folders.lock(config.state_dir)
            break
        except folders.InUseError:
            taken, config = config.state_dir, load_run_config(args, slot)
            if config.state_dir == taken:
                raise
    return config


def _check_folder(config: Config) -> None:
    state = config.state_dir
    if not os.path.exists(state):  # noqa: PTH110 (Path.exists raises without permission)
        return
    if not state.is_dir():
        raise UsageError(f"{state}: the state folder is a file. Give another with --state-dir.")
    if not os.access(state, os.R_OK):
        raise UsageError(f"{state} belongs to another user. Give another with --state-dir.")
    if str(state).startswith(str(folders.SERVICE_STATE)) and state.stat().st_uid != os.geteuid():
        raise UsageError(
            f"{state} belongs to the service. Start that with systemctl, "
            "or give this run its own folder with --state-dir."
        )
