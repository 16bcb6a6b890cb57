"""A fleet's Ed25519 key pair, as PEM files that OpenSSL reads too.

`cryptography` is imported only to sign or verify, since it adds to a daemon's memory.
"""

import base64
import binascii
from pathlib import Path
from typing import TYPE_CHECKING

from edged.base.files import write_atomically
from edged.errors import UsageError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

PRIVATE_FILE, PUBLIC_FILE = "fleet.key", "fleet.pub"
SIGNATURE_BYTES = 64

_KEY_BYTES = 32
_MAX_FILE_BYTES = 4096
_PUBLIC_KEY_HEADER = bytes.fromhex("302a300506032b6570032100")
"""How the DER form of every Ed25519 public key begins (RFC 8410)."""


def generate(folder: Path) -> None:
    """Write a new pair. One that exists is never replaced: its devices would trust no other."""
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    for path in (folder / PRIVATE_FILE, folder / PUBLIC_FILE):
        if path.exists():
            raise UsageError(f"{path}: it exists, and devices may rely on it. Name another folder.")
    key, pem = Ed25519PrivateKey.generate(), forms.Encoding.PEM
    private = key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    public = key.public_key().public_bytes(pem, forms.PublicFormat.SubjectPublicKeyInfo)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / PRIVATE_FILE, private, mode=0o600)
    write_atomically(folder / PUBLIC_FILE, public)


def load_private_key(path: str | Path) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(_read(path, "--key"), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(
            f"--key: {path} is not an Ed25519 private key without a passphrase. "
            f"Name the {PRIVATE_FILE} that `edged fleet keygen` made."
        )
    return key


def load_public_key(path: str | Path) -> bytes:
    """The key's 32 bytes."""
    setting = "fleet.public_key_file"
    content = _read(path, setting)
    if b"PRIVATE KEY" in content:
        raise UsageError(
            f"{setting}: {path} is a private key, which should never be on a device. "
            f"Remove it, and name {PUBLIC_FILE}."
        )
    text = content.partition(b"-----BEGIN PUBLIC KEY-----")[2].partition(b"-----END")[0]
    try:
        der = base64.b64decode(text)
    except binascii.Error:
        der = b""
    if der[:-_KEY_BYTES] != _PUBLIC_KEY_HEADER:
        raise UsageError(
            f"{setting}: {path} is not an Ed25519 public key. "
            f"Name the {PUBLIC_FILE} that `edged fleet keygen` made."
        )
    return der[-_KEY_BYTES:]


def is_signed(public_key: bytes, signature: bytes, content: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, content)
    except InvalidSignature:
        return False
    return True


def _read(path: str | Path, setting: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise UsageError(f"{setting}: cannot read {path}: {error.strerror}.") from error
