"""The dashboard recipes ask only for what the messages and the Telegraf file provide."""

import json
import re
from typing import get_args

import msgspec
import pytest

from edged.base.labels import RESERVED
from edged.base.messages import LevelUnit, SoundState
from tests.rigs import publisher
from tests.rigs.telegraf_dashboards import DEPLOY, PANELS, VARIABLE_QUERIES, point

MESSAGES = {
    "state": publisher.state("cooking"),
    "sound_event": publisher.sound_event("dog"),
    "levels": publisher.levels(-40.0),
    "health": publisher.health(problems=("the input is lost",), location={"site": "Depot"}),
}
QUERIES = [
    pytest.param(target["query"], target.get("alias", ""), id=f"{title} {target['refId']}")
    for title, panel in PANELS.items()
    for target in panel["targets"]
] + [(query, "") for query in VARIABLE_QUERIES]


@pytest.fixture(scope="module")
def points():
    payloads = {topic: msgspec.json.encode(message) for topic, message in MESSAGES.items()}
    payloads["status"] = b"online"
    found = [point(f"edged/hall/{topic}", payload, 0) for topic, payload in payloads.items()]
    return {written.measurement: written for written in found}


@pytest.mark.parametrize(("query", "alias"), QUERIES)
def test_a_query_names_only_what_telegraf_writes(points, query, alias):
    (measurement,) = re.findall(r'FROM "(\w+)"', query)
    tags, fields = set(points[measurement].tags), set(points[measurement].fields)
    made_by_subquery = set(re.findall(r'\(SELECT .* AS "(\w+)"', query))
    names = re.findall(r'(?<!FROM )(?<!AS )"(\w+)"', query)
    assert names
    assert set(names) <= tags | fields | made_by_subquery
    for prefix in re.findall(r"/\^(\w+)/", query):
        assert any(key.startswith(prefix) for key in tags | fields)

    assert set(re.findall(r'\w\("(\w+)"\)', query)) <= fields | made_by_subquery
    grouped = set(re.findall(r'"(\w+)"', query.partition("GROUP BY")[2]))
    assert set(re.findall(r"\$tag_(\w+)", alias)) <= grouped <= tags


def test_each_unit_of_levels_has_a_panel_of_its_own():
    shown = []
    for title, panel in PANELS.items():
        for target in panel["targets"]:
            if '"edged_levels"' in target["query"]:
                (unit,) = re.findall(r"\"unit\" = '(.*?)'", target["query"])
                assert unit in title
                assert panel["fieldConfig"]["defaults"]["unit"] == f"suffix:{unit}"
                shown.append(unit)
    assert set(shown) == set(get_args(LevelUnit))


def test_each_scene_is_a_series_since_the_palette_colours_by_series():
    panel = PANELS["Scenes of $device"]
    defaults, last_step = panel["fieldConfig"]["defaults"], panel["transformations"][-1]
    assert defaults["color"]["mode"] == "palette-classic"
    assert (last_step["id"], last_step["options"]["columnField"]) == ("groupingToMatrix", "scene")
    assert defaults["displayName"] == "${__field.name}", 'or every row is named "scene"'
    assert set(defaults["mappings"][0]["options"]) == set(RESERVED)


def test_the_flow_is_wired_and_listens_to_topics_that_a_device_sends(broker, make_device):
    flow = json.loads((DEPLOY / "node-red/flows.json").read_text())
    nodes = {node["id"]: node for node in flow}
    wired = {target for node in flow for output in node.get("wires", ()) for target in output}
    assert wired == {key for key, node in nodes.items() if "z" in node and "topic" not in node}

    subscribers = {
        node["topic"]: broker.subscribe(node["topic"]) for node in flow if "topic" in node
    }
    device = make_device(broker.url)
    device.knows("cooking", sounds=("dog",), level_unit="dBFS")
    device.change("cooking")
    device.take(*MESSAGES.values(), SoundState("dog", True))
    for topic, subscriber in subscribers.items():
        publisher.settle(device, subscriber)
        assert subscriber.messages, topic
