"""A loopback HTTP server whose every route a test supplies."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    body: object = b""  # bytes, text, a JSON value, or a generator of bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


def sse(*objects):
    return [f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n".encode() for each in objects]


class Loopback:
    port = 0

    def __init__(self):
        self.routes = {}  # path to a Response, or to a function from Request to Response
        self.received = []
        self.hung_up = threading.Event()
        self.closing = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                request = Request(self.command, self.path, dict(self.headers), body)
                outer.received.append(request)
                route = outer.routes.get(self.path, Response({"error": "not found"}, 404))
                try:
                    self.send(route(request) if callable(route) else route)
                except ConnectionError:
                    outer.hung_up.set()

            do_GET = do_POST = do_CONNECT = handle_any

            def send(self, response):
                body = response.body
                if isinstance(body, dict | list):
                    body = json.dumps(body)
                if isinstance(body, str):
                    body = body.encode()
                self.send_response(response.status)
                length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
                for name, value in (length | response.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                for piece in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(piece)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def bodies(self, path):
        return [request.json for request in self.received if request.path == path]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        with suppress(OSError):
            self._server.server_close()
