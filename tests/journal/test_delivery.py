import json
import math
import random
import shutil
import sqlite3
import stat
import threading
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.journal import file, keeper, salvage
from edged.journal.history import History
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from tests.journal import kills
from tests.rigs.journal import drain, full_disk, hear, levels, scene_event, sound

RELEASED = Path(__file__).parents[1] / "released"
NOW = time.time()
FLIPS = 200


class Device:
    """A journal with one input that has a broker."""

    def __init__(self, folder, limit=100_000, history=True):
        self.journal = Journal(folder, HistorySettings(enabled=history), limit)
        self.output = self.journal.input("", "hall", deliver=True)
        self.outbox = self.output.outbox
        self.journal.sync()

    def add(self, *scenes):
        for scene in scenes:
            self.output.take(scene_event(NOW, scene))
        self.journal.sync()

    def drain(self, topic="event"):
        return drain(self.journal, self.outbox, topic)

    def scenes(self):
        return [event["scene"] for event in self.drain()]


@pytest.fixture
def start(tmp_path):
    """Starts a device. One that is left open stands for a daemon that was killed."""
    devices = []

    def start(**options):
        devices.append(Device(tmp_path, **options))
        return devices[-1]

    yield start
    for device in devices:
        device.journal.close()


@pytest.fixture
def path(tmp_path):
    return tmp_path / file.FILE_NAME


@pytest.fixture
def old_outbox(tmp_path):
    return Path(shutil.copy(RELEASED / "outbox-format-1.sqlite3", tmp_path / "outbox.sqlite3"))


def released_events():
    return json.loads((RELEASED / "outbox-format-1.json").read_text("utf-8"))


def numbers(events):
    return [(event["epoch"], event["seq"]) for event in events]


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_the_released_outbox_is_taken_over_with_its_epoch_and_seq(start, old_outbox, tmp_path):
    start().journal.close()
    assert not old_outbox.exists()
    device = start()
    device.add("new")
    *old, new = device.drain()
    assert old == released_events()
    assert (new["epoch"], new["seq"], device.journal.problem) == (old[0]["epoch"], 8, None)
    spans = list(History(tmp_path).spans("hall", 0, math.inf))
    assert [(span.scene, span.end - span.start) for span in spans[:3]] == [
        ("water", 70),
        ("uncertain", 322),
        ("Wäsche", 20),
    ]


def test_an_old_outbox_keeps_its_cursor_and_count(start, old_outbox):
    counters = '{"epoch":"e","seq":7,"last":7,"done":5,"dropped":2}'
    execute(old_outbox, f"UPDATE counters SET json = CAST('{counters}' AS BLOB)")
    device = start()
    assert (device.outbox.backlog, device.outbox.dropped) == (2, 2)
    assert device.drain() == released_events()[5:]


def test_an_old_outbox_that_outlives_its_migration_is_not_sent_twice(start, old_outbox):
    content = old_outbox.read_bytes()
    start().journal.close()
    old_outbox.write_bytes(content)
    assert start().drain() == released_events()
    assert not old_outbox.exists()


def test_an_old_outbox_stays_until_the_disk_has_room_for_its_events(start, old_outbox):
    with full_disk():
        device = start()
        device.add("new")
        *old, new = device.drain()
        device.journal.close()
    assert old == released_events()
    assert new["epoch"] != old[0]["epoch"]
    assert start().drain() == old


def test_a_damaged_old_outbox_gives_what_it_holds(start, old_outbox):
    old_outbox.write_bytes(bytes(100) + old_outbox.read_bytes()[100:])
    device = start()
    device.add("new")
    *old, new = device.drain()
    assert old == released_events()
    assert new["epoch"] != old[0]["epoch"]
    assert "outbox.sqlite3.damaged-" in device.journal.problem


def test_a_newer_format_is_left_alone(start, path):
    start().add("old")
    execute(path, f"PRAGMA user_version = {file.FORMAT + 1}")
    before = path.read_bytes()
    device = start()
    device.add("a")
    assert device.scenes() == ["a"]
    device.journal.close()
    assert "Upgrade edged" in device.journal.problem
    assert path.read_bytes() == before


