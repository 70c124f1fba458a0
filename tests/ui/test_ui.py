"""The live page, in Chromium."""

import http.client
import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from projects import wait_for
from simulated import SIGNAL, flat

from runner.records.workspace import Workspace
from runner.ui.server import open_server

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


@contextmanager
def serving(project):
    """Serve the project's page on a free port, and yield that port."""
    with open_server(Workspace(project.root), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def page():
    """Yield a browser's page, and fail the test if a script throws or asks for anything beyond the loopback."""
    faults = []

    def note_outside_request(request):
        if not request.url.startswith("http://127.0.0.1"):
            faults.append(request.url)

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", note_outside_request)
        yield page
    assert faults == []


@needs_chromium
@pytest.mark.slow
def test_a_live_run_is_watched_nudged_paused_and_stopped(project, page):
    flat(project)
    with serving(project) as port, project.live() as process:
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.get_by_role("link", name="baseline")).to_be_visible()
        sql = SIGNAL.replace("signal", 'signal AS "<b>s</b>"')
        project.drop("a.yaml", {"name": "signal", "hypothesis": MARKUP, "sql": sql})
        page.get_by_role("link", name="signal").click()
        for text in [MARKUP, sql, "promoted", "Fold"]:
            expect(page.get_by_role("dialog")).to_contain_text(text)
        page.get_by_role("button", name="Close").click()
        expect(page.locator("circle.won")).to_have_count(2)
        page.get_by_label("Nudge").fill(MARKUP)
        page.get_by_role("button", name="Send nudge").click()
        assert wait_for(lambda: project.events("nudge"))[0]["text"] == MARKUP
        expect(page.locator("p.quote").first).to_contain_text(MARKUP)
        project.amend(stopping={"patience": 77})
        for tab, text in [
            ("Tree", "1 · signal"),
            ("Champion", "<b>s</b>"),
            ("Contract", "stopping.patience"),
            ("All runs", "Attempts"),
        ]:
            page.get_by_role("link", name=tab, exact=True).click()
            expect(page.locator("#view")).to_contain_text(text)
            assert page.locator("main img, main script, main b").count() == 0
        page.get_by_role("link", name="Rounds").click()
        page.get_by_label("Author").select_option("inbox")
        expect(page.locator("#view")).to_contain_text("1 of 2 rounds")
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#state")).to_have_text("running")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#state")).to_have_text("finished")
        assert (process.wait(60), page.title()) == (0, "test · runner")


def test_other_hosts_and_origins_are_refused(baseline_copy):
    project = baseline_copy
    with serving(project) as port:

        def status(method, path, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            body = json.dumps({"text": "hi"}) if method == "POST" else None
            connection.request(method, path, body, {"Content-Type": "application/json"} | named)
            return connection.getresponse().status

        for headers in [
            {"Host": f"other.test:{port}"},
            {"Origin": "http://other.test"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
        ]:
            assert [status("GET", "/api/run", **headers), status("POST", "/api/nudge", **headers)] == [403, 403]
        assert [status("POST", "/api/nudge", Content_Type="text/plain"), status("POST", "/api/stop")] == [400, 400]
        assert [status("GET", path) for path in ("/../rules/test.yaml", "/report?run=../x", "/api/nudge")] == [
            404,
            400,
            404,
        ]
        assert list(project.inbox.iterdir()) == []
        assert [status("GET", "/report"), status("POST", "/api/nudge", Origin=f"http://127.0.0.1:{port}")] == [200, 200]


def test_the_command_prints_its_address_and_names_a_port_in_use(project):
    with subprocess.Popen(project.command("ui", "--port", 0), cwd=project.root, stdout=subprocess.PIPE) as process:
        try:
            address = urlsplit(process.stdout.readline().decode().strip())
            connection = http.client.HTTPConnection(address.hostname, address.port)
            connection.request("GET", "/")
            assert (address.hostname, connection.getresponse().status) == ("127.0.0.1", 200)
            assert "cannot be used" in project.cli("ui", "--port", address.port).stderr
        finally:
            process.terminate()
