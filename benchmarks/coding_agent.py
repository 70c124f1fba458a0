"""Runs public tasks with the built-in search alone, and with a coding agent beside it, and scores both.

python benchmarks/coding_agent.py ../shared [--tasks tube-pricing club-2011] [--seconds 1800] [--sides alone agent]

The script brings no agent. As each run with one begins, it prints the command of the MCP server to give to yours.
"""

import sys
import tempfile
from pathlib import Path

from public_tasks import parser_for, print_heading, print_row, run

AGENTS = {"alone": "builtin", "agent": "outside"}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sides", nargs="+", default=list(AGENTS), choices=list(AGENTS))
    parser.set_defaults(tasks=["tube-pricing", "club-2011"], seconds=1800, seeds=1)
    options = parser.parse_args()
    print_heading("Task", "Side", "Seed", "Holdout", "Test", "Rounds", "Run")
    with tempfile.TemporaryDirectory() as scratch:
        for task in options.tasks:
            for side in options.sides:
                for seed in range(options.seeds):
                    workspace = (options.keep or Path(scratch)).resolve() / f"{task}-{options.seconds}s-{side}-{seed}"
                    if side == "agent":
                        print(f"The server: {sys.executable} -m runner mcp --workspace {workspace}", file=sys.stderr)
                    result = run(options.shared, task, seed, f"{options.seconds}s", workspace, agent=AGENTS[side])
                    scores = (f"{result[name]:.4f}" for name in ("holdout", "score"))
                    print_row(task, side, seed, *scores, result["rounds"], f"{result['seconds']:.0f} s")


if __name__ == "__main__":
    main()
