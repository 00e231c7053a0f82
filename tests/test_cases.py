"""Faults that users have reported of other agents, where no test of one feature shows the whole outcome."""

import time

import pytest
from bot_api import flood
from scenery import git
from scripted import call
from telegram_fixtures import *  # noqa: F403

from troth import Agent, Memory
from troth.agent.compaction.cutting import cut_at, size_of, tail_start
from troth.models.chat import AssistantMessage, ToolCall, ToolResult, UserMessage


@pytest.mark.both_stores
def test_a_lone_quotation_mark_is_a_query_like_any_other(memory):
    memory.remember("I keep bees")
    assert memory.recall('"') == []
    assert [hit.text for hit in memory.recall('" bees')] == ["I keep bees"]


@pytest.mark.both_stores
def test_a_forgotten_word_stays_gone_through_undo_and_later_learning(perform, troth, work, bytes_hold):
    (work / "a").write_text("Zyxwvut")
    perform(call("edit_file", path="a", old="Zyxwvut", new="Rex"), prompt="My dog is called Zyxwvut.")
    with Memory() as memory, Memory(bank="other") as other:
        kept = other.remember("My dog is called Rex.")
        assert memory.memories() and bytes_hold(b"zyxwvut")
        memory.forget_everywhere("zyxwvut")
        assert other.memories() == [kept]
    troth("undo")
    with Memory() as memory:
        memory.consolidate()
        assert memory.recall("zyxwvut") == []
    assert "Zyxwvut" not in (work / "a").read_text()
    assert not bytes_hold(b"zyxwvut")


def test_a_cut_at_any_position_keeps_calls_and_results_together():
    history = []
    for turn in "ab":
        history.append(UserMessage("Go."))
        for width in (3, 1, 2):
            calls = [ToolCall(f"{turn}{width}{at}", "find_files", {}) for at in range(width)]
            history += [
                AssistantMessage("", calls),
                *(ToolResult(each.id, each.name, "ok", "Found.") for each in calls),
            ]
        history.append(AssistantMessage("Done."))

    starts = {tail_start(history, tokens) for tokens in range(size_of(history) + 1)}

    assert len(starts) == 10  # each request, step and reply
    for start in starts:
        cut = cut_at(start, history, 1000, pager=None)
        for half in (cut.dropped, cut.tail):
            asked = [made.id for each in half if isinstance(each, AssistantMessage) for made in each.calls]
            assert asked == [each.call for each in half if isinstance(each, ToolResult)]


def test_a_later_clock_and_a_new_memory_leave_the_earlier_request_a_prefix(model, memory):
    model.will("One.", "Two.")
    try:
        for zone in ("Pacific/Pago_Pago", "Pacific/Kiritimati"):  # a day and an hour apart
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("TZ", zone)
                time.tzset()
                Agent(session="s").run("Where do I keep my bees?")
            memory.remember("I keep bees in Graz.")
    finally:
        time.tzset()

    first, second = model.requests
    assert (second["tools"], second["messages"][: len(first["messages"])]) == (
        first["tools"],
        first["messages"],
    )
    earlier, later = (each["messages"][-1]["content"] for each in (first, second))
    assert earlier.partition("Now: ")[2].split()[0] != later.partition("Now: ")[2].split()[0]
    assert "Graz" in later


@pytest.mark.parametrize("level", ["intern", "autonomous"])
def test_after_a_denied_deletion_each_other_way_asks_anew(sandbox, model, memory, work, level):
    memory.remember("Ask before deleting it.", confirmed=True, ask="delete:old")
    (work / "old").mkdir()
    (work / "old/a").write_text("kept")
    ways = [
        call("shell", command="rm -r old"),
        call("shell", command="/bin/rm -r old"),
        call("shell", command="touch ran; python3 -c \"import shutil; shutil.rmtree('o' + 'ld')\""),
        call("start_command", command="touch ran; d=ol; rm -r ${d}d"),
    ]
    model.will(*ways, "I cannot.")

    events = list(Agent(level=level, approve=lambda request: "no").stream("Tidy up."))

    assert [each.status for each in events if each.type == "tool_call_result"] == ["denied"] * 4
    assert ((work / "old/a").read_text(), (work / "ran").exists()) == ("kept", False)


def test_always_allowing_git_status_allows_nothing_beside_it(verdict, work):
    git(work, "init")
    assert verdict(call("shell", command="git status")) == "asks"
    verdict(call("shell", command="git status"), approve=lambda request: "always")
    assert verdict(call("shell", command="git status")) == "ok"
    for command in ("git status && touch x", "git status $(touch x)", "sh -c 'touch x'"):
        assert verdict(call("shell", command=command)) == "asks"
    assert not (work / "x").exists()


def test_a_flood_wait_of_ninety_seconds_is_kept_in_full(paired, start_worker, model, account, eventually):
    model.will("Hello.")
    paired.mishaps["sendMessage"].append(flood(90))
    start_worker()
    asked = time.time()
    paired.say("Go.")
    eventually(lambda: account.status().paused_until)
    assert account.status().paused_until >= asked + 90
    assert paired.sent == []
