"""The daemon's commands, and the Unix socket in the state folder that carries them.

A request is one line of JSON, `{"command": ..., "arguments": {...}, "input": ...}`. The reply is
one line with either `result`, or `error` and `exit_status`.
"""

import logging
import os
import shlex
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from edged.base import folders
from edged.errors import EdgedError, UsageError, did_you_mean

log = logging.getLogger(__name__)

Commands: TypeAlias = Mapping[str, Callable[[dict[str, Any]], Any]]
Lookup: TypeAlias = Callable[[str, str | None], Commands]
"""Gives the table that holds a command, for the input that the request names, if any."""

SOCKET = "control.sock"
MAX_REQUEST_BYTES = 1 << 16
TIMEOUT_SECONDS = 30
START_SECONDS = 10


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    arguments: dict[str, Any] = {}
    input: str | None = None


class _Reply(msgspec.Struct, omit_defaults=True):
    result: Any = None
    error: str | None = None
    exit_status: int = 0


def call(commands: Commands, name: str, arguments: dict[str, Any]) -> Any:
    """Run one command of the table."""
    if name not in commands:
        raise UsageError(f'"{name[:100]}" is not a command.{did_you_mean(name[:100], commands)}')
    return commands[name](arguments)


@contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """The socket's path, by way of a descriptor if it passes the limit of about 100 bytes."""
    if len(bytes(state_dir / SOCKET)) < 100:
        yield str(state_dir / SOCKET)
        return
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def _connect(link: socket.socket, address: str, state_dir: Path) -> None:
    """A daemon holds its folder for a moment before it listens, as in `edged run & edged teach`."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return link.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline or not folders.is_locked(state_dir):
                raise
        time.sleep(0.1)


def request(
    state_dir: Path,
    command: str,
    arguments: Mapping[str, Any] | None = None,
    input_name: str | None = None,
) -> Any:
    """Run a command in the daemon that owns `state_dir`. Its errors are raised here."""
    try:
        with socket.socket(socket.AF_UNIX) as link, _address(state_dir) as address:
            link.settimeout(TIMEOUT_SECONDS)
            _connect(link, address, state_dir)
            asked = _Request(command, dict(arguments or {}), input_name)
            link.sendall(msgspec.json.encode(asked) + b"\n")
            with link.makefile("rb") as stream:
                reply = msgspec.json.decode(stream.readline(), type=_Reply)
    except UnicodeEncodeError as error:
        raise UsageError("the command holds bytes that are not UTF-8 text.") from error
    except (FileNotFoundError, ConnectionRefusedError) as error:
        if folders.is_locked(state_dir):
            raise EdgedError(
                f"{state_dir}: the daemon has no control socket. It is still starting, or it "
                "cannot write to this folder: see its log."
            ) from error
        is_service = state_dir.is_relative_to(folders.SERVICE_STATE.parent)
        sudo = " For the installed service, use sudo."
        runs = filter(folders.is_locked, state_dir.glob(f"{folders.FILE_RUNS}/*"))
        raise EdgedError(
            f"no daemon is running with the state folder {state_dir}. Start one with `edged run`, "
            "or give the --config or --state-dir of the one that runs."
            + (sudo if folders.SERVICE_CONFIG.exists() and not is_service else "")
            + "".join(f" A run on a file has --state-dir {shlex.quote(str(r))}" for r in runs)
        ) from error
    except PermissionError as error:
        raise EdgedError(f"{state_dir}: the daemon belongs to another user. Use sudo.") from error
    except (OSError, msgspec.DecodeError) as error:
        raise EdgedError(f"{state_dir}: the daemon does not answer. See its log.") from error
    if reply.error is not None:
        raise (UsageError if reply.exit_status == 2 else EdgedError)(reply.error)
    return reply.result


class ControlServer(socketserver.ThreadingUnixStreamServer):
    """Answers the folder's owner, and sleeps in between. The caller holds the folder's lock."""

    daemon_threads = True
    request_queue_size = 32

    def __init__(self, state_dir: Path, lookup: Lookup) -> None:
        self._path, self._lookup = state_dir / SOCKET, lookup
        self._path.unlink(missing_ok=True)
        with _address(state_dir) as address:
            super().__init__(address, socketserver.BaseRequestHandler)
        threading.Thread(target=self._serve, name="control", daemon=True).start()

    def server_activate(self) -> None:
        self._path.chmod(0o600)  # nobody can connect before it listens
        super().server_activate()

    def _serve(self) -> None:
        with suppress(OSError, ValueError):  # `close` has closed the socket
            while self.fileno() >= 0:
                self.handle_request()

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(TIMEOUT_SECONDS)
        with suppress(OSError), request.makefile("rb") as stream:
            reply = self._answer(stream.readline(MAX_REQUEST_BYTES))
            request.sendall(msgspec.json.encode(reply) + b"\n")

    def _answer(self, line: bytes) -> _Reply:
        try:
            asked = msgspec.json.decode(line, type=_Request)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _Reply(None, f"a request is one line of JSON, up to 64 kB: {error}", 2)
        try:
            commands = self._lookup(asked.command, asked.input)
            return _Reply(call(commands, asked.command, asked.arguments))
        except EdgedError as error:
            return _Reply(None, str(error), error.exit_status)
        except Exception as error:
            log.exception("the command %s failed", asked.command)
            return _Reply(None, f"the command failed in the daemon: {error}", 1)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self.server_close()
