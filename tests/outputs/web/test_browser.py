"""The page of a real daemon, in headless Chromium."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from edged.cli import main
from tests.rigs.broker import wait_until
from tests.rigs.lessons import give_lesson
from tests.rigs.page import DESKTOP, fetch

MARKUP = "<img src=x onerror=alert(1)>"


def start_lesson(tab, label):
    tab.fill("#label", label)
    tab.get_by_role("button", name="Start teaching").dblclick()
    expect(tab.locator("#lesson")).to_contain_text(f"Listening to “{label}”")
    expect(tab.locator("#lesson")).to_be_in_viewport()
    expect(tab.locator("#result.bad")).to_be_hidden()


def play_until_shown(running, tab, sound, title):
    def is_shown():
        running.play(sound, 2)
        tab.wait_for_timeout(200)
        return tab.inner_text("#scene") == title

    wait_until(is_shown, 120, lambda: tab.inner_text("body"))


def test_teaching_merging_undoing_and_forgetting(daemon, tab, capsys):
    running = daemon(model=None)
    running.status()
    running.request("page", network=True)
    assert main(["status", "--state-dir", str(running.state_dir)]) == 0
    link = urlsplit(next(word for word in capsys.readouterr().out.split() if "http" in word))
    tab.goto(f"http://127.0.0.1:{link.port}/?{link.query}")

    give_lesson(running, "rain", lambda: start_lesson(tab, "shower"))
    give_lesson(running, "machine", lambda: start_lesson(tab, MARKUP))
    expect(tab.locator("#model")).to_contain_text("teach each scene again")
    assert "%" not in tab.inner_text("#model")
    play_until_shown(running, tab, "machine", MARKUP)
    expect(tab.locator("#totals")).to_contain_text(MARKUP)
    assert tab.locator("main img").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360

    labels = tab.locator("#labels summary")
    labels.filter(has_text=MARKUP).press("Enter")
    expect(tab.locator("#labels [open]")).to_contain_text("s, in use")
    tab.get_by_role("button", name="Rename example 2").press("Enter")
    tab.keyboard.type("silence\n")
    expect(tab.locator("#refusal")).to_contain_text("reserves")
    tab.fill("#ask input", "Shower")
    tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Merge", exact=True).press("Enter")
    expect(labels).to_have_count(1)
    tab.locator("#undo").dblclick()
    expect(labels).to_have_count(2)
    expect(tab.locator("#health")).to_contain_text("taught")

    labels.filter(has_text=MARKUP).press("Enter")
    tab.get_by_role("button", name="Forget example 2").press("Enter")
    tab.locator("#confirm").press("Enter")
    expect(labels).to_have_count(1)
    expect(tab.locator("#health")).to_contain_text("starter")
    assert (
        'edged_taught_seconds{label="shower"}' in fetch(link.geturl(), f"/metrics?{link.query}")[1]
    )


@pytest.mark.parametrize("tab", [DESKTOP], ids=["desk"], indirect=True)
def test_a_lesson_that_a_restart_cuts_short_is_told_and_the_timeline_stays(daemon, tab):
    running = daemon()
    running.play("rain")
    running.wait_for_scene("rain")
    link = running.request("page")["url"]
    tab.goto(link)
    tab.select_option("#seconds", "300")
    start_lesson(tab, "drizzle")

    def has_heard_some():
        running.play("rain", 2)
        return running.request("examples")["lesson"]["heard"] >= 6

    wait_until(has_heard_some, 120)
    running.stop()
    expect(tab.locator("#link")).to_have_text("Not connected")
    expect(tab.locator("#lesson")).to_be_hidden()

    daemon(state_dir=running.state_dir, config=f"[web]\nport = {urlsplit(link).port}\n")
    expect(tab.locator("#offline")).to_be_hidden()
    tab.reload()
    expect(tab.locator("#notices .bad")).to_contain_text("the daemon stopped")
    expect(tab.locator("#notices .bad")).to_contain_text('s of "drizzle"')
    expect(tab.locator("#totals")).to_contain_text("rain")
