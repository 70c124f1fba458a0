"""On shuffled labels, the best of 200 variants in an experiment go to the gate, and so do as many that are random.

python benchmarks/lucky_variants.py ../shared [--shuffles 10] [--proposals 10]
"""

import argparse
import json
import random
import statistics
import tempfile
from pathlib import Path

import polars as pl
import yaml
from public_tasks import output_of, print_heading, print_row, with_changes

import runner

VARIANTS = 200
NOISE = "SELECT _row, hash(LOAN, MORTDUE, VALUE, {salt}) % 1000 AS noise FROM base"


def shuffled_task(shared: Path, folder: Path, seed: int) -> Path:
    """Write hmeq with shuffled labels, measure its baseline, and return its contract's path."""
    data = {"dir": str(folder), "test": None, "sample_submission": None}
    rules = with_changes(shared / "rules" / "hmeq.yaml", folder, data=data, agent={"kind": "files"})
    train = pl.read_csv(shared / "data" / "hmeq" / "train.csv", infer_schema=False)
    train.with_columns(pl.col("BAD").shuffle(seed)).write_csv(folder / "train.csv")
    runner.start(rules, workspace=folder, max_rounds=0)
    return rules


def experiment(folder: Path) -> dict[int, float]:
    """Return each variant's gain in standard errors, by its salt."""
    file = folder / "salt.yaml"
    file.write_text(yaml.safe_dump({"sql": NOISE, "choices": {"salt": list(range(VARIANTS))}}))
    results = json.loads(output_of("-m", "runner", "experiment", file, "--json", "--workspace", folder))
    return {int(one["name"].removeprefix("salt_")): one["gain"] / (one["stderr"] or 1) for one in results}


def rounds_of(salts: list[int], rules: Path) -> list[dict]:
    """Give each of these variants a round, and return those rounds."""
    inbox = rules.parent / "experiments" / "inbox"
    inbox.mkdir(exist_ok=True)
    for place, salt in enumerate(salts):
        (inbox / f"{place:03d}.sql").write_text(NOISE.format(salt=salt).replace("AS noise", f"AS noise_{salt}"))
    run = runner.start(rules, workspace=rules.parent, max_rounds=len(salts))
    return [event for event in run.events() if event["event"] == "round"][1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/ and data/")
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--proposals", type=int, default=10, help="of each kind, for each shuffle")
    options = parser.parse_args()
    in_experiments = {"The best": [], "Random": []}
    rounds = {"The best": [], "Random": []}
    for seed in range(options.shuffles):
        with tempfile.TemporaryDirectory() as scratch:
            rules = {kind: shuffled_task(options.shared, Path(scratch, kind), seed) for kind in rounds}
            gains = experiment(rules["The best"].parent)
            salts = {
                "The best": sorted(gains, key=lambda salt: -gains[salt])[: options.proposals],
                "Random": random.Random(seed).sample(sorted(gains), options.proposals),
            }
            for kind in rounds:
                in_experiments[kind] += [gains[salt] for salt in salts[kind]]
                rounds[kind] += rounds_of(salts[kind], rules[kind])
    print_heading("Variants", "Proposed", "Mean gain in the experiment", "Mean gain at the gate", "Promoted")
    for kind, played in rounds.items():
        at_the_gate = statistics.mean(round_["gain"] / (round_["stderr"] or 1) for round_ in played)
        promoted = sum(round_["verdict"] == "promoted" for round_ in played)
        print_row(kind, len(played), f"{statistics.mean(in_experiments[kind]):+.2f}", f"{at_the_gate:+.2f}", promoted)
    print("\nGains are in standard errors.")


if __name__ == "__main__":
    main()
