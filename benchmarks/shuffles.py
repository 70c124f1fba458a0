"""The built-in agent on shuffled labels, where every promotion of a screened feature is an error.

python benchmarks/shuffles.py ../shared [--shuffles 20] [--rounds 30]
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from public_tasks import print_heading, print_row, with_changes

import runner


def shuffled_run(shared: Path, folder: Path, seed: int, rounds: int) -> list[dict]:
    data = {"dir": str(folder), "test": None, "sample_submission": None}
    rules = with_changes(shared / "rules" / "hmeq.yaml", folder, data=data)
    train = pl.read_csv(shared / "data" / "hmeq" / "train.csv", infer_schema=False)
    train.with_columns(pl.col("BAD").shuffle(seed)).write_csv(folder / "train.csv")
    return list(runner.start(rules, workspace=folder, agent="builtin", max_rounds=rounds).events())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with rules/ and data/")
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=30)
    options, rows = parser.parse_args(), []
    print_heading("Shuffle", "Rounds", "Candidates", "Promotions", "With screened features", "Holdout shows a gain")
    for seed in range(options.shuffles):
        with tempfile.TemporaryDirectory() as folder:
            events = shuffled_run(options.shared, Path(folder), seed, options.rounds)
        rounds, screens = ([e for e in events if e["event"] == kind] for kind in ("round", "screened"))
        winners = {screen["name"] for screen in screens}
        # However it got in: by its own round, or on the branch of a later one.
        waiting = {name for r in rounds if r["proposal"]["name"] in winners for name in r["added"]}
        promotions, admissions = [r for r in rounds[1:] if r["verdict"] == "promoted"], 0
        for round_ in promotions:
            admissions += bool(waiting & set(round_["champion"]["features"]))
            waiting -= set(round_["champion"]["features"])
        has_gain = next(e for e in events if e["event"] == "holdout")["interval"][0] > 0
        rows.append([len(rounds) - 1, sum(s["candidates"] for s in screens), len(promotions), admissions, +has_gain])
        print_row(seed, *rows[-1])
    print_row("All", *map(sum, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
