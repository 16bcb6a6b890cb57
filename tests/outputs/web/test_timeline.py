from hypothesis import given
from hypothesis import strategies as st

from edged.outputs.web.timeline import DAY_SECONDS, SLOTS, Timeline


def view_after(spells):
    now = [0.0]
    timeline = Timeline(lambda: now[0])
    for scene, seconds in spells:
        timeline.add(scene)
        now[0] += seconds
    return timeline.view()


def test_a_young_timeline_is_blank_before_its_start():
    assert view_after([])["runs"] == [(None, SLOTS)]
    assert view_after([("a", 100), ("b", 50), ("b", 150)]) == {
        "seconds": 600,
        "runs": [(None, 360), ("a", 120), ("b", 240)],
        "totals": [("b", 200), ("a", 100)],
    }


def test_only_the_last_day_is_shown_and_a_slot_shows_its_longest_scene():
    view = view_after([("old", 500), ("a", DAY_SECONDS), ("blip", 10), ("b", 43190)])
    assert view["runs"] == [("a", 360), ("b", 360)]
    assert view["totals"] == [("a", 43200), ("b", 43190), ("blip", 10)]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(0, 50_000)), max_size=30))
def test_all_time_is_accounted_for(spells):
    view = view_after(spells)
    assert sum(slots for _, slots in view["runs"]) == SLOTS
    expected = min(sum(seconds for _, seconds in spells), DAY_SECONDS)
    assert abs(sum(seconds for _, seconds in view["totals"]) - expected) <= 2
