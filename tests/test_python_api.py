"""The Python surface as a typed program uses it. mypy reads typed_program.py with the source."""

import typing
from importlib.resources import files

import psutil
import pytest
import typed_program
from scripted import call

import troth
from troth import Agent, TrothError
from troth.base.events import Event, explain_failure


def test_the_typed_program_runs(model, work):
    model.will(call("write_file", path="note.txt", content="A note."), "Written.", "Welcome.")
    assert typed_program.converse() == ["write_file: ok", "Written.", "Welcome."]
    assert typed_program.look_up() == ["I moved to Lyon."]


def test_a_type_checker_is_told_the_truth_about_events():
    assert files("troth").joinpath("py.typed").is_file()
    assert set(typing.get_args(troth.Event)) == set(Event.__subclasses__())
    for kind in Event.__subclasses__():
        assert kind.__annotations__["type"] == typing.ClassVar[typing.Literal[kind.__struct_config__.tag]]


def test_closing_an_agent_cancels_its_turn_and_keeps_its_session(model, held):
    model.will(held)
    with Agent() as agent:
        events = agent.stream("Go.")
        assert (next(events).type, held.began.wait(60)) == ("turn_started", True)
    assert list(events)[-1].reason == "cancelled"
    agent.close()
    with pytest.raises(TrothError, match="closed"):
        agent.run("Again.")
    model.will("Carried on.")
    assert Agent(session=agent.session).run().text == "Carried on."


def test_closing_an_agent_ends_its_background_commands(sandbox, model, eventually):
    def sleepers():
        children = psutil.process_iter(["cmdline"])
        return [each for each in children if each.info["cmdline"] == ["sleep", "86399"]]

    model.will(call("start_command", command="sleep 86399"), "Started.")
    with Agent(level="supervised") as agent:
        agent.run("Go.")
        eventually(sleepers)
    eventually(lambda: not sleepers())


def test_a_stopped_turn_names_no_front_ends_way_on(model):
    model.will(call("find_files"))
    *_, ending = Agent(max_steps=1).stream("Go.")
    assert (ending.reason, "continue" in ending.error) == ("step_limit", False)
    assert explain_failure(ending, "/continue") == f"{ending.error} /continue goes on."
