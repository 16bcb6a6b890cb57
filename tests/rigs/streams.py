"""A camera on loopback that serves live audio over RTSP (RTP in the TCP connection) and HTTP."""

import base64
import itertools
import socketserver
import struct
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from edged.demo.scenes import generate
from tests.rigs.daemon import RATE, wav_header

PASSWORD = "s3cret-word"
_LOGIN = "Basic " + base64.b64encode(f"cam:{PASSWORD}".encode()).decode()
_PACKET = 960
_SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n"
    f"m=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/{RATE}/1\r\na=control:audio\r\n"
)


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while lines := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
                method, _, version = lines[0].split()
                headers = dict(line.split(": ", 1) for line in lines[1:])
                self._answer(method, version, headers)

    def _answer(self, method, version, headers):
        def reply(status, *fields, body=""):
            fields = [f"{version} {status}", f"CSeq: {headers.get('CSeq', 0)}", *fields]
            self.wfile.write("\r\n".join([*fields, "", body]).encode())

        if headers.get("Authorization") != _LOGIN:
            reply("401 Unauthorized", 'WWW-Authenticate: Basic realm="cam"', "Content-Length: 0")
        elif method == "GET":
            reply("200 OK", "Content-Type: audio/wav")
            self.wfile.write(wav_header())
            for _, pcm in self._packets():
                self.wfile.write(pcm.astype("<i2").tobytes())
        elif method == "DESCRIBE":
            reply("200 OK", f"Content-Length: {len(_SDP)}", body=_SDP)
        else:
            reply("200 OK", "Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
        for number, pcm in self._packets() if method == "PLAY" else ():
            rtp = struct.pack(">BBHII", 0x80, 96, number % 65536, number * _PACKET, 1)
            rtp += pcm.astype(">i2").tobytes()
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)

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
    stalled = closed = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Session)
        self.packets = np.rint(generate("rain", 12, seed=100) * 32768).reshape(-1, _PACKET)

    def url(self, scheme, password=PASSWORD):
        return f"{scheme}://cam:{password}@127.0.0.1:{self.server_address[1]}/live"


@pytest.fixture
def camera():
    with Camera() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.closed = True
        server.shutdown()
