from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysers.scene.decision import Verdict, judge_recording
from edged.cli.unnamed import span_of
from edged.demo.scenes import generate
from edged.errors import EdgedError
from edged.model.backbone import layout
from edged.teach import describe
from edged.teach.grouping import Grouping
from edged.teach.settings import UnnamedSettings
from edged.teach.unnamed import summaries
from edged.teach.unnamed.finder import Found, worth_naming
from tests.rigs.lessons import RATE

DAY = 86_400


def visit(pupil, scene, seconds=40, verdict=None):
    """Always the same take, as one place would be. Gives its span."""
    start = pupil.now
    pupil.feed(generate(scene, seconds, seed=0, rate=RATE), verdict=verdict)
    return start, pupil.now


def scenes(pupil):
    return pupil("unnamed")["scenes"]


def scene_at(pupil, span):
    middle = datetime.fromtimestamp(sum(span) / 2, UTC)
    for scene in scenes(pupil):
        for start, end in scene["spans"]:
            if datetime.fromisoformat(start) <= middle <= datetime.fromisoformat(end):
                return scene["id"]
    return None


@pytest.fixture
def day(pupil):
    spans = [visit(pupil, scene) for scene in ("rain", "machine", "birds") * 2]
    return dict(zip(("rain", "machine", "birds"), spans, strict=False))


def test_recurring_scenes_are_found_named_and_trained(pupil, day):
    assert [(scene["visits"], 60 <= scene["seconds"] <= 90) for scene in scenes(pupil)] == [
        (2, True)
    ] * 3
    for label in ("rain", "birds"):
        pupil("name", scene=scene_at(pupil, day[label]), label=label)
    pupil.settle()
    for label in ("rain", "birds"):
        windows = pupil.model.pipeline(RATE, 1).run([generate(label, 10, seed=0, rate=RATE)])
        assert judge_recording(pupil.model, windows).scene == label
    [left] = scenes(pupil)
    assert "Merge Unnamed" in pupil("name", scene=left["id"], label="Rain", merge=False)["confirm"]
    pupil("undo")
    assert scene_at(pupil, day["birds"])
    pupil("forget", label="rain")
    assert scene_at(pupil, day["rain"]) is None


def test_numbers_and_dismissals_outlast_restarts_and_new_visits(pupil, make_pupil, day):
    numbers = {scene: scene_at(pupil, span) for scene, span in day.items()}
    pupil("dismiss", scene=numbers["rain"])
    restarted = make_pupil()
    restarted.now = pupil.now + 600
    later = {scene: visit(restarted, scene, 60) for scene in ("birds", "rain")}
    assert scene_at(restarted, later["birds"]) == numbers["birds"]
    assert scene_at(restarted, later["rain"]) is None
    restarted("undo")
    assert scene_at(restarted, later["rain"]) == numbers["rain"]


def test_one_steady_place_is_one_scene_and_costs_few_summaries(pupil):
    visit(pupil, "rain", 400)
    [scene] = scenes(pupil)
    assert (scene["visits"], scene["seconds"]) == (1, pytest.approx(400, abs=4))
    pupil("name", scene=scene["id"], label="rain")
    assert 100 <= pupil.seconds()["rain"] <= 200


def test_sound_that_has_a_label_is_not_listed_but_can_be_relabelled(
    make_pupil, quick_training, scene_model
):
    pupil = make_pupil(scene_model)
    start, end = visit(pupil, "rain", 60, Verdict("rain"))
    assert scenes(pupil) == []
    pupil("label_span", label="shower", start=start + 10, end=end)
    assert 30 <= pupil.seconds()["shower"] <= 50
    with pytest.raises(EdgedError, match="no summary is kept"):
        pupil("label_span", label="shower", start=start - 500, end=start - 100)


def test_sound_that_has_a_label_does_not_make_the_list_afresh(make_pupil, scene_model, monkeypatch):
    pupil, searches = make_pupil(scene_model), []
    monkeypatch.setattr("edged.teach.unnamed.scenes.find", lambda _: searches.append(1) or [])
    for scene, so_far in (("rain", 1), ("rain", 1), ("uncertain", 2)):
        visit(pupil, "rain", 14, Verdict(scene))
        assert (scenes(pupil), len(searches)) == ([], so_far)


