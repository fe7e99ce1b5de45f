import os
import shutil
import socket
import threading
import time

import pytest
import uvicorn
from starlette.testclient import TestClient

from streamapp.dashboard import views
from streamapp.dashboard.access import Access
from streamapp.dashboard.app import build_app
from streamapp.dashboard.responses import Connection
from streamapp.dashboard.store import Store
from streamapp.dashboard.views import Views
from streamapp.domains import load_pack
from tests.needs import unavailable

PATIENCE_MS = 90_000
LABELS = {"4707_101": "Airport"}


@pytest.fixture(scope="session")
def pack():
    return load_pack("dublin")


class Offline:
    """The web application over a store that is filled by hand."""

    def __init__(self, pack, access=None, bounds=(60, 180, 300, 600)):
        self.store = Store(pack)
        self.store.connection = Connection("live")
        self.following = True
        self.views = Views(self.store, bounds, lambda name: LABELS.get(name, name))
        self.app = build_app(self.views, access or Access(), lambda: self.following)
        self.client = TestClient(self.app, "http://localhost")

    def add(self, *records, live=True):
        with self.store.lock:
            for record in records:
                self.store.add(type(record), record.to_json(), time.time(), live)

    def get(self, path, **parameters):
        return (
            self.client.get(f"/api/{path}", params={"stream": "dublin", **parameters})
            .raise_for_status()
            .json()
        )


@pytest.fixture
def offline(pack):
    return lambda access=None, pack=pack: Offline(pack, access)


@pytest.fixture
def dashboard(offline):
    return offline()


# Not for the whole session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    names = (os.environ.get("STREAMAPP_TEST_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        unavailable("the page's tests need Chromium on PATH, or its path in STREAMAPP_TEST_CHROMIUM")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the content security policy, or an outside request."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="America/Lima") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert not faults


class Site:
    """One server on loopback, for whichever offline dashboard a test has opened."""

    def __init__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url, self.dashboard = f"http://127.0.0.1:{listener.getsockname()[1]}/", None
        self.server = uvicorn.Server(uvicorn.Config(self, log_config=None, lifespan="off", ws="none"))
        self.thread = threading.Thread(target=self.server.run, args=[[listener]], daemon=True)

    async def __call__(self, scope, receive, send):
        await self.dashboard.app(scope, receive, send)


@pytest.fixture(scope="module")
def site():
    site = Site()
    site.thread.start()
    yield site
    site.server.should_exit = True
    site.thread.join()


@pytest.fixture
def show(page, site, pack, monkeypatch):
    """Opens the page on these records, and returns the dashboard, to add more to."""
    monkeypatch.setattr(views, "WORKER_SILENT_AFTER_S", 1800)

    def show(*records, query="", charts=False, pack=pack, **settings):
        site.dashboard = Offline(pack, **settings)
        site.dashboard.add(*records)
        if not charts:  # Plotly takes a second to load.
            page.route("**/plotly.min.js", lambda route: route.abort())
        page.goto(f"{site.url}?{query}")
        return site.dashboard

    return show
