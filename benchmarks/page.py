"""The live page at 5,000 rounds, as a ratio to the same page on the run that they were copied from.

It takes a workspace with one run, and repeats that run's rejected rounds in a copy of its journal.
"""

import argparse
import itertools
import shutil
import tempfile
import threading
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from runner.journal.store import Journal, read_chain
from runner.records.state import RunState
from runner.records.workspace import Workspace
from runner.ui.server import open_server

LONG_RUN_ROUNDS = 5000


def lengthen(workspace: Workspace, rounds: int) -> None:
    """Append copies of the run's rejected rounds to its journal, until it has this many."""
    paths = workspace.find(None)
    chain = read_chain(paths)
    state = RunState.replay(chain.events)
    journal = Journal(paths, chain)
    rejected = itertools.cycle([round_ for round_ in state.rounds if round_.verdict == "rejected"])
    for number in range(len(state.rounds), rounds + 1):
        journal.append(next(rejected).model_copy(update={"round": number, "champion": state.champion.champion}))


def timings(workspace: Workspace) -> dict[str, float]:
    """Return the seconds that each step takes in Chromium, until the element that shows its result appears."""
    seconds_by_step = {}
    with open_server(workspace, 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "first load": (lambda: page.goto(f"http://127.0.0.1:{server.server_port}/"), "svg"),
            "tree": (lambda: page.click("text=Tree"), ".tree"),
            "rounds": (lambda: page.click("nav >> text=Rounds"), "#filters:visible"),
            "search": (lambda: page.fill("[type=search]", "baseline"), "text=/^1 of/"),
            "open a round": (lambda: page.click("td a"), "dialog[open]"),
        }
        for name, (act, result_selector) in steps.items():
            began = time.monotonic()
            act()
            page.wait_for_selector(result_selector)
            seconds_by_step[name] = time.monotonic() - began
        server.shutdown()
    return seconds_by_step


def main() -> None:
    """Time the page on a copy of the workspace, before and after its run is lengthened."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    original = parser.parse_args().workspace
    with tempfile.TemporaryDirectory() as scratch:
        for part in ("journal", "experiments"):
            shutil.copytree(original / part, Path(scratch, part))
        copy = Workspace(Path(scratch))
        short = timings(copy)
        lengthen(copy, LONG_RUN_ROUNDS)
        for name, seconds in timings(copy).items():
            print(f"{name}: {seconds:.2f} s, {seconds / short[name]:.1f} times the short run's")


if __name__ == "__main__":
    main()
