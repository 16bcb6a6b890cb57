"""Where the config and the state are, and what a device is called, when the user does not say."""

import fcntl
import hashlib
import os
import re
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from edged.errors import EdgedError

SERVICE_CONFIG = Path("/etc/edged")
SERVICE_STATE = Path("/var/lib/edged")
FILE_NAME = "edged.toml"
FILE_RUNS = "files"
INPUTS = "inputs"
KEPT_NAME = "default-name"


def _xdg(kind: str, fallback: str) -> Path:
    with suppress(RuntimeError):  # a user with no home
        return Path(os.environ.get(f"XDG_{kind}_HOME") or Path(fallback).expanduser()) / "edged"
    return Path("/nonexistent")


def _systemd(kind: str) -> Path | None:
    folders = os.environ.get(f"{kind}_DIRECTORY")
    return Path(folders.split(":")[0]) if folders else None


def config_file(given: str | Path | None = None) -> Path:
    """The config file to read, which may not exist. Root falls back to that of the service."""
    if named := given or os.environ.get("EDGED_CONFIG"):
        return Path(named).expanduser().absolute()
    if folder := _systemd("CONFIGURATION"):
        return folder / FILE_NAME
    own, service = _xdg("CONFIG", "~/.config") / FILE_NAME, SERVICE_CONFIG / FILE_NAME
    is_admin = os.geteuid() == 0 and "XDG_CONFIG_HOME" not in os.environ
    return service if is_admin and service.exists() and not own.exists() else own


def state_folder(config: Path | None) -> Path:
    """The live daemon's state folder. Each of the service's config files has its own."""
    if folder := _systemd("STATE"):
        return folder
    if config and config.parent == SERVICE_CONFIG:
        instance = "" if config.name == FILE_NAME else f"-{config.stem}"
        return Path(f"{SERVICE_STATE}{instance}")
    return _xdg("STATE", "~/.local/state")


def file_run_folder(name: str) -> Path:
    """The state folder of a run on a file."""
    return (_systemd("STATE") or _xdg("STATE", "~/.local/state")) / FILE_RUNS / name


def cache_folder() -> Path:
    """For what only costs time to make again."""
    return _xdg("CACHE", "~/.cache").absolute()


class InUseError(EdgedError):
    """Another daemon holds the state folder."""


def lock(state: Path) -> None:
    """Make the state folder and hold it until this process ends. The lock writes nothing."""
    for folder in reversed([state, *state.parents]):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(state, os.O_RDONLY | os.O_DIRECTORY)
    while not _try_lock(descriptor, fcntl.LOCK_EX):
        if is_locked(state):  # if not, it was only another process's `is_locked`
            os.close(descriptor)
            raise InUseError(
                f"{state}: another daemon is running with this state folder. "
                "Stop it, or give this one its own with --state-dir."
            )
        time.sleep(0.01)


def is_locked(state: Path) -> bool:
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(state, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    return False


def _try_lock(descriptor: int, kind: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        return True
    return False


def credential(name: str) -> Path | None:
    """The file of a credential that systemd has passed."""
    folder = _systemd("CREDENTIALS")
    return folder / name if folder and (folder / name).is_file() else None


def default_name(state: Path, root: Path = Path("/")) -> str:
    """The host name, and a hash that differs between boards and between daemons on one board.

    A container's host name changes, so there the name is kept in the state folder.
    """
    with suppress(OSError, UnicodeError):
        if kept := re.fullmatch(r"([\w-]{1,64})\s*", (state / KEPT_NAME).read_text()):
            return kept[1]
    host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower().split(".")[0])[:32].strip("-")
    digest = hashlib.sha256(_hardware_id(root) + bytes(state)).hexdigest()
    return f"{host or 'edged'}-{digest[:8]}"


def _hardware_id(root: Path) -> bytes:
    """The board's serial number, else a network card's address. A cloned image shares the last."""
    cards = sorted(root.glob("sys/class/net/*/device"))
    with suppress(OSError):
        cards = [card for card in cards if int(card.with_name("addr_assign_type").read_text()) == 0]
    addresses = [card.with_name("address") for card in cards]
    serial = root / "sys/firmware/devicetree/base/serial-number"
    for path in (serial, *addresses, root / "etc/machine-id"):
        with suppress(OSError):
            if content := path.read_bytes().strip(b"\0\n0:"):
                return content
    return b""
