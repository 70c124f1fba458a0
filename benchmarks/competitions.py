"""From a folder to a grade with `init`, `start` and `grade` alone: public tasks, or Fashion-MNIST as image files."""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

TASKS = ["titanic", "spaceship-titanic", "house-prices", "ghouls", "obesity", "plate-defects", "used-cars"]
FASHION = Path("/usr/share/datasets/fashion-mnist")
CLOTHES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
TRAINING_IMAGES = 8000


def runner(workspace: Path, *arguments: object) -> str:
    """Run a command of `runner` in the workspace, and return what it printed."""
    command = [sys.executable, "-m", "runner", *map(str, arguments), "--workspace", str(workspace)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compete(workspace: Path, folder: Path, metric: str, seconds: int, seed: int) -> tuple[dict, float]:
    """Draft a contract, run it and grade it, and return the grade and the seconds that all this took."""
    began = time.monotonic()
    rules = workspace / "rules.yaml"
    runner(workspace, "init", folder, "--metric", metric, "--out", rules)
    rules.write_text(rules.read_text().replace("evaluation:\n", f"evaluation:\n  seed: {seed}\n"))
    runner(workspace, "start", "--rules", rules, "--max-time", seconds)
    return json.loads(runner(workspace, "grade")), time.monotonic() - began


def write_fashion(root: Path) -> Path:
    """Write the 10,000 images of its test part: 8,000 in a folder for each class, and 2,000 to predict."""
    from PIL import Image

    images, labels = (
        np.frombuffer(gzip.decompress(next(FASHION.glob(f"t10k-{part}*")).read_bytes())[skip:], np.uint8)
        for part, skip in [("images", 16), ("labels", 8)]
    )
    folder = root / "fashion"
    answers = ["file,label"]
    for number, (pixels, label) in enumerate(zip(images.reshape(-1, 28, 28), labels, strict=True)):
        path = folder / (f"train/{CLOTHES[label]}" if number < TRAINING_IMAGES else "test") / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        if number >= TRAINING_IMAGES:
            answers.append(f"{path.name},{CLOTHES[label]}")
    (root / "eval/fashion").mkdir(parents=True)
    (root / "eval/fashion/submission_test.csv").write_text("\n".join(answers))
    return folder


def compete_on_public_tasks(shared: Path, root: Path, tasks: list[str], seconds: int, seeds: int) -> None:
    for task in tasks:
        rules = shared / "rules" / f"{task}.yaml"
        metric = yaml.safe_load(rules.read_text())["evaluation"]["metric"]
        for seed in range(seeds):
            workspace = root / f"{task}-{seed}"
            workspace.mkdir()
            report, took = compete(workspace, shared / "data" / task, metric, seconds, seed)
            command = [sys.executable, shared / "score.py", rules, report["submission_path"]]
            gap = abs(float(subprocess.check_output(command)) - report["score"])
            print(f"{task} {seed}: {report['score']:.4f} in {took:.0f} s, {gap:.0e} from score.py", flush=True)
    print(runner(root, "summary"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?", help="the public tasks; without it, Fashion-MNIST")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        if options.shared:
            compete_on_public_tasks(options.shared.resolve(), root, options.tasks, options.seconds, options.seeds)
        else:
            report, took = compete(root, write_fashion(root), "accuracy", options.seconds, 0)
            print((root / "journal/fashion.md").read_text())
            print(f"Fashion-MNIST: accuracy {report['score']:.4f} in {took:.0f} s")


if __name__ == "__main__":
    main()
