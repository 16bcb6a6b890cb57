"""A process around the real publisher: records each line of its input as a scene, and replies."""

import os
import sys
from pathlib import Path

import msgspec

from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.mqtt.settings import MqttSettings


def serve(url, state_dir, scenes):
    publisher = Publisher(MqttSettings(url=url), "hall", Path(state_dir))
    for scene in scenes:
        event = publisher.record_change("time", scene.strip(), None, None)
        reply = {"event": event, "delivery": publisher.delivery()}
        os.write(1, msgspec.json.encode(reply) + b"\n")
    return publisher


if __name__ == "__main__":
    publisher = serve(*sys.argv[1:], sys.stdin)
    sys.exit(0 if publisher.flush(60) else 1)
