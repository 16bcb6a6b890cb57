"""Fetch the authors' checkpoint, convert it and put it in place. Only the command does this."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from tqdm import tqdm

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.backbone import checkpoint, installed
from edged.model.backbone.convert import to_onnx

URL = "https://github.com/fschmid56/EfficientAT/releases/download/v0.0.1/mn04_as_mAP_432.pt"
SIZE = 4_066_513
SHA256 = "899a8c6217063f6941793102a2780b3dd788ab11fce468d9cf5f0577c453321c"

TIMEOUT_SECONDS = 10
_CHUNK_BYTES = 64 << 10
_BY_HAND = "Or fetch that file on another machine, and run `edged backbone install --from FILE`."


def download(url: str, size: int, sha256: str) -> bytes:
    """The file at `url`, which must have this size and hash."""
    content = bytearray()
    try:
        with (
            urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
            tqdm(desc="Downloading", total=size, unit="B", unit_scale=True, disable=None) as bar,
        ):
            while len(content) <= size and (chunk := response.read1(_CHUNK_BYTES)):
                content += chunk
                bar.update(len(chunk))
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise EdgedError(
            f"could not download {url}: {getattr(cause, 'strerror', None) or cause}. "
            f"Check the network and try again. {_BY_HAND}"
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        fault = (
            f"gave only {len(content):,} of {size:,} bytes"
            if len(content) < size
            else "gave another file than the authors released (its SHA-256 differs)"
        )
        raise EdgedError(f"{url} {fault}, so nothing was installed. Try again. {_BY_HAND}")
    return bytes(content)


def _read(source: Path) -> bytes:
    with source.open("rb") as file:
        content = file.read(checkpoint.MAX_BYTES + 1)
    if len(content) > checkpoint.MAX_BYTES:
        raise EdgedError(f"{source}: it is over {checkpoint.MAX_BYTES >> 20} MB; mn04_as has 4 MB.")
    return content


def install(target: Path, source: Path | None = None) -> None:
    """Convert `source`, or else the download. A failure leaves `target` as it was."""
    content = _read(source) if source else download(URL, SIZE, SHA256)
    try:
        graph = to_onnx(checkpoint.read_weights(content))
    except EdgedError as error:
        raise EdgedError(f"{source or URL}: {error}") from error
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, installed.seal(graph))
