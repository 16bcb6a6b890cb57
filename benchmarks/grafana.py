"""The dashboards in deploy/grafana: every query on a real InfluxDB, fed by two real daemons.

python -m benchmarks.grafana INFLUXD NODE_MODULES

NODE_MODULES holds @grafana/data, Grafana's own library, which transforms and colours the answers.
Neither Telegraf nor Grafana's server runs. docs/dashboards.md says how to install the rest.
"""

import argparse
import json
import math
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from edged.demo.scenes import SCENES, generate
from tests.rigs.broker import Broker, free_port, wait_until
from tests.rigs.daemon import RunningDaemon
from tests.rigs.telegraf_dashboards import PANELS, VARIABLE_QUERIES, Point, point

INFLUX_CONFIG = """
reporting-disabled = true
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
[http]
bind-address = "127.0.0.1:{port}"
"""
DEVICES = {
    "hall": '[fleet]\nlocation = { site = "Depot", room = "Loading bay" }',
    "porch": "[levels]\nfull_scale_db = 120",
}
OLD_REPORT_SECONDS = (200, 30 * 86400)
"""InfluxDB keeps each week apart, so the newest report must win both within one and across two."""


class Influx:
    def __init__(self, port: int) -> None:
        self._port = port

    def _post(self, path: str, body: str = "", **arguments: str) -> bytes:
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.request(
            "POST", f"{path}?{urlencode({'db': 'edged', **arguments})}", body.encode()
        )
        response = connection.getresponse()
        content = response.read()
        assert response.status < 300, content
        return content

    def query(self, text: str) -> list[dict[str, Any]]:
        (result,) = json.loads(self._post("/query", q=text, epoch="ms"))["results"]
        assert "error" not in result, (text, result)
        return list(result.get("series", ()))

    def write(self, points: list[Point]) -> None:
        self._post("/write", "\n".join(map(line, points)), precision="ms")


def line(written: Point) -> str:
    """In InfluxDB's line protocol."""

    def escaped(text: str) -> str:
        return re.sub("([ ,=])", r"\\\1", text)

    tags = "".join(f",{escaped(key)}={escaped(value)}" for key, value in written.tags.items())
    fields = ",".join(
        f"{escaped(key)}={json.dumps(value, ensure_ascii=False)}"
        for key, value in written.fields.items()
    )
    return f"{written.measurement}{tags} {fields} {round(written.time * 1000)}"


@contextmanager
def influx(program: Path, folder: Path) -> Iterator[Influx]:
    port, config, log = free_port(), folder / "influxdb.conf", folder / "influxdb.log"
    config.write_text(INFLUX_CONFIG.format(folder=folder, port=port, backup_port=free_port()))
    command = [program, "-config", config]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_until(lambda: "Listening for signals" in log.read_text(), 60, log.read_text)
            database = Influx(port)
            database.query("CREATE DATABASE edged")
            yield database
        finally:
            server.terminate()


def record(folder: Path) -> list[Point]:
    """Both devices hear four scenes and a bang. Then `porch` stops, and `hall` loses its input."""
    with Broker(folder / "broker").start() as broker, ExitStack() as stack:
        subscriber, daemons = broker.subscribe(), {}
        for name, table in DEVICES.items():
            (folder / name).mkdir()
            config = f'name = "{name}"\n[mqtt]\nurl = "{broker.url}"\n{table}'
            daemon = daemons[name] = RunningDaemon(folder / name, config=config)
            stack.callback(daemon.stop, signal.SIGKILL)
            subscriber.wait_for(f"{name}/status", "online")
            for scene in SCENES:
                daemon.play(generate(scene, 35) / 30)
            daemon.play("machine", 1)
            daemon.play(generate("rain", 20) / 30)
            subscriber.wait_for(f"{name}/sound_event")
            subscriber.wait_for(f"{name}/levels")
        daemons["porch"].stop()
        subscriber.wait_for("porch/status", "offline")
        subscriber.wait_for("hall/health", lambda health: health["input"]["state"] == "lost")
        to_wall_clock = time.time() - time.monotonic()
        heard = [
            point(m.topic, m.payload, m.timestamp + to_wall_clock) for m in subscriber.messages
        ]
    return [written for written in heard if written]


def expand(query: str, points: list[Point], devices: str, interval: str) -> str:
    """Fill in the variables as Grafana does, for a time range around `points`."""
    times = [round(written.time) for written in points]
    span = f"time >= {min(times) - 300}s and time <= {max(times) + 300}s"
    query = query.replace("$timeFilter", span).replace("$__interval", interval)
    return query.replace("$device", devices)


