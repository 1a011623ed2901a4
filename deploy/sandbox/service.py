"""What kube-proxy does for one port of a Service."""

import random
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from .process import HOST
from .wait import spawn


class Forwarder:
    """Sends each new connection to one of the loopback ports that `backends` gives just then."""

    def __init__(self, address: tuple[str, int], backends: Callable[[], list[int]]) -> None:
        self._backends = backends
        self._clients: set[socket.socket] = set()
        self._listener = socket.create_server(address, backlog=512)
        spawn(self._accept)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut(self) -> None:
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                spawn(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        self._clients.add(client)
        with client, suppress(OSError):
            if ports := self._backends():
                with socket.create_connection((HOST, random.choice(ports))) as backend:
                    replies: threading.Thread = spawn(_copy, backend, client)
                    _copy(client, backend)
                    replies.join()
        self._clients.discard(client)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
