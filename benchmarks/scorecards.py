"""Sets the scorecard's test AUC beside that of OptBinning's own `Scorecard` on the raw columns.

python benchmarks/scorecards.py ../shared [--tasks hmeq]

Ours is the baseline of a run with `scope.models: [scorecard]` and no rounds. Theirs is a `BinningProcess` and a
`LogisticRegression` at their defaults, fitted on all the training rows. It gets every column but the id and the time,
with a date as the days before the row's time, as ours does. Text of very many values makes it overfit, so it is also
fitted without that. Its defaults give blanks no evidence, so it is fitted a third time with theirs, too.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml
from optbinning import BinningProcess, Scorecard
from public_tasks import output_of, print_heading, print_row, with_changes
from sklearn.linear_model import LogisticRegression

TASKS = ["club-2011", "taiwan", "hmeq"]
MOST_VALUES_OF_TEXT = 100


def our_submission(rules: Path, workspace: Path) -> Path:
    changed = with_changes(rules, workspace, scope={"models": ["scorecard"]}, resources={"workers": 1})
    flags = ["--workspace", workspace, "--agent", "builtin", "--max-rounds", 0]
    output_of("-m", "runner", "start", "--rules", changed, *flags)
    status = json.loads(output_of("-m", "runner", "status", "--json", "--workspace", workspace))
    return workspace / status["stopped"]["submission"]


def read_rows(rules: Path, part: str) -> pd.DataFrame:
    """Return a task's training or test rows by their ids, with dates as days and without the time."""
    data = yaml.safe_load(rules.read_text())["data"]
    path = rules.parent / data["dir"] / data[part]
    rows = (pd.read_parquet if path.suffix == ".parquet" else pd.read_csv)(path).set_index(data["id"])
    if "time" in data:
        decided = rows.pop(data["time"])
        for name in rows.select_dtypes("datetime"):
            rows[name] = (decided - rows[name]).dt.days
    return rows


def their_submission(rules: Path, out: Path, keeps_wide_text: bool, metric_missing: float | str = 0) -> Path:
    train = read_rows(rules, "train")
    test = read_rows(rules, "test")
    labels = train.pop(yaml.safe_load(rules.read_text())["data"]["target"])
    texts = train.select_dtypes(exclude="number")
    wide = [name for name in texts if texts[name].nunique() > MOST_VALUES_OF_TEXT]
    names = [name for name in train if keeps_wide_text or name not in wide]
    model = Scorecard(BinningProcess(names), LogisticRegression())
    model.fit(train[names], labels, metric_missing=metric_missing)
    pd.Series(model.predict_proba(test[names])[:, 1], test.index, name=labels.name).to_csv(out)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/, data/ and score.py")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    options = parser.parse_args()
    print_heading("Task", "Ours", "OptBinning", "Without wide text", "And with blanks' evidence", "Our run")
    with tempfile.TemporaryDirectory() as scratch:
        for task in options.tasks:
            rules = options.shared / "rules" / f"{task}.yaml"
            folder = (options.keep or Path(scratch)).resolve() / task
            began = time.monotonic()
            submissions = [our_submission(rules, folder)]
            seconds = time.monotonic() - began
            submissions += [
                their_submission(rules, folder / "defaults.csv", keeps_wide_text=True),
                their_submission(rules, folder / "narrow.csv", keeps_wide_text=False),
                their_submission(rules, folder / "blanks.csv", keeps_wide_text=False, metric_missing="empirical"),
            ]
            scores = [float(output_of(options.shared / "score.py", rules, path)) for path in submissions]
            print_row(task, *(f"{score:.4f}" for score in scores), f"{seconds:.0f} s")


if __name__ == "__main__":
    main()
