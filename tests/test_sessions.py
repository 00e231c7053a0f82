import json
import signal

import pytest
from loopback import Response, sse
from processes import Sleeper
from scripted import call

from troth import Agent, Memory, TrothError

SLEEPER = Sleeper()
SLOW = call("shell", command=f"echo ran >> log; {SLEEPER} & wait")


@pytest.fixture
def busy(model, troth, work, eventually):
    """A troth process in the middle of a command, with one change behind it and one ahead."""
    model.will(
        [
            call("append_file", path="log", content="first\n"),
            SLOW,
            call("write_file", path="last", content=""),
        ]
    )
    process = troth.start("run", "Go.", "--session", "s", "--level", "autonomous")
    eventually(SLEEPER.is_running)
    yield process
    process.kill()
    process.communicate()


def test_a_session_resumes_by_name_or_as_the_latest(model, troth):
    model.will("One.", "Two.", "Three.")
    troth("run", "My first words.", "--session", "a name/with ../ anything")
    troth("run", "Second.", "--session", "a name/with ../ anything")
    troth("run", "Third.", "--continue")
    assert [message["content"].split("\n")[-1] for message in model.requests[-1]["messages"][1:]] == [
        *("My first words.", "One.", "Second.", "Two.", "Third.")
    ]


@pytest.mark.both_stores
def test_after_kill_9_nothing_runs_twice_unasked(busy, model, work, eventually):
    busy.kill()
    eventually(SLEEPER.has_ended)
    model.will(SLOW)
    result = Agent(session="s", level="autonomous").run("Go on.")
    first, slow, last = model.told()
    assert "Appended" in first
    assert "Outcome unknown" in slow
    assert "Not run" in last
    assert result.status == "waiting"
    assert (work / "log").read_text() == "first\nran\n"


def test_a_killed_turn_goes_on_with_the_calls_that_had_not_begun(busy, model, troth, work):
    busy.kill()
    model.will("Finished.")
    assert troth("run", "--session", "s").stdout == "Finished.\n"
    assert ((work / "log").read_text(), (work / "last").exists()) == ("first\nran\n", True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_command_and_keeps_the_session(busy, model, troth, work, eventually, stop):
    busy.send_signal(stop)
    assert busy.wait(30) == 130
    eventually(SLEEPER.has_ended)
    assert troth.json("trace", "list")[0]["status"] == "cancelled"
    model.will("Still here.")
    assert Agent(session="s").run("Hello?").text == "Still here."


def test_ctrl_c_hangs_up_on_a_streaming_model(model, troth):
    def endless():
        while not model.closing.wait(0.02):
            yield from sse({"choices": [{"delta": {"content": "la "}}]})

    model.will(Response(endless()))
    process = troth.start("run", "Sing.", "--json")
    while json.loads(process.stdout.readline())["type"] != "text_delta":
        pass
    process.send_signal(signal.SIGINT)
    last = json.loads(process.communicate(timeout=30)[0].splitlines()[-1])
    assert (process.returncode, last["type"], last["reason"]) == (130, "turn_failed", "cancelled")
    assert model.hung_up.wait(30)


def test_one_turn_at_a_time_in_a_session(busy):
    with pytest.raises(TrothError, match="in use"):
        Agent(session="s").run("Me too.")


def test_a_trace_shows_the_turn(perform, troth):
    perform(call("write_file", path="a", content="x"), prompt="Make a.")
    (turn,) = troth.json("trace", "list")
    events = troth.json("trace", "show", turn["id"])
    assert (turn["text"], turn["status"], events[-1]["text"]) == ("Make a.", "replied", "Done.")
    assert "write_file ok, verified" in troth("trace", "show").stdout


def test_replay_reports_drift_and_runs_nothing(perform, model, troth, work, sql):
    perform(call("append_file", path="a", content="x"))
    clean = troth.json("trace", "replay")
    assert (clean["prefix_drift"], [step["history_drifted"] for step in clean["steps"]]) == (
        [],
        [False, False],
    )

    with Memory() as memory:
        memory.remember("Answer in French.", kind="rule", confirmed=True)
    sql("UPDATE messages SET body = replace(body, 'Appended', 'Altered')")
    drifted = troth.json("trace", "replay")
    assert "+- Answer in French. (instruction)" in drifted["prefix_drift"]
    assert [step["history_drifted"] for step in drifted["steps"]] == [False, True]
    assert (len(model.requests), (work / "a").read_text()) == (2, "x")


def test_a_prompt_survives_a_kill_before_any_model_has_heard_it(model, troth, eventually):
    model.routes["/props"] = Response({"error": "Loading model"}, 503)
    process = troth.start("run", "My words.", "--session", "s")
    eventually(lambda: model.received)
    process.kill()
    process.communicate()
    del model.routes["/props"]
    model.will("Heard.")
    assert Agent(session="s").run().text == "Heard."
    assert model.requests[0]["messages"][1]["content"].endswith("My words.")
