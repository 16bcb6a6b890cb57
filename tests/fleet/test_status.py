import json
import time

from edged.base.clock import iso
from tests.rigs.publisher import health


def test_every_device_and_whether_it_needs_attention(broker, fleet, make_device):
    assert "no device" in fleet("status", status=1)
    hall = make_device(broker.url)
    hall.take(health(time=iso(time.time()), location={"site": "Depot", "room": "Hall"}))
    hall.change("rain\x1b[2J")
    assert hall.flush()
    heading, row = fleet("status").splitlines()[:2]
    assert heading.split()[:3] == ["device", "location", "online"]
    assert row.split()[:6] == ["hall", "Depot,", "Hall", "yes", "0.2.0", "starter"]
    assert "\x1b" not in row

    sender = broker.subscribe("nothing")
    for name, status, said in [
        ("gone", "offline", {"time": iso(time.time()), "problems": []}),
        ("ill", "online", {"problems": ["It clips."], "model": "from 0.1.0", "backlog": 7}),
        ("junk", "online", "["),
        ("silent", "online", {"time": iso(time.time() - 3600)}),
    ]:
        sender.publish(f"edged/{name}/status", status, retain=True)
        sender.publish(f"edged/{name}/health", said, retain=True)
    assert "Needing attention: 4" in fleet("status", status=1)
    gone, well, ill, junk, silent = json.loads(fleet("status", "--json", status=1))
    assert (well["scene"], well["problems"], well["backlog"]) == ("rain\x1b[2J", [], 0)
    assert (gone["online"], ill["problems"], ill["backlog"]) == (False, ["It clips."], 7)
    assert "cannot be read" in junk["problems"][0]
    assert "gone silent" in silent["problems"][0]
