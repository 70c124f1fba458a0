"""Models learn from free text, tensors and images, all of which are simulated here."""

import importlib.util

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from runner import RunnerError, load_run
from runner.data.tensors import read_tensor

needs_backbones = pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="no `pretrained` extra")


def notes(project, rows=600, telling=5):
    """Write notes that end in one of so many words `telling` of their outcome, and return the test rows."""
    random = np.random.RandomState(0)
    words = ["".join(random.choice(list("abcdefghij"), 5)) for _ in range(200)]
    bad = random.rand(rows) < 0.4
    texts = []
    for is_bad in bad:
        telling_words = words[5:10] if is_bad else words[:5]
        texts.append(" ".join([*random.choice(words[10:], 6), random.choice(telling_words[:telling])]))
    frame = pl.DataFrame({"note": texts, "bad": bad})
    project.amend(data={"test": "test.csv"}, evaluation={"folds": 2})
    project.write(train=frame.head(-50), test=frame.tail(50).drop("bad"))
    return frame.tail(50)


@pytest.mark.slow
def test_a_text_model_may_be_near_perfect(project):
    test = notes(project)
    run = project.start(1, agent="builtin")
    assert (project.rounds()[1]["verdict"], project.rounds()[1]["score"] > 0.98) == ("promoted", True)
    assert run.status()["suspect"]
    with pytest.warns(UserWarning, match="suspect"):
        alone = run.predict(pl.concat([test.head(1), pl.DataFrame({"note": [None, "☃"], "bad": False})]))
    assert alone["bad"][0] == pytest.approx(pd.read_csv(project.folder / "submission.csv")["bad"][0], abs=1e-9)


def test_a_word_that_gives_the_target_away_is_quarantined(project):
    notes(project, telling=1)
    project.start(1, agent="builtin")
    assert project.flagged("quarantined") == {"note"}


SAVERS = {
    "npy": lambda path, array: np.save(path, array),
    "npz": lambda path, array: np.savez(path, array),
    "coo": lambda path, array: sparse.save_npz(path, sparse.COO.from_numpy(array)),
    "gcxs": lambda path, array: sparse.save_npz(path, sparse.GCXS.from_numpy(array, compressed_axes=(1,))),
    "csr": lambda path, array: scipy.sparse.save_npz(path, scipy.sparse.csr_array(array.reshape(4, 15))),
    "csc": lambda path, array: scipy.sparse.save_npz(path, scipy.sparse.csc_array(array.reshape(4, 15))),
}


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=pytest.mark.slow) if form == "gcxs" else form for form in SAVERS]
)
def test_every_format_gives_the_same_cells(tmp_path, form):
    array = np.random.RandomState(0).randint(-2, 3, (4, 3, 5)) * np.array([1, 0, 1, 1])[:, None, None]
    with (tmp_path / "x").open("wb") as file:
        SAVERS[form](file, array)
    column, (_, width) = read_tensor(tmp_path / "x", 4, "x")
    rebuilt = np.zeros((4, 15))
    for row, cells in enumerate(column.to_list()):
        for cell in cells:
            rebuilt[row, cell["i"] * width + cell["j"]] = cell["value"]
    assert (rebuilt == array.reshape(4, 15)).all()


def test_a_tensor_that_does_not_fit_is_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(RunnerError, match="no array of numbers"):
        read_tensor(tmp_path / "objects.npy", 2, "x")
    with pytest.raises(RunnerError, match="first axis must follow the rows"):
        read_tensor(np.ones((3, 2)), 2, "x")


