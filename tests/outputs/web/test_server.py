import json
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from edged.errors import EdgedError, UsageError
from edged.outputs.web import listener, server
from edged.outputs.web.settings import WebSettings
from tests.rigs.broker import free_port, wait_until
from tests.rigs.page import fetch

JSON = {"Content-Type": "application/json"}
TEACH = json.dumps({"label": "rain"})


def token_of(page):
    return urlsplit(page.command({})["url"]).query.removeprefix("token=")


def signed(page):
    return {**JSON, "Authorization": f"Bearer {token_of(page)}"}


def connect(page):
    return socket.create_connection(("127.0.0.1", urlsplit(page.url).port), 60)


def test_on_loopback_anyone_may_look_but_a_change_needs_the_token(scripted):
    device = scripted()
    page, token = device.page, token_of(device.page)
    assert page.url.startswith("http://127.0.0.1:")
    for path in ("/", "/api/state", "/api/timeline", "/api/day", "/api/spans", "/metrics"):
        status, text, headers = fetch(page.url, path)
        assert status == 200
        assert token not in text
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert fetch(page.url, "/api/examples", "{}", JSON)[0] == 200
    for path in ("/api/teach", "/api/forget", "/api/forget?token=", "/api/forget?token=wrong"):
        status, text, _ = fetch(page.url, path, TEACH, JSON)
        assert status == 401
        assert "edged page" in text
    assert device.first.sent == []
    assert fetch(page.url, "/api/teach", TEACH, {**signed(page), "Origin": page.url[:-1]})[0] == 200
    assert fetch(page.url, f"/api/forget?token={token}", TEACH, JSON)[0] == 200
    assert device.first.sent == [("teach", {"label": "rain"}), ("forget", {"label": "rain"})]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/api/teach", TEACH, {"Origin": "http://other.example"}, 403),
        ("/api/teach", TEACH, {"Origin": "http://127.0.0.1:1"}, 403),
        ("/api/teach", TEACH, {"Origin": "null"}, 403),
        ("/api/state", None, {"Host": "localhost.other.example", "Authorization": ""}, 403),
        ("/api/teach", TEACH, {"Content-Type": "text/plain"}, 415),
        ("/api/teach?label=rain", None, {}, 405),
        ("/api/teach?input=attic", TEACH, {}, 404),
        ("/api/state?input=%FF", None, {}, 404),
        ("/api/page", '{"network": true}', {}, 404),
        ("/../server.py", None, {}, 404),
        ("/static/..%2Fserver.py", None, {}, 404),
        ("/static/a%00.js", None, {}, 404),
        ("/api/day?date=yesterday", None, {}, 400),
        ("/api/day?date=9999-12-31", None, {}, 400),
        ("/api/spans?until=nan", None, {}, 400),
        ("/api/spans?seconds=1e9", None, {}, 400),
        ("/api/teach", "[]", {}, 400),
        ("/api/teach", b'{"label": "\xff"}', {}, 400),
        ("/api/teach", '{"label":' + "[" * 4000, {}, 400),
        ("/api/teach", "", {"Content-Length": "-1"}, 400),
        ("/api/teach", "", {"Content-Length": str(listener.MAX_BODY_BYTES + 1)}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(scripted, path, body, headers, status):
    device = scripted()
    answer = fetch(device.page.url, path, body, {**signed(device.page), **headers})
    assert answer[0] == status
    assert answer[2].get_content_type() == "text/plain"
    assert not any(name.startswith("Access-Control") for name in answer[2])
    assert device.first.sent == []


@pytest.mark.parametrize(
    ("error", "status"), [(UsageError, 400), (EdgedError, 409), (ZeroDivisionError, 500)]
)
def test_a_failed_command_is_plain_text(scripted, error, status):
    def fail(_):
        raise error("the cause")

    device = scripted()
    device.first.commands["teach"] = fail
    answer = fetch(device.page.url, "/api/teach", TEACH, signed(device.page))
    assert answer[0] == status
    assert (answer[1] == "the cause\n") == (status != 500)


def test_a_request_names_its_input(scripted):
    device = scripted("hall", "porch")
    assert json.loads(fetch(device.page.url, "/api/state")[1])["name"] == "hall"
    assert json.loads(fetch(device.page.url, "/api/state?input=porch")[1])["name"] == "porch"
    fetch(device.page.url, "/api/teach?input=porch", TEACH, signed(device.page))
    assert [len(each.sent) for each in device.inputs.values()] == [0, 1]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 junk\r\n\r\n", b"400"),
        (b"OPTIONS /api/teach HTTP/1.1\r\nHost: localhost\r\n\r\n", b"405"),
        (b"GET /".ljust(listener.MAX_HEADER_BYTES, b"a"), b"431"),
    ],
    ids=["junk", "preflight", "long"],
)
def test_malformed_requests(scripted, sent, status):
    with connect(scripted().page) as link:
        link.sendall(sent)
        assert link.recv(12).split()[1] == status


