"""Servers on loopback: a camera with live audio over RTSP and HTTP, and a site for HLS."""

import base64
import http.server
import itertools
import socketserver
import ssl
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from edged.demo.scenes import generate
from tests.rigs.daemon import RATE, wav_header

PASSWORD = "s3cret-word"
_LOGIN = "Basic " + base64.b64encode(f"cam:{PASSWORD}".encode()).decode()
_PACKET = 960
_VIDEO = 0
"""In place of a track's rate."""


def _description(rates):
    tracks = (
        f"m={'audio' if rate else 'video'} 0 RTP/AVP 96\r\na=control:{rate}\r\n"
        f"a=rtpmap:96 {f'L16/{rate}/1' if rate else 'H264/90000'}\r\n"
        for rate in rates
    )
    return "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n" + "".join(tracks)


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.channels = {}
        with suppress(OSError):
            while lines := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
                method, url, version = lines[0].split()
                headers = dict(line.split(": ", 1) for line in lines[1:])
                self._answer(method, url, version, headers)

    def _answer(self, method, url, version, headers):
        def reply(status, *fields, body=""):
            fields = [f"{version} {status}", f"CSeq: {headers.get('CSeq', 0)}", *fields]
            self.wfile.write("\r\n".join([*fields, "", body]).encode())

        camera = self.server
        if headers.get("Authorization") != _LOGIN:
            reply("401 Unauthorized", f"WWW-Authenticate: {camera.challenge}", "Content-Length: 0")
        elif method == "GET":
            reply("200 OK", "Content-Type: audio/wav")
            self.wfile.write(wav_header())
            for _, pcm in self._packets():
                self.wfile.write(pcm.astype("<i2").tobytes())
        elif method == "DESCRIBE":
            body = _description([_VIDEO, *camera.rates])
            reply("200 OK", f"Content-Length: {len(body)}", body=body)
        elif method == "SETUP":
            rate, pair = int(url.rpartition("/")[2]), headers["Transport"].partition("leaved=")[2]
            self.channels[rate] = int(pair.partition("-")[0])
            camera.gave_video |= rate == _VIDEO
            reply("200 OK", "Session: 1", f"Transport: RTP/AVP/TCP;unicast;interleaved={pair}")
        else:
            reply("200 OK", "Session: 1")
        if method == "PLAY" and (_VIDEO in self.channels or not camera.needs_video):
            self._play({rate: channel for rate, channel in self.channels.items() if rate})

    def _play(self, channels):
        for number, pcm in self._packets():
            for rate, channel in channels.items():
                samples = pcm[:: RATE // rate].astype(">i2")
                rtp = struct.pack(">BBHII", 0x80, 96, number % 65536, number * len(samples), rate)
                rtp += samples.tobytes()
                self.wfile.write(struct.pack(">cBH", b"$", channel, len(rtp)) + rtp)

    def _packets(self):
        """In real time, after a burst of 8 s. Those that fall in a stall are lost."""
        start = time.monotonic() - 8
        for number, pcm in zip(itertools.count(), itertools.cycle(self.server.packets)):
            time.sleep(max(start + number * _PACKET / RATE - time.monotonic(), 0))
            if self.server.closed:
                raise OSError
            if not self.server.stalled:
                yield number, pcm


class Camera(socketserver.ThreadingTCPServer):
    """It hears rain. Set `stalled` to hold its connections open with nothing sent."""

    daemon_threads = True
    stalled = closed = needs_video = gave_video = False
    rates, challenge = (RATE,), 'Basic realm="cam"'

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Session)
        self.packets = np.rint(generate("rain", 12, seed=100) * 32768).reshape(-1, _PACKET)

    def url(self, scheme, password=PASSWORD):
        return f"{scheme}://cam:{password}@127.0.0.1:{self.server_address[1]}/live"


class Site(http.server.ThreadingHTTPServer):
    """Serves `pages` by path. A page is bytes, a function that gives them, or a path to go to."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Page)
        self.pages, self.login = {}, None

    def url(self, scheme, path):
        return f"{scheme}://localhost:{self.server_address[1]}{path}"


class _Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)
        if self.server.login and self.headers["Authorization"] != _LOGIN:
            self._reply(401, b"", "WWW-Authenticate", 'Basic realm="site"')
        elif isinstance(page, str):
            self._reply(302, b"", "Location", page)
        else:
            self._reply(200 if page else 404, page() if callable(page) else page or b"")

    def _reply(self, status, body, *header):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if header:
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve_with_tls(server, folder):
    """Gives the path of the new certificate, which is for localhost and signs itself."""
    folder.mkdir(exist_ok=True)
    key, cert = folder / "key.pem", folder / "cert.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    command = [*make.split(), *names.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    return cert


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.closed = True
        server.shutdown()


@pytest.fixture
def camera():
    with serving(Camera()) as server:
        yield server
