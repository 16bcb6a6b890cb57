"""The journal's size, speed and wear, and what it loses to kills, a full disk and damage.

python -m benchmarks.journal [--days 400] [--kills 100]
"""

import argparse
import logging
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import psutil

from edged.base.clock import iso
from edged.base.messages import Levels, SoundEvent
from edged.journal import file, salvage
from edged.journal.days import bounds
from edged.journal.entries import InputRecord, Span, new_id, unix
from edged.journal.history import History
from edged.journal.ledger import history_row
from edged.journal.recorder import Note
from edged.journal.settings import HistorySettings
from edged.journal.writer import BATCH_SECONDS, Journal
from tests.journal import kills
from tests.rigs.journal import OCTAVES, drain, full_disk, levels, scene_event, sound, state

MINUTES = 1440
CHANGES_A_DAY = 300
SOUNDS_A_DAY = 1000
SCENES = ("quiet", "cooking", "living room", "traffic", "uncertain")
SOUNDS = ("speech", "music", "dog", "running_water")
FIGURES = ("lceq", "lzeq", "lafmax", "lafmin", "lcpeak", "la10", "la50", "la90")
PAGE_BYTES = 4096


def busy_day(start: float, chance: random.Random) -> Iterator[Span | SoundEvent | Levels]:
    def level() -> float:
        return round(chance.uniform(-80, -20), 1)

    def shares(names: tuple[str, ...], count: int) -> dict[str, float]:
        return {name: round(chance.random() / 2, 3) for name in chance.sample(names, count)}

    length = 86_400 / CHANGES_A_DAY
    for n in range(CHANGES_A_DAY):
        yield Span(iso(start + n * length), SCENES[n % len(SCENES)], length)
    for n in range(SOUNDS_A_DAY):
        at = start + 86_400 * (n + chance.random()) / SOUNDS_A_DAY
        yield sound(at, chance.choice(SOUNDS), round(chance.uniform(1, 30), 1))
    for minute in range(MINUTES):
        figures = {name: level() for name in FIGURES}
        figures |= {"energy_by_scene": shares(SCENES, 2), "energy_by_sound": shares(SOUNDS, 1)}
        yield levels(start + 60 * minute, level(), octaves={b: level() for b in OCTAVES}, **figures)


def fill(folder: Path, days: list[date]) -> None:
    """A day at a time, without the daemon's thread, which would take minutes."""
    chance = random.Random(0)
    for day in days:
        with file.writing(folder / file.FILE_NAME) as db:
            messages = busy_day(bounds(day)[0], chance)
            file.put(db, (history_row(Note("", new_id(), message)) for message in messages))
            file.put_input(db, "", InputRecord("hall"))


def milliseconds(action: Callable[[], object], repeats: int = 9) -> str:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):.0f} ms"


