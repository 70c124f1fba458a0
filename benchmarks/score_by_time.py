"""Score against the time that a run is given, for runner and for AutoGluon, with a plot and the drift of the CV.

python benchmarks/score_by_time.py ../shared [--tasks amazon-access] [--sides runner] [--minutes 2 10] [--keep FOLDER]

Each figure is added to docs/score-by-time.csv as its run ends, and none that is there is measured again: delete the
lines that a change outdates. All of them take five hours.
"""

import itertools
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from drift import changes_from_the_baseline
from matplotlib.figure import Figure
from peers import add_peers_option, peer
from public_tasks import output_of, parser_for, print_heading, print_row, run

FIGURES = Path(__file__).parent.parent / "docs" / "score-by-time.csv"
TASKS = ["amazon-access", "tube-pricing", "club-2011", "retail-churn"]
MINUTES = {"runner": [2, 10, 30], "AutoGluon": [2, 30]}
CHANGES = ["cv_change", "corrected_change", "holdout_change"]
COLUMNS = ["task", "side", "minutes", "test", "seconds", "rounds", *CHANGES]
LEAST_HEIGHT = 0.015
"""A panel spans at least this much of the score, so that noise does not look like a lead."""


def figures_of_runner(shared: Path, task: str, seconds: int, folder: Path) -> dict:
    workspace = folder / f"{task}-{seconds}s-tree" / "0"
    result = run(shared, task, 0, f"{seconds}s", workspace)
    changes = dict(zip(CHANGES, changes_from_the_baseline(workspace), strict=True))
    return {"test": result["score"], "seconds": round(result["seconds"]), "rounds": result["rounds"]} | changes


def figures_of_autogluon(shared: Path, task: str, seconds: int, folder: Path, peers: Path) -> dict:
    rules = shared / "rules" / f"{task}.yaml"
    rows = folder / f"{task}-peers" / "rows.parquet"
    submission = rows.with_name(f"{seconds}s-0.csv")
    peer(peers, rows, "aggregates", rules)
    took = peer(peers, submission, "fit", rules, rows, 0, seconds)
    return {"test": float(output_of(shared / "score.py", rules, submission)), "seconds": round(took)}


def record(figures: dict) -> None:
    line = pd.DataFrame([figures], columns=COLUMNS).round(4)
    line.to_csv(FIGURES, mode="a", header=not FIGURES.exists(), index=False)


def is_recorded(task: str, side: str, minutes: int) -> bool:
    return FIGURES.exists() and (task, side, minutes) in pd.read_csv(FIGURES, index_col=COLUMNS[:3]).index


def plot(shared: Path, figures: pd.DataFrame) -> None:
    """Draw a panel for each task, in which higher is always better."""
    tasks = figures.groupby("task")
    figure = Figure(figsize=(3 * len(tasks), 3), layout="constrained")
    for (task, of_task), panel in zip(tasks, figure.subplots(ncols=len(tasks), squeeze=False)[0], strict=True):
        metric = yaml.safe_load((shared / "rules" / f"{task}.yaml").read_text())["evaluation"]["metric"]
        for side, style in (("runner", "o-"), ("AutoGluon", "s--")):
            line = of_task[of_task["side"] == side]
            panel.plot(line["minutes"], line["test"], style, label=side)
        panel.set(title=task, xscale="log", xlabel="minutes", ylabel=f"test {metric.upper()}")
        panel.set_xticks(MINUTES["runner"], map(str, MINUTES["runner"]))
        panel.minorticks_off()
        middle = (of_task["test"].min() + of_task["test"].max()) / 2
        low, high = panel.get_ylim()
        panel.set_ylim(min(low, middle - LEAST_HEIGHT / 2), max(high, middle + LEAST_HEIGHT / 2))
        if metric == "rmsle":
            panel.invert_yaxis()
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(FIGURES.with_suffix(".png"), dpi=90, metadata={"Software": None})


def main() -> None:
    parser = parser_for(__doc__)
    parser.set_defaults(tasks=TASKS)
    parser.add_argument("--sides", nargs="+", default=list(MINUTES), choices=list(MINUTES))
    parser.add_argument("--minutes", nargs="+", type=int, default=MINUTES["runner"])
    add_peers_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        for minutes, task, side in itertools.product(options.minutes, options.tasks, options.sides):
            if minutes not in MINUTES[side] or is_recorded(task, side, minutes):
                continue
            if side == "runner":
                measured = figures_of_runner(options.shared, task, 60 * minutes, folder)
            else:
                measured = figures_of_autogluon(options.shared, task, 60 * minutes, folder, options.peers)
            record({"task": task, "side": side, "minutes": minutes} | measured)
    figures = pd.read_csv(FIGURES).sort_values(COLUMNS[:3])
    plot(options.shared, figures)
    print_heading(*COLUMNS)
    for row in figures.astype(object).fillna("").itertuples(index=False):
        print_row(*row)


if __name__ == "__main__":
    main()
