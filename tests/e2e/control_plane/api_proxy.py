"""A proxy before the real API server that counts writes, and stalls, refuses or garbles replies."""

import json
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.e2e.harness.cluster import Cluster

WATCHES = "watch=true"


def refusal(status):
    body = {"kind": "Status", "code": status, "message": HTTPStatus(status).phrase}
    return status, json.dumps(body).encode()


BAD_WATCHES = {
    "throttled": refusal(429),
    "unauthorized": refusal(401),
    "not-json": (200, b"<html>\n"),
    "no-event": (200, b"[]\n"),
    "error-event": (200, b'{"type":"ERROR","object":%b}\n' % refusal(500)[1]),
}


@dataclass
class ApiProxy:
    cluster: Cluster
    """The cluster as seen through the proxy."""
    requests: list[tuple[str, str]] = field(default_factory=list)
    replies: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    """What to answer, in the server's place, to a request whose path holds the key."""
    refused: int = 0
    stalls: int = 0
    closed: threading.Event = field(default_factory=threading.Event)

    def stall_open_watches(self):
        """They pass nothing more, not even their end."""
        self.stalls += 1

    def count(self, method, fragment):
        return sum(verb == method and fragment in path for verb, path in self.requests)

    @property
    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, is_watch = self.server.proxy, WATCHES in self.path
        stalls = proxy.stalls
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        for fragment, (status, content) in list(proxy.replies.items()):
            if fragment in self.path:
                proxy.refused += 1
                self.begin(status)
                self.wfile.write(content)
                return
        proxy.requests.append((self.command, self.path))
        headers = {"content-type": self.headers.get("content-type", ""), **self.server.login}
        with closing(self.server.connect()) as upstream, suppress(OSError, HTTPException):
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            self.begin(response.status)
            while True:
                data = response.read1()
                if is_watch and proxy.stalls != stalls:
                    proxy.closed.wait()
                if not data:
                    return
                self.wfile.write(data)

    def begin(self, status):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()

    def log_message(self, *_):
        pass

    do_GET = do_PATCH = do_POST = do_DELETE = forward


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def api_proxy(cluster, folder):
    config = json.loads(cluster.kubeconfig.read_text())
    real = config["clusters"][0]["cluster"]
    tls = ssl.create_default_context(cafile=real["certificate-authority"])
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.connect = lambda: HTTPSConnection(urlsplit(real["server"]).netloc, context=tls)
        server.login = {"authorization": f"Bearer {config['users'][0]['user']['token']}"}
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{server.server_port}"}
        kubeconfig = folder / "proxied-kubeconfig"
        kubeconfig.write_text(json.dumps(config))
        server.proxy = ApiProxy(replace(cluster, kubeconfig=kubeconfig))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.proxy
        finally:
            server.proxy.closed.set()
            server.shutdown()
