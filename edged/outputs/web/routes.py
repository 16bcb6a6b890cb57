"""The page's addresses, and their answers."""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import wraps
from http import HTTPStatus
from pathlib import Path
from typing import Any

import bottle
import msgspec
from bottle import HTTPError, request, response

from edged.errors import EdgedError, UsageError
from edged.journal.history import History
from edged.outputs.control import Commands
from edged.outputs.web import timeline
from edged.outputs.web.guard import Guard

log = logging.getLogger(__name__)

_STATIC = Path(__file__).parent / "static"
_ASSET_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_READING_COMMANDS = ("status", "examples", "unnamed")
_YEARS = range(1971, 3000)
_LATEST_TIME = 3e10


class Routes:
    """`app` is the WSGI application. `?input=NAME` chooses an input; the first is the default."""

    def __init__(
        self, stations: Callable[[], Mapping[str, Commands]], history: History, guard: Guard
    ) -> None:
        self._stations, self._history, self._guard = stations, history, guard
        self.app = bottle.Bottle()
        self.app.default_error_handler = _explain
        self.app.add_hook("before_request", self._admit)
        self.app.add_hook("after_request", self._add_headers)
        self.app.install(_errors_as_statuses)
        self.app.get("/")(lambda: _html("page.html"))
        self.app.get("/static/<name>")(_asset)
        self.app.get("/metrics")(self._metrics)
        self.app.get("/api/state")(self._state)
        self.app.get("/api/timeline")(self._timeline)
        self.app.get("/api/spans")(self._spans)
        self.app.get("/api/day")(self._day)
        self.app.post("/api/<name>")(self._command)

    def _admit(self) -> None:
        self._guard.check_sender(request)
        if not request.path.startswith("/static/"):  # the same for everyone, so no secret
            self._guard.check_look(request)

    def _add_headers(self) -> None:
        response.headers.update(self._guard.headers())
        response.headers.setdefault("Cache-Control", "no-store")

    def _station(self) -> Commands:
        stations = self._stations()
        if not stations:
            raise HTTPError(HTTPStatus.SERVICE_UNAVAILABLE, "The daemon is starting or stopping.")
        name = (
            request.query.getunicode("input") if "input" in request.query else next(iter(stations))
        )
        if name not in stations:
            text = f"There is no such input. The inputs are: {', '.join(stations)}."
            raise HTTPError(HTTPStatus.NOT_FOUND, text)
        return stations[name]

    def _state(self) -> bytes:
        station = self._station()
        status = msgspec.structs.asdict(station["status"]({}))
        may_change = self._guard.may_change(request)
        return _json({**status, "taught": _taught(station), "may_change": may_change})

    def _present(self) -> tuple[str, float]:
        """The input's name, and its time, which runs ahead while it hears a file at full speed."""
        status = self._station()["status"]({})
        heard = datetime.fromisoformat(status.state.time).timestamp() if status.state else 0
        return status.name, max(time.time(), heard)

    def _timeline(self) -> bytes:
        return _json(timeline.last_day(self._history, *self._present()))

    def _spans(self) -> bytes:
        name, now = self._present()
        until = _number("until", now, _LATEST_TIME)
        seconds = _number("seconds", timeline.DAY_SECONDS, timeline.DAY_SECONDS)
        return _json(timeline.period(self._history, name, until - seconds, until, now))

    def _day(self) -> bytes:
        name, now = self._present()
        return _json(timeline.day(self._history, name, _date(date.fromtimestamp(now)), now))

    def _metrics(self) -> bytes:
        from edged.outputs.web import metrics  # few daemons are scraped

        inputs = [(each["status"]({}), _taught(each)) for each in self._stations().values()]
        response.content_type = metrics.CONTENT_TYPE
        return metrics.render(inputs)

    def _command(self, name: str) -> bytes:
        station = self._station()
        if name not in station:
            raise HTTPError(HTTPStatus.NOT_FOUND, "There is no such command.")
        if name not in _READING_COMMANDS:
            self._guard.check_change(request)
        # A browser lets another site send this type only after a preflight, which is never granted.
        if request.content_type.partition(";")[0].strip() != "application/json":
            raise HTTPError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json.")
        body = request.environ["wsgi.input"].read()
        try:
            arguments = msgspec.json.decode(body, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UsageError(f"Send one JSON object: {error}") from error
        return _json(station[name](arguments))


def _number(name: str, default: float, most: float) -> float:
    number: float | None = request.query.get(name, type=float) if name in request.query else default
    if number is None or not 0 < number <= most:
        raise UsageError(f"{name} must be a number of seconds, above 0 and at most {most:.0f}.")
    return number


def _date(default: date) -> date:
    given: date | None = default
    if "date" in request.query:
        given = request.query.get("date", type=date.fromisoformat)
    if given is None or given.year not in _YEARS:
        raise UsageError(f"date must be a day such as {default}.")
    return given


def _taught(station: Commands) -> dict[str, Any]:
    try:
        return dict(msgspec.to_builtins(station["examples"]({})))
    except EdgedError as error:
        return {"error": str(error)}


def _errors_as_statuses(route: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(route)
    def answer(**parts: str) -> Any:
        try:
            return route(**parts)
        except bottle.HTTPResponse:
            raise
        except UsageError as error:
            raise HTTPError(HTTPStatus.BAD_REQUEST, str(error)) from error
        except EdgedError as error:
            raise HTTPError(HTTPStatus.CONFLICT, str(error)) from error
        except Exception as error:
            log.exception("the page failed to answer a request")
            text = "The device failed to answer. Its log says why."
            raise HTTPError(HTTPStatus.INTERNAL_SERVER_ERROR, text) from error

    return answer


def _explain(error: HTTPError) -> bytes:
    """An error is plain text, but a browser that comes without the token gets a page."""
    if error.status_code == HTTPStatus.UNAUTHORIZED:
        response.set_header("WWW-Authenticate", "Bearer")
        if request.path == "/" and "text/html" in request.environ.get("HTTP_ACCEPT", ""):
            return _html("locked.html")
    response.content_type = "text/plain; charset=utf-8"
    return f"{error.body}\n".encode(errors="replace")


def _html(name: str) -> bytes:
    response.content_type = "text/html; charset=utf-8"
    return (_STATIC / name).read_bytes()


def _asset(name: str) -> Any:
    content_type = _ASSET_TYPES.get(Path(name).suffix)
    if content_type is None or not name.isprintable():
        raise HTTPError(HTTPStatus.NOT_FOUND, "There is no such file.")
    return bottle.static_file(name, _STATIC, content_type, headers={"Cache-Control": "no-cache"})


def _json(value: object) -> bytes:
    response.content_type = "application/json"
    return msgspec.json.encode(value)
