"""Where the page listens, and its token."""

import errno
import ipaddress
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import psutil

from edged.base.files import write_atomically
from edged.errors import EdgedError, UsageError
from edged.outputs.control import Commands
from edged.outputs.web.settings import WebSettings

if TYPE_CHECKING:
    from edged.journal.history import History
    from edged.outputs.web.listener import Listener

log = logging.getLogger(__name__)

ACCESS_FILE = "page.json"
FORMAT = 1
_PORTS_TRIED = 10
_HIGHEST_PORT = 65535
_TOKEN_BYTES = 18


class _Access(msgspec.Struct, frozen=True):
    """`network` is set by `edged page --network`."""

    format: int = FORMAT
    token: str = ""
    network: bool = False


class _Wish(msgspec.Struct, forbid_unknown_fields=True):
    network: bool | None = None


class Page:
    """`stations` gives each input's commands by its name, the first input first.

    `url` never holds the token. It is None while the page is off, and `problem` says why if that
    was not asked for.
    """

    def __init__(
        self, state_dir: Path, stations: Callable[[], Mapping[str, Commands]], history: "History"
    ) -> None:
        self.url: str | None = None
        self.problem: str | None = None
        self._stations, self._history = stations, history
        self._file = state_dir / ACCESS_FILE
        self._lock = threading.RLock()
        self._settings = WebSettings(enabled=False)
        self._listener: Listener | None = None
        self._host, self._token = "", ""

    def configure(self, settings: WebSettings) -> None:
        """Start, move or stop the page. A failure is logged, and the daemon goes on."""
        with self._lock:
            if settings != self._settings or self._listener is None:
                self._settings = settings
                self._restart(settings.port)

    def command(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The links, with the token. `network` opens the page up, or closes it and ends the token.

        Only the state folder's owner may call this.
        """
        try:
            wish = msgspec.convert(arguments, _Wish)
        except msgspec.ValidationError as error:
            raise UsageError(f"page: {error}") from error
        with self._lock:
            if not self._settings.enabled:
                raise EdgedError("the page is off. Set `enabled = true` under [web] in the config.")
            if self._settings.ingress_from:
                raise EdgedError("the page has no link of its own. Open it in Home Assistant.")
            if wish.network is not None:
                self._token = self._token if wish.network else ""
                self._write(_Access(FORMAT, self._token, wish.network))
            if wish.network is not None or self._listener is None:
                self._restart(self._listener.port if self._listener else self._settings.port)
            if self._listener is None:
                raise EdgedError(self.problem)
            port = self._listener.port
            links = [f"{_url(host, port)}?token={self._token}" for host in _reachable(self._host)]
            return {"url": links[0], "urls": links, "network": not _is_loopback(self._host)}

    def close(self) -> None:
        with self._lock:
            if self._listener:
                self._listener.close()
            self._listener = self.url = self.problem = None

    def _restart(self, port: int) -> None:
        self.close()
        if not self._settings.enabled:
            return
        try:
            access, address = self._read(), self._settings.address()
            self._host = "0.0.0.0" if address.is_loopback and access.network else str(address)
            self._token = access.token or self._issue_token(access)
            self._listener = self._listen(port)
        except (OSError, EdgedError) as error:
            self.problem = f"the page is off: {error}"
            log.warning("%s", self.problem)
            return
        if self._settings.ingress_from:
            log.info("The live page is in Home Assistant's sidebar.")
            return
        self.url = _url(_reachable(self._host)[0], self._listener.port)
        purpose = "teach" if _is_loopback(self._host) else "open it"
        hint = f"To {purpose}, use the link with the token, which `edged page` prints."
        log.info("The live page is at %s  %s", self.url, hint)

    def _issue_token(self, access: _Access) -> str:
        token = self._token or secrets.token_urlsafe(_TOKEN_BYTES)
        try:
            self._write(_Access(FORMAT, token, access.network))
        except OSError as error:  # the page is where a user will look for the cause
            log.warning("The page's token lasts only until the next restart: %s", error)
        return token

    def _read(self) -> _Access:
        try:
            access = msgspec.json.decode(self._file.read_bytes(), type=_Access)
        except FileNotFoundError:
            return _Access()
        except (msgspec.DecodeError, UnicodeError) as error:
            raise EdgedError(f"{self._file} is damaged. `edged page --local` resets it.") from error
        if access.format != FORMAT:
            raise EdgedError(f"{self._file} is from a newer release. Upgrade edged, or delete it.")
        return access

    def _write(self, access: _Access) -> None:
        write_atomically(self._file, msgspec.json.encode(access), mode=0o600)

    def _listen(self, port: int) -> "Listener":
        # A daemon whose page is off does not pay for the web libraries.
        from edged.outputs.web.guard import Guard
        from edged.outputs.web.listener import Listener
        from edged.outputs.web.routes import Routes

        guard = Guard(self._token, _is_loopback(self._host), self._settings.ingress_from)
        app = Routes(self._stations, self._history, guard).app
        candidates = [*range(port, min(port + _PORTS_TRIED, _HIGHEST_PORT + 1)), 0]
        if self._settings.ingress_from:
            candidates = [port]  # Home Assistant looks at no other
        for candidate in candidates:
            try:
                listener = Listener(self._host, candidate, app)
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                if error.errno != errno.EADDRINUSE:
                    break
            else:
                if candidate != port:
                    log.warning("Port %d is taken, so the page uses %d.", port, listener.port)
                return listener
        raise EdgedError(f"cannot listen on {self._host}, port {port}: {cause}. Check [web].")


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _reachable(host: str) -> list[str]:
    """The addresses at which a listener on `host` is found. Only the kernel is asked."""
    if not ipaddress.ip_address(host).is_unspecified:
        return [host]
    try:
        interfaces = psutil.net_if_addrs()
    except OSError:  # a sandbox may forbid netlink sockets
        return [socket.gethostname()]
    found = [
        entry.address
        for entries in interfaces.values()
        for entry in entries
        if entry.family == socket.AF_INET and not _is_loopback(entry.address)
    ]
    return found or ["127.0.0.1"]
