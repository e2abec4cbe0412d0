"""A loopback HTTP server whose answers a test writes."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    body: bytes
    headers: object = None


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    length: int | None = None
    """The length to announce, where it should be a lie. Below 0, none is announced."""


@contextmanager
def serving(answer):
    """Yield (base URL, list of requests so far). `answer` turns a Request into a Reply."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(request := Request(self.command, self.path, body, self.headers))
            reply = answer(request)
            self.send_response(reply.status)
            if (reply.length or 0) >= 0:
                self.send_header("Content-Length", str(reply.length or len(reply.body)))
            for header in reply.headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.body)

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
