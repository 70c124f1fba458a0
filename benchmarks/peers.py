"""runner beside AutoGluon `best_quality`, which Featuretools feeds where there are related tables.

python benchmarks/peers.py ../shared [--tasks berka taiwan] [--seeds 3] [--peer-seeds 3] [--keep FOLDER]

The peers are installed from PyPI into an environment of their own. All ten tasks take over two hours.
"""

import argparse
import subprocess
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from public_tasks import parser_for, print_heading, print_row, run
from scipy.stats import rankdata

REQUIREMENTS = ["torch==2.13.0", "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3", "featuretools==1.31.0"]
REQUIREMENTS += ["pyyaml", "setuptools<80"]  # Featuretools imports pkg_resources.


def add_peers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="the peers' environment; made if missing")


def peer(environment: Path, out: Path, *arguments: object) -> float:
    """Return the seconds that the peer took to write `out`, which is kept if it is there already."""
    python = environment / "bin" / "python"
    took = out.with_suffix(".seconds")
    installed = environment / "installed"
    if not installed.exists():
        venv.create(environment, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        installed.touch()
    if not took.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        command = [python, "-W", "ignore", Path(__file__).with_name("peer_run.py"), *map(str, arguments), out]
        took.write_text(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
    return float(took.read_text())


def scorer(rules: Path, submissions: list[Path]) -> Callable[[np.ndarray], float]:
    """Return a function that gives the mean score of these submissions on some of the test rows."""
    contract = yaml.safe_load(rules.read_text())
    data = contract["data"]
    metric = contract["evaluation"]["metric"]
    folder = (rules.parent / data["dir"]).resolve()
    answers = pd.read_csv(folder.parent / "eval" / folder.name / "submission_test.csv", index_col=data["id"])
    truth = answers.iloc[:, 0].to_numpy()
    guesses = [pd.read_csv(path, index_col=data["id"]).loc[answers.index].iloc[:, 0].to_numpy() for path in submissions]

    def score(known: np.ndarray, guess: np.ndarray) -> float:
        if metric == "auc":
            return (rankdata(guess)[known == 1].mean() - (known.sum() + 1) / 2) / (known == 0).sum()
        if metric == "accuracy":
            return (known == guess).mean()
        return np.mean(np.log((1 + known) / (1 + guess)) ** 2) ** 0.5

    return lambda draw: float(np.mean([score(truth[draw], guess[draw]) for guess in guesses]))


def main() -> None:
    parser = parser_for(__doc__)
    add_peers_option(parser)
    parser.add_argument("--peer-seeds", type=int, help="AutoGluon's, if it is to have fewer than --seeds")
    options = parser.parse_args()
    print_heading(
        "Task", "runner", "AutoGluon", "Lead", "In standard errors", "Seconds: runner", "AutoGluon", "Featuretools"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        seconds = options.seconds
        leads = []
        for task in options.tasks:
            rules = options.shared / "rules" / f"{task}.yaml"
            rows = folder / f"{task}-peers" / "rows.parquet"
            feeding = peer(options.peers, rows, "aggregates", rules)
            ours = {}
            theirs = {}
            for seed in range(options.seeds):
                result = run(options.shared, task, seed, f"{seconds}s", folder / f"{task}-{seconds}s-tree" / str(seed))
                ours[Path(result["submission"])] = result["seconds"]
            for seed in range(options.peer_seeds or options.seeds):
                out = rows.with_name(f"{seconds}s-{seed}.csv")
                theirs[out] = peer(options.peers, out, "fit", rules, rows, seed, seconds)
            our_score = scorer(rules, list(ours))
            their_score = scorer(rules, list(theirs))
            count = len(pd.read_csv(out))
            sign = -1 if yaml.safe_load(rules.read_text())["evaluation"]["metric"] == "rmsle" else 1
            draws = np.random.RandomState(0).randint(count, size=(500, count))
            everything = np.arange(count)
            lead = sign * (our_score(everything) - their_score(everything))
            error = np.nanstd([our_score(draw) - their_score(draw) for draw in draws])
            leads.append(lead / error)
            scores = (
                f"{our_score(everything):.4f}",
                f"{their_score(everything):.4f}",
                f"{lead:+.4f}",
                f"{lead / error:+.1f}",
            )
            print_row(task, *scores, *(f"{took:.0f}" for took in (max(ours.values()), max(theirs.values()), feeding)))
    print(f"\nAhead on {sum(lead > 0 for lead in leads)} of {len(leads)}; at worst {min(leads):+.1f} standard errors.")


if __name__ == "__main__":
    main()
