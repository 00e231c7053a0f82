"""Reasoning across changes of provider, restarts, and edits to the history."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from provider_fixtures import LIST, of_type, refusal, shown, turn, values_of
from provider_fixtures import hosted as hosted
from provider_fixtures import reasoner as reasoner
from provider_fixtures import start as start
from provider_servers import HOSTED, Answer
from scripted import call

from troth import Agent


@settings(max_examples=8)
@given(
    names=st.lists(st.sampled_from([*HOSTED, "compatible", "llama"]), min_size=3, max_size=5),
    text=st.text('ab é😀\n\u2028\\"', min_size=1, max_size=20).map(lambda text: f"A{text}z"),
    piece=st.integers(1, 30),
    packet=st.integers(5, 400),
    ends=st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_any_order_of_providers_and_any_split_of_their_streams(start, names, text, piece, packet, ends):
    session, prompt = Agent().session, "Go."
    for name, ends_turn in zip(names, ends, strict=False):
        server = start(name)
        server.piece, server.packet = piece, packet
        calls = [
            call("recall", query=f"{text} {len(server.received)}"),
            call("find_files", text=session + name),
        ]
        step = calls if name == "llama" else Answer("", calls, thought=text)
        events = turn(server, step, text if ends_turn else refusal(404), prompt=prompt, session=session)
        assert of_type(events, "tool_call_started")[0].arguments == calls[0]["arguments"]
        assert (shown(events), events[-1].type) == (
            (text, "assistant_reply") if ends_turn else ("", "turn_failed")
        )
        prompt = "More." if ends_turn else None  # the next one takes over in the middle of the tool loop
        sent = server.prompt() if name == "llama" else server.sent()
        others = [start(other) for other in names if other not in (name, "llama")]
        assert not any(token in sent for other in others for token in other.issued)
        if name == "compatible":  # it has no other way to say what it needs
            server.faults[:] = [
                fault for fault in server.faults if "must be" not in fault and "missing" not in fault
            ]
        assert getattr(server, "faults", []) == []


def test_reasoning_waits_for_its_own_model(start):
    claude, gemini = start("anthropic"), start("gemini")
    turn(claude, LIST, "One.")
    issued, own = list(claude.issued), claude.model
    turn(gemini, LIST, "Two.")
    claude.model = "claude-haiku-5-5"
    turn(claude, "Three.")
    assert not any(token in claude.sent() for token in issued)
    claude.model = own
    turn(claude, "Four.")
    assert [token for token in claude.issued if token in claude.sent()] == issued


def test_a_providers_own_call_ids_go_back_though_the_session_replaced_them(start, monkeypatch):
    server = start("deepseek")
    monkeypatch.setattr(server, "ids", lambda answer: [f"functions.look:{len(server.received) // 3}"])
    turn(server, LIST, call("recall", query="a"), call("recall", query="b"), "Done.")
    first, repeated, third = values_of(server.requests[-1], "tool_call_id")
    assert (first, repeated[:5], third) == ("functions.look:0", "call_", "functions.look:1")


@pytest.mark.parametrize("place", ["prompt", "thought"])
def test_forgetting_drops_the_reasoning_that_saw_the_words(reasoner, memory, place, bytes_hold):
    words = {"prompt": "Go on.", "thought": "Hm.", place: "Keep in mind:\nzanzibar."}
    turn(reasoner, "Hello.")
    earlier = list(reasoner.issued)
    turn(reasoner, Answer("", [LIST], thought=words["thought"]), "Noted.", prompt=words["prompt"])
    stale = [token for token in reasoner.issued if token not in earlier]
    memory.forget_everywhere("zanzibar")
    assert not bytes_hold(b"zanzibar", "troth.db*")
    assert turn(reasoner, LIST, "Fine.")[-1].text == "Fine."
    assert not any(token in reasoner.sent() for token in [*stale, "zanzibar"])
    assert all(token in reasoner.sent() for token in earlier)
    if reasoner.name == "compatible":
        assert len(reasoner.faults) == 2  # one for each field that it turned out to need
        reasoner.faults.clear()


def test_a_compaction_in_a_tool_loop_leaves_valid_requests(hosted, work, monkeypatch):
    monkeypatch.setenv("TROTH_CONTEXT", "7000")
    monkeypatch.setattr("provider_servers.PROMPT", 8000)  # over the context, so troth goes by its own guess
    reads = [call("read_file", path=f"{number}.txt") for number in range(7)]
    for read in reads:
        (work / read["arguments"]["path"]).write_text("the quick brown fox jumps over the dog\n" * 70)

    def step():
        return "Goal: read them." if "Write a summary" in hosted.sent() else reads.pop() if reads else "Done."

    events = turn(hosted, *[step] * 20)
    assert events[-1].text == "Done."
    kinds = [event.type for event in events if event.type in ("compacted", "model_call")]
    after = kinds.index("compacted")
    kept = [token for token in hosted.issued if token in hosted.sent(after)]
    assert bool(kept) == ("claude" not in hosted.model)


def test_reasoning_that_the_provider_no_longer_takes_is_left_out_for_good(reasoner):
    turn(reasoner, "One.")
    reasoner.issued.clear()  # as for another account's key
    assert [turn(reasoner, text)[-1].text for text in ("Two.", "Three.")] == ["Two.", "Three."]
    assert next(iter(reasoner.issued)) in reasoner.sent()
    assert len([fault for fault in reasoner.faults if "must be" not in fault]) == 1
    reasoner.faults.clear()
