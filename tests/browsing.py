"""Chromium, and a workspace's page for it to open."""

import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from runner.records.workspace import Workspace
from runner.ui.server import open_server

PHONE = {"width": 390, "height": 800}
_OFF_THE_EDGE = """() => [...document.querySelectorAll("td, dd, figure, pre, a, button")]
    .filter((node) => node.getBoundingClientRect().right > innerWidth && !node.closest(".grid"))
    .map((node) => node.textContent)"""


@contextmanager
def serving(root):
    """Serve a workspace's page on a free port, and yield its address."""
    with open_server(Workspace(root), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Yield a page, and fail the test if a script throws, or if anything beyond the loopback or a file is asked for."""
    faults = []

    def note_outside_request(request):
        if not request.url.startswith(("http://127.0.0.1", "file:", "data:")):
            faults.append(request.url)

    page = browser.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", note_outside_request)
    yield page
    page.close()
    assert faults == []


def off_the_edge(page):
    """Return the text of all that lies beyond the window, but for tables that say that they scroll."""
    return page.evaluate(_OFF_THE_EDGE)


def table_with(page, title):
    """Return the rows of the first table that has a column of this title, each as a dict by column."""
    table = page.locator("table", has=page.locator(f'th:text-is("{title}")')).first
    header, *rows = table.evaluate("(table) => [...table.rows].map((row) => [...row.cells].map((c) => c.textContent))")
    return [dict(zip(header, row, strict=True)) for row in rows]


def tile(scope, title):
    """Return the key figure of this title."""
    return scope.locator(f'.figures div:has(dt:text-is("{title}")) dd')
