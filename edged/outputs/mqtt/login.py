"""The password and certificates of a login. They are read afresh for each connection."""

import ssl
from pathlib import Path
from typing import NamedTuple

from paho.mqtt.client import WebsocketConnectionError

from edged.errors import UsageError
from edged.outputs.mqtt.settings import MqttSettings

MAX_PASSWORD_BYTES = 65535


class Login(NamedTuple):
    username: str | None
    password: str | bytes | None
    tls: ssl.SSLContext | None


def read_login(settings: MqttSettings) -> Login:
    """Raises `UsageError` if a file cannot be used."""
    address = settings.address()
    username = address.username or settings.username
    password = address.password or settings.password or _read_password(settings.password_file)
    if password and not username:
        raise UsageError("mqtt.username: a password needs a user name. Set one.")
    return Login(username, password or None, _tls_context(settings) if address.tls else None)


def check_files(settings: MqttSettings) -> None:
    """Raise `UsageError` if the password or a certificate cannot be read."""
    read_login(settings)


def _read_password(path: str | None) -> bytes:
    if not path:
        return b""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_PASSWORD_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"mqtt.password_file: cannot read {path}: {error.strerror}. "
            "Check the path, and that the daemon's user may read it."
        ) from error
    password = content.removeprefix(b"\xef\xbb\xbf").strip(b"\r\n")
    if len(content) > MAX_PASSWORD_BYTES or b"\n" in password or b"\0" in password:
        raise UsageError(
            f"mqtt.password_file: {path} must hold only the password, as one line of UTF-8."
        )
    return password


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    files = f"mqtt.ca_file: cannot load {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        # Python 3.13's strict mode refuses the usual home-made CA, which names no key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            key = settings.key_file or settings.cert_file
            files = f"mqtt.cert_file: cannot load {settings.cert_file} with the key in {key}"
            context.load_cert_chain(settings.cert_file, key, password="")
    except OSError as error:
        raise UsageError(
            f"{files}: {error.strerror}. Give readable PEM files, without a passphrase."
        ) from error
    return context


def explain(error: OSError) -> str:
    """Why a broker could not be reached, and what to check."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). Set mqtt.ca_file for a "
            "private CA, use the host name that is in the certificate, and check the clock."
        )
    if isinstance(error, ssl.SSLError):
        return (
            f"TLS failed ({error.reason or 'no handshake'}). Check that this is its TLS port, "
            "and whether it wants a client certificate (mqtt.cert_file)."
        )
    if isinstance(error, ConnectionResetError):
        return "it hung up. Check whether this port speaks TLS, WebSocket or plain MQTT."
    if isinstance(error, WebsocketConnectionError):
        return "it refused the WebSocket. Check the port and the path in mqtt.url."
    return (
        f"{error.strerror or error}. Check that it is running, and the host and port in mqtt.url."
    )
