"""What a kubelet does for `kubectl logs`, and for Helm when it prints a hook's output."""

import ssl
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from .process import HOST
from .wait import spawn


class LogServer:
    """`read` takes the names of a pod and a container, and gives the log so far, or None."""

    def __init__(
        self, port: int, cert: Path, key: Path, read: Callable[[str, str], str | None]
    ) -> None:
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:  # /containerLogs/NAMESPACE/POD/CONTAINER
                parts = urlsplit(self.path).path.split("/")
                text = (
                    read(*parts[3:])
                    if parts[1:2] == ["containerLogs"] and len(parts) == 5
                    else None
                )
                self.send_response_only(404 if text is None else 200)
                self.end_headers()
                self.wfile.write((text or "").encode())

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cert, key)
        self._server = ThreadingHTTPServer((HOST, port), Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        spawn(self._server.serve_forever, 0.1)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
