"""How often the promotion test is wrong: noise that it promotes, and a planted gain that it misses.

python benchmarks/gate_errors.py ../shared [--proposals 50] [--trials 10]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from public_tasks import with_changes
from scipy.optimize import brentq
from scipy.special import expit

import runner

TASKS = ["titanic", "hmeq", "taiwan", "retail-churn"]
WORTH = 0.005
_EFFECTS = np.array([0.6, 0.5, 0.4, 0.3, 0.25, 0.2, 0, 0, 0, 0])
_INTERCEPT = -2.0


def judged(rules: Path, queries: list[str]) -> list[dict]:
    """Return the rounds of a run that is given these queries and nothing else."""
    inbox = rules.parent / "experiments" / "inbox"
    inbox.mkdir(parents=True)
    for number, query in enumerate(queries):
        (inbox / f"proposal_{number:03d}.sql").write_text(query)
    run = runner.start(rules, workspace=rules.parent, agent="files", max_rounds=len(queries))
    return [event for event in run.events() if event["event"] == "round"][1:]


def noise_rounds(rules: Path, folder: Path, proposals: int) -> list[dict]:
    """Return the rounds of proposals that each hash the row's id: a legal row feature that knows nothing."""
    identity = yaml.safe_load(rules.read_text())["data"]["id"]
    changed = with_changes(rules, folder, scope={"use_id": True}, stopping={"patience": proposals + 1})
    noise = "SELECT _row, md5_number_lower({0} || ' ' || \"{1}\") / 1e19 AS noise_{0} FROM base"
    return judged(changed, [noise.format(number, identity) for number in range(proposals)])


def _true_auc(margin: np.ndarray, chance: np.ndarray) -> float:
    """Return the AUC of a margin over a population whose true chances are known, with no labels drawn."""
    ordered = chance[np.argsort(margin)]
    return float(ordered @ (np.cumsum(1 - ordered) - (1 - ordered) / 2) / ordered.sum() / (1 - ordered).sum())


def planted_effect() -> float:
    """Return the coefficient at which knowing one more normal column adds WORTH to the best possible AUC."""
    random = np.random.RandomState(0)
    known = _INTERCEPT + np.linalg.norm(_EFFECTS) * random.normal(size=10**6)
    planted = random.normal(size=10**6)

    def worth(effect: float) -> float:
        chance = expit(known + effect * planted)
        return _true_auc(known + effect * planted, chance) - _true_auc(known, chance)

    return brentq(lambda effect: worth(effect) - WORTH, 0.01, 1, xtol=1e-4)


def planted_round(folder: Path, effect: float, seed: int, rows: int = 25_000) -> dict:
    """Return the round of a planted column of simulated rows. A related table keeps it from the baseline."""
    random = np.random.RandomState(1000 + seed)
    known = random.normal(size=(rows, len(_EFFECTS)))
    planted = random.normal(size=rows)
    bad = random.rand(rows) < expit(_INTERCEPT + known @ _EFFECTS + effect * planted)
    folder.mkdir(parents=True)
    columns = {f"x{i}": column for i, column in enumerate(known.T)}
    pl.DataFrame({"id": range(rows), **columns, "bad": bad}).write_parquet(folder / "train.parquet")
    pl.DataFrame({"id": range(rows), "planted": planted}).write_parquet(folder / "extra.parquet")
    tables = {"extra": {"path": "extra.parquet", "key": "id", "timeless": True}}
    data = {"train": "train.parquet", "id": "id", "target": "bad", "tables": tables}
    contract = {"name": "planted", "data": data, "evaluation": {"metric": "auc", "seed": seed}}
    (folder / "rules.yaml").write_text(yaml.safe_dump(contract))
    return judged(folder / "rules.yaml", ["SELECT _row, planted FROM extra"])[0]


def report(name: str, rounds: list[dict]) -> None:
    assert all(round_["verdict"] in ("promoted", "rejected") for round_ in rounds), (
        "every proposal must have been measured"
    )
    promoted = sum(round_["verdict"] == "promoted" for round_ in rounds)
    gain = np.mean([round_["gain"] for round_ in rounds])
    stderr = np.mean([round_["stderr"] for round_ in rounds])
    print(f"| {name} | {promoted} of {len(rounds)} | {gain:+.4f} | {stderr:.4f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/ and data/")
    parser.add_argument("--proposals", type=int, default=50, help="noise proposals for each task")
    parser.add_argument("--trials", type=int, default=10, help="simulated data sets with a planted feature")
    options = parser.parse_args()
    print("| Proposals | Promoted | Mean gain | Mean standard error |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        effect = planted_effect()
        planted = [planted_round(scratch / str(seed), effect, seed) for seed in range(options.trials)]
        report(f"Planted, worth {WORTH} AUC (simulated)", planted)
        for task in TASKS:
            report(
                f"Noise on {task}",
                noise_rounds(options.shared / "rules" / f"{task}.yaml", scratch / task, options.proposals),
            )


if __name__ == "__main__":
    main()
