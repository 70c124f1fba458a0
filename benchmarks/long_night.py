"""Times the live page on a simulated night of rounds, against pandas and Matplotlib plotting the same journal."""

import argparse
import io
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import runner
from runner.journal.replay import load_state
from runner.journal.store import Journal, read_chain
from runner.records import events as ev
from runner.records.state import RunState
from runner.records.workspace import Workspace
from runner.ui.server import open_server

STDERR = 0.001
SECONDS_FOR_A_ROUND = 2.8
FAMILIES = ("aggregates", "ratios", "encodings", "model")
REAL_GAINS = 40
REPEATS = 3


def simulated_events(state: RunState, rounds: int, last_gain_at: int) -> Iterator[ev.Event]:
    """Yield an extension of a finished baseline by rounds of noise, among which some early or late ones really gain."""
    opened = state.opened
    yield ev.Resumed(
        version=opened.version, agent="builtin", rules=opened.rules, data_dir=opened.data_dir, extended=True
    )
    random = np.random.RandomState(0)
    baseline = state.rounds[0]
    champion = baseline.champion.model_copy(update={"features": tuple(f"feature_{n}" for n in range(100))})
    every = max(last_gain_at // REAL_GAINS, 1)
    for number in range(1, rounds + 1):
        is_real = number <= last_gain_at and number % every == 0
        gain = 4 * STDERR if is_real else random.normal(-STDERR, STDERR)
        parent, score = champion.round, champion.score + gain
        if is_real:
            champion = champion.model_copy(update={"round": number, "score": score})
        yield ev.Round(
            round=number,
            proposal={"name": f"idea_{number}", "action": "add_features", "sql": f"SELECT _row, {number} FROM base"},
            author="builtin",
            verdict="promoted" if is_real else "rejected",
            rule="promotion",
            reason="It is simulated.",
            score=score,
            gain=gain,
            stderr=STDERR,
            lift=ev.Lift(merit=score, gain=gain, stderr=STDERR),
            champion=champion,
            parent=parent,
            family=FAMILIES[number % len(FAMILIES)],
            recipe=baseline.recipe,
            seconds=SECONDS_FOR_A_ROUND,
        )


def plot_with_pandas(journal: Path) -> None:
    rounds = pd.read_json(journal, lines=True).query("event == 'round'")
    figure = Figure()
    figure.add_subplot().plot(rounds["seconds"].cumsum(), rounds["score"], ".")
    figure.savefig(io.StringIO(), format="svg")


def seconds_of(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def time_the_page(root: Path) -> dict[str, float]:
    """Return the seconds until each view shows, in a browser and from a server that have just started."""
    with open_server(Workspace(root), 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def show(view: str) -> None:
            page.goto(f"http://127.0.0.1:{server.server_port}/#night/{view}")
            page.wait_for_selector(f"#view.{view.partition('/')[0]} .panel")

        views = {"first view": "overview", "morning": "morning", "search": "rounds/?text=idea_77", "tree": "tree"}
        return {title: seconds_of(lambda view=view: show(view)) for title, view in views.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        x, noise = np.random.RandomState(0).normal(size=(2, 1000))
        contract = {"name": "night", "data": {"target": "y"}, "evaluation": {"metric": "auc"}}
        train = pd.DataFrame({"x": x, "y": x + 3 * noise > 0})
        runner.start(contract, data={"train": train}, workspace=root, agent="files", max_rounds=0)
        paths = Workspace(root).find(None)
        journal = Journal(paths, read_chain(paths))
        for event in simulated_events(load_state(paths), rounds, rounds):
            journal.append(event)

        peer = statistics.median(seconds_of(lambda: plot_with_pandas(paths.journal)) for _ in range(REPEATS))
        print(f"{rounds:,} rounds, {paths.journal.stat().st_size / 1e6:.0f} MB. pandas and Matplotlib: {peer:.2f} s")
        timings = [time_the_page(root) for _ in range(REPEATS)]
        for title in timings[0]:
            seconds = statistics.median(timing[title] for timing in timings)
            print(f"{title}: {seconds:.2f} s, {seconds / peer:.1f}× the peer")


if __name__ == "__main__":
    main()
