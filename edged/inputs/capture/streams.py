"""In the child: open a camera or another network stream."""

import re
import socket
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import av

from edged.errors import EdgedError
from edged.inputs.decoding import FORMATS, LIVE_OPTIONS

_AUDIO_ONLY_SECONDS = 3.5
_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_ASK_SECONDS = 3
_SHA_256 = re.compile(rb'(?i)^www-authenticate: *digest.*algorithm="?sha-(256|512)')
_DIGEST = re.compile(rb"(?i)^www-authenticate: *digest")


class Stream(NamedTuple):
    """`segment_seconds` is 0 unless the audio arrives in segments, as with HLS."""

    container: av.container.InputContainer
    segment_seconds: int = 0


def open_stream(address: str) -> Stream:
    try:
        return Stream(_open_rtsp(address)) if address.startswith("rtsp") else _open_http(address)
    except av.HTTPUnauthorizedError:
        if _wants_sha_256(address):
            raise EdgedError(
                "it asks for a Digest SHA-256 login, which FFmpeg cannot give. In the camera's "
                "security settings, set the digest algorithm to MD5"
            ) from None
        raise


def _open(
    address: str, options: dict[str, str], open_seconds: float | None = None
) -> av.container.InputContainer:
    network = {
        "format_whitelist": f"{FORMATS},rtsp",
        "protocol_whitelist": "http,https,httpproxy,rtp,tcp,udp,tls",
        "rtsp_flags": "prefer_tcp",
        "tls_verify": "1",
    }
    if not address.startswith("rtsp:"):
        import ssl  # costs the child a tenth of its memory

        if authorities := ssl.get_default_verify_paths().cafile:
            network["ca_file"] = authorities
    return av.open(
        address,
        container_options=LIVE_OPTIONS | network | options,
        metadata_errors="replace",
        timeout=(open_seconds, None) if open_seconds else None,
    )


def _open_rtsp(address: str) -> av.container.InputContainer:
    """Video costs bandwidth, but some cameras refuse, or send nothing, unless it is set up too."""
    deadline = time.monotonic() + _AUDIO_ONLY_SECONDS
    try:
        container = _open(address, {"allowed_media_types": "audio"}, _AUDIO_ONLY_SECONDS)
    except (av.HTTPUnauthorizedError, ConnectionRefusedError):
        raise
    except av.FFmpegError:
        return _open(address, {})
    if time.monotonic() < deadline:  # else it gave up waiting for the first packets
        return container
    container.close()
    return _open(address, {})


def _open_http(address: str) -> Stream:
    with suppress(av.ArgumentError):  # FFmpeg's refusal of a format that is not on the list
        return Stream(_open(address, {}))
    from edged.inputs.capture.hls import Fetcher

    fetcher = Fetcher(address)
    options = LIVE_OPTIONS | {"format_whitelist": f"{FORMATS},hls", "protocol_whitelist": "none"}
    container = av.open(
        fetcher.address,
        format="hls",
        container_options=options | {"http_persistent": "0", "http_multiple": "0"},
        metadata_errors="replace",
        io_open=fetcher.open,
    )
    return Stream(container, max(fetcher.segment_seconds, 1))


def _wants_sha_256(address: str) -> bool:
    """Ask again, with no login, to see the challenge. FFmpeg answers the last Digest one."""
    import ssl

    url = urlsplit(address)
    host = url.netloc.rpartition("@")[2]
    if url.scheme.startswith("rtsp"):
        request = f"DESCRIBE {url._replace(netloc=host).geturl()} RTSP/1.0\r\nCSeq: 1"
    else:
        target = url._replace(scheme="", netloc="").geturl() or "/"
        request = f"GET {target} HTTP/1.0\r\nHost: {host}"
    try:
        link = socket.create_connection(
            (url.hostname, url.port or _PORTS[url.scheme]), _ASK_SECONDS
        )
        if url.scheme.endswith("s"):
            link = ssl.create_default_context().wrap_socket(link, server_hostname=url.hostname)
        with link, link.makefile("rb") as reply:
            link.sendall(f"{request}\r\n\r\n".encode())
            digests = list(filter(_DIGEST.match, iter(lambda: reply.readline(4096).strip(), b"")))
    except OSError:
        return False
    return bool(digests and _SHA_256.match(digests[-1]))
