"""The page in Chromium, beside supervisors that start, are steered and die. The data is simulated."""

import shlex

import pytest
from browsing import serving, tile
from playwright.sync_api import expect
from projects import Project, wait_for
from simulated import SIGNAL, flat

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def show(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()


def test_a_live_run_is_watched_nudged_amended_paused_and_stopped(project, page):
    flat(project, rows=400)
    with serving(project.root) as address:
        page.goto(address)
        expect(page.locator("#view")).to_contain_text("There is no run in this workspace yet")
        expect(page.locator("#view code").last).to_have_text(f"runner start --rules FILE --workspace {project.root}")
        with project.live() as process:
            expect(page.get_by_role("link", name="baseline")).to_be_visible()
            assert page.url.endswith("#test/overview/")
            check_a_nudge_and_its_round(project, page)
            check_that_new_rounds_leave_the_focus(project, page)
            check_a_bad_contract(project, page)
            page.get_by_role("button", name="Pause").click()
            page.get_by_role("button", name="Resume").click()
            expect(page.locator("#state")).to_have_text("running")
            page.on("dialog", lambda dialog: dialog.accept())
            page.get_by_role("button", name="Stop").click()
            show(page, "Overview")
            expect(page.locator("#situation")).to_contain_text("A person asked the run to stop.")
            assert (process.wait(60), page.title()) == (0, "test · runner")
            expect(page.locator("#asked")).to_be_empty()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def check_a_nudge_and_its_round(project, page):
    page.get_by_label("Nudge").fill(MARKUP)
    page.get_by_role("button", name="Send nudge").dblclick()
    (nudge,) = wait_for(lambda: project.events("nudge"))
    sql = SIGNAL.replace("signal", 'signal AS "<b>s</b>"')
    project.drop("a.yaml", {"name": "signal", "hypothesis": MARKUP, "sql": sql, "answers": [1]})
    box = page.locator(".nudge")
    expect(box).to_contain_text("Round 1 · signal promoted")
    assert (len(project.events("nudge")), nudge["text"], list(project.inbox.iterdir())) == (1, MARKUP, [])
    expect(box).to_contain_text(MARKUP + nudge["reply"])
    box.get_by_role("link").click()
    for text in [MARKUP, sql, "Added 1 feature: <b>s</b>"]:
        expect(page.get_by_role("dialog")).to_contain_text(text)
    page.get_by_role("button", name="Close").click()
    for tab, text in [("Tree", "1 · signal"), ("Champion", "<b>s</b>"), ("Overview", MARKUP)]:
        show(page, tab)
        expect(page.locator("#view")).to_contain_text(text)
        assert page.locator("main img, main script, main b").count() == 0


def check_that_new_rounds_leave_the_focus(project, page):
    link = page.get_by_role("link", name="signal", exact=True)
    link.focus()
    for number in range(7):
        project.drop(f"b{number}.yaml", {"name": f"bad_{number}", "sql": "SELECT"})
    expect(page.get_by_role("link", name="bad_6")).to_be_visible()
    expect(link).to_be_focused()


def check_a_bad_contract(project, page):
    # Only the supervisor, which has the data, can refuse this. Mending it amends nothing.
    project.amend(audit={"segments": ["nonesuch"]})
    (warning,) = wait_for(lambda: [one for one in project.events("warning") if one["rule"] == "amendment"])
    expect(page.locator("#top .concerns")).to_contain_text("The edit of the contract is refused")
    show(page, "Contract")
    expect(page.locator("#view .concerns")).to_have_text(warning["reason"])
    project.amend(audit={"segments": []})
    expect(page.locator("#view .concerns")).to_have_count(0)
    expect(page.locator("#view pre")).to_contain_text("max_time: 8h")
    show(page, "Overview")
    expect(tile(page, "Champion")).to_be_visible()
    assert "refused" not in page.locator("#top").inner_text() and project.events("amended") == []


def test_another_run_starts_and_is_killed_while_a_finished_one_is_shown(signal_copy, page):
    finished = signal_copy
    second = Project(finished.root)
    second.contract = finished.contract | {"name": "zed"}
    with serving(finished.root) as address:
        page.goto(address)
        page.get_by_label("Nudge").fill("for the finished run")
        page.get_by_role("button", name="Send nudge").click()
        expect(page.locator(".nudge")).to_contain_text('waiting Run "test" reads it if it is extended')
        show(page, "All runs")
        second.amend().drop("plain.md", "for whichever comes next")
        card = page.locator("#view .panel", has=page.get_by_role("link", name="zed"))
        with second.live("--max-time", "10m") as process:
            expect(card.locator("h2")).to_have_text("zed running")
            second.drop("a.sql", SIGNAL)
            champion = wait_for(lambda: second.rounds()[1:])[0]["champion"]
            expect(card.get_by_role("row", name="Champion")).to_contain_text(f"{champion['score']:.4f}")
            process.kill()
        expect(card.locator("h2")).to_have_text("zed suspended")
        assert [nudge["text"] for nudge in second.events("nudge")] == ["for whichever comes next"]

        page.goto(address)
        expect(page.locator("#situation")).to_contain_text("ended without warning after round 1")
        command = shlex.split(page.locator("#situation code").first.inner_text())
        assert command == ["runner", "start", "--rules", str(second.rules), "--max-time", "10min", *command[-2:]]
        assert shlex.join(command[:6]).replace(f"{second.root}/", "") in second.invoke("status", "--run", "zed").output

        # As if it had been killed while the baseline was being measured.
        second.journal.write_text(second.journal.read_text().partition("\n")[0] + "\n")
        (second.folder / "head.json").unlink()
        expect(page.locator("#situation")).to_contain_text("ended without warning before its baseline was measured")
        assert "being measured" not in page.locator("main").inner_text()

        finished.amend().judge(again="SELECT")
        assert [nudge["text"] for nudge in finished.events("nudge")] == ["for the finished run"]


def test_the_report_of_an_extended_run_gives_its_present_state(signal_copy, page):
    project = signal_copy
    before = (project.folder / "report.md").read_text()
    assert "never amended" in before and "The run stopped after" in before
    with serving(project.root) as address, project.live("--max-time", "8h"):
        wait_for(lambda: "was extended" in (project.folder / "report.md").read_text())
        page.goto(address)
        with page.expect_popup() as opened:
            show(page, "Report")
        report = opened.value.locator("main")
        expect(report).to_contain_text("The run had finished and was extended")
        expect(report).to_contain_text(f"as it stood on {project.events()[-1]['at'][:10]}")
        expect(report.get_by_role("row", name="stopping.max_time")).to_contain_text('"8h"')
        assert "never amended" not in report.inner_text()
