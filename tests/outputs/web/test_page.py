"""The page in headless Chromium, over scripted inputs and a real journal."""

import threading
import time
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from edged.base.clock import iso
from edged.errors import EdgedError
from edged.journal.days import local
from tests.rigs.broker import free_port
from tests.rigs.journal import hear, levels, sound
from tests.rigs.page import DESKTOP, PHONE, fetch

MARKUP = "<img src=x onerror=alert(1)>"
ROOMS = [f"living room number {number}" for number in range(20)]
both_sizes = pytest.mark.parametrize("tab", [PHONE, DESKTOP], ids=["phone", "desk"], indirect=True)


def visit(tab, device):
    tab.goto(device.page.command({})["url"])
    expect(tab.locator("#link")).not_to_have_text("Connecting")


def colours(tab):
    expect(tab.locator("#totals li")).to_have_count(len(ROOMS))
    painted = "dots => dots.map((dot) => getComputedStyle(dot).backgroundColor)"
    labels = tab.locator("#totals bdi").all_inner_texts()
    return dict(zip(labels, tab.locator("#totals .dot").evaluate_all(painted), strict=True))


def test_the_present_scene_and_what_is_left_of_it_without_the_daemon(scripted, tab):
    device = scripted()
    hall = device.first
    hall.state = {"scene": "machine", "best": MARKUP, "changing": True, "scores": {MARKUP: 0.99}}
    hall.status["sounds"] = {"baby_cry": True, "dog": False}
    hall.health = {"ok": False, "problems": ("the input clips (`edged check` says more)",)}
    visit(tab, device)
    expect(tab.locator("#scene")).to_have_text("Changing…")
    expect(tab.locator("#since")).to_contain_text(f"more like {MARKUP}")
    expect(tab.locator("#sounds")).to_have_text("baby crying")
    expect(tab.locator("#problems")).to_have_text("The input clips.")
    expect(tab.locator("#problems")).to_be_in_viewport()
    assert tab.locator("main img").count() == 0

    hall.state = {"scene": "uncertain", "sounds_like": "water", "reason": "unfamiliar"}
    expect(tab.locator("#since")).to_contain_text("sounds like water")

    device.page.close()
    expect(tab.locator("#link")).to_have_text("Not connected")
    tab.fill("#label", "rain")
    tab.get_by_role("button", name="Start teaching").click()
    expect(tab.locator("#notice")).to_have_text("The device did not answer.")
    text = tab.inner_text("body").lower()
    assert not [
        words for words in ("hearing now", "baby crying", "fetch", "48 khz") if words in text
    ]


def test_an_input_that_stops_reporting_is_not_shown_as_heard(scripted, tab):
    device = scripted()
    device.first.state["time"] = iso(time.time())
    tab.clock.install()
    visit(tab, device)
    expect(tab.locator("#scene")).to_have_text("rain")
    tab.clock.set_system_time(time.time() + 600)
    expect(tab.locator("#offline")).to_contain_text("stopped reporting")
    expect(tab.locator("#scene")).to_have_text("No news")


@both_sizes
def test_a_day_and_a_week_by_tap_and_keyboard(scripted, tab):
    device, yesterday = scripted("hall", "porch"), date.today() - timedelta(days=1)
    porch, noon = device.inputs["porch"], local(yesterday) + 12 * 3600
    end = hear(porch.recorder, noon, *((room, 60) for room in ROOMS[:-1]))
    hear(porch.recorder, end + 30, (ROOMS[-1], 3600))
    porch.recorder.take(sound(end + 1800))
    for hours in (-9, 0, 8):
        shares = {"energy_by_scene": {ROOMS[0]: 1.0}, "energy_by_sound": {"dog": 0.25}}
        porch.recorder.take(levels(noon + 3600 * hours, -40.0, **shares))
    porch.unnamed["oldest"] = iso(noon)
    device.journal.sync()
    visit(tab, device)
    tab.get_by_role("link", name="porch").click()
    tab.get_by_role("button", name="Week").click()
    expect(tab.locator(".day")).to_have_count(7)
    expect(tab.locator("#noise-days summary")).to_contain_text("Lden −34 dBFS")  # noqa: RUF001
    before = colours(tab)
    assert len(set(before.values())) == len(ROOMS)

    porch.status["labels"] = ("a new label", *reversed(ROOMS))
    tab.reload()
    tab.get_by_role("button", name="Day", exact=True).click()
    expect(tab.locator("#period")).to_have_text("Today")
    tab.get_by_role("button", name="Earlier").click()
    assert colours(tab) == before
    expect(tab.locator("#noise")).to_contain_text("dog25%")
    expect(tab.locator("#noise")).to_contain_text("not sound pressure")

    lane, block = tab.locator(".lane.scene"), tab.locator("#block-text")
    lane.click(position={"x": lane.bounding_box()["width"] * 12.8 / 24, "y": 10})
    expect(block).to_contain_text(ROOMS[-1])
    expect(block).to_contain_text(time.strftime("%H:%M:%S to", time.localtime(end + 30)))
    tab.keyboard.press("ArrowLeft")
    expect(block).to_contain_text("Not heard 30 s")
    tab.keyboard.press("ArrowDown")
    expect(block).to_contain_text("dog 2 s")
    tab.keyboard.press("ArrowUp")
    tab.get_by_role("button", name="Label this").click()
    tab.keyboard.type("nap\n")
    expect(tab.locator("#ask")).to_be_hidden()
    assert porch.sent == [("label_span", {"label": "nap", "start": end + 30, "end": end + 3630})]

    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]
    heights = tab.locator("button:visible").evaluate_all("all => all.map(b => b.offsetHeight)")
    assert min(heights) >= 44


