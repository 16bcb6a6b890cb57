import json
import resource
import sqlite3
from contextlib import closing, contextmanager, nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.outputs.mqtt import outbox as module
from edged.outputs.mqtt.outbox import Outbox

FORMAT_1 = """
CREATE TABLE events (position INTEGER PRIMARY KEY, payload BLOB NOT NULL);
CREATE TABLE counters (id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO events VALUES (7, CAST('{"epoch":"e","seq":7,"time":"2027-01-01T00:00:00Z",
    "scene":"rain","previous":"wind","previous_seconds":12.5}' AS BLOB));
INSERT INTO counters VALUES (1, CAST(
    '{"epoch":"e","seq":7,"last":7,"done":6,"dropped":2}' AS BLOB));
PRAGMA user_version = 1;
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "outbox.sqlite3"


def add(outbox, *scenes):
    return [outbox.append("time", str(scene), None, None) for scene in scenes]


def drain(outbox):
    events = []
    while oldest := outbox.oldest():
        events.append(json.loads(oldest[1]))
        outbox.acknowledge(oldest[0])
    return events


def scenes(outbox):
    return [event["scene"] for event in drain(outbox)]


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_format_1_opens(path):
    execute(path, FORMAT_1)
    outbox = Outbox(path)
    add(outbox, "wind")
    assert (outbox.dropped, outbox.problem) == (2, None)
    assert [(e["epoch"], e["seq"], e["scene"]) for e in drain(outbox)] == [
        ("e", 7, "rain"),
        ("e", 8, "wind"),
    ]


def test_a_newer_format_is_left_alone(path):
    execute(path, FORMAT_1 + "PRAGMA user_version = 2;")
    before = path.read_bytes()
    outbox = Outbox(path)
    add(outbox, "a")
    assert scenes(outbox) == ["a"]
    outbox.close()
    assert "Upgrade edged" in outbox.problem
    assert path.read_bytes() == before


@given(st.lists(st.sampled_from(["add", "add", "take", "reopen", "full"]), max_size=30))
def test_it_is_a_bounded_queue_whose_numbers_never_repeat(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("outbox") / "outbox"
    outbox, waiting, dropped, numbers = Outbox(path, limit=4), [], 0, []
    for step, action in enumerate(steps):
        if action == "reopen":
            outbox.close()
            outbox = Outbox(path, limit=4)
        elif action == "take" and waiting:
            position, payload = outbox.oldest()
            assert json.loads(payload)["scene"] == waiting.pop(0)
            outbox.acknowledge(position)
        elif action in ("add", "full"):
            with full_disk() if action == "full" else nullcontext():
                (event,) = add(outbox, step)
            numbers.append((event.epoch, event.seq))
            dropped += len(waiting) == 4
            waiting = [*waiting, str(step)][-4:]
        assert (outbox.backlog, outbox.dropped) == (len(waiting), dropped)
    assert scenes(outbox) == waiting
    for epoch in {epoch for epoch, _ in numbers}:
        seqs = [seq for owner, seq in numbers if owner == epoch]
        assert seqs == list(range(1, len(seqs) + 1))


def test_the_file_stops_growing_at_the_limit(path):
    outbox = Outbox(path, limit=100)
    add(outbox, *range(200))
    size = path.stat().st_size
    add(outbox, *range(200, 600))
    assert path.stat().st_size <= size + 4096
    reopened = Outbox(path, limit=100)
    assert reopened.dropped == 500
    assert scenes(reopened) == [str(n) for n in range(500, 600)]


def test_a_crash_on_a_full_disk_reuses_no_number(path):
    outbox = Outbox(path)
    before = add(outbox, "a")
    with full_disk():
        before += add(outbox, "b", "c")
        assert "wait in memory" in outbox.problem
        assert scenes(outbox) == ["a", "b", "c"]
    after = add(Outbox(path), "d", "e")
    assert len({(event.epoch, event.seq) for event in before + after}) == 5


def test_events_in_memory_are_saved_when_the_disk_recovers(path):
    outbox = Outbox(path)
    with full_disk():
        add(outbox, "a", "b")
    outbox.sync()
    assert outbox.problem is None
    assert scenes(Outbox(path)) == ["a", "b"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b'"done"', b'"d\xffne"'),
        lambda data: data.replace(b'"previous"', b"\0" * 10),
    ],
    ids=["foreign", "cut", "pages", "counters", "payload"],
)
@pytest.mark.parametrize("running", [False, True], ids=["at start", "while running"])
def test_a_damaged_file_is_set_aside(path, damage, running):
    outbox = Outbox(path)
    old = add(outbox, *range(60))
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    outbox = outbox if running else Outbox(path)
    survivors = scenes(outbox)
    (new,) = add(outbox, "new")
    assert (new.epoch, new.seq) not in [(event.epoch, event.seq) for event in old]
    assert scenes(Outbox(path)) == ["new"]
    if len(survivors) < len(old):
        (aside,) = path.parent.glob("*.damaged-*")
        assert aside.read_bytes() == damaged
        assert str(aside) in outbox.problem


def test_only_a_few_damaged_files_are_kept(path):
    for _ in range(8):
        path.write_bytes(b"not a database" * 99)
        Outbox(path)
    assert len(list(path.parent.iterdir())) == module.DAMAGED_FILES_KEPT


def test_events_lost_with_a_removed_file_are_counted(path):
    outbox = Outbox(path)
    add(outbox, "a", "b")
    path.unlink()
    add(outbox, "c")
    assert [(event["seq"], event["scene"]) for event in drain(outbox)] == [(3, "c")]
    assert outbox.dropped == 2


def test_a_file_locked_for_a_moment_loses_nothing_and_keeps_the_order(path):
    outbox = Outbox(path)
    add(outbox, "a")
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        add(outbox, "b")
        assert outbox.oldest() is None
    assert scenes(outbox) == ["a", "b"]
    assert (outbox.dropped, outbox.problem) == (0, None)
