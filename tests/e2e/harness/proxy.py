"""A proxy between andreas and the API server that injects faults."""

import http.client
import json
import math
import re
import socket
import ssl
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deploy.sandbox.process import HOST
from deploy.sandbox.wait import spawn

_REQUEST_HEADERS = ("Authorization", "Content-Type", "Accept", "User-Agent")
_REPLY_HEADERS = ("Content-Type", "Retry-After")


@dataclass
class Fault:
    """Applies to calls whose "METHOD /path?query" holds `pattern`, a regular expression."""

    pattern: str
    status: int | None = None  # answer with this; 410 on a watch arrives inside the stream
    drop: bool = False  # close the connection with no answer
    delay_s: float = 0  # math.inf holds the call until end()
    landed: bool = False  # let the call reach the API server first
    action: object = None  # called with no arguments when the fault strikes
    token: str = ""  # only calls that carry this bearer token
    skip: int = 0  # let this many matching calls pass first
    times: float = math.inf
    hits: int = 0
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self):
        self.ended.set()

    def strikes(self, call, authorization):
        if not authorization.endswith(self.token):
            return False
        if self.ended.is_set() or self.hits >= self.times or not re.search(self.pattern, call):
            return False
        self.skip -= 1
        self.hits += self.skip < 0
        return self.skip < 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with (
            closing(self.server.proxy.connect()) as self.upstream,
            suppress(OSError, http.client.HTTPException),
        ):
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call, authorization = f"{self.command} {self.path}", self.headers.get("Authorization", "")
        fault = self.server.proxy.match(call, authorization, body) or Fault("")
        reply = self.forward(body) if fault.landed else None
        if fault.action:
            fault.action()
        if fault.delay_s:
            fault.ended.wait(None if fault.delay_s == math.inf else fault.delay_s)
        if fault.drop:
            self.close_connection = True
        elif fault.status:
            self.upstream.close()
            self.refuse(fault.status)
        elif self.is_watch:
            self.stream(reply or self.forward(body))
        else:
            reply = reply or self.forward(body)
            self.answer(reply.status, reply.read(), reply.headers)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    @property
    def is_watch(self):
        return bool(re.search(r"[?&]watch=", self.path))

    def forward(self, body):
        headers = {name: self.headers[name] for name in _REQUEST_HEADERS if name in self.headers}
        self.upstream.request(self.command, self.path, body or None, headers)
        return self.upstream.getresponse()

    def answer(self, status, data, headers):
        self.send_response(status)
        for name in _REPLY_HEADERS:
            if name in headers:
                self.send_header(name, headers[name])
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, status):
        reply = {"kind": "Status", "status": "Failure", "message": "injected", "code": status}
        headers = {"Content-Type": "application/json"}
        if status == 429:
            headers["Retry-After"] = "1"
        if status == 410 and self.is_watch:
            status, reply = 200, {"type": "ERROR", "object": reply}
        self.answer(status, json.dumps(reply).encode() + b"\n", headers)

    def stream(self, reply):
        if reply.status != 200:
            self.answer(reply.status, reply.read(), reply.headers)
            return
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        proxy = self.server.proxy
        proxy.watches[self.upstream.sock] = self.path
        try:
            while data := reply.read1():
                proxy.wait_unstalled(self.path)
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")
        finally:
            proxy.watches.pop(self.upstream.sock, None)


class Proxy:
    def __init__(self, plane):
        self.calls = []  # ("METHOD /path?query", body) of every call so far
        self.watches = {}
        self._faults, self._stalls = [], []
        self._lock = threading.Lock()
        self._api = plane.api
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.cert, plane.key)
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.socket = tls.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        self._server.socket.listen(256)
        self._server.proxy = self
        self.port = self._server.server_port
        spawn(self._server.serve_forever, 0.05)

    def inject(self, pattern, **how):
        """inject("POST .*/binding", status=500, times=1). See Fault for the keywords."""
        fault = Fault(pattern, **how)
        self._faults.append(fault)
        return fault

    def cut_watches(self, pattern=""):
        """Breaks the open watches whose path holds `pattern`."""
        for upstream, target in list(self.watches.items()):
            if re.search(pattern, target):
                with suppress(OSError):
                    socket.socket.shutdown(upstream, socket.SHUT_RDWR)

    def stall_watches(self, pattern=""):
        """Holds back those watches' events until the result's end()."""
        self._stalls.append(stall := Fault(pattern))
        return stall

    def heal(self):
        for fault in self._faults + self._stalls:
            fault.end()

    def close(self):
        self.heal()
        self.cut_watches()
        self._server.shutdown()
        self._server.server_close()

    def connect(self):
        return self._api.connect(timeout_s=None)

    def match(self, call, authorization, body):
        with self._lock:
            self.calls.append((call, body))
            return next(
                (fault for fault in self._faults if fault.strikes(call, authorization)), None
            )

    def wait_unstalled(self, target):
        for stall in self._stalls:
            if re.search(stall.pattern, target):
                stall.ended.wait()
