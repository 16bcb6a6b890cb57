"""Logins and transports, each on Mosquitto."""

import subprocess

import pytest

from edged.errors import UsageError
from edged.outputs.mqtt.connection import BrokerError
from edged.outputs.mqtt.negotiation import connect
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import wait_until

SECRET = "hunter2 /é@"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """A private CA, the certificates that it signed for a server and a client, and a stranger."""
    folder = tmp_path_factory.mktemp("pki")

    def make(name, options=""):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    make("ca")
    make("stranger")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    make("server", f"{signed} -addext subjectAltName=IP:127.0.0.1")
    make("client", signed)
    return folder


def check_login(settings):
    with connect(settings, "test") as connection:
        assert connection.limits.mqtt_5
    return str(settings.address())


def tls(pki, server="server"):
    return f"cafile {pki}/ca.pem\ncertfile {pki}/{server}.pem\nkeyfile {pki}/{server}.key\n"


def assert_works_both_ways(broker, make_device, url=None, **settings):
    subscriber, commands = broker.subscribe(), []
    device = make_device(
        url or broker.url, lambda *call: commands.append(call), remote_control=True, **settings
    )
    device.change("rain")
    assert device.flush()
    subscriber.wait_for("event", lambda event: event["scene"] == "rain")
    subscriber.publish("edged/hall/command/undo", {"padding": "x" * 3000})
    wait_until(lambda: commands)
    return subscriber


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws", "wss"])
def test_each_transport_with_a_password(scheme, pki, make_broker, make_device, tmp_path, caplog):
    caplog.set_level("DEBUG")
    secure = scheme.endswith("ts") or scheme == "wss"
    listener = ("protocol websockets\n" if "w" in scheme else "") + (tls(pki) if secure else "")
    broker = make_broker(listener=listener, users={"hall": SECRET}, scheme=scheme).start()
    (tmp_path / "password").write_text(f"{SECRET}\n")
    settings = {"username": "hall", "password_file": str(tmp_path / "password")}
    settings |= {"ca_file": f"{pki}/ca.pem"} if secure else {}
    subscriber = assert_works_both_ways(broker, make_device, **settings)
    assert "hunter2" not in caplog.text + str([m.payload for m in subscriber.messages])


def test_a_client_certificate(pki, make_broker, make_device):
    broker = make_broker(listener=tls(pki) + "require_certificate true", scheme="mqtts").start()
    trust = {"ca_file": f"{pki}/ca.pem"}
    with pytest.raises(BrokerError, match="client certificate"):
        check_login(MqttSettings(url=broker.url, **trust))
    identity = {"cert_file": f"{pki}/client.pem", "key_file": f"{pki}/client.key"}
    assert_works_both_ways(broker, make_device, **trust, **identity)


@pytest.mark.parametrize(
    ("server", "trusted"),
    [("server", None), ("server", "stranger"), ("client", "ca")],
    ids=["by default", "another CA", "another host's name"],
)
def test_tls_verifies(pki, make_broker, server, trusted):
    broker = make_broker(listener=tls(pki, server), scheme="mqtts").start()
    with pytest.raises(BrokerError, match="certificate is not trusted"):
        check_login(MqttSettings(url=broker.url, ca_file=trusted and f"{pki}/{trusted}.pem"))


def test_a_scheme_that_does_not_fit_the_port_is_explained(pki, make_broker):
    plain, secure = make_broker().start(), make_broker(listener=tls(pki)).start()
    for url, hint in [
        (f"mqtts://127.0.0.1:{plain.port}", "TLS"),
        (f"ws://127.0.0.1:{plain.port}", "WebSocket"),
        (f"mqtt://127.0.0.1:{secure.port}", "TLS"),
    ]:
        with pytest.raises(BrokerError, match=hint):
            check_login(MqttSettings(url=url))


def test_ways_to_give_a_password(make_broker, tmp_path):
    broker = make_broker(users={"hall": SECRET}).start()
    url = broker.url.replace("//", "//hall:hunter2%20%2F%C3%A9%40@")
    assert check_login(MqttSettings(url=url)) == broker.url
    assert check_login(MqttSettings(url=broker.url, username="hall", password=SECRET))
    file = tmp_path / "password"
    for text in (SECRET, f"\ufeff{SECRET}\r\n", f"{SECRET}\n\n"):
        file.write_text(text, encoding="utf-8")
        assert check_login(MqttSettings(url=broker.url, username="hall", password_file=str(file)))
    with pytest.raises(BrokerError, match="refused the login") as refusal:
        check_login(MqttSettings(url=broker.url.replace("//", "//hall:hunter2@")))
    assert "hunter2" not in str(refusal.value)


def test_files_that_cannot_be_used_are_named_at_the_start(pki, make_broker, make_device):
    url = make_broker(scheme="mqtts").url
    for key, settings in [
        ("password_file", {"username": "u", "password_file": f"{pki}/absent"}),
        ("password_file", {"username": "u", "password_file": f"{pki}/ca.key"}),
        ("username", {"password": "hunter2"}),
        ("ca_file", {"ca_file": f"{pki}/ca.key"}),
        ("cert_file", {"cert_file": f"{pki}/client.pem", "key_file": f"{pki}/ca.key"}),
    ]:
        with pytest.raises(UsageError, match=f"^mqtt.{key}: "):
            make_device(url, **settings)
