"""Stands between skep and the tests' S3 server, to see each request and to interrupt at a chosen one."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from seaweed import HOST


@dataclass
class Request:
    kind: str  # list, read, copy, delete or write
    target: str
    answer_bytes: int


class Relay:
    """Calls `after` once the server has acted on a request. If that returns False, skep gets no answer."""

    def __init__(self, port: int) -> None:
        self.requests: list[Request] = []
        self.after: Callable[[Request], bool] = lambda _: True
        self.is_open = True
        relay, turn = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def forward(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with turn, closing(HTTPConnection(HOST, port)) as server:
                    if not relay.is_open:
                        return
                    server.request(self.command, self.path, body, dict(self.headers))
                    answer = server.getresponse()
                    contents = answer.read()
                    relay.requests.append(Request(self.kind(), self.path, len(contents)))
                    if not relay.after(relay.requests[-1]):
                        return
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                        self.send_header(name, value)
                self.send_header("Content-Length", str(len(contents)))
                self.end_headers()
                self.wfile.write(contents)

            def kind(self) -> str:
                if self.command == "GET":
                    return "list" if "list-type" in self.path else "read"
                if self.command == "DELETE" or self.path.endswith("?delete"):
                    return "delete"
                return "copy" if "x-amz-copy-source" in self.headers else "write"

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_: Any) -> None:
                pass

            do_GET = do_PUT = do_POST = do_DELETE = forward

        self.server = ThreadingHTTPServer((HOST, 0), Handler)
        self.server.socket.listen(128)
        self.endpoint = f"http://{HOST}:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()
