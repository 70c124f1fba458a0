import gc
import os
import socket

import pytest
from hypothesis import settings
from projects import Project
from warm_workers import SharedPool, SharedSandboxPool, idle_or_new_template

from runner.reports import drawing

pytest_plugins = ["browsing", "finished_run", "sql_engines"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# One process loads every library, and by default would spend a tenth of its time searching their objects for garbage.
gc.set_threshold(50_000)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def warm_workers():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("workers.run_workers", "serving.final_model", "export.sql.run_data"):
            patch.setattr(f"runner.{module}.Pool", SharedPool)
        patch.setattr("runner.workers.sandbox.host.Pool", SharedSandboxPool)
        patch.setattr("runner.workers.sandbox.host.TemplateWorker", idle_or_new_template)
        yield
    SharedPool.end_all()


@pytest.fixture(autouse=True, scope="session")
def drawing_of_charts():
    """Hundreds of runs write reports that no test looks at, and drawing their charts would double what they take."""
    real = drawing.as_svg
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "as_svg", lambda chart, width: "<svg></svg>")
        yield real


@pytest.fixture
def real_charts(drawing_of_charts, monkeypatch):
    monkeypatch.setattr(drawing, "as_svg", drawing_of_charts)


@pytest.fixture(autouse=True, scope="session")
def no_key(tmp_path_factory):
    """A test that forgets its `base_url` reaches a loopback port that is held here and refuses it.

    One that forgets its credentials finds none of a cloud's, and asks no metadata service for any.
    """
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_", "GOOGLE_", "CLOUD_ML_"))]:
            patch.delenv(name)
        closed.bind(("127.0.0.1", 0))
        for provider in ("", "BEDROCK_", "VERTEX_", "FOUNDRY_"):
            patch.setenv(f"ANTHROPIC_{provider}BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        missing_file = tmp_path_factory.getbasetemp() / "no-credentials"
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"):
            patch.setenv(name, str(missing_file))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        yield
