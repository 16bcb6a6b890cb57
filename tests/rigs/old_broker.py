"""Mosquitto as a broker without MQTT 5: a relay on loopback turns that protocol away."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

UNSUPPORTED_PROTOCOL = b"\x20\x02\x00\x01"


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def without_mqtt_5(broker, answer=UNSUPPORTED_PROTOCOL, turns_away=lambda: True):
    """Yields a URL. An MQTT 5 login gets `answer` and a hang-up, if `turns_away` says so."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            first = self.request.recv(1 << 16)
            if b"MQTT\x05" in first and turns_away():
                self.request.sendall(answer)
                return
            with socket.create_connection(("127.0.0.1", broker.port)) as upstream:
                for stream in (upstream, self.request):
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                upstream.sendall(first)
                threading.Thread(target=_copy, args=[upstream, self.request], daemon=True).start()
                _copy(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"mqtt://127.0.0.1:{server.server_address[1]}"
        server.shutdown()
