"""The page's server, without a browser: its answers, its limits, its threads and its exit."""

import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from browsing import serving
from projects import REPOSITORY

from runner.records.workspace import Workspace
from runner.ui.server import open_server

JSON = {"Content-Type": "application/json"}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def ask(port, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


def begin_a_post(port):
    """Return a connection that has sent a POST's headers, and only the start of its body."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/api/nudge", b"{", JSON | {"Content-Length": "50"})
    return connection


@pytest.fixture
def finished(project):
    project.unpack(REPOSITORY / "tests/stored/1/finished.tar.xz")
    return project


@pytest.fixture
def port(finished):
    with open_server(Workspace(finished.root), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port


@pytest.mark.parametrize(
    ("method", "path", "status", "media_type"),
    [
        ("GET", "/", 200, "text/html"),
        ("GET", "/app.js", 200, "text/javascript"),
        ("GET", "/page.css", 200, "text/css"),
        ("GET", "/api/run?run=&width=", 200, "application/json"),
        ("GET", "/api/run?width=wide", 400, "application/json"),
        ("GET", "/api/round?round=-1", 400, "application/json"),
        ("GET", "/api/run/", 404, "application/json"),
        ("GET", "/api/stop", 404, "application/json"),
        ("POST", "/api/run", 404, "application/json"),
        ("HEAD", "/", 501, "application/json"),
        ("OPTIONS", "/api/nudge", 501, "application/json"),
    ],
)
def test_every_answer_has_its_status_and_the_confining_headers(port, method, path, status, media_type):
    answer = ask(port, method, path, "{}" if method == "POST" else None, JSON)
    assert (answer.status, answer.headers["Content-Type"]) == (status, f"{media_type}; charset=utf-8")
    assert answer.headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert (answer.headers["X-Content-Type-Options"], answer.headers["Cache-Control"]) == ("nosniff", "no-store")


def test_the_report_may_load_nothing(port):
    assert ask(port, "GET", "/report").headers["Content-Security-Policy"].startswith("default-src 'none';")


def test_the_host_must_name_the_port_and_another_site_may_only_link_to_the_page(port):
    assert ask(port, "GET", "/", headers={"Host": f"localhost:{port}"}).status == 200
    assert ask(port, "GET", "/", headers={"Host": "127.0.0.1"}).status == 403
    assert ask(port, "GET", "/nothing", headers={"Host": "other.test"}).status == 403
    visit = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert ask(port, "GET", "/", headers=visit).status == 200
    assert ask(port, "POST", "/api/nudge", '{"text": "hi"}', JSON | visit).status == 403


def test_a_body_is_a_json_object_of_at_most_100_kb(finished, port):
    nudge = '{"text": "hi"}'
    for body in ["", "{", "[]", "[" * 50_000, nudge.ljust(100_001)]:
        assert ask(port, "POST", "/api/nudge", body, JSON).status == 400
    in_chunks = f"{len(nudge):x}\r\n{nudge}\r\n0\r\n\r\n"
    understated = JSON | {"Transfer-Encoding": "chunked", "Content-Length": "2"}
    assert ask(port, "POST", "/api/nudge", in_chunks, understated).status == 400
    assert list(finished.inbox.iterdir()) == []
    assert ask(port, "POST", "/api/nudge", nudge.ljust(100_000), JSON).status == 200


def test_the_address_and_the_headers_have_limits(port):
    assert ask(port, "GET", "/", headers={"Cookie": "a" * 60_000}).status == 200
    assert ask(port, "GET", "/", headers={"Cookie": "a" * 70_000}).status == 431
    assert ask(port, "GET", "/", headers={f"X-{number}": "a" for number in range(100)}).status == 431
    assert ask(port, "GET", "/?" + "a" * 70_000).status == 414


def test_an_error_may_quote_text_that_utf8_cannot_hold(port):
    answer = ask(port, "POST", "/api/nudge", json.dumps({"run": "\ud800"}), JSON)
    assert answer.status == 400
    assert "\ud800" in json.loads(answer.body)["error"]


def test_a_body_that_never_comes_is_given_up(port, monkeypatch):
    monkeypatch.setattr("runner.ui.arguments._SECONDS_FOR_BODY", 0.05)
    assert begin_a_post(port).getresponse().status == 400


def test_handlers_take_turns_and_a_slow_one_does_not_stall_the_server(port, monkeypatch):
    entered = threading.Semaphore(0)
    may_finish = threading.Event()

    def slow_holder(workspace):
        entered.release()
        may_finish.wait(120)

    monkeypatch.setattr("runner.ui.handlers.holder", slow_holder)
    with ThreadPoolExecutor() as pool:
        try:
            answers = [pool.submit(ask, port, "GET", "/api/names") for _ in range(3)]
            assert entered.acquire(timeout=60)
            assert ask(port, "GET", "/", headers={"Host": "other.test"}).status == 403
            assert not entered.acquire(timeout=0.2)
        finally:
            may_finish.set()
        assert [answer.result().status for answer in answers] == [200, 200, 200]


def test_a_free_port_is_taken_if_the_usual_one_is_not(project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        usual_port = taken.getsockname()[1]
        monkeypatch.setattr("runner.ui.server._USUAL_PORT", usual_port)
        with open_server(Workspace(project.root), None) as server:
            assert server.server_port != usual_port
    with open_server(Workspace(project.root), None) as server:
        assert server.server_port == usual_port


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_is_quiet_and_exits_at_once_though_a_request_hangs(project, signal_number):
    command = project.command("ui", "--port", 0)
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = urlsplit(process.stdout.readline().decode().strip()).port
            process.stdout.readline()
            begin_a_post(port).close()
            hanging = begin_a_post(port)
            assert ask(port, "GET", "/").status == 200
            began = time.monotonic()
            process.send_signal(signal_number)
            assert process.communicate(timeout=60) == (b"", b"")
            # The hanging request would take 20 seconds to be given up.
            assert time.monotonic() - began < 10
            assert process.returncode == 130
            hanging.close()
        finally:
            process.kill()


@pytest.mark.parametrize("argument", ["status", "--help"])
def test_quick_commands_import_neither_the_server_nor_the_templates(finished, argument):
    command = [sys.executable, "-X", "importtime", "-m", "runner", argument]
    done = subprocess.run(command, cwd=finished.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition(" ")[2] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"starlette", "uvicorn", "jinja2"}


def test_other_hosts_and_origins_are_refused(baseline_copy):
    project = baseline_copy
    with serving(project.root) as address:
        port = urlsplit(address).port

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