def queries(folder: Path, count: int) -> None:
    days = [date.today() - timedelta(days=age) for age in range(count - 1, -1, -1)]
    fill(folder, days)
    history, day = History(folder), days[len(days) // 2]
    week = bounds(day)[0], bounds(day + timedelta(days=6))[1]
    print(f"{count} busy days: {(folder / file.FILE_NAME).stat().st_size / 1e6:.0f} MB")
    print("a day's records:", milliseconds(lambda: list(history.records(["hall"], *bounds(day)))))
    print("a day's totals:", milliseconds(lambda: history.day("hall", day)))
    print("a week's totals:", milliseconds(lambda: list(history.days("hall", *week))))
    print("all totals:", milliseconds(lambda: list(history.days("hall", 0, math.inf)), 1))
    command = [sys.executable, "-m", "edged", "history", "--state-dir", folder, "--since", "today"]
    run = lambda: subprocess.run(command, check=True, capture_output=True)  # noqa: E731
    print("edged history --since today:", milliseconds(run, 3))
    print("checking the file at start:", milliseconds(lambda: start(folder).close(), 1))


def start(folder: Path) -> Journal:
    journal = Journal(folder, HistorySettings())
    journal.sync()
    return journal


def wear(folder: Path, deliver: bool, busy: bool) -> float:
    """Megabytes that Linux counts as written in a day, scaled up from four hours of it."""
    minutes, chance, now = MINUTES // 6, random.Random(0), time.time() + 86_400
    with closing(start(folder)) as journal:
        output = journal.input("", "hall", deliver)
        before, synced = psutil.Process().io_counters().write_bytes, now
        for message in sorted(busy_day(now, chance), key=lambda message: message.time):
            if message.time >= iso(now + 60 * minutes):
                break
            if isinstance(message, Span) and busy:
                output.take(scene_event(now, message.scene))
                journal.sync()
            elif isinstance(message, SoundEvent) and busy:
                output.take(message)
                if deliver:
                    journal.sync()
            elif isinstance(message, Levels):
                output.take(message)
                if deliver or unix(message.time) - synced >= BATCH_SECONDS:
                    journal.sync()
                    synced = unix(message.time)
            output.take(state(now + chance.random(), "quiet"))
            for topic in output.outbox.topics:
                while pending := output.outbox.oldest(topic):
                    output.outbox.acknowledge(topic, pending.position)
        written = psutil.Process().io_counters().write_bytes - before
    return float(written * MINUTES / minutes / 1e6)


def lost_on_a_full_disk(folder: Path, count: int = 1000) -> int:
    with closing(start(folder)) as journal:
        output = journal.input("", "hall", deliver=True)
        for n in range(2 * count):
            output.take(scene_event(time.time(), n))
            if n == count:
                journal.sync()
        with full_disk():
            journal.sync()
    with closing(start(folder)) as journal:
        return 2 * count - len(drain(journal, journal.input("", "hall", deliver=True).outbox))


def lost_to_damage(folder: Path, damage: Callable[[bytes], bytes], count: int = 1000) -> int:
    with closing(start(folder)) as journal:
        output = journal.input("", "hall", deliver=True)
        for n in range(count):
            output.take(scene_event(time.time(), n))
            journal.sync()
    path = folder / file.FILE_NAME
    path.write_bytes(damage(path.read_bytes()))
    with closing(start(folder)) as journal:
        events = drain(journal, journal.input("", "hall", deliver=True).outbox)
    assert salvage.damaged_copies(path), "the damage was not noticed"
    return count - len(events)


def wipe(content: bytes, page: int) -> bytes:
    return content[: page * PAGE_BYTES] + bytes(PAGE_BYTES) + content[(page + 1) * PAGE_BYTES :]


DAMAGES: dict[str, Callable[[bytes], bytes]] = {
    "the first page wiped": lambda content: wipe(content, 0),
    "a middle page wiped": lambda content: wipe(content, len(content) // PAGE_BYTES // 2),
    "the last page cut off": lambda content: content[:-PAGE_BYTES],
    "the second half cut off": lambda content: content[: len(content) // 2],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=400)
    parser.add_argument("--kills", type=int, default=100)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:  # /tmp may be in memory
        root = Path(name)
        queries(root / "full", args.days)
        for deliver, busy in ((False, False), (False, True), (True, False), (True, True)):
            case = f"{'busy' if busy else 'steady'} day {'with' if deliver else 'without'} a broker"
            print(f"written on a {case}: {wear(root / 'full', deliver, busy):.0f} MB")
        faults = kills.faults(root / "kills", args.kills)
        print(f"{args.kills} kills: {'; '.join(faults) or 'nothing lost, and no seq reused'}")
        lost = lost_on_a_full_disk(root / "disk")
        print(f"a full disk that recovers: {lost} of 2000 events lost")
        for case, damage in DAMAGES.items():
            print(f"{case}: {lost_to_damage(root / case, damage)} of 1000 waiting events lost")
    return int(bool(faults or lost))


if __name__ == "__main__":
    sys.exit(main())
