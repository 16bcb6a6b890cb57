"""Who may ask for what, and the answers."""

import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import msgspec

from edged.errors import EdgedError, UsageError
from edged.outputs.control import Commands, call
from edged.outputs.web import metrics
from edged.outputs.web.listener import Refusal, Request, Response
from edged.outputs.web.timeline import Timeline

_ASSETS = {"/page.css": "text/css", "/page.js": "text/javascript", "/icon.svg": "image/svg+xml"}
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Routes:
    """With no `token`, the listener must be on loopback."""

    snapshot: Callable[[], dict[str, Any]]
    commands: Commands
    timeline: Timeline
    token: str | None

    def answer(self, request: Request) -> Response:
        path, _, query = request.target.partition("?")
        if path in _ASSETS and request.method != "POST":  # the same for everyone, so no secret
            return _file(path[1:], _ASSETS[path])
        self._admit(request, query)
        if request.method == "POST":
            return self._run(request, path)
        if path == "/":
            return _file("page.html", "text/html")
        if path == "/api/state":
            return _json({**self.snapshot(), "taught": self._taught()})
        if path == "/api/timeline":
            return _json(self.timeline.view())
        if path == "/metrics":
            text = metrics.render(self.snapshot(), self._taught())
            return Response(metrics.CONTENT_TYPE, text.encode())
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _admit(self, request: Request, query: str) -> None:
        host = request.headers.get("Host", "")
        if self.token:
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            given = parse_qs(query).get("token", [bearer])[0]
            if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
                text = "This page needs its token. On the device, `edged page` prints the link."
                raise Refusal(HTTPStatus.UNAUTHORIZED, text)
        elif not _LOOPBACK_HOST.fullmatch(host):  # another site may point its own name at loopback
            text = "Open this page as localhost, or allow others with `edged page --network`."
            raise Refusal(HTTPStatus.FORBIDDEN, text)
        origin = request.headers.get("Origin")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            raise Refusal(HTTPStatus.FORBIDDEN, "Other sites may not use this page.")

    def _run(self, request: Request, path: str) -> Response:
        name = path.removeprefix("/api/")
        if name not in self.commands:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such command.")
        # A browser lets another site send this type only after a preflight, which is never granted.
        if request.headers.get_content_type() != "application/json":
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json.")
        try:
            arguments = msgspec.json.decode(request.body, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, f"Send one JSON object: {error}") from error
        try:
            return _json(call(self.commands, name, arguments))
        except EdgedError as error:
            status = (
                HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.CONFLICT
            )
            raise Refusal(status, str(error)) from error

    def _taught(self) -> dict[str, Any]:
        try:
            return dict(call(self.commands, "examples", {}))
        except EdgedError as error:
            return {"error": str(error)}


def _file(name: str, content_type: str) -> Response:
    return Response(f"{content_type}; charset=utf-8", (Path(__file__).parent / name).read_bytes())


def _json(value: object) -> Response:
    return Response("application/json", msgspec.json.encode(value))
