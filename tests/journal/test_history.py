import csv
import io
import json
import math
import random
import shutil
import time
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import pytest

from edged.base import folders
from edged.cli import main
from edged.journal import file, retention, salvage, writer
from edged.journal.history import Gap, History, SceneSpan
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from tests.rigs.journal import drain, full_disk, hear, levels, recording, sound, state

pytestmark = pytest.mark.usefixtures("zone")
DAY = 86_400
T = 1_799_060_400  # 4 January 2027, 12:00 in the test's zone


def at(text):
    return datetime.fromisoformat(text).timestamp()


def contents(history, since=0, until=math.inf):
    return [record.content for record in history.records(history.inputs(), since, until)]


@pytest.fixture
def edged(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(folders, "lock", lambda state: None)  # it would last as long as pytest

    def run(*words, status=0):
        assert main(["history", "--state-dir", str(tmp_path), *words]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_time_that_was_not_heard_is_a_gap(tmp_path):
    with recording(tmp_path) as output:
        hear(output, T, ("rain", 20), ("wind", 10))
        hear(output, T + 60, ("wind", 10))  # frozen for 30 s
        for seconds in range(72, 100, 2):
            output.take(state(T + seconds, "no_input"))
        hear(output, T + 100, ("wind", 10))
        hear(output, T + 3700, ("wind", 10))  # the clock was stepped
    with recording(tmp_path) as output:
        hear(output, T + 3712, ("wind", 10))
    assert contents(History(tmp_path)) == [
        SceneSpan(T, T + 20, "rain"),
        SceneSpan(T + 20, T + 30, "wind"),
        Gap(T + 30, T + 60),
        SceneSpan(T + 60, T + 70, "wind"),
        Gap(T + 70, T + 100),
        SceneSpan(T + 100, T + 110, "wind"),
        Gap(T + 110, T + 3700),
        SceneSpan(T + 3700, T + 3710, "wind"),
        Gap(T + 3710, T + 3712),
        SceneSpan(T + 3712, T + 3722, "wind"),
    ]


def test_a_clock_that_is_set_back_loses_nothing_and_makes_no_negative_scene(tmp_path):
    with recording(tmp_path) as output:
        hear(output, T, ("rain", 100))
        hear(output, T, ("wind", 40))
    assert History(tmp_path).day("hall", date(2027, 1, 4)).scenes == {"rain": 100, "wind": 40}


def test_a_long_scene_is_one_record_and_is_shared_between_local_days(tmp_path):
    start = at("2027-01-04T21:30")
    with recording(tmp_path) as output:
        end = hear(output, start, ("quiet", 4 * 3600))
    history = History(tmp_path)
    assert contents(history) == [SceneSpan(start, end, "quiet")]
    assert contents(history, end - 70, end - 10) == [SceneSpan(end - 70, end - 10, "quiet")]
    assert [(day.date, day.scenes) for day in history.days("hall", 0, math.inf)] == [
        ("2027-01-04", {"quiet": 9000}),
        ("2027-01-05", {"quiet": 5400}),
    ]


def test_a_steady_scene_is_written_in_batches_and_the_live_history_lacks_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "FIRST_BATCH_SECONDS", writer.BATCH_SECONDS)
    with closing(Journal(tmp_path, HistorySettings(keep_days=36_500))) as journal:
        output = journal.input("", "hall", deliver=False)
        output.take(state(T, "rain"))
        journal.sync()
        hear(output, T + 2, ("rain", 40))
        output.take(sound(T + 5))
        output.take(levels(T + 6))
        expected = [SceneSpan(T, T + 42, "rain"), sound(T + 5), levels(T + 6)]
        assert contents(journal.history) == expected
        assert contents(History(tmp_path)) == [SceneSpan(T, T, "rain")]
    assert contents(History(tmp_path)) == expected


@pytest.mark.parametrize(("day", "hours"), [("2027-01-04", 24), ("2027-03-28", 23)])
def test_lden_weights_the_periods_of_a_local_day(tmp_path, day, hours):
    with recording(tmp_path) as output:
        for minute in range(hours * 60):
            start = at(day) + 60 * minute
            hour = datetime.fromtimestamp(start).hour
            level, scene = (60, "work") if 7 <= hour < 19 else (55, "tv")
            level, scene = (level, scene) if 7 <= hour < 23 else (40, "sleep")
            shares = {
                "energy_by_scene": {scene: 1.0},
                "energy_by_sound": {"dog": 0.5 * (hour == 8)},
            }
            output.take(levels(start, level, unit="dB SPL", **shares))
    (total,) = History(tmp_path).days("hall", 0, math.inf)
    noise = total.noise
    assert (noise.lday, noise.levening, noise.lnight, noise.unit) == (60, 55, 40, "dB SPL")
    assert noise.lden == 58.5  # 10 lg((12e6 + 4e6 + 8e5) / 24)
    assert (noise.heard, noise.heard_day, noise.heard_evening, noise.heard_night) == (1, 1, 1, 1)
    energy = 12e6 + 4 * 10**5.5 + (hours - 16) * 1e4
    assert noise.energy_by_scene["work"] == pytest.approx(12e6 / energy, abs=1e-4)
    assert noise.energy_by_sound["dog"] == pytest.approx(0.5e6 / energy, abs=1e-4)


def test_a_part_of_a_day_gives_no_lden_and_units_are_never_mixed(tmp_path):
    with recording(tmp_path) as output:
        output.take(levels(T, -30.0))
        output.take(levels(T + 60, 70.0, unit="dB SPL", seconds=6.0))
        output.take(levels(T + 120, 50.0, unit="dB SPL"))
    history = History(tmp_path)
    noise = history.day("hall", date(2027, 1, 4)).noise
    assert (noise.lday, noise.lnight, noise.lden, noise.unit) == (60.0, None, None, "dB SPL")
    assert noise.heard_day == round(66 / (12 * 3600), 4)
    points = history.level_points("hall", 0, math.inf, seconds=3600)
    assert [(point.laeq, point.unit) for point in points] == [(-30, "dBFS"), (60, "dB SPL")]


def fill_days(folder, ages, per_day=1, **options):
    chance = random.Random(0)
    with recording(folder, **options) as output:
        for age in ages:
            for n in range(per_day):
                output.take(levels(T - age * DAY + 60 * n, round(chance.uniform(-70, -20), 1)))


def ages(folder):
    return [round((T - start) / DAY) for start, _ in History(folder).levels("hall", 0, math.inf)]


def test_old_history_is_removed_but_not_what_waits_for_a_broker(tmp_path):
    fill_days(tmp_path, [500], deliver=True)
    fill_days(tmp_path, [450, 401, 399, 0])
    retention.prune(tmp_path / file.FILE_NAME, HistorySettings(), T)
    assert ages(tmp_path) == [500, 399, 0]


def test_a_clock_that_leaps_by_years_does_not_wipe_the_history(tmp_path):
    fill_days(tmp_path, [30, 0])
    retention.prune(tmp_path / file.FILE_NAME, HistorySettings(), T + 9 * 365 * DAY)
    assert ages(tmp_path) == [30, 0]


def test_the_oldest_history_makes_room(tmp_path):
    path = tmp_path / file.FILE_NAME
    fill_days(tmp_path, range(30, -1, -1), per_day=300)
    assert path.stat().st_size > 1_200_000
    retention.prune(path, HistorySettings(max_mb=1), T)
    assert 900_000 < path.stat().st_size <= 1_000_000
    kept = list(dict.fromkeys(ages(tmp_path)))
    assert kept == list(range(kept[0], -1, -1))


def test_with_no_history_and_no_broker_there_is_no_file(tmp_path):
    with recording(tmp_path, enabled=False) as output:
        hear(output, T, ("rain", 20))
        output.take(levels(T))
    assert list(tmp_path.iterdir()) == []


def test_a_running_journal_erases_the_open_scene_too_and_still_delivers(tmp_path):
    with closing(Journal(tmp_path, HistorySettings(keep_days=36_500))) as journal:
        output = journal.input("", "hall", deliver=True)
        end = hear(output, T, ("rain", 20))
        output.take(sound(T))
        assert journal.erase() == 1
        hear(output, end + 2, ("rain", 10))
        assert [event["sound"] for event in drain(journal, output.outbox, "sound_event")] == ["dog"]
    assert contents(History(tmp_path)) == [SceneSpan(end + 2, end + 12, "rain")]


def test_erasing_leaves_no_trace_and_spares_other_inputs(tmp_path, edged):
    path = tmp_path / file.FILE_NAME
    fill_days(tmp_path, [2, 1], per_day=300)
    fill_days(tmp_path, [1], name="porch", key="porch")
    path.with_name(f"{path.name}.damaged-1").write_bytes(path.read_bytes())
    assert "porch" in edged("--erase", "--input", "prch", status=2)
    assert "takes no --since" in edged("--erase", "--since", "today", status=2)
    assert edged("--erase", "--input", "hall") == "Erased the history of hall.\n"
    left = [row for made in tmp_path.iterdir() for row in salvage.carve(made.read_bytes())]
    assert {row.key for row in left if row.in_history} == {"porch"}
    edged("--erase")
    assert edged("--json") == ""


def test_erasing_needs_no_free_space(tmp_path, edged):
    fill_days(tmp_path, [2, 1], per_day=600)
    size = (tmp_path / file.FILE_NAME).stat().st_size
    with full_disk(room=size // 2):
        edged("--erase")
    assert edged("--json") == ""
    assert (tmp_path / file.FILE_NAME).stat().st_size < size / 2


def test_a_damaged_file_still_shows_what_it_holds_and_is_left_as_it_is(tmp_path, edged, caplog):
    path = tmp_path / file.FILE_NAME
    fill_days(tmp_path, [1], per_day=500)
    whole = edged("--json")
    path.write_bytes(damaged := bytes(200) + path.read_bytes()[200:])
    assert edged("--json") == whole
    assert "damaged" in caplog.text
    assert path.read_bytes() == damaged


@pytest.fixture
def afternoon(tmp_path):
    with recording(tmp_path) as output:
        hear(output, T, ("=cmd|' /C calc'!A0", 90), ("Wäsche, laut", 30))
        output.take(sound(T + 95))
        shares = {"energy_by_scene": {"Wäsche, laut": 0.75}, "energy_by_sound": {"dog": 0.25}}
        output.take(levels(T + 60, -41.5, **shares))
    with recording(tmp_path, "porch", "porch") as output:
        hear(output, T + 10, ("rain", 20))


def test_json_has_a_line_for_each_record_oldest_first(afternoon, edged):
    lines = [json.loads(line) for line in edged("--json").splitlines()]
    assert [(line["kind"], line["input"]) for line in lines] == [
        ("scene", "hall"),
        ("scene", "porch"),
        ("levels", "hall"),
        ("scene", "hall"),
        ("sound", "hall"),
    ]
    assert lines[1] == {
        "kind": "scene",
        "input": "porch",
        "time": "2027-01-04T11:00:10.000Z",
        "scene": "rain",
        "seconds": 20,
    }
    assert edged("--json", "--input", "porch") == edged("--json").splitlines(True)[1]
    narrowed = edged("--json", "--since", "2027-01-04 12:01:31", "--until", "2027-01-04T11:01:33Z")
    assert json.loads(narrowed)["seconds"] == 2


@pytest.mark.parametrize(("flags", "column"), [([], "scene"), (["--totals"], "name")])
def test_csv_is_safe_in_a_spreadsheet_and_keeps_its_numbers(afternoon, edged, flags, column):
    rows = list(csv.DictReader(io.StringIO(edged("--csv", *flags))))
    assert {row[column] for row in rows} >= {"'=cmd|' /C calc'!A0", "Wäsche, laut"}
    assert [row["laeq"] for row in rows if row["kind"] == "levels"] == ["-41.5"]


def test_text_gives_the_totals_of_each_day(afternoon, edged):
    lines = [" ".join(line.split()) for line in edged("--since", "2027-01-04").splitlines()]
    assert lines[0] == "Monday 2027-01-04, hall: heard for 0:02:00 (<1% of the day)"
    assert {"Wäsche, laut 0:00:30 25% 75%", "dog 0:00:02 1 25%"} <= set(lines)
    assert {"level dBFS heard", "Lday, 07 to 19 -41.5 <1%", "Lden - <1%"} <= set(lines)
    assert "12:00:10  porch  scene   rain" in edged("--records", "--since", "2027-01-04")


def test_times_may_be_ages_and_bad_ones_are_refused(tmp_path, edged):
    with recording(tmp_path) as output:
        for hours in (30, 3):
            output.take(sound(time.time() - hours * 3600))
    assert [len(edged("--json", "--since", age).splitlines()) for age in ("2h", "4h", "2d")] == [
        *(0, 1, 2)
    ]
    assert "is not a time" in edged("--since", "04/01/2027", status=2)
    assert "is not before" in edged("--since", "today", "--until", "today", status=2)


def test_damage_that_the_page_finds_is_repaired(tmp_path):
    path = tmp_path / file.FILE_NAME
    fill_days(tmp_path, [1], per_day=500)
    with closing(Journal(tmp_path, HistorySettings(keep_days=36_500))) as journal:
        journal.sync()
        with path.open("r+b") as damaged:  # in place, since the journal may be reading it
            damaged.write(bytes(200))
        assert len(contents(journal.history)) == 500
        assert "was damaged" in journal.problem


def test_format_2_opens_whole(tmp_path):
    shutil.copy(Path(__file__).with_name("journal-format-2.sqlite3"), tmp_path / file.FILE_NAME)
    with closing(Journal(tmp_path, HistorySettings(keep_days=36_500))) as journal:
        outbox = journal.input("", "hall", deliver=True).outbox
        assert [drain(journal, outbox, topic)[0]["seq"] for topic in outbox.topics] == [1, 1, 1]
        scene, barking, minute = contents(journal.history)
        assert (scene, barking.sound, minute.laeq) == (SceneSpan(T, T + 20, "Wäsche"), "dog", -40)
        assert journal.problem is None
