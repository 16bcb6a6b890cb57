import json
import time
from datetime import date

from edged.journal.days import local
from tests.rigs.journal import hear, levels, sound
from tests.rigs.page import fetch


def get(device, path):
    return json.loads(fetch(device.page.url, f"/api/{path}")[1])


def test_the_last_day_in_slots_shows_unheard_time_as_no_scene(scripted):
    device, now = scripted(), time.time()
    device.first.state["time"] = "2000-01-01T00:00:00Z"
    hear(device.first.recorder, now - 7200, ("rain", 1800))
    hear(device.first.recorder, now - 3600, ("quiet", 2400))
    device.journal.sync()
    view = get(device, "timeline")
    assert view["totals"] == [["quiet", 2400], ["rain", 1800]]
    assert [scene for scene, _ in view["runs"]] == ["rain", None, "quiet", None]
    assert sum(slots for _, slots in view["runs"]) == 720
    assert abs(view["runs"][0][1] - 720 * 1800 / view["seconds"]) <= 1


def test_an_empty_timeline(scripted):
    assert get(scripted(), "timeline") == {"seconds": 600, "runs": [[None, 720]], "totals": []}


def test_a_day_has_its_own_inputs_scenes_sounds_levels_and_noise(scripted):
    device, midnight = scripted("hall", "porch"), local(date(2026, 3, 2))
    porch = device.inputs["porch"].recorder
    hear(porch, midnight - 60, ("rain", 120))
    porch.take(sound(midnight + 10))
    for hour in (3, 12, 20):
        porch.take(levels(midnight + 3600 * hour, -40.0, energy_by_scene={"rain": 1.0}))
    device.journal.sync()
    day = get(device, "day?date=2026-03-02&input=porch")
    assert day["scenes"] == [[midnight, midnight + 60, "rain"]]
    assert day["sounds"] == [[midnight + 10, midnight + 12, "dog"]]
    assert [point[2:] for point in day["levels"]] == [[-40, -31, "dBFS"]] * 3
    assert (day["noise"]["lden"], day["noise"]["energy_by_scene"]) == (-33.6, {"rain": 1})
    assert get(device, "day?date=2026-03-02")["scenes"] == []
    spans = get(device, f"spans?input=porch&until={midnight}&seconds=30")
    assert spans["scenes"] == [[midnight - 30, midnight, "rain"]]