def test_an_event_is_in_the_file_before_it_is_offered(start, tmp_path):
    device, offered = start(), threading.Event()
    device.outbox.on_ready = offered.set
    device.output.take(scene_event(NOW, "rain"))
    assert device.outbox.backlog == 1
    assert offered.wait(60)
    assert device.outbox.oldest("event").payload == start().outbox.oldest("event").payload


def test_each_topic_and_input_has_its_own_numbers_and_cursor(start):
    device = start()
    porch = device.journal.input("porch", "porch", deliver=True)
    for n in range(3):
        for message in (scene_event(NOW + n, n), sound(NOW + n), levels(NOW + n)):
            device.output.take(message)
            porch.take(message)
    assert [event["seq"] for event in device.drain("levels")] == [1, 2, 3]
    assert (device.outbox.backlog, porch.outbox.backlog) == (6, 9)
    assert [event["seq"] for event in device.drain("event")] == [1, 2, 3]
    device.journal.close()
    again = start()
    assert [again.outbox.waiting(topic) for topic in again.outbox.topics] == [0, 3, 0]
    assert len(list(again.journal.history.levels("hall", 0, math.inf))) == 3


def test_nothing_is_queued_without_a_broker_and_seq_stays_unbroken(start):
    device = start()
    device.add("a")
    device.output.deliver = False
    device.add("b")
    device.output.take(sound(NOW))
    device.output.deliver = True
    device.add("c")
    assert device.outbox.backlog == 2
    assert [(event["seq"], event["scene"]) for event in device.drain()] == [(1, "a"), (2, "c")]


def test_with_history_off_events_are_delivered_and_then_gone(start, path):
    device = start(history=False)
    hear(device.output, NOW, ("rain", 20))
    device.output.take(sound(NOW))
    device.journal.close()
    device = start(history=False)
    assert list(device.journal.history.records(["hall"], 0, math.inf)) == []
    assert [event["sound"] for event in device.drain("sound_event")] == ["dog"]
    assert {row.kind.name for row in salvage.carve(path.read_bytes())} == {"INPUT"}


