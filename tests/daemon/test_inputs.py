"""Several inputs in one daemon, on real processes."""

import json

import numpy as np
import pytest

from edged.base.labels import NO_INPUT
from edged.cli import main
from edged.demo.scenes import generate, write_wav
from edged.errors import UsageError
from tests.rigs.broker import wait_until


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Gives the TOML of a live input that plays a scene."""
    folder = tmp_path_factory.mktemp("places")

    def make(name, scene):
        path = folder / f"{scene}.wav"
        if not path.exists():
            write_wav(path, np.tile(generate(scene, 10, seed=100), (12, 1)))
        return f"[inputs.{name}]\ncommand = {json.dumps(['cat', str(path)])}\n"

    return make


def test_each_input_has_its_own_scene_topics_and_health(daemon, broker, subscriber, table, capsys):
    config = (
        table("porch", "birds") + table("roof", "rain") + '[inputs.cellar]\ncommand = ["false"]'
    )
    run = daemon("--broker", broker.url, config=config)
    for name, scene in [("porch", "birds"), ("roof", "rain"), ("cellar", NO_INPUT)]:
        subscriber.wait_for(f"edged/{name}/event", lambda event, s=scene: event["scene"] == s)
        health = run.wait_for_scene(scene, input_name=name)["health"]
        assert (health["input"]["state"] == "ok") == (name != "cellar")
        assert subscriber.events(f"edged/{name}/event")[0]["seq"] == 1
    assert "[porch]" in next(line for line in run.stdout.splitlines() if "  birds  " in line)
    flags = ["--state-dir", str(run.state_dir)]
    assert main(["status", "--json", *flags]) == 0
    status = json.loads(capsys.readouterr().out)
    assert [one["name"] for one in [status, *status["others"]]] == ["porch", "roof", "cellar"]
    assert main(["teach", "garden", *flags]) == 2
    assert "Choose one with --input: porch, roof, cellar" in capsys.readouterr().err
    with pytest.raises(UsageError, match='Did you mean "porch"'):
        run.request("status", "proch")
    run.request("teach", "porch", label="garden", seconds=2)
    run.wait_for(lambda s: s["health"]["teaching"]["labels"] == ["garden"], input_name="porch")
    assert run.request("status", "roof")["health"]["teaching"]["labels"] == []
    assert run.stop() == 0
    assert {broker.retained()[f"edged/{name}/status"] for name in status["inputs"]} == {"offline"}
    assert main(["history", "--json", "--input", "roof", *flags]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {record["input"] for record in records} == {"roof"}
    assert "rain" in {record.get("scene") for record in records}


def test_inputs_come_and_go_on_reload_and_the_others_are_undisturbed(
    daemon, broker, subscriber, table
):
    porch = table("porch", "birds")
    run = daemon("--broker", broker.url, config=porch + table("roof", "rain"))
    since = run.wait_for_scene("birds", input_name="porch")["state"]["since"]
    subscriber.wait_for("roof/status", "online")
    run.reload(porch + table("shed", "machine") + 'features = ["mfc"]')
    status = run.wait_for(lambda status: "not reloaded" in str(status["health"]["problems"]))
    assert status["inputs"] == ["porch", "roof"]
    run.reload(porch + table("shed", "machine"))
    subscriber.wait_for("shed/scene", "machine")
    subscriber.wait_for("roof/status", "offline")
    status = run.request("status", "porch")
    assert (status["inputs"], status["state"]["since"]) == (["porch", "shed"], since)


def test_a_hanging_plugin_holds_up_only_its_own_input(daemon, moody_site, table, tmp_path):
    (tmp_path / "mood").write_text("hang")
    config = table("a", "rain") + 'features = ["moody"]\n' + table("b", "birds")
    run = daemon(
        config=config + 'features = ["mspc"]',
        model=moody_site / "moody.onnx",
        env={"PYTHONPATH": str(moody_site), "MOOD": str(tmp_path / "mood")},
        patch="from edged.features import overrun; overrun.HANG_SECONDS = 1",
    )
    run.wait_for(lambda status: "moody" in status["health"]["plugin_errors"], input_name="a")
    health = run.wait_for_scene("birds", input_name="b")["health"]
    assert (health["plugins"], health["plugin_errors"]) == (["mspc"], {})


def test_files_that_fail_or_end_do_not_disturb_the_others(daemon, table, tmp_path):
    write_wav(tmp_path / "short.wav", generate("rain", 1))
    write_wav(tmp_path / "whole.wav", generate("rain", 2))
    config = table("porch", "birds")
    endings = {"short": "less than the 2 s", "absent": "absent.wav", "whole": "come to an end"}
    for name in endings:
        config += f'[inputs.{name}]\nsource = "{tmp_path}/{name}.wav"\n'
    run = daemon(config=config)
    for name, why in endings.items():
        run.wait_for(lambda s, why=why: why in str(s["health"]["problems"]), input_name=name)
    assert run.wait_for_scene("birds", input_name="porch")["health"]["problems"] == []
    run.reload(config)
    wait_until(lambda: "reloaded." in run.stderr)
    assert run.stop() == 0
    assert run.stderr.count('"whole" listens') == 1


SABOTAGE = """
from edged.daemon import loop, station
loop.RETRY_SECONDS, hear, faults = 0.2, station.Station._hear, [RuntimeError("a bug")]
def fail_once(self, chunk):
    if self.config.name == "roof" and faults:
        raise faults.pop()
    hear(self, chunk)
station.Station._hear = fail_once
"""


def test_a_live_input_that_crashes_is_started_again(daemon, table):
    config = table("porch", "birds") + table("roof", "rain")
    run = daemon(config=config, patch=SABOTAGE)
    assert run.wait_for_scene("rain", input_name="roof")["health"]["problems"] == []
    assert "it has stopped: a bug" in run.stderr
