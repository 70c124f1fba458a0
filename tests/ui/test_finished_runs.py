"""What the page says of finished runs, in Chromium, against their journals. The data is simulated unless named."""

import json
import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest
import scripts
from browsing import PHONE, off_the_edge, serving, table_with, tile
from playwright.sync_api import expect
from projects import Project, needs_public_data
from simulated import flat

pytestmark = pytest.mark.slow

LONG_NAME = "a_feature_with_a_name_that_is_far_too_long_for_any_phone_to_show_on_one_line"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A run whose champion has a feature of a rejected round, and one that a later round defined anew."""
    project = Project(tmp_path_factory.mktemp("story"))
    flat(project, rows=800)
    for number in range(5):
        project.drop(f"nudge{number}.md", f"nudge number {number + 1}")
    project.amend(promotion={"min_gain": 0.02}).judge(
        blurred={"hypothesis": "It is blurred.", "sql": "SELECT _row, signal + noise / 2 AS s FROM extra"},
        weak={"hypothesis": "A weak idea.", "sql": f"SELECT _row, u * v AS {LONG_NAME} FROM base", "answers": [1]},
        on_weak={"sql": "SELECT _row, faint AS f FROM extra", "parent": 2},
        broken="SELECT _row, CAST(kind AS INT) AS k FROM base",
        sharp={"sql": "SELECT _row, signal AS s, faint AS g FROM extra", "replaces": ["s"], "parent": 2},
        derived="SELECT _row, g * g AS squared FROM features",
        linear={"action": "set_model", "model": "linear"},
    )
    project.amend(scope={"forbidden_columns": ["w"]}).start(8)
    return project


@pytest.fixture(scope="module")
def address(story):
    with serving(story.root) as address:
        yield address


def open_round(page, address, number):
    page.goto(f"{address}/#test/rounds/{number}")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Round {number} ·")
    return dialog


def listed_rounds(page):
    return sorted(
        map(int, page.locator("#view a[data-round]").evaluate_all("(all) => all.map((a) => a.dataset.round)"))
    )


def test_a_finished_run_says_why_it_stopped_and_its_command_extends_it(story, page, tmp_path):
    project = story.copy_to(tmp_path)
    with serving(project.root) as address:
        page.goto(address)
        expect(page.locator("#situation")).to_contain_text(project.events("stopped")[-1]["reason"])
        expect(tile(page, "Holdout AUC")).to_contain_text(f"{project.events('holdout')[-1]['score']:.4f}")
        _, *arguments = shlex.split(page.locator("#situation code").last.inner_text())
    with project.stopping_once(lambda: len(project.events("resumed")) == 2):
        project.invoke(*arguments)
    assert project.events("amended")[-1]["diff"] == {"stopping.max_rounds": {"old": 8, "new": 18}}


def test_a_feature_links_to_the_round_that_defined_it(story, address, page):
    rounds = story.rounds()
    assert [rounds[number]["verdict"] for number in (1, 2, 5)] == ["promoted", "rejected", "promoted"]
    page.goto(f"{address}/#test/champion")
    defined_in = {LONG_NAME: 2, "s": 5, "x": 0}
    for name, number in defined_in.items():
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("dialog")).to_contain_text(rounds[number]["proposal"].get("sql", "Round 0"))
        page.keyboard.press("Escape")
        expect(page.get_by_role("link", name=name, exact=True)).to_be_focused()
    expect(page.get_by_role("row", name=LONG_NAME)).to_contain_text("A weak idea.")
    page.goto(f"{address}/card")
    on_the_card = {row["Feature"]: int(row["Defined in round"]) for row in table_with(page, "Defined in round")}
    assert defined_in.items() <= on_the_card.items()


@needs_public_data
def test_every_feature_of_berka_links_to_a_round_that_added_it(project, page):
    project.use_public("berka").amend(evaluation={"folds": 2}).start(11)
    rounds = project.rounds()
    assert {round_["verdict"] for round_ in rounds} <= {"promoted", "rejected", "duplicate"}
    assert project.flagged("quarantined") == set() and "birth_number" not in (project.folder / "brief.md").read_text()
    with serving(project.root) as address:
        page.goto(f"{address}/#berka/champion")
        expect(page.locator("#view h2")).to_have_text(f"{len(rounds[-1]['champion']['features'])} features")
        links = dict(page.locator("td.idea a").evaluate_all("(all) => all.map((a) => [a.textContent, a.hash])"))
    assert set(links) == set(rounds[-1]["champion"]["features"])
    for name, link in links.items():
        round_ = rounds[int(link.rpartition("/")[2])]
        assert name in (round_["added"] if round_["round"] else round_["champion"]["features"])


def test_a_search_finds_every_round_that_uses_a_table_or_a_feature(story, address, page):
    rounds = story.rounds()
    page.goto(f"{address}/#test/rounds")
    # Round 6 names no table, and reads `extra` through a feature.
    for text, found in [("extra", [1, 3, 5, 6]), ("EXTRA.faint", [3, 5, 6]), ("squared", [6]), ("weak idea", [2])]:
        page.get_by_label("Search").fill(text)
        expect(page.locator("#view")).to_contain_text(f"{len(found)} of {len(rounds)} rounds")
        expect(page.locator(f"#view a[data-round='{found[-1]}']")).to_be_visible()
        assert listed_rounds(page) == found
    page.get_by_label("Search").fill(LONG_NAME)
    page.get_by_label("inherit").check()
    recipes = {
        int(path.parent.name): json.loads(path.read_text()) for path in story.folder.glob("rounds/*/recipe.json")
    }
    heirs = sorted(number for number, recipe in recipes.items() if LONG_NAME in recipe["features"])
    expect(page.locator("#view")).to_contain_text(f"{len(heirs)} of")
    assert listed_rounds(page) == heirs


def test_a_round_shows_whom_it_faced_what_it_tried_its_cause_and_its_log(story, address, page):
    rounds = story.rounds()
    dialog = open_round(page, address, 3)
    test = rounds[3]["comparison"]
    expect(tile(dialog, "This round")).to_contain_text(f"{test['score']:.4f}")
    expect(tile(dialog, "Champion then")).to_have_text(f"{test['against']:.4f}CV AUC of round 1")
    expect(tile(dialog, "Gain over it")).to_contain_text(f"{test['gain']:+.4f}")
    expect(dialog).to_contain_text("It faced the champion of round 1. Its parent is round 2.")

    dialog = open_round(page, address, 2)
    account = dialog.locator("p:has(small)").inner_text().partition("\n")[0]
    assert account.startswith("Tried 1 feature") and account in story.markdown
    assert "Added" not in dialog.inner_text()

    log = (story.folder / "rounds/0004/log.txt").read_text().partition("\n")[2].strip()
    assert rounds[4]["verdict"] == "failed" and log
    expect(open_round(page, address, 4).locator("pre").first).to_have_text(log)

    dialog = open_round(page, address, 8)
    expect(dialog).to_contain_text(rounds[8]["cause"]["text"])
    expect(dialog).to_contain_text('scope.forbidden_columns: [] → ["w"]')


def test_older_nudges_are_in_reach_with_their_rounds(address, page):
    page.goto(address)
    first = page.locator(".nudge", has_text="nudge number 1")
    expect(page.locator(".nudge", has_text="nudge number 5")).to_contain_text("No round has answered it.")
    expect(first).to_be_hidden()
    page.get_by_text("2 earlier nudges").click()
    expect(first.get_by_role("link", name="Round 2 · weak")).to_be_visible()
    expect(first.locator(".pill")).to_have_text("rejected")


def test_the_morning_view_adds_up_to_the_journal(story, address, page, real_charts):
    rounds = story.rounds()
    page.goto(f"{address}/#test/morning")
    expect(page.locator(".chart.large")).to_contain_text("corrected for selection")
    ideas = table_with(page, "Kind of idea")
    gains = [float(idea["Gain in CV AUC"].replace("none", "0")) for idea in ideas]
    assert sum(gains) == pytest.approx(rounds[-1]["champion"]["score"] - rounds[0]["score"], abs=2e-4)
    assert sum(int(idea["Rounds"]) for idea in ideas) == len(rounds) - 1
    seconds = [float(work["Time"].removesuffix("s")) for work in table_with(page, "Work")]
    assert sum(seconds) == pytest.approx(story.events("stopped")[-1]["elapsed"], rel=0.1)


def test_a_click_on_the_chart_opens_the_nearest_round(story, address, page, real_charts):
    page.goto(address)
    page.locator("#top .chart").scroll_into_view_if_needed()
    plot = page.locator("#plot-area").bounding_box()
    page.mouse.click(plot["x"] + plot["width"] * 5 / 8, plot["y"] + 10)
    expect(page.get_by_role("dialog")).to_contain_text("Round 5 · sharp")


def test_the_address_holds_the_filters_and_back_opens_no_closed_round(story, page, tmp_path):
    project = story.copy_to(tmp_path)
    shutil.copy(project.journal, project.journal.with_stem("without-files"))
    with serving(project.root) as address:
        page.goto(f"{address}/#test/rounds")
        page.get_by_label("Verdict").select_option("failed")
        page.get_by_label("Search").fill("kind")
        page.reload()
        expect(page.locator("#view")).to_contain_text("1 of 9 rounds")
        expect(page.get_by_label("Search")).to_have_value("kind")
        page.get_by_role("link", name="broken").click()
        page.get_by_role("dialog").get_by_role("link").click()
        expect(page.get_by_role("dialog")).to_contain_text("Round 1 ·")
        page.get_by_role("button", name="Close").click()
        page.wait_for_url(re.compile(r"rounds/\?"))
        page.go_back()
        page.get_by_label("Run", exact=True).select_option("without-files")
        expect(page.locator("#view")).to_contain_text("9 of 9 rounds")
        expect(page.get_by_role("dialog")).to_be_hidden()

        page.get_by_role("link", name="Champion", exact=True).click()
        expect(page.locator("#view")).to_contain_text("recipe.json: it is missing")
        for name in ("nonesuch", "100%"):
            page.goto(f"{address}/#{name}")
            expect(page.locator("main")).to_contain_text(f'there is no run "{name}" here')
            assert page.locator(".figures, #state:visible").count() == 0


def test_a_contract_that_the_next_start_would_refuse_is_shown_until_it_is_mended(baseline_copy, page):
    with serving(baseline_copy.root) as address:
        baseline_copy.amend(evaluation={"folds": 4})
        page.goto(f"{address}/#test/contract")
        expect(page.locator(".concerns")).to_contain_text("evaluation.folds changed")
        baseline_copy.amend(evaluation={"folds": 3})
        expect(page.locator(".concerns")).to_have_count(0)
        baseline_copy.amend(name="another")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("#situation")).to_contain_text('holds the contract of run "test" again')


def test_every_view_fits_a_phone_with_no_column_hidden(story, address, page, real_charts):
    page.set_viewport_size(PHONE)
    for tab in ("overview", "morning", "tree", "champion", "contract", "runs", "rounds"):
        page.goto(f"{address}/#test/{tab}")
        expect(page.locator(f"#view.{tab} .panel").first).to_be_visible()
        assert (tab, off_the_edge(page)) == (tab, [])
    test = story.rounds()[1]["comparison"]
    expect(page.get_by_text(f"{test['gain']:+.4f} ± {test['stderr']:.4f}")).to_be_visible()
    open_round(page, address, 2)
    assert off_the_edge(page) == []


def test_a_suspect_score_is_marked_wherever_it_shows(project, page):
    a, b = np.random.RandomState(0).normal(size=(2, 1500))
    project.write(train=pl.DataFrame({"a": a, "b": b, "bad": (a + b > 0).astype(int)})).start()
    (baseline,) = project.rounds()
    assert baseline["suspect"]
    score = f"{baseline['score']:.4f}"
    with serving(project.root) as address:
        for place in ("overview", "morning", "rounds", "tree", "champion", "runs", "rounds/0"):
            page.goto(f"{address}/#test/{place}")
            expect(page.locator("dialog .figures" if "/" in place else f"#view.{place} .panel").first).to_be_visible()
            shown = page.locator("dd, td, li, p", has_text=score).all_inner_texts()
            assert shown and [text for text in shown if "suspect" not in text.lower()] == []
        page.goto(f"{address}/card")
        expect(page.locator(".concerns").first).to_contain_text("The score is suspect")
        for title in ("Baseline", "Champion", "Holdout AUC"):
            expect(tile(page, title)).to_contain_text("suspect")


def test_a_run_by_claude_shows_its_spending_its_replies_and_its_commentary(project, page):
    flat(project, rows=400)
    with scripts.serving(project, scripts.Diligent()):
        project.drop("nudge.md", "look at extra").start(2)
    spent = sum(usage["cost_usd"] for usage in project.events("usage"))
    with serving(project.root) as address:
        page.goto(address)
        expect(tile(page, "Spent")).to_have_text(f"${spent:.2f}of $20")
        expect(page.locator(".nudge")).to_contain_text(project.events("nudge")[0]["reply"])
        commentary = page.locator(".panel", has_text="Claude's commentary, which the supervisor has not checked")
        expect(commentary).to_contain_text(project.events("reading")[0]["notes"])
        expect(open_round(page, address, 1)).to_contain_text(f"for ${project.rounds()[1]['cost_usd']:.2f}")
        page.goto(f"{address}/#test/morning")
        by_role = {row["Claude as"]: row["Cost"] for row in table_with(page, "Claude as")}
    planning = {call["call"] for call in project.events("call") if call["role"] == "planner"}
    cost = sum(usage["cost_usd"] for usage in project.events("usage") if usage["call"] in planning)
    assert cost >= 0.01 and by_role["Planner"] == f"${cost:.2f}"