def test_only_the_owner_can_read_it(start, tmp_path):
    start().add("a")
    assert {stat.S_IMODE(made.stat().st_mode) for made in tmp_path.iterdir()} == {0o600}


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["add", "add", "take", "reopen", "full"]), max_size=25))
def test_it_is_a_bounded_queue_whose_numbers_never_repeat(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("journal")
    device, waiting, dropped, sent = Device(folder, limit=4), [], 0, []
    for step, action in enumerate(steps):
        if action == "reopen":
            device.journal.close()
            device = Device(folder, limit=4)
        elif action == "take" and waiting:
            position, payload = device.outbox.oldest("event")
            sent.append(json.loads(payload))
            assert sent[-1]["scene"] == waiting.pop(0)
            device.outbox.acknowledge("event", position)
        elif action in ("add", "full"):
            with full_disk() if action == "full" else nullcontext():
                device.add(step)
            dropped += len(waiting) == 4
            waiting = [*waiting, str(step)][-4:]
        assert (device.outbox.backlog, device.outbox.dropped) == (len(waiting), dropped)
    rest = device.drain()
    device.journal.close()
    assert [event["scene"] for event in rest] == waiting
    assert len(set(numbers(sent + rest))) == len(sent + rest)


def test_the_file_stops_growing_at_the_limit(start, path):
    device = start(limit=500)
    device.add(*range(1000))
    device.add("trim")
    size = path.stat().st_size
    for first in range(1000, 3000, 500):
        device.add(*range(first, first + 500))
    device.journal.close()
    assert path.stat().st_size <= 1.3 * size
    reopened = start(limit=500)
    assert reopened.outbox.dropped == 2501
    assert reopened.scenes() == [str(n) for n in range(2500, 3000)]


def test_a_crash_on_a_full_disk_reuses_no_number(start):
    device = start()
    device.add("a")
    with full_disk():
        device.add("b", "c")
        assert "wait in memory" in device.journal.problem
        before = device.drain()
        device.journal.close()
    device = start()
    device.add("d", "e")
    after = device.drain()
    assert [event["scene"] for event in before + after] == list("abcade")
    assert len(set(numbers(before + after))) == 5


def test_what_waited_in_memory_is_saved_when_the_disk_recovers(start, tmp_path):
    device = start()
    with full_disk():
        device.add("a", "b")
        device.output.take(sound(NOW))
        hear(device.output, NOW, ("rain", 20))
        assert len(device.drain("sound_event")) == 1
        assert len(list(device.journal.history.records(["hall"], 0, math.inf))) == 2
    device.journal.sync()
    assert device.journal.problem is None
    assert len(list(History(tmp_path).records(["hall"], 0, math.inf))) == 2
    again = start()
    assert (again.scenes(), again.outbox.backlog) == (["a", "b"], 0)


def wipe(content, start, length):
    return content[:start] + b"\xff" * length + content[start + length :]


@pytest.mark.parametrize("running", [False, True], ids=["at start", "while running"])
def test_the_loss_of_any_one_page_costs_no_waiting_event(tmp_path, running):
    first = Device(tmp_path / "whole")
    first.add(*range(300))
    first.journal.close()
    content = (tmp_path / "whole" / file.FILE_NAME).read_bytes()
    for page in range(0, len(content), 4096):
        folder = Path(shutil.copytree(tmp_path / "whole", tmp_path / str(page)))
        device = Device(folder) if running else None
        (folder / file.FILE_NAME).write_bytes(wipe(content, page, 4096))
        device = device or Device(folder)
        device.add("new")
        events = device.drain()
        device.journal.close()
        assert [event["scene"] for event in events] == [*map(str, range(300)), "new"]
        assert len(set(numbers(events))) == 301
        (aside,) = salvage.damaged_copies(folder / file.FILE_NAME)
        assert str(aside) in device.journal.problem


def test_a_flipped_bit_costs_no_waiting_event_and_alters_none(tmp_path):
    first = Device(tmp_path / "whole")
    first.add(*range(40))
    expected = Device(Path(shutil.copytree(tmp_path / "whole", tmp_path / "copy")))
    events = expected.drain()
    for device in (first, expected):
        device.journal.close()
    content = (tmp_path / "whole" / file.FILE_NAME).read_bytes()
    used = [at for at, byte in enumerate(content) if byte and not 60 <= at < 64]
    for at in random.Random(0).sample(used, FLIPS):
        folder = tmp_path / str(at)
        folder.mkdir()
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        (folder / file.FILE_NAME).write_bytes(flipped)
        device = Device(folder)
        assert device.drain() == events, (at, device.journal.problem)
        device.journal.close()


def test_events_that_are_gone_from_the_file_are_counted(start, path):
    device = start()
    device.add(*range(500))
    path.unlink()
    device.add("new")
    events = device.drain()
    assert (events[-1]["seq"], events[-1]["scene"]) == (501, "new")
    assert device.outbox.dropped == 501 - len(events) > 0


def test_only_a_few_damaged_files_are_kept(start, path):
    for _ in range(6):
        path.write_bytes(b"not a database" * 99)
        start().journal.close()
    assert len(salvage.damaged_copies(path)) == salvage.DAMAGED_FILES_KEPT


def test_a_crash_in_the_middle_of_a_repair_loses_nothing(start, path):
    start().add("a")
    path.rename(path.with_name(f"{path.name}.salvaged"))
    assert start().scenes() == ["a"]


def test_a_locked_file_loses_nothing_and_keeps_the_order(start, path, monkeypatch):
    monkeypatch.setattr(file, "LOCK_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(keeper, "READ_ATTEMPTS", math.inf)
    device = start()
    device.add(*range(250))
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        device.add("late")
        assert "locked" in device.journal.problem
    assert device.scenes() == [*map(str, range(250)), "late"]
    assert (device.outbox.dropped, device.journal.problem) == (0, None)


def test_kills_lose_no_event_that_was_offered(tmp_path):
    assert kills.faults(tmp_path, count=6) == []


def test_events_of_one_millisecond_are_all_kept(start):
    device = start()
    device.add(*range(10_000))
    assert device.scenes() == [str(n) for n in range(10_000)]
