"""Faults of the broker. Each leaves every event delivered in order, and the scene current."""

import os
import signal
import threading

import pytest

from edged.outputs.mqtt import connection, link
from tests.rigs.broker import wait_until
from tests.rigs.publisher import health, iso


class Story:
    """Numbered scenes, so that a step back in time shows."""

    def __init__(self, broker, device, subscriber):
        self.broker, self.device, self.subscriber = broker, device, subscriber
        self.told = 0

    def tell(self, changes):
        for _ in range(changes):
            self.told += 1
            self.device.change(str(self.told))

    def wait_for_reason(self, words):
        wait_until(lambda: words in self.device.problems())

    def assert_complete(self):
        assert self.device.flush()
        self.subscriber.catch_up()
        arrived = [(event["seq"], event["time"]) for event in self.subscriber.events()]
        assert arrived == [(seq, iso(seq)) for seq in range(1, self.told + 1)]
        live = [m for m in self.subscriber.messages if m.topic.endswith("scene") and not m.dup]
        scenes = [int(message.payload) for message in live if not message.retain]
        assert scenes == sorted(scenes)
        retained = self.broker.retained()
        assert retained["edged/hall/scene"] == str(self.told)
        assert retained["edged/hall/status"] == "online"


@pytest.fixture
def story(broker, subscriber, make_device):
    story = Story(broker, make_device(broker.url), subscriber)
    story.tell(3)
    story.assert_complete()
    return story


def test_absent_at_boot(broker, subscriber, make_device):
    broker.stop()
    story = Story(broker, make_device(broker.url), subscriber)
    story.tell(30)
    story.wait_for_reason("cannot reach")
    assert not story.device.flush(0.2)
    assert story.device.delivery().backlog == 30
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
    story.device.knows("3")
    story.device.take(health())
    assert story.device.flush()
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
        assert not story.device.flush(1)
    story.broker.thaw()
    story.tell(3)
    story.assert_complete()


def test_a_frozen_broker_is_noticed_while_idle(broker, make_device, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_SECONDS", 1)
    device = make_device(broker.url)
    assert device.flush()
    wait_until(lambda: device.delivery().connected)
    broker.freeze()
    wait_until(lambda: not device.delivery().connected)


def test_flapping_leaks_nothing(story):
    def used():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    before = used()
    for _ in range(8):
        story.tell(15)
        story.broker.restart()
        wait_until(lambda: story.device.delivery().connected)
    story.assert_complete()
    wait_until(lambda: all(now <= then for now, then in zip(used(), before, strict=True)))


def test_refusing_the_login_until_the_password_is_put_right(
    make_broker, make_device, tmp_path, caplog
):
    broker = make_broker(users={"hall": "right"}).start()
    password = tmp_path / "password"
    password.write_text("hunter2")
    subscriber = broker.subscribe()
    device = make_device(broker.url, username="hall", password_file=str(password))
    story = Story(broker, device, subscriber)
    story.tell(10)
    story.wait_for_reason("refused the login")
    wait_until(lambda: broker.log().count("not authorised") >= 4)
    assert caplog.text.count("refused the login") == 1
    assert "hunter2" not in caplog.text + str(device.delivery())
    password.write_text("right")
    story.assert_complete()


def test_the_backoff_grows_is_capped_and_is_jittered():
    for failures, longest in [(0, 1), (1, 2), (3, 8), (5, 20), (10**6, 20)]:
        delays = {link.retry_delay(failures) for _ in range(200)}
        assert longest / 2 <= min(delays) < 0.6 * longest < 0.9 * longest < max(delays) <= longest


def test_failures_in_a_row_lengthen_the_wait(make_broker, make_device, monkeypatch):
    asked = []
    monkeypatch.setattr(link, "retry_delay", lambda failures: asked.append(failures) or 0.01)
    make_device(make_broker().url)
    wait_until(lambda: len(asked) >= 4)
    assert asked[:4] == [0, 1, 2, 3]


def test_a_long_backlog_from_an_earlier_run_leaves_the_scene_alone(broker, subscriber, make_device):
    broker.stop()
    earlier = make_device(broker.url)
    for _ in range(500):
        earlier.change("old")
    earlier.close()
    broker.start()
    device = make_device(broker.url)
    device.change("now")
    assert device.flush()
    subscriber.catch_up()
    assert [event["seq"] for event in subscriber.json("event")] == list(range(1, 502))
    assert set(subscriber.texts("scene")) == {"now"}
