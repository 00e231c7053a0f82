"""A program as the manual would have it written. test_python_api.py runs it, and a type checker reads it."""

from datetime import datetime
from typing import assert_type

import troth
from troth import Agent, Answer, ApprovalRequested, Event, Hit, Item, Memory, Result, TrothError
from troth.plugins import Effects, Files, Provider, Tool, Toolset


def approve(request: ApprovalRequested) -> Answer:
    return "once" if request.tool == "write_file" else "no"


def describe(event: Event) -> str:
    if event.type == "assistant_reply":
        return assert_type(event.text, str)
    if event.type == "turn_failed":
        raise TrothError(event.error)
    match event.type:
        case "tool_call_result":
            return f"{event.tool}: {event.status}"
        case "model_call":
            return "" if assert_type(event.cost, float | None) is None else "paid"
        case _:
            return ""


def converse() -> list[str]:
    with Agent(cwd=".", approve=approve) as agent:
        lines = [line for event in agent.stream("Write a note.") if (line := describe(event))]
        return [*lines, assert_type(agent.run("Thanks."), Result).text]


def look_up() -> list[str]:
    with Memory("notes.db", on_event=lambda event: event.type == "notice" and print(event.text)) as memory:
        memory.record(session="s1", speaker="Ana", text="I moved to Lyon.", at=datetime.now(), tags=["home"])
        memory.forget(assert_type(memory.remember("Ana has a cat."), Item).id)
        hits = memory.recall("Lyon", k=5, kind="episode")
        return [*hits.notes[:0], *(assert_type(hit, Hit).text for hit in hits)]


def count(files: Files, path: str) -> str:
    return str(len(files.read(path)))


def effects(path: str) -> Effects:
    return Effects(reads=[path])


TOOLSET = Toolset("sizes", "measure a file", [Tool(count, effects)], cues="size")
PROVIDER = Provider("acme", url="https://api.acme.example/v1", key_variable="ACME_API_KEY", example="large")


def mistakes(event: Event) -> None:
    """Each must be an error, as an ignore that is not needed is one too."""
    print(event.text)  # type: ignore[union-attr]
    print(event.type == "assistant_replied")  # type: ignore[comparison-overlap]
    troth.Agnet()  # type: ignore[attr-defined]
    Agent(level="boss")  # type: ignore[arg-type]