def test_an_unnamed_scene_is_shown_in_time_merged_and_dismissed(scripted, tab):
    device, start = scripted(), time.time() - 2 * 86400
    hall = device.first
    hear(hall.recorder, start, ("uncertain", 600))
    device.journal.sync()
    scene = {"id": 2, "name": "Unnamed scene 2", "visits": 1, "summary": "10 minutes, once"}
    hall.unnamed["scenes"] = [{**scene, "spans": [[iso(start), iso(start + 600)]]}]
    name = hall.commands["name"]
    hall.commands["name"] = lambda asked: name(asked) if asked["merge"] else {"confirm": "Merge?"}
    visit(tab, device)
    tab.get_by_text("When", exact=True).click()
    tab.locator(".visit").click()
    expect(tab.locator("#block-text")).to_contain_text("Unnamed scene 2 10 min")
    expect(tab.locator("#timeline")).to_be_in_viewport()

    tab.get_by_role("button", name="Name or merge").click()
    tab.keyboard.type("rain\n")
    expect(tab.locator("#question")).to_have_text("Merge?")
    assert hall.sent == []
    tab.locator("#confirm").click()
    expect(tab.locator("#ask")).to_be_hidden()
    tab.get_by_role("button", name="Dismiss").click()
    hall.unnamed["scenes"] = []
    tab.locator("#confirm").click()
    expect(tab.locator("#unnamed")).to_contain_text("None so far")
    expect(tab.locator("#ask")).to_be_hidden()
    merged = {"scene": 2, "label": "rain", "merge": True}
    assert hall.sent == [("name", merged), ("dismiss", {"scene": 2})]


def test_without_the_token_it_says_how_to_get_it_and_errors_are_plain(scripted, tab):
    def refuse(_):
        raise EdgedError("the disk is full. Run `edged examples forget`.")

    device = scripted()
    device.first.commands["teach"] = refuse
    tab.goto(device.page.url)
    expect(tab.locator("#locked")).to_be_in_viewport()
    tab.get_by_role("button", name="Start teaching").click()
    expect(tab.locator("#notice")).to_contain_text("run edged page")

    visit(tab, device)
    expect(tab.locator("#locked")).to_be_hidden()
    tab.fill("#label", "rain")
    tab.keyboard.press("Enter")
    expect(tab.locator("#notice")).to_have_text("The disk is full.")
    expect(tab.locator("#notice")).to_be_in_viewport()


def test_it_works_in_a_frame_behind_a_path_prefix(scripted, tab):
    """As Home Assistant shows it: the Supervisor strips the prefix and passes the headers on."""
    port, prefix = free_port(), "/api/hassio_ingress/abc"
    device = scripted(port=port, ingress_from="127.0.0.1")

    class Supervisor(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = 200, f'<iframe src="{prefix}/" width="340" height="700"></iframe>'
            headers = {"Content-Type": "text/html"}
            if self.path.startswith(prefix):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
                path = self.path.removeprefix(prefix)
                status, text, headers = fetch(f"http://:{port}", path, body, dict(self.headers))
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Supervisor) as supervisor:
        threading.Thread(target=supervisor.serve_forever, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{supervisor.server_port}/")
        frame = tab.frame_locator("iframe")
        expect(frame.locator("#scene")).to_have_text("rain")
        frame.get_by_role("button", name="A sound").click()
        frame.locator("#label").fill("bell")
        with tab.expect_response("**/api/teach*"):
            frame.get_by_role("button", name="Start teaching").click()
        supervisor.shutdown()
    assert device.first.sent == [("teach", {"label": "bell", "seconds": 30, "sound": True})]
