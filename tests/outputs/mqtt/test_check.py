import pytest

from edged.base.messages import BrokerHealth
from edged.outputs.mqtt import check
from edged.outputs.mqtt.check import check_broker
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import refusing_subscriptions
from tests.rigs.old_broker import without_mqtt_5
from tests.rigs.publisher import health, settle

DOCUMENTED = """
topic readwrite edged/hall/#
topic write homeassistant/device/edged_hall/#
topic read homeassistant/status
"""


def failures(url, running=None, fleet_topics=(), **settings):
    checks = check_broker(MqttSettings(url=url, **settings), "hall", running, fleet_topics)
    assert checks
    return "\n".join(text for ok, text in checks if not ok)


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"acl": DOCUMENTED},
        {"acl": "pattern readwrite edged/hall/#\npattern readwrite homeassistant/device/%c/#"},
        {"options": "clientid_prefixes edged_"},
        {"options": "max_packet_size 1024\nmax_inflight_messages 1"},
        {"options": "retain_available false"},
        {"listener": "max_qos 0"},
        {"listener": "max_qos 1"},
    ],
    ids=str,
)
def test_a_usable_broker_passes_and_subscribers_hear_nothing_of_the_device(make_broker, kind):
    broker = make_broker(**kind).start()
    subscriber = broker.subscribe()
    assert failures(broker.url, remote_control=True) == ""
    subscriber.catch_up()
    assert {message.topic for message in subscriber.messages} <= {"edged/hall/check"}
    assert broker.retained() == {}


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ({"acl": "topic read #"}, "messages to edged/hall/event, edged/hall/scene"),
        ({"acl": DOCUMENTED + "topic deny edged/hall/event"}, "to edged/hall/event (Not auth"),
        ({"acl": "topic readwrite edged/#"}, "homeassistant/device/edged_hall/config (Not auth"),
        ({"acl": "topic read #", "listener": "max_qos 1"}, "edged/hall/# (Not authorized)"),
        ({"acl": "topic read #", "options": "max_queued_messages 0"}, "more (Not authorized)"),
        ({"options": "max_packet_size 300"}, "packets of up to 300 bytes"),
        ({"options": "message_size_limit 300"}, "Packet too large"),
        ({"options": "clientid_prefixes site-"}, 'client id "edged_hall" (mqtt.client_id)'),
    ],
    ids=str,
)
def test_a_broker_that_the_daemon_cannot_use_fails_with_the_cause(make_broker, kind, cause):
    assert cause in failures(make_broker(**kind).start().url)


def test_a_client_id_with_the_brokers_prefix_passes(make_broker):
    broker = make_broker(options="clientid_prefixes site-").start()
    assert failures(broker.url, client_id="site-hall") == ""


def test_a_refused_subscription_fails(make_broker, tmp_path):
    broker = make_broker(listener=refusing_subscriptions(tmp_path)).start()
    assert "subscription to edged/hall/command/+" in failures(broker.url, remote_control=True)
    assert failures(broker.url, home_assistant=False) == ""


def test_so_does_one_that_brings_nothing(make_broker, monkeypatch):
    monkeypatch.setattr(check, "ECHO_SECONDS", 0.1)
    broker = make_broker(acl="topic write #").start()
    assert "passes on nothing" in failures(broker.url, remote_control=True)
    assert failures(broker.url) == ""


def test_a_fleet_needs_retained_messages(make_broker):
    broker = make_broker(options="retain_available false").start()
    assert "fleet" in failures(broker.url, fleet_topics=["edged/_fleet/default/release"])


def test_an_old_broker_is_not_given_more_credit_than_it_has_shown(make_broker):
    with without_mqtt_5(make_broker().start()) as url:
        ((ok, text),) = check_broker(MqttSettings(url=url), "hall")
    assert ok
    assert "cannot say" in text
    with without_mqtt_5(make_broker(options="max_packet_size 1024").start()) as url:
        assert "hangs up" in failures(url)


def test_a_broker_that_does_not_hold_messages_back_gets_none_on_real_topics(
    broker, subscriber, monkeypatch
):
    monkeypatch.setattr(check._Trial, "_holds_back", lambda *_: False)
    sent, send = [], check.Connection.send
    monkeypatch.setattr(check.Connection, "send", lambda c, m: sent.append(m) or send(c, m))
    assert failures(broker.url) == ""
    assert {message.topic for message in sent} == {"edged/hall/check"}


@pytest.mark.parametrize("acl", ["topic readwrite #", "topic readwrite edged/#"])
def test_a_daemon_that_is_not_known_keeps_its_connection(make_broker, make_device, acl):
    broker = make_broker(acl=acl).start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    subscriber.wait_for("status", "online")
    failures(broker.url)
    device.change("rain")
    settle(device, subscriber)
    assert subscriber.texts("status") == ["online"]


def test_a_running_daemon_is_asked_instead_of_the_broker(make_broker, make_device):
    broker = make_broker(listener="use_username_as_clientid true", users={"hall": "pw"}).start()
    login = {"username": "hall", "password": "pw"}
    assert make_device(broker.url, **login).flush()
    log = broker.log()
    connected, away = BrokerHealth(broker.url, True), BrokerHealth(broker.url, False)
    assert failures(broker.url, health(broker=connected, problems=("clipping",)), **login) == ""
    refused = health(broker=connected, problems=("the broker refuses messages to x",))
    assert "refuses messages to x" in failures(broker.url, refused, **login)
    assert "not connected" in failures(broker.url, health(broker=away), **login)
    assert broker.log() == log
