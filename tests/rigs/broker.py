"""A real Mosquitto on loopback, and a subscriber that keeps all that it hears."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout=60, what=None):
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if what else condition}"
        time.sleep(0.02)
    return result


def refusing_subscriptions(folder):
    """Options for a listener that takes any message and refuses every subscription."""
    (plugin,) = Path("/usr/lib").glob("*/mosquitto_dynamic_security.so")
    access = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False}
    rules = Path(folder, "security.json")
    rules.write_text(json.dumps({"defaultACLAccess": access}))
    return f"plugin {plugin}\nplugin_opt_config_file {rules}"


class Broker:
    """Keeps sessions and retained messages across `stop` and `start`, unless it is killed.

    `url` is the listener under test, with the Mosquitto options in `listener`, and a login if
    `users` maps names to passwords. `acl` is the text of its access list. `options` are Mosquitto's
    for all listeners. Subscribers use a second listener that is open to all.
    """

    def __init__(self, folder, *, listener="", users=None, scheme="mqtt", acl=None, options=""):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = self.open_port = free_port()
        while self.open_port == self.port:
            self.open_port = free_port()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.listener, self.users, self.acl, self.options = listener, users, acl, options
        self.process = None
        self._subscribers = []

    def start(self):
        lines = [
            "user root",  # Under root it would switch to a user who cannot read the folder.
            "per_listener_settings true",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            self.options,
            f"listener {self.port} 127.0.0.1",
            "socket_domain ipv4",
            f"allow_anonymous {'false' if self.users else 'true'}",
            self.listener,
        ]
        if self.acl is not None:
            (self.folder / "acl").write_text(f"{self.acl}\n")
            lines.append(f"acl_file {self.folder}/acl")
        if self.users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{u}:{p}\n" for u, p in self.users.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
            lines.append(f"password_file {passwords}")
        lines += [f"listener {self.open_port} 127.0.0.1", "allow_anonymous true"]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "Mosquitto is not installed: apt install mosquitto"
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([program, "-c", config], stdout=log, stderr=log)
        wait_until(self._listening, what=self.log)
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.open_port)) == 0

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.thaw()
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def allow(self, acl):
        """Change the access list under the connected clients."""
        self.acl = acl
        (self.folder / "acl").write_text(f"{acl}\n")
        self.process.send_signal(signal.SIGHUP)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def log(self):
        return (self.folder / "log").read_text()

    def subscribe(self, topic="#"):
        """A subscriber with a lasting session, which misses no QoS 1 message over a restart."""
        self._subscribers.append(Subscriber(self.open_port, topic))
        return self._subscribers[-1]

    def retained(self):
        """The retained messages, as text by topic."""
        return {t: payload.decode(errors="replace") for t, payload in self.retained_bytes().items()}

    def retained_bytes(self):
        with Subscriber(self.open_port, "#", lasting=False) as subscriber:
            subscriber.catch_up()
            return {m.topic: m.payload for m in subscriber.messages if m.retain}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for subscriber in self._subscribers:
            subscriber.close()
        self.stop()


class Subscriber:
    """Topics given to its methods match by their last levels: "scene" finds "edged/hall/scene"."""

    def __init__(self, port, topic="#", *, lasting=True):
        self.messages = []
        self._marker = f"marker/{uuid.uuid4().hex}"
        self._subscribed, self._marked = threading.Event(), threading.Event()
        client_id = f"edged_watcher_{uuid.uuid4().hex}"
        self.client = client = Client(CallbackAPIVersion.VERSION2, client_id, not lasting)
        client.on_connect = lambda *_: self.client.subscribe([(topic, 1), (self._marker, 1)])
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_message = self._on_message
        client.reconnect_delay_set(0.1, 0.2)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert self._subscribed.wait(60)

    def _on_message(self, _client, _data, message):
        if message.topic == self._marker:
            self._marked.set()
        elif not message.topic.startswith("marker/"):
            self.messages.append(message)

    def catch_up(self):
        """Return when all that the broker had for this subscriber has arrived."""
        self._marked.clear()
        self.publish(self._marker, "")
        assert self._marked.wait(60)

    def publish(self, topic, payload, *, retain=False):
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        wait_until(self.client.is_connected)
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    def texts(self, topic):
        found = [m for m in list(self.messages) if f"/{m.topic}".endswith(f"/{topic}")]
        return [message.payload.decode() for message in found]

    def json(self, topic):
        return [json.loads(text) for text in self.texts(topic) if text]

    def events(self, topic="event"):
        """Events in order of first arrival, without the repeats that QoS 1 allows."""
        first = {}
        for event in self.json(topic):
            assert first.setdefault((event["epoch"], event["seq"]), event) == event, "a reused seq"
        return list(first.values())

    def wait_for(self, topic, wanted=None, timeout=60):
        """The first payload, past or to come, that equals the text `wanted`, or whose JSON
        satisfies the function `wanted`. With neither, the first payload as text."""

        def matches():
            if callable(wanted):
                return [content for content in self.json(topic) if wanted(content)]
            return [text for text in self.texts(topic) if wanted in (None, text)]

        return wait_until(matches, timeout, lambda: f"{topic}: {self.texts(topic)[-5:]}")[0]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
        # Without these cycles, its sockets close now and not at some later collection.
        self.client.on_connect = self.client.on_subscribe = self.client.on_message = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@pytest.fixture
def make_broker(tmp_path_factory):
    """Makes a `Broker` that is not started yet, and stops it after the test."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Broker(tmp_path_factory.mktemp("broker"), **options)
        )


@pytest.fixture
def broker(make_broker):
    return make_broker().start()


@pytest.fixture
def subscriber(broker):
    return broker.subscribe()
