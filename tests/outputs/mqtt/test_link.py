"""Faults of the broker. Each leaves every event delivered in order, and the scene current."""

import os
import signal
import threading

import pytest

from edged.outputs.mqtt import connection, link
from edged.outputs.mqtt.outbox import Outbox
from edged.outputs.mqtt.publisher import OUTBOX_FILE
from tests.rigs.broker import wait_until


class Story:
    """Numbered scenes, so that a step back in time shows."""

    def __init__(self, broker, publisher, subscriber):
        self.broker, self.publisher, self.subscriber = broker, publisher, subscriber
        self.told = 0

    def tell(self, changes):
        for _ in range(changes):
            self.told += 1
            self.publisher.record_change(f"time {self.told}", str(self.told), None, None)

    def wait_for_reason(self, words):
        wait_until(lambda: words in (self.publisher.delivery().reason or ""))

    def assert_complete(self):
        assert self.publisher.flush(60)
        self.subscriber.catch_up()
        arrived = [(event["seq"], event["time"]) for event in self.subscriber.events()]
        assert arrived == [(seq, f"time {seq}") for seq in range(1, self.told + 1)]
        live = [m for m in self.subscriber.messages if m.topic.endswith("scene") and not m.dup]
        scenes = [int(message.payload) for message in live if not message.retain]
        assert scenes == sorted(scenes)
        retained = self.broker.retained()
        assert retained["edged/hall/scene"] == str(self.told)
        assert retained["edged/hall/status"] == "online"


@pytest.fixture
def story(broker, subscriber, make_publisher):
    story = Story(broker, make_publisher(broker.url), subscriber)
    story.tell(3)
    story.assert_complete()
    return story


def test_absent_at_boot(broker, subscriber, make_publisher):
    broker.stop()
    story = Story(broker, make_publisher(broker.url), subscriber)
    story.tell(30)
    story.wait_for_reason("cannot reach")
    assert not story.publisher.flush(0.2)
    assert story.publisher.delivery().backlog == 30
    broker.start()
    story.assert_complete()
    assert set(subscriber.texts("scene")) == {"30"}


def test_restarted(story):
    story.broker.stop()
    story.tell(30)
    story.broker.start()
    story.tell(30)
    story.assert_complete()


def test_a_broker_that_forgot_everything_gets_the_retained_values_again(story):
    story.publisher.set_labels(["3"])
    story.publisher.publish_health({})
    assert story.publisher.flush(60)
    before = story.broker.retained()
    story.broker.stop(signal.SIGKILL)
    story.broker.start()
    wait_until(lambda: story.broker.retained() == before)


def test_frozen(story, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(connection, "ANSWER_SECONDS", 0.3)
        story.broker.freeze()
        story.tell(30)
        story.wait_for_reason("no answer")
        assert not story.publisher.flush(1)
    story.broker.thaw()
    story.tell(3)
    story.assert_complete()


def test_a_frozen_broker_is_noticed_while_idle(broker, make_publisher, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_SECONDS", 1)
    publisher = make_publisher(broker.url)
    assert publisher.flush(60)
    wait_until(lambda: publisher.delivery().connected)
    broker.freeze()
    wait_until(lambda: not publisher.delivery().connected)


def test_flapping_leaks_nothing(story):
    def used():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    before = used()
    for _ in range(8):
        story.tell(15)
        story.broker.restart()
        wait_until(lambda: story.publisher.delivery().connected)
    story.assert_complete()
    wait_until(lambda: all(now <= then for now, then in zip(used(), before, strict=True)))


def test_refusing_the_login_until_the_password_is_put_right(
    make_broker, make_publisher, tmp_path, caplog
):
    broker = make_broker(users={"hall": "right"}).start()
    password = tmp_path / "password"
    password.write_text("hunter2")
    subscriber = broker.subscribe()
    publisher = make_publisher(broker.url, username="hall", password_file=str(password))
    story = Story(broker, publisher, subscriber)
    story.tell(10)
    story.wait_for_reason("refused the login")
    wait_until(lambda: broker.log().count("not authorised") >= 4)
    assert caplog.text.count("refused the login") == 1
    assert "hunter2" not in caplog.text + str(publisher.delivery())
    password.write_text("right")
    story.assert_complete()


def test_the_backoff_grows_is_capped_and_is_jittered():
    for failures, longest in [(0, 1), (1, 2), (3, 8), (5, 20), (10**6, 20)]:
        delays = {link.retry_delay(failures) for _ in range(200)}
        assert longest / 2 <= min(delays) < 0.6 * longest < 0.9 * longest < max(delays) <= longest


def test_failures_in_a_row_lengthen_the_wait(make_broker, make_publisher, monkeypatch):
    asked = []
    monkeypatch.setattr(link, "retry_delay", lambda failures: asked.append(failures) or 0.01)
    make_publisher(make_broker().url)
    wait_until(lambda: len(asked) >= 4)
    assert asked[:4] == [0, 1, 2, 3]


def test_a_long_backlog_from_an_earlier_run_leaves_the_scene_alone(
    broker, subscriber, make_publisher, tmp_path
):
    earlier = Outbox(tmp_path / OUTBOX_FILE, limit=300)
    for hour in range(30 * 24):
        earlier.append(f"hour {hour}", "old", None, None)
    publisher = make_publisher(broker.url)
    publisher.record_change("hour 720", "now", None, None)
    assert publisher.flush(60)
    subscriber.catch_up()
    assert [e["time"] for e in subscriber.json("event")] == [f"hour {h}" for h in range(420, 721)]
    assert subscriber.texts("scene") == ["now"]
    assert publisher.delivery().dropped_events == 420
