"""The page's server. It answers its own origin alone, and changes a run only by dropping files in the inbox."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from runner.errors import RunnerError
from runner.inbox.folder import drop_nudge
from runner.records.workspace import Workspace, write_whole
from runner.supervisor.lock import holder
from runner.ui.views import Follower

_PORT, _MOST_BYTES = 8765, 100_000
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "json": "application/json"}
_ASSETS = {f"/{name}": f"ui/assets/{name}" for name in ("app.js", "views.js", "dom.js", "app.css")}
_ASSETS |= {"/": "ui/assets/index.html", "/page.css": "reports/page.css"}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Server(ThreadingHTTPServer):
    def __init__(self, workspace: Workspace, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.workspace, self.lock, self._followers = workspace, threading.Lock(), dict[str, Follower]()

    def follower(self, name: str | None) -> Follower:
        paths = self.workspace.find(name)
        return self._followers.setdefault(paths.name, Follower(paths))


def open_server(workspace: Workspace, port: int | None) -> Server:
    try:
        return Server(workspace, _PORT if port is None else port)
    except OSError as error:
        if port is None:
            return Server(workspace, 0)
        raise RunnerError(f"--port {port} cannot be used ({error.strerror}). Choose another.") from None


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 20

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if not self._is_own():
            self._send(403, {"error": "This page answers only its own address on 127.0.0.1."})
            return
        try:
            route = urlsplit(self.path)
            given = self._body() if self.command == "POST" else dict(parse_qsl(route.query))
            with self.server.lock:
                found = (self._change if self.command == "POST" else self._look)(route.path, given)
        except (RunnerError, OSError, ValueError, RecursionError) as error:
            self._send(400, {"error": str(error)})
        else:
            self._send(200, *found) if found else self._send(404, {"error": "There is no such page."})

    do_POST = do_GET

    def _is_own(self) -> bool:
        """Another host is a rebound name, and another origin is some other site's script or form."""
        host, port = self.headers.get("Host"), self.server.server_port
        is_visit = self.command == "GET" and self.headers.get("Sec-Fetch-Dest") == "document"
        return (
            host in (f"127.0.0.1:{port}", f"localhost:{port}")
            and self.headers.get("Origin") in (None, f"http://{host}")
            and (is_visit or self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin"))
        )

    def _body(self) -> dict[str, str]:
        size = int(self.headers.get("Content-Length", 0))
        if self.headers.get_content_type() != _TYPES["json"] or not 0 < size <= _MOST_BYTES:
            raise RunnerError("Send a JSON object of at most 100 kB.")
        if not isinstance(body := json.loads(self.rfile.read(size)), dict):
            raise RunnerError("Send a JSON object.")
        return {key: str(value) for key, value in body.items()}

    def _look(self, route: str, given: dict[str, str]) -> tuple[Any, ...]:
        server, width = self.server, min(max(int(given.get("width", 800)), 200), 4000)
        if route in _ASSETS:
            return files("runner").joinpath(_ASSETS[route]).read_bytes(), _ASSETS[route].rpartition(".")[2]
        if route == "/api/names":
            live = holder(server.workspace)
            return ({"names": server.workspace.run_names(), "live": live and live.name},)
        if route == "/api/runs":
            return ([self._summary(name, width) for name in server.workspace.run_names()],)
        if route == "/api/run":
            return (
                server.follower(given.get("run")).update(given.get("version", ""), int(given.get("rounds", 0)), width),
            )
        if route == "/api/round":
            return (server.follower(given.get("run")).round(int(given.get("round", 0))),)
        if route == "/report":
            return server.follower(given.get("run")).paths.report.read_bytes(), "html", _REPORT_POLICY
        return ()

    def _summary(self, name: str, width: int) -> dict[str, Any]:
        try:
            return {"name": name} | self.server.follower(name).summary(width, 190)
        except RunnerError as error:
            return {"name": name, "error": str(error)}

    def _change(self, route: str, given: dict[str, str]) -> tuple[Any, ...]:
        if (action := route.removeprefix("/api/")) not in ("nudge", "pause", "resume", "stop"):
            return ()
        workspace = self.server.workspace
        name, live = workspace.find(given.get("run")).name, holder(workspace)
        if live and live.name != name:
            raise RunnerError(f'Run "{live.name}" is live here, and would take it in place of "{name}".')
        if action == "nudge":
            drop_nudge(workspace, given.get("text", ""))
            return ({"message": f"Sent. The run reads it {'before its next round' if live else 'when it resumes'}."},)
        if not live:
            raise RunnerError(f'Run "{name}" is not live.')
        write_whole(workspace.inbox / action, b"")
        return ({"message": f"Asked the run to {action}."},)

    def _send(self, status: int, content: Any, kind: str = "json", policy: str = _POLICY) -> None:
        body = json.dumps(content).encode() if kind == "json" else content
        headers = {"Content-Type": f"{_TYPES[kind]}; charset=utf-8", "Content-Length": str(len(body))}
        headers |= {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
