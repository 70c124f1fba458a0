import os
import socket

import pytest
from hypothesis import settings
from projects import Project
from warm_workers import SharedPool

pytest_plugins = ["finished_run", "sql_engines"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def warm_workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("runner.workers.run_workers.Pool", SharedPool)
        yield
    SharedPool.end_all()


@pytest.fixture(autouse=True, scope="session")
def no_key():
    """A test that forgets its `base_url` reaches a loopback port that is held here and refuses it."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
            patch.delenv(name)
        closed.bind(("127.0.0.1", 0))
        patch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield
