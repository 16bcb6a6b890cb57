"""The standard library's HTTP server, with bounds on connections, time and size."""

import io
import logging
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 16
MAX_BODY_BYTES = 4096
MAX_REQUEST_BYTES = 32 << 10
REQUEST_SECONDS = 3.0
"""The time in which a whole request must arrive."""

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    body: bytes


class Response(NamedTuple):
    content_type: str
    body: bytes
    status: int = HTTPStatus.OK


@dataclass
class Refusal(Exception):
    """Ends a request with `status`, and `text` for the user."""

    status: HTTPStatus
    text: str


class _Reader(io.RawIOBase):
    """Reads one request, however slow or long its sender makes it."""

    def __init__(self, link: socket.socket) -> None:
        self._link, self._left = link, MAX_REQUEST_BYTES
        self._deadline = time.monotonic() + REQUEST_SECONDS

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._left <= 0:
            raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "The request is too large.")
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._link.settimeout(seconds)
        count = self._link.recv_into(buffer)
        self._left -= count
        return count


class _Handler(BaseHTTPRequestHandler):
    server: "Listener"
    default_request_version = request_version = "HTTP/1.0"
    command = ""

    def handle(self) -> None:
        with suppress(OSError), self.rfile:
            self.rfile = io.BufferedReader(_Reader(self.connection))
            try:
                self.handle_one_request()
            except Refusal as refusal:
                self.send_error(refusal.status, refusal.text)

    def _answer(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not (length.isascii() and length.isdigit()) or "Transfer-Encoding" in self.headers:
            raise Refusal(HTTPStatus.BAD_REQUEST, "A body needs a valid Content-Length.")
        if len(length) > 9 or int(length) > MAX_BODY_BYTES:
            text = f"A body may hold {MAX_BODY_BYTES} bytes at most."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, text)
        body = self.rfile.read(int(length))
        self._send(self.server.answer(Request(self.command, self.path, self.headers, body)))

    do_GET = do_HEAD = do_POST = _answer

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        text = f"{message or HTTPStatus(code).phrase}\n"
        self._send(Response("text/plain; charset=utf-8", text.encode(errors="replace"), code))

    def _send(self, response: Response) -> None:
        self.connection.settimeout(REQUEST_SECONDS)
        self.send_response_only(response.status)
        if response.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: a link holds the token."""


class Listener(socketserver.ThreadingTCPServer):
    """Serves at once, and sleeps until someone connects. `answer` may raise a `Refusal`."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, answer: Callable[[Request], Response]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.answer, self.port = answer, self.server_address[1]
        self._free = threading.Semaphore(MAX_CONNECTIONS)
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="page", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while self._open:
            self.handle_request()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._free.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._free.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("the page failed to answer a request")

    def close(self) -> None:
        self._open = False
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread
        self._thread.join(REQUEST_SECONDS)
        self.server_close()