@pytest.mark.slow
def test_a_signal_planted_in_a_sparse_tensor_is_recovered(project):
    random = np.random.RandomState(0)
    cells = random.rand(2000, 20, 12) < 0.04  # Patients, variables, hours.
    cells[:, 7] = random.rand(2000, 12) < 0.2
    chance = expit(1.5 * cells[:, 7, 6:].sum(axis=1) - 2.5)
    frame = pl.DataFrame({"id": random.permutation(2000), "bad": random.rand(2000) < chance})
    for name, part in [("train", cells[:1500]), ("test", cells[1500:])]:
        sparse.save_npz(project.data / f"{name}.npz", sparse.COO.from_numpy(part))
    tensors = {"X": {"train": "train.npz", "test": "test.npz"}}
    project.amend(data={"id": "id", "test": "test.csv", "tensors": tensors}, evaluation={"folds": 2})
    project.write(train=frame.head(1500), test=frame.tail(500).drop("bad"))
    run = project.start(2, agent="builtin")
    truth = frame["bad"][1500:]
    written = pd.read_csv(project.folder / "submission.csv")
    assert roc_auc_score(truth, written["bad"]) > roc_auc_score(truth, chance[1500:]) - 0.06
    assert run.predict(frame[[1600]])["bad"][0] == pytest.approx(written["bad"][100], abs=1e-9)
    assert run.predict(frame[[0]], {"X": cells[[1600]]})["bad"][0] == pytest.approx(written["bad"][100], abs=1e-9)
    with pytest.raises(RunnerError, match="--table X=FILE"):
        run.predict(frame[[0]])
    rounds = project.judge(
        sql="SELECT _row, len(list_filter(X, lambda c: c.i = 7 AND c.j > 5)) AS late FROM base",
        components={"tool": "tensor_components", "args": {"columns": ["X"], "components": 2}},
        misuse={"tool": "pca", "args": {"columns": ["X"]}},
    )
    assert [round_["score"] is not None for round_ in rounds.values()] == [True, True, False]


@needs_backbones
@pytest.mark.slow
def test_a_folder_for_each_class_is_learned_and_cached(project):
    import transformers
    from PIL import Image

    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    transformers.set_seed(0)
    transformers.ResNetModel(config).save_pretrained(project.root / "backbone")
    (project.root / "backbone/preprocessor_config.json").write_text('{"image_mean": [0.5], "image_std": [0.2]}')
    random = np.random.RandomState(0)
    for number in range(330):
        path = project.data / (f"train/{['red', 'green', 'blue'][number % 3]}" if number < 300 else "test")
        path.mkdir(parents=True, exist_ok=True)
        pixels = random.randint(0, 160, (20, 24, 3)) + 90 * (np.arange(3) == number % 3)
        Image.fromarray(pixels.astype(np.uint8)).save(path / f"{number}.png")
    assert project.cli("init", "data", "--metric", "accuracy", "--out", "drafted.yaml").returncode == 0
    assert '{column: file, train: "train/{}", test: "test/{}", size: 84}' in (project.root / "drafted.yaml").read_text()
    images = {"photo": {"train": "train/{}", "test": "test/{}", "backbone": "../backbone", "size": 32}}
    project.amend(data={"train": "train", "test": "test", "id": "file", "images": images})
    run = project.amend(evaluation={"metric": "accuracy"}).start(1, agent="builtin")
    assert pd.read_csv(project.folder / "submission.csv")["bad"].tolist() == ["red", "green", "blue"] * 10
    stamps = {path: path.stat().st_mtime_ns for path in (project.root / "feature_cache/embeddings").iterdir()}
    assert project.judge(path="SELECT _row, left(file, 3) AS f FROM base")["path"]["verdict"] == "refused"
    assert stamps and all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    with pytest.warns(UserWarning, match="suspect"):
        assert run.predict(pl.DataFrame({"file": ["301.png"]}))["bad"][0] == "green"
    (project.data / "test/300.png").write_text("not an image")
    with pytest.raises(RunnerError, match=r"300\.png cannot be read as an image"):
        project.start(3)


@needs_backbones
@pytest.mark.slow
def test_sentences_are_embedded_alike_alone_and_in_a_batch(project):
    import transformers

    test = notes(project)
    words = sorted({word for note in pl.read_csv(project.data / "train.csv")["note"] for word in note.split()})
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    config = transformers.BertConfig(vocab_size=len(vocabulary), hidden_size=96, num_hidden_layers=1)
    transformers.set_seed(0)
    for part in (transformers.BertModel(config), transformers.BertTokenizer(vocabulary)):
        part.save_pretrained(project.root / "backbone")
    project.amend(data={"sentences": {"meaning": {"column": "note", "backbone": "../backbone"}}})
    linear = {"tool": "tensor_model", "args": {"columns": ["meaning"]}}
    assert project.judge(linear=linear)["linear"]["verdict"] == "promoted"
    others = pl.DataFrame({"note": [None, " ".join(words * 3)], "bad": False})
    scores = load_run(workspace=project.root).predict(pl.concat([test.head(1), others]))["bad"]
    assert scores[0] == pytest.approx(pd.read_csv(project.folder / "submission.csv")["bad"][0], abs=1e-9)
    assert scores.notna().all()
