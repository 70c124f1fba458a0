"""More workers, threads and shared columns change when a fit is made, and never what comes of it."""

import shutil

import numpy as np
import polars as pl
import pytest
from projects import Project, decisions
from simulated import flat

from runner import RunnerError
from runner.agents.builtin import side_models
from runner.commands.check import check_report
from runner.contract import machine
from runner.contract.loading import load_contract
from runner.families import catboost_trees, lightgbm_trees
from runner.families.training import Training
from runner.fitting import task_writer
from runner.records.workspace import Workspace


@pytest.fixture
def every_model_on_the_side(monkeypatch):
    monkeypatch.setattr(side_models, "_FEWEST_SECONDS", 0)


def search(root, workers):
    project = Project(root)
    table = flat(project, rows=600)
    table = table.with_columns(pl.when(pl.col("id") % 7 > 0).then(pl.col(name)) for name in ("u", "kind"))
    project.amend(resources={"workers": workers}, agent={"kind": "builtin"}, scope={"models": ["lightgbm", "linear"]})
    project.amend(evaluation={"folds": 2}).write(train=table).start(max_rounds=12, max_time="1h")
    return project.rounds()


@pytest.mark.slow
def test_a_search_is_the_same_with_more_workers_than_folds(tmp_path, monkeypatch, request):
    alone = search(tmp_path / "one", workers=1)
    request.getfixturevalue("every_model_on_the_side")
    monkeypatch.setattr(task_writer, "_FEWEST_CELLS_TO_SHARE", 0)
    assert len(alone) == 13
    assert decisions(search(tmp_path / "four", workers=4)) == decisions(alone)


@pytest.mark.slow
def test_models_from_spare_cores_get_rounds_that_verify(project, every_model_on_the_side):
    flat(project)
    project.amend(resources={"workers": 4}, agent={"kind": "builtin"}, scope={"models": ["lightgbm", "linear"]})

    def from_the_side():
        return [round_ for round_ in project.rounds() if round_["seconds_aside"] and round_["score"]]

    with project.stopping_once(from_the_side):
        project.start(max_rounds=None)
    assert from_the_side() and all(round_["arm"].startswith("library") for round_ in from_the_side())
    project.invoke("verify")


@pytest.mark.parametrize("module", [lightgbm_trees, catboost_trees])
def test_threads_move_no_prediction(module, monkeypatch):
    if not module.FAMILY.is_installed:
        pytest.skip(module.FAMILY.how_to_install)
    random = np.random.RandomState(0)
    matrix = random.normal(size=(12_000, 30)).astype(np.float32)
    matrix[:, 10:] *= random.rand(12_000, 20) < 0.1
    matrix[:, 0] = random.randint(20, size=12_000)
    training = Training(
        matrix=matrix,
        categorical=[0],
        labels=(matrix[:, 1] + matrix[:, 10:].sum(axis=1) > random.logistic(size=12_000)).astype(float),
        weights=np.ones(12_000),
        validation_sets=[np.arange(12_000) % 5 == 0],
        problem="binary",
        outputs=1,
        absolute=False,
        params=module.FAMILY.defaults(12_000) | {"num_iterations": 30},
        monotone=[0] * 30,
        seed=0,
    )
    with_one = module.predict(module.fit(training), matrix)
    monkeypatch.setattr(module, "take_threads", lambda cells: 2)
    assert np.array_equal(module.predict(module.fit(training), matrix), with_one)


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine may have a GPU")
def test_a_gpu_is_refused_where_there_is_none(project):
    flat(project, rows=200)
    with pytest.raises(RunnerError, match=r"(?s)line \d+: no model in scope can use a GPU.*device: cpu.*lightgbm: "):
        project.amend(resources={"device": "gpu"}).start()
    assert not project.events()


def test_check_warns_of_a_night_that_would_be_wasted(project, monkeypatch):
    def report():
        return check_report(load_contract(project.rules), Workspace(project.root))

    flat(project, rows=400)
    roomy = report()
    assert "such rounds" in roomy["Time and memory"][1] and " GB of the " in roomy["Time and memory"][2]
    assert not any("resources." in warning or "max_time" in warning for warning in roomy["Warnings"])

    project.amend(resources={"experiment_timeout": 0.001}, stopping={"max_time": 0.01})
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**8)
    warnings = " ".join(report()["Warnings"])
    assert all(fix in warnings for fix in ("experiment_timeout", "stopping.max_time", "the system may kill it"))
