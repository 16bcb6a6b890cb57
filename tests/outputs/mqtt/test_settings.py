import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.errors import UsageError
from edged.outputs.mqtt.settings import MqttSettings


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("mqtt://host", "mqtt://host:1883"),
        ("mqtts://host/", "mqtts://host:8883"),
        ("ws://host/mqtt?token=hunter2", "ws://host:80"),
        ("wss://me:hunter2@host", "wss://host:443"),
        (" MQTT://Host:1 ", "mqtt://host:1"),
        ("host:1884", "mqtt://host:1884"),
        ("mqtt://[::1]", "mqtt://[::1]:1883"),
    ],
)
def test_an_address_has_its_schemes_port_and_shows_no_secret(url, shown):
    settings = MqttSettings(url=url, password="hunter2")
    assert str(settings.address()) == shown
    assert "hunter2" not in f"{settings} {settings!r} {settings.address()!r}"


@pytest.mark.parametrize(
    "url",
    [
        "http://me:hunter2@host",
        "mqtt://me:hunter2",
        "mqtt://me:hunter2/x@host",
        "mqtt://hunter2:12/x@host",
        "ws://hunter2:12#x@host",
        "mqtt://me:hunter2@",
        "mqtt://me:hunter2@host:70000",
        "mqtt://me:hunter2@host:0",
        "mqtt://me:hunter2@a..b",
        "mqtt://me:hunter2@[::1",
        "mqtt://host/hunter2",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError, match=r"^url: ") as refusal:
        MqttSettings(url=url)
    assert "hunter2" not in str(refusal.value)


@given(st.text(":/@[]%#?. a1é"))
def test_any_text_is_an_address_or_a_usage_error(text):
    try:
        address = MqttSettings(url=f"mqtt://{text}").address()
    except UsageError:
        return
    assert address.host
    assert 0 < address.port < 65536


@pytest.mark.parametrize("prefix", ["", "a/#", "+", "$SYS", "a//b", "a/", "a\n", "a/" * 500 + "a"])
def test_a_prefix_must_fit_a_topic(prefix):
    with pytest.raises(UsageError, match=r"^prefix: "):
        MqttSettings(prefix=prefix)


def test_certificates_with_a_plain_url_are_refused():
    with pytest.raises(UsageError, match="not encrypted"):
        MqttSettings(url="mqtt://host", ca_file="ca.pem")
