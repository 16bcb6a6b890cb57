"""In the child: fetch the parts of an HLS stream for FFmpeg.

FFmpeg passes no TLS options on to the requests that a playlist leads to, so it would accept any
certificate for them.
"""

import http.client
import io
import re
import ssl
import urllib.error
import urllib.request
from types import SimpleNamespace
from urllib.parse import unquote, urljoin, urlsplit

from edged.errors import EdgedError

_TIMEOUT_SECONDS = 20
_MAX_BYTES = 64 << 20
_ENCRYPTED = re.compile(r"^crypto[+:]")
_LINKS = re.compile(r'^[^#\s].*$|(?<=URI=")[^"]*', re.MULTILINE)
_TARGET_DURATION = re.compile(r"^#EXT-X-TARGETDURATION:(\d{1,3})\b", re.MULTILINE)


class Fetcher:
    """`open` is an `io_open` for `av.open`. The login in `address` goes to its own host alone."""

    def __init__(self, address: str) -> None:
        url = urlsplit(address)
        host = url.netloc.rpartition("@")[2]
        self.address = url._replace(netloc=host).geturl()
        self.segment_seconds = 0
        self.failure: str | None = None
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if url.username is not None:
            login = unquote(url.username), unquote(url.password or "")
            passwords.add_password(None, f"{url.scheme}://{host}/", *login)
        self._opener = urllib.request.OpenerDirector()  # without the handlers of file: and ftp:
        for handler in (
            urllib.request.ProxyHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=ssl.create_default_context()),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPBasicAuthHandler(passwords),
            urllib.request.HTTPDigestAuthHandler(passwords),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def open(self, url: str, _flags: int, options: dict[str, str]) -> object:
        """After one failure all fail, or FFmpeg would skip segments for ever without a word."""
        if self.failure is None:
            try:
                return SimpleNamespace(read=io.BytesIO(self._content(url, options)).read)
            except (OSError, ValueError, http.client.HTTPException) as error:
                self.failure = _reason(error)
        raise EdgedError(self.failure)

    def _content(self, url: str, options: dict[str, str]) -> bytes:
        headers = {"User-Agent": "edged"}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}"
        request = urllib.request.Request(_ENCRYPTED.sub("", url), headers=headers)
        with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as reply:
            content: bytes = reply.read(_MAX_BYTES)
            if reply.read(1):
                raise OSError(0, f"it is larger than {_MAX_BYTES >> 20} MB")
        if _ENCRYPTED.match(url):
            return _decrypted(content, bytes.fromhex(options["key"]), bytes.fromhex(options["iv"]))
        return self._playlist(content, reply.url) if content.startswith(b"#EXTM3U") else content

    def _playlist(self, content: bytes, url: str) -> bytes:
        """With whole addresses, since FFmpeg does not learn of redirects."""
        text = content.decode(errors="replace")
        if target := _TARGET_DURATION.search(text):
            self.segment_seconds = int(target[1])
        return _LINKS.sub(lambda link: urljoin(url, link[0].strip()), text).encode()


def _decrypted(content: bytes, key: bytes, iv: bytes) -> bytes:
    from cryptography.hazmat.primitives import ciphers, padding

    cipher = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(iv)).decryptor()
    unpadder = padding.PKCS7(128).unpadder()
    return unpadder.update(cipher.update(content) + cipher.finalize()) + unpadder.finalize()


def _reason(error: Exception) -> str:
    """In words that never quote an address."""
    if isinstance(error, urllib.error.HTTPError):
        return f"a part of the playlist got HTTP status {error.code}"
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"a part of the playlist has a certificate that is not trusted: {cause.verify_message}"
        )
    why = cause.strerror if isinstance(cause, OSError) else None
    return f"a part of the playlist cannot be fetched ({why or type(error).__name__})"
