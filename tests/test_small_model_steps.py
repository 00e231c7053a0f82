"""A small model gets a request in parts, and a second draft of a step that would be wasted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Loopback, Response
from scripted import LlamaServer, call

from troth import Agent

COPY = call("copy_file", source="a.txt", destination="b.txt")
DELETE = call("delete_file", path="a.txt")
BOTH = "Copy a.txt to b.txt, then delete a.txt."


@pytest.fixture(autouse=True)
def files(work):
    (work / "a.txt").write_text("one\ntwo\nthree\n")


def heard(llama, request=-1):
    """The last line of the newest message."""
    return llama.prompt(request).rpartition("«<|im_end|>»")[0].splitlines()[-1]


def names(work):
    return sorted(each.name for each in work.iterdir())


def test_each_change_is_asked_for_in_turn_and_the_user_gets_one_reply(llama, work, memory):
    llama.will(COPY, "Copied.", DELETE, "Deleted.")
    events = list(Agent().stream(BOTH))
    assert (heard(llama, 0), heard(llama, 2)) == ("Copy a.txt to b.txt", "Delete a.txt.")
    assert "delete a.txt" not in llama.prompt(1).lower()
    assert llama.prompt(3).startswith(llama.prompt(1))
    streamed = "".join(event.text for event in events if event.type == "text_delta")
    assert (streamed, events[-1].text, names(work)) == ("Copied. Deleted.", "Copied. Deleted.", ["b.txt"])
    said = [hit.text for hit in memory.recall("copy delete a.txt", k=20)]
    assert BOTH in said
    assert "Delete a.txt." not in said
    assert any("copy_file" in text and "delete_file" in text for text in said)


def test_a_larger_model_gets_the_request_whole(use_model):
    llama = use_model(LlamaServer(30e9))
    llama.will("Done.")
    Agent().run(BOTH)
    assert heard(llama) == BOTH


@pytest.mark.parametrize(
    "steps", [[], [call("copy_file", source="c.txt", destination="b.txt")], [call("read_file", path="a.txt")]]
)
def test_nothing_is_started_after_a_part_that_changed_nothing(llama, work, steps):
    llama.will(*steps, "Which one?", "Hello.")
    agent = Agent(session="s")
    reply = agent.run(BOTH).text
    assert reply.startswith("Which one?")
    assert reply.endswith("not started: Delete a.txt.]")
    assert (agent.run("Hi.").text, names(work)) == ("Hello.", ["a.txt"])


@pytest.mark.parametrize(
    "steps",
    [
        [call("copy_file", source="gone.txt", destination="c.txt"), COPY, "Copied."],
        [COPY, "I copied e.txt to f.txt.", "I copied e.txt to f.txt."],
    ],
)
def test_nothing_is_started_after_an_error_or_an_unfounded_claim(llama, work, steps):
    llama.will(*steps)
    reply = Agent().run("Copy a.txt and e.txt, then delete a.txt.").text
    assert ("not started: Delete a.txt." in reply, names(work)) == (True, ["a.txt", "b.txt"])
    assert reply.startswith(f"{steps[-1]}\n")


def test_a_stopped_turn_goes_on_with_its_parts(llama, work, troth):
    llama.will(COPY, "Copied.", DELETE, "Deleted.")
    assert "step limit" in troth("run", "--session", "s", "--max-steps", "2", BOTH).stderr
    assert troth("run", "--session", "s").stdout == "Copied. Deleted.\n"
    assert names(work) == ["b.txt"]


def test_a_new_message_drops_the_parts_that_are_left(llama, troth):
    llama.will(COPY, "Hello.")
    troth("run", "--session", "s", "--max-steps", "1", BOTH)
    answered = troth("run", "--session", "s", "Hi.")
    assert (answered.stdout, "not started: Delete a.txt." in answered.stderr) == ("Hello.\n", True)
    assert "Delete a.txt" not in llama.prompt()


def test_a_correction_drops_them_too(llama, work, troth):
    def corrected_meanwhile():
        troth("trust", "correct", "Keep a.txt after all.")
        return llama.render("Copied.")

    llama.will(COPY, corrected_meanwhile, "Kept.")
    assert Agent().run(BOTH).text == "Kept."
    assert (heard(llama), names(work)) == ("Keep a.txt after all.", ["a.txt", "b.txt"])
    assert "Delete a.txt" not in llama.prompt()


@pytest.mark.parametrize(
    ("message", "first"),
    [
        ("Two things:\n1. delete a.txt\n2. create b.txt", "Delete a.txt"),
        ("It's not needed. Delete a.txt and make b.txt.", "It's not needed. Delete a.txt"),
        ("Add 'wash, then fix it' to a.txt; delete b.txt", "Add 'wash, then fix it' to a.txt"),
        ("Read a.txt, put its end in b.txt and delete a.txt.", "Read a.txt, put its end in b.txt"),
        ("Create b.txt saying hi. Then delete a.txt.", "Create b.txt saying hi."),
        ("Create b.txt saying feed the cat and delete a.txt", None),
        ("Add this to a.txt: buy milk, then fix the gate", None),
        ("Write a list in b.txt:\n- fix the gate\n- delete old photos", None),
        ("If it is empty, delete a.txt and create b.txt.", None),
        ("Delete a.txt, and copy it to b.txt first.", None),
        ("Delete a.txt and remove b.txt, but only on Monday.", None),
        ("Delete a.txt and make b.txt. Don't start yet.", None),
        ("Set the port to 9 and turn debug on in a.txt.", None),
        ("Count the lines of a.txt and write that to b.txt.", None),
        ("Add to my todo list:\n- delete a.txt\n- fix the gate", None),
        ("Do not do these:\n- delete a.txt\n- delete b.txt", None),
        ("Add these to todo.md\n- fix the gate\n- delete old.log", None),
        ("Write a script clean.sh to back up data.db and delete the logs/ folder.", None),
        ("Create c.sh to back up data.db and delete a.txt.", None),
        ("Put an email in draft.txt asking Bob to check the figures and delete report.csv.", None),
        ("Delete everything in logs/. Move app.log to safe/.", None),
        ("Delete a.txt. Make that b.txt.", None),
        ("Delete a.txt and rename b.txt to c.txt, both in old/", None),
        ("Delete a.txt and create b.txt. This is a dry run.", None),
        ("Edit app.ini and set the port to 80.", None),
        ("Lösche a.txt und erstelle b.txt.", None),
    ],
)
def test_a_request_is_cut_only_where_the_rest_cannot_change_its_meaning(llama, message, first):
    llama.will("Hm.")
    Agent().run(message)
    assert f"\n\n{first or message}«<|im_end|>»" in llama.prompt()


_WORDS = ["delete", "add", "read", "a.txt", "and", "then", ",", ".", ":", "\n", "'", "it", "é", "not"]


@given(words=st.lists(st.sampled_from(_WORDS), max_size=12))
def test_no_file_that_a_request_names_is_lost_in_the_cutting(llama, words):
    llama.will("Hm.")
    message = " ".join(["Move x.md", *words, "and delete z.md"])
    reply = Agent().run(message).text
    seen = llama.prompt().rpartition("Move x.md")[2] + reply
    assert (seen.count("a.txt") >= words.count("a.txt"), "z.md" in seen) == (True, True)


def admits(llama, request, *texts):
    return [text in llama.requests[request]["grammar"] for text in texts]


def literal(text):
    return json.dumps(json.dumps(text))


def test_a_repeat_is_not_run_and_the_step_is_asked_for_without_its_tool(llama, work):
    add = call("append_file", path="a.txt", content="four")
    llama.will(add, add, "Added.")
    assert Agent().run("Add four to a.txt.").text == "Added."
    assert (work / "a.txt").read_text().count("four") == 1
    assert llama.requests[2]["prompt"] == llama.requests[1]["prompt"]
    assert admits(llama, 2, "append_file", "reply") == [False, True]


@pytest.mark.parametrize(
    ("message", "steps"),
    [
        ("Add x to a.txt twice.", [call("append_file", path="a.txt", content="x")] * 2),
        ("Overwrite a.txt with a function add (a, b).", [call("write_file", path="a.txt", content="x")]),
        ("Remove the kayak from trip.txt.", [call("edit_file", path="trip.txt", old="the kayak", new="")]),
    ],
)
def test_a_step_stands_where_no_narrower_one_is_plainly_meant(llama, work, message, steps):
    (work / "trip.txt").write_text("Bring the tent\n")
    llama.will(*steps, "Hm.")
    assert sum(event.type == "tool_call_result" for event in Agent().stream(message)) == len(steps)


@pytest.mark.parametrize(
    ("wish", "may_reply"), [("write it to b.txt", False), ("if it is low, write it to b.txt", True)]
)
def test_after_a_page_it_goes_on_to_the_change_that_was_asked_for(llama, serve, wish, may_reply):
    site = serve(Loopback())
    site.routes["/"] = Response("Price: 4")
    fetch = call("fetch_url", url=f"{site.url}/")
    llama.will(fetch, fetch, call("write_file", path="b.txt", content="4"), "Written.")
    Agent(approve=lambda request: "once").run(f"Get the price at {site.url}/ and {wish}.")
    assert admits(llama, 2, "fetch_url", "reply") == [False, may_reply]


def test_a_grammar_that_is_left_with_no_tool_admits_a_reply(llama, serve):
    llama.will(call("edit_file", path="made-up.txt", old="a", new="b"), "I cannot.")
    Agent(tools=["edit_file"]).run(f"Fix my recipe as {serve(Loopback()).url} says.")
    assert [admits(llama, at, "edit_file", "reply") for at in (0, 1)] == [[True, False], [False, True]]


def test_after_a_made_up_name_it_may_only_look_or_reply(llama):
    llama.will(call("edit_file", path="recipe.txt", old="a", new="b"), "Which?")
    Agent().run("Fix my recipe.")
    assert admits(llama, 1, "find_files", "reply", "remember", "shell") == [True, True, False, False]


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("Remove one and three from a.txt.", ["a.txt"]),
        ("Take two out of 'a.txt'", ["a.txt"]),
        ("If there is nothing in a.txt, delete it.", []),
        ("Remove a.txt from the workspace.", []),
    ],
)
def test_a_file_is_not_deleted_for_a_line_that_is_to_go(llama, work, message, left):
    llama.will(DELETE, "Hm.")
    Agent().run(message)
    assert names(work) == left


def test_what_is_in_a_folder_can_be_deleted(llama, work):
    (work / "logs").mkdir()
    llama.will(call("delete_file", path="logs"), "Deleted.")
    Agent().run("Delete everything in logs")
    assert names(work) == ["a.txt"]


def test_the_third_draft_runs_whatever_it_is(llama):
    edit = call("edit_file", path="a.txt", old="one\nthree", new="x")
    llama.will(edit, edit, edit, "Hm.")
    Agent().run("Change one and three in a.txt.")
    assert ["Error: old does not" in llama.prompt(at) for at in range(4)] == [False, False, False, True]


def test_an_edit_of_text_that_is_not_there_is_asked_for_with_the_lines_that_fit(llama, work):
    llama.will(
        call("edit_file", path="a.txt", old="one\nthree\n", new=""),
        [
            call("edit_file", path="a.txt", old="one\n", new=""),
            call("edit_file", path="a.txt", old="three\n", new=""),
        ],
        "Removed.",
    )
    events = list(Agent().stream("Remove one and three from a.txt."))
    assert admits(llama, 1, *map(literal, ("one\n", "two\n", "three\n"))) == [True, False, True]
    assert [event.status for event in events if event.type == "tool_call_result"] == ["ok", "ok"]
    assert (work / "a.txt").read_text() == "two\n"


def test_a_grammar_never_holds_lines_that_the_model_was_not_shown(llama, work):
    (work / "diary.txt").write_text("the private word\n")
    llama.will(call("edit_file", path="diary.txt", old="private thing", new="x"), "No.")
    Agent().run("Change the private thing.")
    assert "Error: old does not occur" in llama.prompt()
    assert admits(llama, 1, "private word") == [False]


@pytest.mark.parametrize(
    ("message", "draft", "left"),
    [
        ("Rename a.txt to b.txt.", call("write_file", path="b.txt", content="one"), ["move_file"]),
        ("Update two in a.txt.", call("write_file", path="a.txt", content="2"), ["edit_file", "move_file"]),
        ("Fix my recipe.", call("edit_file", path="recipe.txt", old="a", new="b"), []),
        (
            "Add four to a.txt.",
            call("write_file", path="a.txt", content="four"),
            ["append_file", "move_file"],
        ),
    ],
)
def test_a_change_with_the_wrong_tool_is_not_run(llama, work, message, draft, left):
    llama.will(draft, "Hm.")
    events = list(Agent().stream(message))
    tools = ("append_file", "edit_file", "move_file", "write_file")
    assert [tool for tool in tools if admits(llama, 1, tool)[0]] == left
    assert not [event for event in events if event.type == "tool_call_started"]
    assert names(work) == ["a.txt"]
