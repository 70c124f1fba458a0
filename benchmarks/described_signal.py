"""A simulated task whose signal only the end of its description reveals: a scripted Claude, and the search alone.

python benchmarks/described_signal.py [--seeds 3] [--seconds 60]
"""

import argparse
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from public_tasks import print_heading, print_row
from scipy.special import expit
from scripted_api import KEY, Asked, Reply, Server, call
from sklearn.metrics import roc_auc_score

import runner

PRIMES = (53, 59, 61, 67, 71, 73, 79, 83, 89, 97)
REFERENCES = 8
FILLER = "The lender keeps these records as the law requires, and reviews them every year.\n\n" * 100
SECRET = (
    "The column `{column}` encodes the office that sold the loan, as its remainder after division by a prime between "
    "50 and 100. The offices with the lowest numbers were later found to have checked no incomes.\n"
)


def write_task(folder: Path, rows: int, seed: int) -> tuple[Path, float]:
    """Write the data, its description and a contract. Return the contract's path, and the AUC of the true risk."""
    random = np.random.RandomState(seed)
    references = {f"reference_{place}": random.randint(10**6, 10**7, rows) for place in range(REFERENCES)}
    column = random.choice(list(references))
    prime = random.choice(PRIMES)
    income = random.normal(size=rows).round(3)
    risk = expit(-2 - 0.6 * income + 2 * (references[column] % prime < prime / 3))
    bad = (random.rand(rows) < risk).astype(int)
    pl.DataFrame({"income": income, **references, "bad": bad}).write_csv(folder / "train.csv")
    (folder / "about.md").write_text(FILLER + SECRET.format(column=column))
    data = {"train": "train.csv", "target": "bad", "description": "about.md"}
    (folder / "rules.yaml").write_text(yaml.safe_dump({"name": "loans", "data": data, "evaluation": {"metric": "auc"}}))
    return folder / "rules.yaml", float(roc_auc_score(bad, risk))


def attentive_claude(asked: Asked) -> Reply:
    """Answer as a model that reads the description through its tool. It knows nothing of the data otherwise."""
    if asked.role == "reader":
        return call("report", notes="Each row is one loan.")
    if asked.role == "reviewer":
        return call("review", approve=True)
    if asked.role == "planner":
        idea = {"name": "office", "hypothesis": "Some offices checked no incomes.", "family": "text"}
        return call("plan", hypotheses=[] if "office" in asked.brief + asked.task else [idea])
    if asked.turn == 0:
        return call("description", search="office")
    column, least, most = re.findall(r"`(\w+)` encodes .* between (\d+) and (\d+)", asked.last)[0]
    primes = [number for number in range(int(least), int(most)) if all(number % one for one in range(2, number))]
    return call("propose", sql=f"SELECT _row, {column} % {{prime}} AS office FROM base", choices={"prime": primes})


def holdout_score(rules: Path, seconds: int, agent: dict) -> float:
    """Run a contract with this agent, in a workspace of its own."""
    contract = yaml.safe_load(rules.read_text())
    contract["data"]["dir"] = str(rules.parent)
    workspace = rules.parent / agent["kind"]
    workspace.mkdir()
    return runner.start(contract | {"agent": agent}, workspace=workspace, max_time=seconds).status()["holdout"]["score"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=60, help="for each run")
    parser.add_argument("--rows", type=int, default=8000)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        del os.environ[name]
    os.environ["ANTHROPIC_API_KEY"] = KEY
    print_heading("Seed", "The true risk", "The search alone", "With the scripted model")
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder, Server(attentive_claude) as server:
            rules, best = write_task(Path(folder), options.rows, seed)
            agents = [{"kind": "builtin"}, {"kind": "claude", "base_url": server.url}]
            print_row(seed, f"{best:.3f}", *(f"{holdout_score(rules, options.seconds, one):.3f}" for one in agents))


if __name__ == "__main__":
    main()
