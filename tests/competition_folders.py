"""A simulated competition's folder, and the contract that `init` drafts for one."""

import numpy as np
import polars as pl
import yaml
from scipy.special import expit

from runner.competitions.drafting import draft


def competition(public, private, answers="submission_test.csv", train="train.csv", test="test.csv"):
    """Write the public files and the answers, and return the test rows with their labels."""
    random = np.random.RandomState(0)
    x = random.normal(size=400).round(3)
    ids = random.permutation(400)
    is_bad = random.rand(400) < expit(2 * x)
    frame = pl.DataFrame({"id": ids, "x": x, "bad": is_bad.astype(int)})
    files = {
        public / train: frame.head(300),
        public / test: frame.tail(100).drop("bad"),
        public / "sample_submission.csv": frame.tail(100).select("id", bad=0).sort("id"),
        private / answers: frame.tail(100).drop("x"),
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        content.write_csv(path)
    (public / "description.md").write_text("Accuracy matters to lenders.\n## Evaluation\nThe area under the ROC curve.")
    return frame.tail(100)


def drafted(project, folder, *targets, metric=None):
    """Draft a contract for the folder, and return its path and what it holds."""
    path, _ = draft(folder, project.rules.parent, None, list(targets), metric, None)
    return path, yaml.safe_load(path.read_text())
