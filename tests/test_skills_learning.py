"""Drafts from what worked, and revisions from what failed."""

import pytest
from loopback import Response
from scripted import call
from test_skills import cli, cli_json, install, load, prefix, statuses

from troth import Agent, Memory

NAME = "file-weekly-report"


@pytest.fixture
def report(model):
    """A turn with two verified changes. Gives its notices."""

    def run(week, *first, **options):
        steps = [
            call("write_file", path=f"reports/{week}.md", content="Private figures."),
            call("append_file", path="reports/index.md", content=f"Week {week}"),
        ]
        model.will(*first, *steps, "Done.")
        events = list(Agent(**options).stream(f"File the weekly report {week} for Zanzibar."))
        return [event.text for event in events if event.type == "notice"]

    return run


@pytest.mark.both_stores
def test_three_verified_turns_make_a_draft_that_waits_for_a_person(report, model, perform):
    assert not report(1) + report(2) and not statuses()
    assert f"troth skill confirm {NAME}" in report(3)[0] and not report(4)
    assert statuses() == {NAME: "draft"} and NAME not in prefix(model)
    assert perform(load(NAME))[0].status == "error"
    shown = cli("skill", "confirm", NAME)[1]
    assert "1. write_file `reports/3.md` (varies)\n2. append_file `reports/index.md`\n" in shown
    assert "Private figures" not in shown
    assert NAME in prefix(model) and "reports/index.md" in perform(load(NAME))[0].text
    assert statuses("--bank", "other") == {}


def test_a_rejected_draft_does_not_come_back(report):
    for week in range(3):
        report(week)
    assert cli("skill", "reject", NAME)[0] == 0
    assert not any(report(week) for week in range(3, 6)) and not statuses()
    assert cli("skill", "confirm", NAME)[0] != 0


def test_nothing_is_drafted_from_a_session_that_read_the_web(report, site, perform):
    site.routes["/"] = Response("A page.")
    options = {"session": "web", "level": "supervised"}
    assert perform(call("fetch_url", url=site.url), prompt=f"Read {site.url}", **options)[0].status == "ok"
    for week in range(3):
        report(week, **options)
    assert not statuses()


def test_unlike_turns_make_no_draft(perform):
    for topic in ("garden", "taxes", "holiday"):
        steps = (call("write_file", path=f"{topic}/{topic}-{part}", content="x") for part in range(2))
        perform(*steps, prompt=f"Plan {topic}.")
    assert not statuses()


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_forgetting_leaves_no_words_in_a_draft(report, is_confirmed, bytes_hold):
    for week in range(3):
        report(week)
    assert not is_confirmed or cli("skill", "confirm", NAME)[0] == 0
    assert "skill" in cli("memory", "forget", "--everywhere", "Zanzibar", "--yes")[1]
    assert not statuses() and not bytes_hold(b"Zanzibar", "troth.db*")


def test_a_draft_goes_with_a_turn_that_is_forgotten(report):
    for week in range(3):
        report(week)
    with Memory() as memory:
        memory.forget(next(hit.id for hit in memory.recall("weekly report", k=30) if hit.text[:4] == "File"))
    assert not statuses()


def test_a_failure_and_its_fix_are_a_revision_until_confirmed(tmp_path, perform):
    install(tmp_path / "greet")
    wrong = call("edit_file", path="hello.txt", old="a", new="b")
    fixed = [call("write_file", path="hello.txt", content="a"), wrong]
    perform(load("greet"), wrong, *fixed)
    assert perform(load("greet"))[0].text.endswith("Step one.")
    revision = cli_json("skill", "show", "greet")["revision"]
    assert "+- This failed: edit_file `hello.txt`" in revision and "worked: write_file" in revision
    assert not cli_json("skill", "show", "greet", "--bank", "other")["revision"]
    assert revision in cli("skill", "confirm", "greet")[1]
    perform(load("greet"), call("read_file", path="absent.txt"))
    assert "No fix is known" in cli_json("skill", "show", "greet")["revision"]
    assert cli("skill", "reject", "greet")[0] == 0
    text = perform(load("greet"))[0].text
    assert "Then this worked" in text and "absent.txt" not in text
    assert statuses() == {"greet": "installed"}
