"""The shipped Grafana dashboards, and the points that the Telegraf recipe makes for them.

`point` stands in for Telegraf's parsers, as far as the recipe uses them.
"""

import json
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

from tests.rigs.telegraf import RECIPE

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/*.json"))]
PANELS = {panel["title"]: panel for dashboard in DASHBOARDS for panel in dashboard["panels"]}
VARIABLE_QUERIES = [
    variable["query"]
    for dashboard in DASHBOARDS
    for variable in dashboard["templating"]["list"]
    if variable["type"] == "query"
]


class Point(NamedTuple):
    measurement: str
    tags: dict
    fields: dict
    time: float


def flatten(value, name=""):
    """Nested keys and list positions are joined with "_". Nulls are left out."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {} if value is None else {name: value}
    flat = {}
    for key, inner in value.items():
        flat |= flatten(inner, f"{name}_{key}" if name else key)
    return flat


def point(topic, payload, arrival):
    """What Telegraf writes for a message, or None if the recipe does not take its topic."""
    for consumer in RECIPE["inputs"]["mqtt_consumer"]:
        if any(topic_matches_sub(wanted, topic) for wanted in consumer["topics"]):
            return _parse(consumer, topic, payload, arrival)
    return None


def _parse(consumer, topic, payload, arrival):
    def listed(key, option):
        return any(fnmatchcase(key, pattern) for pattern in consumer.get(option, ()))

    (parsing,) = consumer["topic_parsing"]
    levels = zip(parsing["tags"].split("/"), topic.split("/"), strict=True)
    tags = {name: level for name, level in levels if name != "_"}
    if consumer["data_format"] == "value":
        return Point(consumer["name_override"], tags, {"value": payload.decode()}, arrival)

    flat, fields = flatten(json.loads(payload, parse_int=float)), {}
    time = datetime.fromisoformat(flat.pop(consumer["json_time_key"])).timestamp()
    for key, value in flat.items():
        if listed(key, "tag_keys"):
            tags[key] = value
        elif isinstance(value, float) or listed(key, "json_string_fields"):
            fields[key] = value
    return Point(consumer["name_override"], tags, fields, time)