def test_slow_senders_are_cut_off_and_leave_the_page_up(scripted, monkeypatch):
    monkeypatch.setattr(listener, "REQUEST_SECONDS", 1)
    page = scripted().page
    with ExitStack() as stack:
        links = [stack.enter_context(connect(page)) for _ in range(listener.MAX_CONNECTIONS + 5)]

        def is_cut_off():
            with suppress(ConnectionError):
                return not links[0].send(b"G")
            return True

        wait_until(is_cut_off, 30)
        assert all(link.recv(1) == b"" for link in links[1:])
    assert fetch(page.url)[0] == 200


def test_the_network_needs_a_token_that_lasts_until_it_is_ended(scripted, tmp_path, caplog):
    caplog.set_level("INFO")
    page = scripted().page
    token = token_of(page)
    assert page.command({"network": True})["network"]
    for path in ("/", "/api/state", "/api/timeline", "/metrics", "/?token=%C3%A9", "/?token="):
        assert fetch(page.url, path)[0] == 401
    status, text, _ = fetch(page.url, headers={"Accept": "text/html"})
    assert status == 401
    assert "<code>edged page</code>" in text
    assert fetch(page.url, f"/?token={token}", headers={"Host": "pi.local"})[0] == 200
    assert (tmp_path / "page.json").stat().st_mode & 0o077 == 0
    assert token not in caplog.text + page.url
    page.close()
    page = scripted().page
    assert fetch(page.url, "/api/state")[0] == 401
    assert fetch(page.url, "/api/state", headers={"Authorization": f"Bearer {token}"})[0] == 200
    assert not page.command({"network": False})["network"]
    assert fetch(page.url, f"/api/teach?token={token}", TEACH, JSON)[0] == 401


def test_a_configured_address_needs_the_token_for_a_look(scripted):
    page = scripted(host="0.0.0.0").page
    assert fetch(page.url)[0] == 401
    assert fetch(page.url, headers=signed(page))[0] == 200


@pytest.mark.parametrize(
    ("content", "works"),
    [
        ('{"format":1,"token":"abc","network":true}', True),
        ('{"format":1,"token":"","network":false}', True),
        ('{"format":2}', False),
        ("{", False),
    ],
)
def test_the_saved_token(scripted, tmp_path, content, works):
    (tmp_path / "page.json").write_text(content)
    page = scripted().page
    if not works:
        with pytest.raises(EdgedError, match=r"page\.json"):
            page.command({})
        page.command({"network": False})
    assert ("abc" in content) == (token_of(page) == "abc")
    assert fetch(page.url, "/api/teach?token=", TEACH, JSON)[0] == 401
    assert fetch(page.url, "/api/teach", TEACH, signed(page))[0] == 200


def test_a_full_disk_leaves_the_page_up(scripted, monkeypatch):
    def refuse(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(server, "write_atomically", refuse)
    page = scripted().page
    assert fetch(page.url, "/api/teach", TEACH, signed(page))[0] == 200


def test_a_taken_port_moves_the_page_but_not_under_ingress(scripted):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert fetch(scripted(port=port).page.url)[0] == 200
        assert "in use" in scripted(port=port, ingress_from="127.0.0.1").page.problem


@pytest.mark.parametrize(("supervisor", "status"), [("127.0.0.1", 200), ("127.0.0.2", 403)])
def test_under_ingress_only_the_supervisor_gets_in(scripted, supervisor, status):
    port = free_port()
    scripted(port=port, ingress_from=supervisor)
    url = f"http://127.0.0.1:{port}"
    passed_on = {**JSON, "Origin": "https://home.example", "X-Forwarded-For": supervisor}
    answer = fetch(url, "/api/teach", TEACH, passed_on)
    assert answer[0] == status
    assert "frame-ancestors 'self'" in answer[2]["Content-Security-Policy"]
    assert fetch(url, "/api/teach", TEACH, {**passed_on, "Sec-Fetch-Site": "cross-site"})[0] == 403
    with pytest.raises(ValueError, match="not an IP address"):
        WebSettings(ingress_from="supervisor")


def test_a_page_that_is_off_loads_no_web_library():
    script = """
import pathlib, sys
from edged.outputs.web.server import Page, WebSettings
Page(pathlib.Path(), dict, None).configure(WebSettings(enabled=False))
print({"bottle", "waitress", "prometheus_client"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