def draw(database: Influx, points: list[Point], node_modules: Path) -> dict[str, Any]:
    """By panel and series, the text and colour of each value."""
    panels = []
    for panel in PANELS.values():
        devices = "hall" if "repeat" in panel else f"({'|'.join(DEVICES)})"
        targets = []
        for target in panel["targets"]:
            query = expand(target["query"], points, devices, panel.get("interval", ""))
            series = database.query(query)
            assert any(row[1] is not None for one in series for row in one["values"]), query
            targets.append(target | {"series": series})
        panels.append(panel | {"targets": targets})
    drawn = subprocess.check_output(
        ["node", Path(__file__).with_suffix(".cjs")],
        input=json.dumps(panels).encode(),
        env=os.environ | {"NODE_PATH": str(node_modules)},
    )
    return dict(json.loads(drawn))


def check_scenes(drawn: dict[str, Any], labels: set[str]) -> None:
    times, *rows = drawn["Scenes of $device"].values()
    assert times[0]["type"] == "time"
    assert all(sum(map(bool, cells)) == 1 for cells in zip(*rows, strict=True))
    colours = {cell["text"]: cell["colour"] for row in rows for cell in row if cell}
    assert labels <= set(colours), colours
    assert len(set(colours.values())) == len(rows), colours
    print(f"ok: {len(rows)} scenes have a row and a colour each")


def check_levels(database: Influx, drawn: dict[str, Any], points: list[Point]) -> None:
    for title, panel in PANELS.items():
        query = panel["targets"][0]["query"]
        if '"edged_levels"' not in query:
            continue
        device = "porch" if "dB SPL" in title else "hall"
        assert {name.split()[0] for name in drawn[title]} == {"Time", device}, list(drawn[title])
        ((_, laeq),) = database.query(expand(query, points, device, "36500d"))[0]["values"]
        minutes = [p.fields for p in points if "laeq" in p.fields and p.tags["device"] == device]
        energy = sum(10 ** (minute["laeq"] / 10) * minute["seconds"] for minute in minutes)
        seconds = sum(minute["seconds"] for minute in minutes)
        assert math.isclose(laeq, 10 * math.log10(energy / seconds))
    print("ok: dBFS and sound pressure stay apart, and LAeq is averaged by energy")


def check_fleet(drawn: dict[str, Any], points: list[Point]) -> None:
    table = {key: [cell and cell["text"] for cell in row] for key, row in drawn["Devices"].items()}
    assert table["device"] == ["hall", "porch"], table
    assert table["status"] == ["online", "offline"], table
    assert table["location_site"] == ["Depot", None], table
    assert table["health"][0] == "needs attention", table
    for row, device in enumerate(DEVICES):
        *_, newest = (p.fields for p in points if "ok" in p.fields and p.tags["device"] == device)
        assert table["digest"][row] == newest["model_digest"][:12], table
        assert table["problems_0"][row] == newest.get("problems_0"), table
        assert table["version"][row] == newest["version"], table
    print(f"ok: the fleet table has each device's newest report, in the columns {list(table)}")


def earlier(points: list[Point]) -> tuple[list[Point], set[str]]:
    """Points that a short run lacks, and their labels: many taught scenes, and old reports."""
    state = next(written for written in points if written.measurement == "edged")
    labels = [f"living room {number}" for number in range(20)]
    scenes = [
        Point("edged", {"device": "hall"}, {"scene": label}, state.time - 250 + 10 * number)
        for number, label in enumerate(labels)
    ]
    tags, fields = {"device": "porch", "location_site": "Old"}, {"ok": False, "problems_0": "old"}
    reports = [Point("edged_health", tags, fields, state.time - age) for age in OLD_REPORT_SECONDS]
    return scenes + reports, set(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("influxd", type=Path)
    parser.add_argument("node_modules", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, influx(args.influxd, Path(name)) as database:
        points = record(Path(name))
        more, labels = earlier(points)
        database.write(points + more)
        for query in VARIABLE_QUERIES:
            assert [device for _, device in database.query(query)[0]["values"]] == list(DEVICES)
        drawn = draw(database, points, args.node_modules.absolute())
        print(f"ok: every query of {len(drawn)} panels finds data among {len(points)} points")
        check_scenes(drawn, labels)
        check_levels(database, drawn, points)
        check_fleet(drawn, points)


if __name__ == "__main__":
    main()
