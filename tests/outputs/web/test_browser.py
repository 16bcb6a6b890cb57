"""The page of a real daemon, in headless Chromium."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rigs.broker import wait_until
from tests.rigs.lessons import give_lesson

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Chromium is not installed: apt install chromium"
    flags = ["--disable-background-networking", "--no-proxy-server"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def tab(browser):
    """A phone's tab, which must meet no script error, alert or request for an outside asset."""
    faults, tab = [], browser.new_page(viewport={"width": 360, "height": 740})
    tab.set_default_timeout(120_000)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield tab
    tab.close()
    assert not faults


def play_until_shown(running, tab, sound, title):
    def is_shown():
        running.play(sound, 2)
        tab.wait_for_timeout(200)
        return tab.inner_text("#scene") == title

    wait_until(is_shown, 60, lambda: tab.inner_text("body"))


def test_teaching_by_keyboard_on_a_phone_with_the_token(daemon, tab):
    running = daemon(model=None)
    running.status()
    link = running.request("page", network=True)["url"]
    tab.goto(f"http://127.0.0.1:{link.rpartition(':')[2]}")
    expect(tab.locator("#storage")).to_contain_text("never audio")

    def teach(label):
        tab.keyboard.press("Control+A")
        tab.keyboard.type(label)
        tab.keyboard.press("Enter")
        expect(tab.locator("#lesson")).to_contain_text(f"Listening to “{label}”")

    tab.keyboard.press("Tab")
    give_lesson(running, "rain", lambda: teach("shower"))
    give_lesson(running, "machine", lambda: teach(MARKUP))
    expect(tab.locator("#model")).to_contain_text("estimated accuracy")
    expect(tab.locator("#model")).to_contain_text("Optimistic")
    play_until_shown(running, tab, "machine", MARKUP)
    expect(tab.locator("#scores li")).to_have_count(2)
    expect(tab.locator("#totals")).to_contain_text(MARKUP)
    assert tab.locator("main img").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360

    tab.get_by_role("button", name="Undo").press("Enter")
    expect(tab.locator("#health")).to_contain_text("starter")
    tab.locator("summary", has_text=MARKUP).press("Enter")
    tab.get_by_role("button", name="Forget example 2").press("Enter")
    tab.locator("#confirm").press("Enter")
    expect(tab.locator("summary")).to_have_count(1)
    tab.locator("summary").press("Enter")
    tab.get_by_role("button", name="Rename example 1").press("Enter")
    teach_error = tab.get_by_role("alert")
    tab.keyboard.type("silence\n")
    expect(teach_error).to_contain_text("reserves")
    tab.fill("#answer", "bath")
    tab.keyboard.press("Enter")
    expect(tab.locator("summary")).to_contain_text("bath")


def test_it_says_why_there_is_no_label_and_when_the_daemon_is_gone(daemon, tab):
    running = daemon()
    tab.goto(running.status()["page"])
    play_until_shown(running, tab, "rain", "rain")
    assert -60 < float(tab.get_attribute("#level", "aria-valuenow")) < -10
    tone = 0.1 * np.sin(np.arange(96000) * 2 * np.pi / 48)[:, None]
    play_until_shown(running, tab, tone, "Uncertain")
    expect(tab.locator("#reason")).to_contain_text("Why: ")
    expect(tab.locator("#reason")).to_be_visible()
    tab.fill("#label", "beep")
    running.play(np.tile(tone, (8, 1)))
    tab.get_by_role("button", name="Correct the last").click()
    expect(tab.locator("#notice")).to_contain_text('of "beep"')
    running.stop()
    expect(tab.locator("#link")).to_have_text("Not connected")
