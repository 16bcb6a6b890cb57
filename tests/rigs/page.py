"""A page over scripted inputs and a real journal, and a browser to open it in."""

import http.client
import shutil
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import msgspec
import pytest

from edged.base.messages import Health, InputHealth, Status, Teaching
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from edged.outputs.web.server import Page
from edged.outputs.web.settings import WebSettings
from tests.rigs import journal

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PATIENCE_MS = 120_000

HEALTH = Health(
    time="",
    ok=True,
    problems=(),
    input=InputHealth(state="ok", source="mic", rate=48000, channels=2, layout="stereo"),
    plugins=("mfcc",),
    plugin_errors={},
    dropped_seconds=0,
    broker=None,
    backlog=0,
    dropped_events=0,
    cpu_percent=1.5,
    memory_mb=80,
    uptime_seconds=60,
    version="1",
    model="starter",
    model_digest="",
    model_origin="configured",
    teaching=Teaching(),
)
NOTHING_TAUGHT = {"labels": [], "sounds": [], "set_aside": [], "notices": []}
NOTHING_UNNAMED = {"enabled": True, "days": 7, "oldest": None, "scenes": []}


class ScriptedInput:
    """Reports what a test puts in its dictionaries, and keeps the changes that it is `sent`."""

    def __init__(self, name, inputs):
        self.name, self.inputs, self.sent = name, inputs, []
        self.state, self.health, self.status = {}, {}, {}
        self.taught, self.unnamed = dict(NOTHING_TAUGHT), dict(NOTHING_UNNAMED)
        self.commands = {
            "status": self._status,
            "examples": lambda _: self.taught,
            "unnamed": lambda _: self.unnamed,
        }
        for command in ("teach", "forget", "name", "dismiss", "label_span", "erase_unnamed"):
            self.commands[command] = lambda asked, c=command: self.sent.append((c, asked)) or {}

    def _status(self, _):
        status = Status(
            name=self.name,
            version="1",
            inputs=self.inputs,
            labels=("rain", "quiet"),
            page=None,
            state=msgspec.structs.replace(journal.state(time.time(), "rain"), **self.state),
            sounds={},
            levels=None,
            health=msgspec.structs.replace(HEALTH, **self.health),
        )
        return msgspec.structs.replace(status, **self.status)


@pytest.fixture
def scripted(tmp_path):
    """Starts a page for inputs of these names. Keywords are its settings."""
    with ExitStack() as stack:
        kept = stack.enter_context(closing(Journal(tmp_path, HistorySettings(keep_days=36_500))))

        def start(*names, **settings):
            names = names or ("hall",)
            inputs = {name: ScriptedInput(name, names) for name in names}
            for name, each in inputs.items():
                each.recorder = kept.input(name, name, False)
            page = Page(tmp_path, lambda: {n: i.commands for n, i in inputs.items()}, kept.history)
            stack.callback(page.close)
            page.configure(WebSettings(**{"port": 0, **settings}))
            return SimpleNamespace(page=page, journal=kept, first=inputs[names[0]], inputs=inputs)

        yield start


def fetch(url, path="/", body=None, headers=None):
    """Status, text and headers, from the port of `url` on loopback."""
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)) as link:
        link.request("GET" if body is None else "POST", path, body, headers or {})
        response = link.getresponse()
        return response.status, response.read().decode(), response.headers


def launch(playwright):
    """A Chromium that can reach no other host."""
    program = shutil.which("chromium")
    assert program, "Chromium is not installed: apt install chromium"
    flags = ["--disable-background-networking", "--no-proxy-server"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    return playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def tab(chromium, request):
    """A phone's tab, which must meet no script error, alert or request to another host."""
    faults, size = [], getattr(request, "param", PHONE)
    tab = chromium.new_page(**size, locale="en-GB")
    tab.set_default_timeout(PATIENCE_MS)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield tab
    tab.close()
    assert not faults
