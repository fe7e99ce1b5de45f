"""A webhook and a mail server on loopback."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.kafka.broker import free_port


@contextmanager
def webhook(port=0):
    """Answers with `status`. `taken` has what it answered 200 to, and `tried` everything."""
    seen = SimpleNamespace(status=200, tried=[], taken=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            notice, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), seen.status
            seen.headers.append(self.headers)
            seen.tried.append(notice)
            seen.taken += [notice] * (status == 200)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        try:
            yield seen
        finally:
            server.shutdown()


def mail_url(port):
    return f"mailto://127.0.0.1:{port}?from=streamapp@example.org&to=desk@example.org&mode=insecure"


@contextmanager
def mail_server(port=None):
    port = port or free_port()
    seen = SimpleNamespace(mails=[], url=mail_url(port))

    async def receive(server, session, envelope):
        seen.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    controller = Controller(
        SimpleNamespace(handle_DATA=receive), hostname="127.0.0.1", port=port, ready_timeout=60
    )
    controller.start()
    try:
        yield seen
    finally:
        controller.stop()
