from datetime import date

import pytest

from edged.archive.records import Classification, Scene
from edged.archive.summary import Site
from edged.archive.times import parse_zone
from edged.cli import main


def test_a_scene_is_split_at_each_hour_and_follows_the_clocks():
    time = "2024-03-30T23:30:00.000+02:00"
    scenes = [Scene("a.wav", 0, 4 * 3600, time, "rain", 1)]
    site, zone = Site(), parse_zone("Europe/Helsinki")
    site.add(Classification("a.wav", "rain", "rain", 1, {}, None, time, 14_400, 8000, scenes), zone)
    hours = {hour: totals.seconds / 3600 for hour, totals in site.by_hour.items()}
    assert hours == {23: 0.5, 0: 1, 1: 1, 2: 1, 4: 0.5}
    assert site.by_date[date(2024, 3, 31)].seconds == 3.5 * 3600


@pytest.fixture(scope="module")
def report(cards, scene_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    words = [cards, "--model", scene_model, "--report", folder / "a.html", "--jobs", 1]
    words += ["--full-scale-db", 120, "--out", folder / "a.json"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setenv("XDG_DATA_HOME", str(folder))
        assert main(["classify", *map(str, words)]) == 1
    assert "timeline" not in (folder / "a.json").read_text()
    return (folder / "a.html").read_text()


@pytest.mark.parametrize("width", [360, 1280])
def test_the_report_in_a_browser(chromium, report, width):
    page, requests = chromium.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", requests.append)
    page.set_content(report)
    titles = ["Sites", "=works <b>", "forest / OAK", "1 file could not be used"]
    assert page.locator("h2").all_inner_texts() == titles
    forest = page.locator("#site-2")
    forest.get_by_text("The figures by date").click()
    rows = [row.split("\t") for row in forest.locator("details[open] tr").all_inner_texts()[1:]]
    assert [row[:2] for row in rows] == [
        ["2024-06-01", "20 s"],
        ["2024-06-02", "28 s"],
        ["2024-06-03", "20 s"],
    ]
    assert (rows[0][4], rows[2][5]) == ("birds 100%", "loud 1")
    assert 70 < float(rows[0][2]) < float(rows[0][3]) < 110
    assert "dB SPL" in forest.inner_text()
    assert "dBFS" not in report
    assert "For 1 recording the time is not known" in page.locator("#site-1").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not requests
