"""Installs the committed code from a wheel and from a git URL, outside the checkout, and runs the main job.

Run as root, it does all that as the user `nobody`, with a Python that this user can read.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
JOB = [
    "init --example credit",
    "start --rules rules/credit.yaml --max-rounds 3",
    "predict --input data/loan-book/test.csv --out scores.csv --reasons 2",
    "report",
    "export",
    "verify",
    "instructions",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    python = parser.parse_args().python
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", REPOSITORY, home / "clone"], check=True)
        if user:
            for path in [home, *home.rglob("*")]:
                shutil.chown(path, user)

        def run(*command: object, cwd: Path = home) -> float:
            began = time.monotonic()
            variables = os.environ | {"HOME": scratch, "PYTHONDONTWRITEBYTECODE": ""}
            done = subprocess.run(
                [*map(str, command)], cwd=cwd, user=user, env=variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr[-2000:]
            return time.monotonic() - began

        for way in ("wheel", "git"):
            run(python, "-m", "venv", way)
            pip = home / way / "bin/pip"
            runner = home / way / "bin/runner"
            source = f"git+file://{home}/clone"
            if way == "wheel":
                run(pip, "wheel", "--no-deps", "./clone")
            run(pip, "install", source if way == "git" else next(home.glob("*.whl")))
            work = home / f"{way}-work"
            run("mkdir", work)
            for command in JOB:
                run(runner, *command.split(), cwd=work)
            peer = [home / way / "bin/python", "-c", "pass"]
            ours = statistics.median(run(runner, "--help") for _ in range(9))
            bare = statistics.median(run(*peer) for _ in range(9))
            print(f"{way}: the job ran as {user or 'you'}. --help: {ours:.2f} s, {ours / bare:.0f}× a bare Python.")


if __name__ == "__main__":
    main()
