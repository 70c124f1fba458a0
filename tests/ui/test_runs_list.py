"""The list of runs outlasts one that cannot be read."""

import errno
import json
import shutil
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from projects import REPOSITORY

from runner.records.workspace import Workspace
from runner.ui.server import open_server


def test_a_run_whose_files_cannot_be_read_hides_no_other(project, monkeypatch):
    project.unpack(REPOSITORY / "tests/stored/1/finished.tar.xz")
    shutil.copy(project.journal, project.journal.with_stem("broken"))
    project.journal.with_stem("dangling").symlink_to("nowhere")
    read_bytes = Path.read_bytes

    def read_unless_broken(path):
        # No mode keeps a file from root, under whom the tests may run.
        if path.name == "broken.jsonl":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_unless_broken)
    with open_server(Workspace(project.root), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.server_port}/api/runs") as response:
            broken, whole = json.load(response)
    assert (broken["name"], "Permission denied" in broken["error"]) == ("broken", True)
    assert whole["status"]["state"] == "finished"
