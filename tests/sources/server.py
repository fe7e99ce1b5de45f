"""A web server on loopback that answers as a test tells it to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body. Yields the URL and the requests so far."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            requests.append(
                Request(self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
            )
            status, extra, body = answer(requests[-1])
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **extra}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)