def test_summaries_stay_within_their_age_and_size(pupil, monkeypatch):
    for _ in range(10):
        visit(pupil, "rain", 12)
        pupil.now += DAY
    listed = pupil("unnamed")
    assert pupil.now - datetime.fromisoformat(listed["oldest"]).timestamp() < 8.01 * DAY
    monkeypatch.setattr(summaries, "MAX_BYTES", listed["used_bytes"] // 2)
    assert 0 < pupil("unnamed")["used_bytes"] <= summaries.MAX_BYTES


def test_they_are_private_and_can_be_turned_off_and_erased(pupil, make_pupil):
    visit(pupil, "rain", 60)
    off = make_pupil(unnamed=UnnamedSettings(enabled=False))
    folder = off.state_dir / "unnamed"
    assert folder.stat().st_mode & 0o077 == 0
    assert 0 < off("unnamed")["used_bytes"] < 60 * 400
    off("erase_unnamed"), visit(off, "rain", 60)
    assert (scenes(off), off("unnamed")["note"]) == ([], "Unnamed scenes are turned off.")
    off.teacher.close()
    assert not folder.exists()


def test_a_damaged_batch_costs_only_itself(pupil, make_pupil):
    visit(pupil, "birds", 50)
    pupil.now += 3600
    rain = visit(pupil, "rain", 50)
    pupil.teacher.close()
    first = min(pupil.state_dir.glob("unnamed/*.msgpack"))
    first.write_bytes(first.read_bytes()[:-200] + bytes(200))
    restarted = make_pupil()
    assert [scene["id"] for scene in scenes(restarted)] == [scene_at(restarted, rain)]


@given(st.integers(1, 8), st.integers(4, 30), st.integers(1, 200))
def test_clear_scenes_are_grouped_whatever_their_number_and_the_parts(count, stay, part):
    random = np.random.default_rng([count, stay])
    truth = np.concatenate([random.permutation(count) for _ in range(3)]).repeat(stay)
    vectors = random.normal(size=(count, 60))[truth] + random.normal(0, 0.5, (len(truth), 60))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    grouping = Grouping()
    for start in range(0, len(truth), part):
        some = vectors[start : start + part]
        grouping.add(some, [True] * len(some))
    assert (
        len({*zip(truth, grouping.groups(), strict=True)}) == grouping.groups().max() + 1 == count
    )


@pytest.mark.parametrize(("usual", "small", "groups"), [(9, 3, 3), (4, 2, 4), (200, 4, 4)])
def test_a_scrap_joins_its_nearest_but_a_short_scene_does_not(usual, small, groups):
    rows = np.eye(4).repeat([usual, usual, usual, small], axis=0)
    grouping = Grouping()
    grouping.add(rows, [False] * len(rows))
    assert len({*grouping.groups()}) == 4
    assert len({*grouping.groups_without_scraps()}) == groups


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_identical_windows_are_one_group(count):
    grouping = Grouping()
    grouping.add(np.ones((count, 5)), [False] * count)
    assert grouping.groups().tolist() == [0] * count


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("14:00", "15:00", "04T14:00", "04T15:00"),
        ("9:00", "10:00", "04T09:00", "04T10:00"),
        ("20:15", "21:00", "03T20:15", "03T21:00"),
        ("23:30", "0:30", "03T23:30", "04T00:30"),
        ("2027-01-02T18:00", "19:00", "02T18:00", "02T19:00"),
        ("18:00", "2027-01-02T19:00", "02T18:00", "02T19:00"),
    ],
)
def test_times_of_day_name_the_last_span_that_has_begun(since, until, start, end):
    def local(text):
        return datetime.fromisoformat(f"2027-01-{text}").astimezone()

    assert span_of(since, until, local("04T14:39")) == (local(start), local(end))


def test_what_only_passes_between_long_scenes_is_not_worth_naming():
    def found(visits, each):
        return Found([*range(3 * visits)], [(0, each)] * visits, visits * each)

    quiet, kettle, doorway, once = found(9, 3600), found(2, 90), found(30, 12), found(1, 30)
    assert worth_naming([quiet, doorway, kettle, once]) == [quiet, kettle]
    assert worth_naming([doorway, kettle]) == [doorway, kettle]


def test_the_words_for_a_scene():
    evening = datetime(2027, 1, 4, 19).astimezone().timestamp()
    evenings = [(evening + day * DAY, evening + day * DAY + 940) for day in range(3)]
    assert (describe.duration(2820), describe.when(evenings)) == ("47 minutes", "on three evenings")
    assert describe.when([(evening + 5 * 3600, evening + 9 * 3600)]) == "on one night"
    assert describe.when([(evening - 12 * 3600, evening)]) == "at various times on one day"
    given = {"Vehicle": 0.9, "Frying (food)": 0.5, "Sizzle": 0.4, "Water tap, faucet": 0.3}
    scores = np.array([given.get(name, 0.05) for name in layout.class_names()])
    assert describe.sounds_like(scores, 3) == ["frying", "running water"]
