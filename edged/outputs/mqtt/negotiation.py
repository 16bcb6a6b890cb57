"""Finding the protocol, the limits and the will that a broker takes."""

from contextlib import suppress
from functools import partial

from edged.outputs.mqtt.connection import (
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
    limits = _greet(settings, client_id)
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


def _greet(settings: MqttSettings, client_id: str) -> Limits:
    """Learn the limits from a login with no will, since the will has to be within them."""

    def try_mqtt_5() -> Limits:
        try:
            with Connection(settings, client_id, None) as greeting:
                return greeting.limits
        except LoginRefusedError as error:
            if error.reason != _OLD_BROKER:
                raise
            return Limits(mqtt_5=False)

    try:
        return try_mqtt_5()
    except (HungUpError, NoAnswerError):
        # Some brokers without MQTT 5 hang up or say nothing, but so does one that is starting.
        # Only a broker that takes 3.1.1 and still fails at 5 is taken for an old one.
        Connection(settings, client_id, Limits(mqtt_5=False)).close()
    try:
        return try_mqtt_5()
    except (HungUpError, NoAnswerError):
        return Limits(mqtt_5=False)
