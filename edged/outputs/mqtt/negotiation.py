"""Finding the protocol, the limits and the will that a broker takes."""

from contextlib import suppress
from functools import partial

from edged.outputs.mqtt.connection import (
    BrokerError,
    Connection,
    HungUpError,
    Limits,
    LoginRefusedError,
    Message,
    NoAnswerError,
)
from edged.outputs.mqtt.settings import MqttSettings

_OLD_BROKER = "Unsupported protocol version"


def connect(settings: MqttSettings, client_id: str, will: Message | None = None) -> Connection:
    """Log in with the newest protocol that the broker has, and within its limits.

    If only the will stands in the way, the connection has none, and `will_refused` says why.
    """
    limits = _greet(settings, client_id, is_device=will is not None)
    log_in = partial(Connection, settings, client_id, limits)
    if will is None:
        return log_in()
    try:
        return log_in(will)
    except LoginRefusedError as error:
        reason = error.reason
    except HungUpError:
        # A restart looks the same as a refusal. If the broker is up, the will gets a second chance.
        log_in().close()
        with suppress(HungUpError):
            return log_in(will)
        reason = "it hangs up"
    connection = log_in()
    connection.will_refused = reason
    return connection


def _greet(settings: MqttSettings, client_id: str, *, is_device: bool) -> Limits:
    """Learn the limits from a login with no will, since the will has to be within them."""
    anonymous = not (settings.username or settings.address().username or settings.cert_file)
    without_mqtt_5 = Limits(mqtt_5=False, several_connections=anonymous)

    def try_mqtt_5() -> Limits:
        try:
            with Connection(settings, client_id, None) as greeting:
                several = is_device and (anonymous or _bears_another(greeting))
                return greeting.limits._replace(several_connections=several)
        except LoginRefusedError as error:
            if error.reason != _OLD_BROKER:
                raise
            return without_mqtt_5

    try:
        return try_mqtt_5()
    except (HungUpError, NoAnswerError):
        # Some brokers without MQTT 5 hang up or say nothing, but so does one that is starting.
        # Only a broker that takes 3.1.1 and still fails at 5 is taken for an old one.
        Connection(settings, client_id, without_mqtt_5).close()
    try:
        return try_mqtt_5()
    except (HungUpError, NoAnswerError):
        return without_mqtt_5


def _bears_another(connection: Connection) -> bool:
    """A broker that takes the user name for the client id ends one connection for the next."""
    try:
        with connection.another(None):
            connection.sync()
    except BrokerError:
        return False
    return True
