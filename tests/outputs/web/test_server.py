import http.client
import json
import socket
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

from edged.cli import main
from edged.errors import EdgedError
from edged.outputs.web import listener
from edged.outputs.web.server import Page
from edged.outputs.web.settings import WebSettings
from tests.rigs.broker import wait_until

JSON = {"Content-Type": "application/json"}
TEACH = json.dumps({"label": "rain"})


@pytest.fixture
def start(pupil):
    with ExitStack() as stack:

        def start(**settings):
            page = Page(pupil.state_dir, lambda: {"name": "hall"}, pupil.teacher.commands)
            stack.callback(page.close)
            page.configure(WebSettings(**{"port": 0, **settings}))
            return page

        yield start


def fetch(url, path="/", body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=30)) as link:
        link.request("GET" if body is None else "POST", path, body, headers or {})
        response = link.getresponse()
        return response.status, response.read().decode(), response.headers


def connect(page):
    return socket.create_connection(("127.0.0.1", urlsplit(page.url).port), 30)


def test_by_default_it_is_on_loopback_and_writes_nothing(start, pupil):
    page = start()
    assert page.command({})["url"].startswith("http://127.0.0.1:")
    status, text, headers = fetch(page.url)
    assert (status, text[:9]) == (200, "<!doctype")
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert list(pupil.state_dir.iterdir()) == []
    assert fetch(page.url, "/api/teach", TEACH, {**JSON, "Origin": page.url[:-1]})[0] == 200
    assert fetch(page.url, "/api/teach", TEACH, JSON)[0] == 409


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/api/teach", TEACH, {**JSON, "Origin": "http://other.example"}, 403),
        ("/api/teach", TEACH, {**JSON, "Origin": "http://127.0.0.1:1"}, 403),
        ("/api/teach", TEACH, {**JSON, "Origin": "null"}, 403),
        ("/api/teach", TEACH, {**JSON, "Host": "localhost.other.example"}, 403),
        ("/api/state", None, {"Host": "other.example:8765"}, 403),
        ("/api/teach", TEACH, {"Content-Type": "text/plain"}, 415),
        ("/api/teach?label=rain", None, {}, 404),
        ("/api/page", '{"network": true}', JSON, 404),
        ("/../server.py", None, {}, 404),
        ("/api/teach", "[]", JSON, 400),
        ("/api/teach", b'{"label": "\xff"}', JSON, 400),
        ("/api/teach", '{"label":' + "[" * 4000, JSON, 400),
        ("/api/teach", '{"label": "silence"}', JSON, 400),
        ("/api/teach", "", {**JSON, "Content-Length": "-1"}, 400),
        ("/api/teach", "", {**JSON, "Content-Length": "9" * 5000}, 413),
        ("/api/teach", "", {**JSON, "Content-Length": "100000000"}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(start, pupil, path, body, headers, status):
    answer = fetch(start().url, path, body, headers)
    assert answer[0] == status
    assert answer[2].get_content_type() == "text/plain"
    assert not any(name.startswith("Access-Control") for name in answer[2])
    assert pupil.teacher.status()["state"] == "idle"


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        (b"\x16\x03\x01 junk\r\n\r\n", b"HTTP/1.0 400"),
        (b"OPTIONS /api/teach HTTP/1.1\r\n\r\n", b"HTTP/1.0 501"),
        (b"GET /".ljust(listener.MAX_REQUEST_BYTES, b"a"), b"HTTP/1.0 431"),
    ],
    ids=["junk", "preflight", "long"],
)
def test_malformed_requests(start, sent, reply):
    with connect(start()) as link:
        link.sendall(sent)
        assert link.recv(12) == reply


def test_slow_senders_are_cut_off_and_leave_the_page_up(start, monkeypatch):
    page = start()
    with monkeypatch.context() as patch, ExitStack() as stack:
        patch.setattr(listener, "REQUEST_SECONDS", 0.3)
        links = [stack.enter_context(connect(page)) for _ in range(listener.MAX_CONNECTIONS + 5)]

        def is_cut_off():
            with suppress(ConnectionError):
                return not links[0].send(b"G")
            return True

        wait_until(is_cut_off, 20)
        assert all(link.recv(1) == b"" for link in links[1:])
    assert fetch(page.url)[0] == 200


def test_the_network_needs_a_token_that_lasts_until_it_is_ended(start, pupil, caplog):
    caplog.set_level("INFO")
    page = start()
    link = urlsplit(page.command({"network": True})["url"])
    token = link.query.removeprefix("token=")
    for path in ("/", "/api/state", "/api/timeline", "/metrics", "/?token=%C3%A9", "/?token="):
        assert fetch(page.url, path)[0] == 401
    assert fetch(page.url, "/api/teach", TEACH, JSON)[0] == 401
    assert fetch(page.url, f"/?{link.query}", headers={"Host": "pi.local"})[0] == 200
    assert (pupil.state_dir / "page.json").stat().st_mode & 0o077 == 0
    assert token not in caplog.text + page.url
    page.close()
    page = start()
    assert fetch(page.url, "/api/state", headers={"Authorization": f"Bearer {token}"})[0] == 200
    assert "token" not in page.command({"network": False})["url"]
    assert token not in page.command({"network": True})["url"]


def test_a_configured_address_gets_a_token_too(start):
    page = start(host="0.0.0.0")
    assert fetch(page.url)[0] == 401
    assert "token=" in page.command({"network": False})["url"]


@pytest.mark.parametrize(
    ("content", "works"),
    [('{"format":1,"token":"abc","network":true}', True), ('{"format":2}', False), ("{", False)],
)
def test_the_saved_token(start, pupil, content, works):
    (pupil.state_dir / "page.json").write_text(content)
    page = start()
    if works:
        assert fetch(page.url, "/?token=abc")[0] == 200
    else:
        with pytest.raises(EdgedError, match=r"page\.json"):
            page.command({})


def test_a_daemon_with_a_taken_port_serves_metrics_and_its_link(daemon, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        running = daemon(config=f"[web]\nport = {taken.getsockname()[1]}\n")
        running.play("rain")
        running.wait_for_scene("rain")
    assert "is taken" in running.stderr
    running.request("correct", label='a "b" \\')
    assert main(["page", "--network", "--state-dir", str(running.state_dir)]) == 0
    link = capsys.readouterr().out.split()[0]
    status, text, _ = fetch(link, f"/metrics?{urlsplit(link).query}")
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    assert status == 200
    assert sum(float(v) for name, v in samples.items() if name.startswith("edged_scene{")) == 1
    assert float(samples[r'edged_taught_seconds{label="a \"b\" \\"}']) > 0
    assert float(samples["edged_uptime_seconds"]) >= 0
    assert running.stop() == 0
