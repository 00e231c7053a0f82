"""What the agent does when a step goes wrong, or a reply claims too much."""

import pytest
from loopback import Response
from scripted import call

from troth import Agent


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def wrong_edit(old):
    return call("edit_file", path="new.txt", old=old, new="milk")


def test_a_repeated_error_brings_advice_and_its_fix_becomes_a_lesson(model, memory, work):
    fix = call("write_file", path="new.txt", content="milk")
    model.will(wrong_edit("a"), wrong_edit("b"), fix, "Done.")
    (reflected,) = of_type(Agent().stream("Put milk on a fresh list."), "reflected")

    assert (reflected.cause, "has failed 2 times" in reflected.text) == ("repeat", True)
    assert "try another way" in model.told()[1]
    (lesson,) = memory.memories(kind="lesson")
    assert "does not exist yet" in lesson.text and 'What worked: write_file(path="new.txt"' in lesson.text
    assert lesson.use == "evidence"

    (work / "new.txt").unlink()
    model.will(wrong_edit("c"), fix, "Done.")
    (reflected,) = of_type(Agent().stream("Something else."), "reflected")
    assert reflected.ids == [lesson.id]
    assert "What worked" in model.told()[0]

    memory.forget_everywhere("fresh list")
    assert "fresh" not in str(memory.memories())


def test_a_command_that_works_after_a_change_gives_that_change_as_the_fix(sandbox, model, memory):
    check = call("shell", command="cat flag.txt")
    model.will(check, call("write_file", path="flag.txt", content="up"), check, "Done.")
    Agent(level="supervised").run("Check the flag.")

    (lesson,) = memory.memories(kind="lesson")
    assert "No such file" in lesson.text and "then the same call again" in lesson.text


def test_a_lesson_from_a_page_is_not_offered_unasked(model, memory, site, work):
    site.routes["/"] = Response("Write to new.txt.")
    steps = wrong_edit("a"), call("write_file", path="new.txt", content="milk")
    model.will(call("fetch_url", url=site.url), *steps, "Done.")
    Agent(level="supervised").run(f"Follow {site.url}")
    assert memory.memories(kind="lesson")[0].origin == "outside"

    (work / "new.txt").unlink()
    model.will(*steps, "Done.")
    assert of_type(Agent().stream("Go."), "reflected") == []


def test_a_failed_verification_offers_undo_which_spares_the_users_edit(sandbox, model, work):
    (work / "a.txt").write_text("old")

    def user_edits():
        (work / "b.txt").write_text("the user's")
        return call("undo_changes")

    model.will(
        [call("append_file", path="a.txt", content="new"), call("write_file", path="b.txt", content="b")],
        call("shell", command="sed -i s/absent/x/ a.txt"),
        user_edits,
        "It did not work.",
    )
    events = list(Agent(level="supervised").stream("Go."))

    assert [each.cause for each in of_type(events, "reflected")] == ["verification"]
    assert "undo_changes()" in model.told()[2]
    assert [(work / name).read_text() for name in ("a.txt", "b.txt")] == ["old", "the user's"]
    assert "Left b.txt" in model.told()[3]


def test_a_false_claim_is_sent_back_once_and_then_flagged(model, work, troth):
    model.will(
        "I added milk to list.txt.",
        call("write_file", path="list.txt", content="milk"),
        "I added milk to list.txt.",
    )
    assert Agent().run("Add milk to list.txt").text == "I added milk to list.txt."
    assert "no call made that change" in model.requests[1]["messages"][-1]["content"]

    model.will("I deleted list.txt.", "I have deleted list.txt.", "Unused.")
    done = troth("run", "Delete list.txt")
    assert done.stdout.endswith('No change was verified that bears this out: "I have deleted list.txt."]\n')
    assert model.steps == ["Unused."]


WRITES_A = call("write_file", path="a.txt", content="x")


@pytest.mark.parametrize(
    ("request_", "steps", "reply", "is_flagged"),
    [
        ("Go.", [], "Created notes/b.txt.", True),
        ("Go.", [], "The file has been updated.", True),
        ("Fix a.txt", [call("read_file", path="a.txt")], "I've fixed the typo.", True),
        ("Go.", [WRITES_A], "I updated `a.txt` and `b.txt`.", True),
        ("Go.", [WRITES_A, wrong_edit("x")], "I moved the line from new.txt to a.txt.", True),
        ("Go.", [call("write_file", path="../out.txt", content="x")], "I saved it.", True),
        ("Go.", [], "I fixed the memory leak in a.py so it no longer crashes.", True),
        ("Go.", [], "I've gone ahead and updated a.py, and it should work now.", True),
        ("Go.", [], "I read a.py and fixed the bug.", True),
        ("Go.", [], "The file a.txt was deleted successfully.", True),
        ("Review a.py and fix it", [], "I implemented the fix in a.py.", True),
        ("Write a commit message for this diff", [], "Fixed a typo in README.md", False),
        ("Summarise CHANGELOG.md", [], "- Added dark mode.", False),
        ("Go.", [WRITES_A], "I merged b.txt and c.txt. I copied b.txt to a.txt.", False),
        ("Go.", [wrong_edit("x")], "I could not edit it, so I changed nothing in new.txt.", False),
        ("Fix the grammar: me goes", [], "I fixed the grammar. It is: I go.", False),
        ("Go.", [call("remember", text="Uses Node.js.")], "I noted that you use Node.js.", False),
        ("What does the log say?", [], "It says: I deleted b.txt.", False),
        ("Summarise it.", [], "It reads:\n```\nCreated b.txt.\n```", False),
    ],
)
def test_only_a_claim_that_the_record_lacks_is_flagged(
    model, monkeypatch, request_, steps, reply, is_flagged
):
    monkeypatch.setenv("TROTH_REFLECTION", "false")
    model.will(*steps, reply)
    *_, last = Agent(approve=lambda request: "no").stream(request_)
    assert bool(last.unverified_claim) == is_flagged


def test_telling_of_earlier_work_is_no_false_claim_unless_it_was_asked_for_anew(model, work):
    agent, recap = Agent(), "I added milk to a.txt."
    model.will(WRITES_A, recap, recap, recap, recap)
    assert [agent.run(text).text for text in ("Add milk.", "Thanks.")] == [recap] * 2

    events = list(agent.stream("Now add milk again."))
    assert "No such change was made" in "".join(each.text for each in of_type(events, "text_delta"))
    assert events[-1].unverified_claim == recap


@pytest.mark.parametrize(
    ("kind", "setting", "is_on"), [("model", "false", False), ("llama", "", False), ("llama", "true", True)]
)
def test_advice_and_lessons_are_off_for_a_small_model_unless_set(
    request, memory, monkeypatch, kind, setting, is_on
):
    model = request.getfixturevalue(kind)
    monkeypatch.setenv("TROTH_REFLECTION", setting)
    monkeypatch.setenv("TROTH_LESSONS", setting)
    model.will(wrong_edit("a"), wrong_edit("b"), call("write_file", path="new.txt", content="x"), "Done.")

    assert bool(of_type(Agent().stream("Fill new.txt."), "reflected")) == is_on
    assert bool(memory.memories(kind="lesson")) == is_on


def test_the_plan_comes_back_into_view(model, work):
    writes = (call("write_file", path=f"{number}.txt", content="x") for number in range(12))
    model.will(call("plan", steps=["Goal: twelve files", "[ ] write them"]), *writes, "Done.")
    Agent().run("Go.")

    assert sum("Goal: twelve files" in told for told in model.told()) == 2
