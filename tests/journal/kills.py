"""Kill a process that records as fast as it can, and check what the next one finds."""

import json
import math
import random
import subprocess
import sys
import time
from contextlib import closing
from itertools import count as forever
from pathlib import Path

from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from tests.rigs.journal import drain, scene_event, sound

TOPICS = ("event", "sound_event")


def record(folder, acknowledge):
    """Prints each event that the journal has reported as recorded, as a publisher would send it."""
    journal = Journal(folder, HistorySettings())
    output = journal.input("", "hall", deliver=True)
    for n in forever():
        output.take(scene_event(time.time(), n))
        output.take(sound(time.time()))
        journal.sync()
        assert journal.problem is None, journal.problem
        print("recorded", flush=True)
        for topic in TOPICS if acknowledge else ():
            while pending := output.outbox.oldest(topic):
                print(topic, pending.payload.decode(), flush=True)
                output.outbox.acknowledge(topic, pending.position)


def faults(folder, count):
    """What went wrong in `count` kills, half of them with nothing being delivered."""
    chance, recorded, sent = random.Random(0), 0, {topic: [] for topic in TOPICS}
    for n in range(count):
        command = [sys.executable, "-m", __name__, str(folder), str(n % 2)]
        root = Path(__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as child:
            lines = [child.stdout.readline()]
            time.sleep(chance.uniform(0, 0.05))
            child.kill()
            lines += child.stdout.readlines()
        recorded += lines.count("recorded\n")
        for topic, _, payload in (line.partition(" ") for line in lines if line.endswith("}\n")):
            sent[topic].append(json.loads(payload))
    with closing(Journal(folder, HistorySettings())) as journal:
        outbox = journal.input("", "hall", deliver=True).outbox
        found = []
        for topic, events in sent.items():
            events += drain(journal, outbox, topic)
            distinct = list({json.dumps(event): event for event in events}.values())
            if len(distinct) < max(recorded, count):
                found.append(f"{topic}: {len(distinct)} of {recorded} arrived")
            numbers = [(event["epoch"], event["seq"]) for event in distinct]
            if numbers != [(numbers[0][0], seq + 1) for seq in range(len(numbers))]:
                found.append(f"{topic}: a seq is missing, repeated or out of order")
        if len(list(journal.history.sounds("hall", 0, math.inf))) < recorded:
            found.append("the history lacks sounds")
        return found + [journal.problem] * bool(journal.problem)


if __name__ == "__main__":
    record(Path(sys.argv[1]), acknowledge=sys.argv[2] == "1")
