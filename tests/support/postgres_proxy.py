"""A loopback proxy between tam and its own test server, which counts round trips and loses commits."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`url` is the same database, through the proxy.

    Set `fault` to cut the client off at the next commit of a write:
    "request" loses the commit, "answer" loses its answer, and "late" keeps the commit until `deliver`.
    """

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = ("127.0.0.1", parts.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{parts.port}/", f":{self._listener.getsockname()[1]}/")
        self.round_trips = 0
        self.fault = None
        self.after_fault = lambda: None  # runs before the client finds out
        self._sockets = []
        self._late = None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            _hang_up(each)

    def count(self, action):
        """(round trips, what the action returned)."""
        before, result = self.round_trips, action()
        return self.round_trips - before, result

    def deliver(self):
        """Send the commit that was kept, and return once the server has answered it."""
        server, message, answered = self._late
        server.sendall(message)
        assert answered.wait(30)
        _hang_up(server)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self._sockets.append(client)
                try:
                    server = socket.create_connection(self._server)
                except ConnectionRefusedError:
                    _hang_up(client)
                    continue
                self._sockets.append(server)
                answered, cut = threading.Event(), threading.Event()
                answered.set()
                for end, pump in ((client, self._forward), (server, self._return)):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=pump, args=(client, server, answered, cut), daemon=True).start()

    def _forward(self, client, server, answered, cut):
        with suppress(OSError):
            while message := client.recv(1 << 20):
                self.round_trips += answered.is_set()
                answered.clear()
                if self.fault and b"NOTIFY" in message and message.endswith(b"COMMIT\0"):
                    fault, self.fault = self.fault, None
                    cut.set()
                    self._late = (server, message, answered)
                    if fault == "answer":
                        self.deliver()
                    elif fault == "request":
                        _hang_up(server)
                    self.after_fault()
                    return _hang_up(client)
                server.sendall(message)
        return _hang_up(server)

    def _return(self, client, server, answered, cut):
        with suppress(OSError):
            while message := server.recv(1 << 20):
                lost = cut.is_set()
                answered.set()
                if not lost:
                    client.sendall(message)
        if not cut.is_set():
            _hang_up(client)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
