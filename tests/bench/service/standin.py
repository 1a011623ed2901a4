"""An API server in memory, for clusters that are too large for a real one on a small machine.

It lists in pages, watches, creates, merges patches and checks versions. It validates nothing and
runs no webhook or controller. Events are counted and dropped.
"""

import bisect
import json
import socketserver
import ssl
import threading
import time
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from deploy.sandbox.process import HOST, run
from deploy.sandbox.wait import spawn

HISTORY = 20_000  # watch events kept of each resource
BIND_S = 0.05


def encode(value):
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def patched(base, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = patched(merged.get(key), value)
    return merged


def key_of(item):
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


def is_selected(item, query):
    return query.get("fieldSelector") in (None, f"metadata.name={item['metadata']['name']}")


def refusal(code, reason):
    return code, {"kind": "Status", "code": code, "reason": reason, "message": reason}


class Store:
    """Objects are never changed in place, so they may share their parts."""

    def __init__(self):
        self.objects = defaultdict(dict)
        self.writes = Counter()  # by the client, for each resource
        self.lists = Counter()  # that were read to their end
        self.on_write = lambda resource, item: None
        self.lock = threading.RLock()
        self._changed = defaultdict(lambda: threading.Condition(self.lock))
        self._history = defaultdict(list)
        self._oldest = Counter()
        self._listings = {}
        self._version = 1

    def put(self, resource, item, kind="MODIFIED"):
        with self.lock:
            self._version += 1
            item = patched(item, {"metadata": {"resourceVersion": str(self._version)}})
            self.objects[resource][key_of(item)] = item
            history = self._history[resource]
            history.append((self._version, kind, item))
            if len(history) > 2 * HISTORY:
                self._oldest[resource] = history[HISTORY - 1][0]
                del history[:HISTORY]
            self._changed[resource].notify_all()
        return item

    def remove(self, resource, key):
        with self.lock:
            self.put(resource, self.objects[resource][key], "DELETED")
            del self.objects[resource][key]

    def expire_watches(self):
        with self.lock:
            self._version += 1
            for resource, changed in self._changed.items():
                self._oldest[resource] = self._version
                changed.notify_all()

    def page(self, resource, query):
        with self.lock:
            if "continue" in query:
                items, version = self._listings.pop(query["continue"])
            else:
                items = [
                    item for item in self.objects[resource].values() if is_selected(item, query)
                ]
                version = self._version
            limit, metadata = int(query["limit"]), {"resourceVersion": str(version)}
            if len(items) > limit:
                metadata["continue"] = uuid.uuid4().hex
                self._listings[metadata["continue"]] = items[limit:], version
            else:
                self.lists[resource] += 1
        return {"metadata": metadata, "items": items[:limit]}

    def events(self, resource, query):
        """Yields lists of watch events."""
        version = int(query["resourceVersion"])
        end = time.monotonic() + int(query["timeoutSeconds"])
        while (left := end - time.monotonic()) > 0:
            with self.lock:
                history, expired = self._history[resource], version < self._oldest[resource]
                first = bisect.bisect(history, version, key=lambda entry: entry[0])
                fresh = history[first : first + 100]
                if not fresh and not expired:
                    self._changed[resource].wait(left)
                    continue
            if expired:
                yield [{"type": "ERROR", "object": refusal(410, "Expired")[1]}]
                return
            version = fresh[-1][0]
            fresh = [(kind, item) for _, kind, item in fresh if is_selected(item, query)]
            if fresh:
                yield [{"type": kind, "object": item} for kind, item in fresh]

    def write(self, method, resource, key, body, creates):
        with self.lock:
            self.writes[resource] += 1
            if resource == "events":
                return 201, body
            old = self.objects[resource].get(key)
            if not old and not creates:
                return refusal(404, "NotFound")
            version = body.get("metadata", {}).get("resourceVersion")
            if old and (
                method == "POST" or version not in (None, old["metadata"]["resourceVersion"])
            ):
                return refusal(409, "Conflict")
            item = patched(old, body) if method == "PATCH" else body
            uid = old["metadata"]["uid"] if old else str(uuid.uuid4())
            item = patched(item, {"metadata": {"namespace": key[0], "uid": uid}})
            item = self.put(resource, item)
            self.on_write(resource, item)
            return 200, item


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while line := self.rfile.readline():
                method, target, _ = line.decode().split()
                length = 0
                while header := self.rfile.readline().strip().lower():
                    if header.startswith(b"content-length:"):
                        length = int(header.split(b":")[1])
                self.route(method, urlsplit(target), json.loads(self.rfile.read(length) or "{}"))

    def route(self, method, target, body):
        store, query = self.server.store, dict(parse_qsl(target.query))
        words = target.path.split("/")[3 if target.path.startswith("/api/") else 4 :]
        namespaced = words[0] == "namespaces" and len(words) > 2
        namespace, words = (words[1], words[2:]) if namespaced else ("", words)
        resource, name, subresource = [*words, "", ""][:3]
        if "watch" in query:
            self.stream(resource, query)
        elif method == "GET" and not name:
            self.reply(200, store.page(resource, query))
        elif method == "GET":
            found = store.objects[resource].get((namespace, name))
            self.reply(*((200, found) if found else refusal(404, "NotFound")))
        elif subresource == "binding":
            time.sleep(BIND_S)
            patch = {"spec": {"nodeName": body["target"]["name"]}}
            self.reply(*store.write("PATCH", resource, (namespace, name), patch, False))
        else:
            key = namespace, name or body["metadata"].get("name")
            creates = method != "PATCH" or "fieldManager" in query
            self.reply(*store.write(method, resource, key, body, creates))

    def reply(self, code, value):
        body = encode(value)
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (code, len(body), body))

    def stream(self, resource, query):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for events in self.server.store.events(resource, query):
            lines = b"".join(encode(event) + b"\n" for event in events)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(lines), lines))
        self.wfile.write(b"0\r\n\r\n")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, store, folder):
        super().__init__((HOST, 0), _Handler)
        self.store, self.certificate, key = store, folder / "tls.crt", folder / "tls.key"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api"
        )
        names = f"subjectAltName=IP:{HOST}"
        run([*request.split(), "-addext", names, "-keyout", key, "-out", self.certificate])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        spawn(self.serve_forever)

    def server_close(self):
        self.shutdown()
        super().server_close()
