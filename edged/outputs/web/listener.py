"""A waitress server with bounds on connections, time and size, which sleeps while it is idle."""

import logging
import socket
import threading
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

MAX_CONNECTIONS = 16
MAX_BODY_BYTES = 4096
MAX_HEADER_BYTES = 32 << 10
REQUEST_SECONDS = 3
"""The time in which a whole request must arrive, and for which an idle connection is kept."""

_THREADS = 3
_OWN_SOCKETS = 2
"""Waitress counts its listening socket and its wake-up pipe as connections."""
_CHECK_SECONDS = 1
_IDLE_SECONDS = 86_400

logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns of every request that has to wait


class _Connection(HTTPChannel):
    """Waitress times a connection from its last byte. This one is timed from a request's first."""

    _began = 0.0

    def received(self, data: bytes) -> bool:
        if self.request is None:
            self._began = self.last_activity
        self.last_activity = self._began
        return super().received(data)


class Listener:
    """Serves `app` from now on. Raises `OSError` if it cannot listen there."""

    def __init__(self, host: str, port: int, app: WSGIApplication) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        self.port: int = bound.getsockname()[1]
        self._sockets: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._sockets,
            sockets=[bound],
            threads=_THREADS,
            ident="edged",
            connection_limit=MAX_CONNECTIONS + _OWN_SOCKETS,
            channel_timeout=REQUEST_SECONDS,
            cleanup_interval=_CHECK_SECONDS,
            max_request_header_size=MAX_HEADER_BYTES,
            max_request_body_size=MAX_BODY_BYTES + 1,  # the first size that is refused
            log_socket_errors=False,
        )
        self._server.channel_class = _Connection  # type: ignore[union-attr]
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="page", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while self._open:
            wait = _CHECK_SECONDS if self._server.active_channels else _IDLE_SECONDS
            wasyncore.loop(wait, use_poll=True, map=self._sockets, count=1)

    def close(self) -> None:
        self._open = False
        self._server.pull_trigger()
        self._thread.join()
        self._server.task_dispatcher.shutdown(timeout=REQUEST_SECONDS)
        wasyncore.close_all(self._sockets)
