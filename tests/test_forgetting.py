import json
import threading

import pytest
from loopback import Loopback, Response
from scripted import call

from troth import Agent, Memory, TrothError


def test_forgetting_takes_the_source_words_the_echo_and_the_trace(bytes_hold):
    with Memory() as memory:
        turn = {"session": "s", "speaker": "user", "text": "Sort the post. My dog is called Zyxwvut."}
        episode = memory.record(**turn)
        memory.record(**turn | {"speaker": "assistant", "text": "Zyxwvut is a fine dog. The post is sorted."})
        memory.recall("zyxwvut", trace=True)
        (item,) = memory.memories()
        memory.record_many(turn | {"text": f"filler {n} " * (n % 40 + 1)} for n in range(600))
        memory.forget(item.id)
        assert memory.recall("zyxwvut") == []
        assert memory.get(episode.id).text == "Sort the post. [forgotten]"
        assert memory.consolidate().memories == 0
        assert not bytes_hold(b"zyxwvut")


def test_forgetting_a_statement_leaves_a_turn_that_it_did_not_come_from(memory, say):
    episode = say("I moved to Lyon.", speaker="Ana")
    memory.forget(memory.remember("Ana lives in Lyon.").id)
    assert [hit.id for hit in memory.recall("Lyon")] == [episode.id]


@pytest.mark.both_stores
def test_forgetting_a_turn_takes_what_was_derived_from_it(memory, say):
    turns = [
        say("The zyxwvut pump jammed.", speaker="assistant", session=f"s{n}", outcome="failure")
        for n in range(3)
    ]
    assert memory.consolidate().memories == 1
    memory.forget(turns[0].id, say("I keep bees.").id)
    assert memory.memories() == []


def test_everywhere_reaches_sessions_traces_and_snapshots_but_no_other_bank(model, troth, work, bytes_hold):
    (work / "a.txt").write_text("Zyxwvut's diary", "utf-16")
    (work / "long.txt").write_text("line\n" * 9000 + "zyxwvut")
    troth("memory", "add", "Never walk Zyxwvut at noon.", "--kind", "rule")
    troth("memory", "add", "Never mind the cat.", "--bank", "other")
    edit = call("edit_file", path="a.txt", old="Zyxwvut", new="A")
    model.will(edit, call("read_file", path="long.txt"), "ZYXWVUT is out of the diary now.", "Hello.")
    troth("run", 'My dog is called Zyxwvut. Take "Zyxwvut" out.', "--session", "s")
    shown = troth.json("memory", "forget", "--everywhere", "zyxwvut", "--dry-run")
    assert {copy["place"] for copy in shown} == {
        "memory",
        "episode",
        "session",
        "trace",
        "snapshot",
        "recall trace",
    }
    assert bytes_hold(b"zyxwvut")

    assert "snapshot" in troth("memory", "forget", "--everywhere", "zyxwvut").stdout
    assert troth("run", "Hi.", "--session", "s").stdout == "Hello.\n"
    assert "zyxwvut" not in (json.dumps(model.requests[-1]) + troth("memory", "export").stdout).lower()
    assert not bytes_hold(b"zyxwvut")
    troth("memory", "forget", "--everywhere", "the cat")
    assert len(troth.json("memory", "list", "--bank", "other")) == 1


@pytest.mark.both_stores
def test_a_summary_in_flight_cannot_bring_the_word_back(serve, monkeypatch, bytes_hold):
    asked, forgotten, fast = threading.Event(), threading.Event(), serve(Loopback())

    def answer(request):
        asked.set()
        forgotten.wait(30)
        return Response({"choices": [{"message": {"content": '{"summary": "The zyxwvut pump jammed."}'}}]})

    fast.routes["/v1/chat/completions"] = answer
    monkeypatch.setenv("TROTH_FAST_MODEL_URL", fast.url)
    with Memory() as memory, Memory() as other:
        for part in ("zyxwvut", "north", "south"):
            memory.remember(f"The {part} water pump jammed again.", kind="failure")
        (worker := threading.Thread(target=other.consolidate)).start()
        assert asked.wait(30)
        memory.forget_everywhere("zyxwvut")
        forgotten.set()
        worker.join()
        assert len(memory.memories()) == 2
        assert not bytes_hold(b"zyxwvut")


@pytest.mark.parametrize("word", ["user", "result", "intern", "error", "text"])
def test_a_session_still_loads_after_a_word_of_its_structure_is_erased(model, memory, word):
    model.will(call("read_file", path="absent"), "No.", "Yes.")
    Agent(session="s").run(f"Find the {word}.")
    memory.forget_everywhere(word)
    assert Agent(session="s").run("Again.").text == "Yes."


@pytest.mark.parametrize("text", ["", "a", "the", "*", "it is", "%%%%"])
def test_a_vague_target_erases_nothing(memory, text):
    memory.remember("It is a fact, and the only one.")
    with pytest.raises(TrothError):
        memory.forget_everywhere(text)
    assert len(memory.memories()) == 1


def test_a_wide_target_needs_a_yes(memory, troth):
    for number in range(21):
        memory.remember(f"Invoice {number} is paid.")
    assert troth("memory", "forget", "--everywhere", "invoice").returncode == 2
    assert len(memory.memories()) == 21
    troth("memory", "forget", "--everywhere", "invoice", "--yes")
    assert memory.memories() == []


def test_forgetting_one_of_a_models_memories_leaves_the_others(perform, memory):
    facts = ("The user's cat is Zorblax.", "The flight is on 3 May.")
    perform(
        *(call("remember", text=fact) for fact in facts), prompt="Zorblax is the cat. The flight is on 3 May."
    )
    memory.forget(memory.memories()[0].id)
    assert [item.text for item in memory.memories()] == [facts[1]]
    assert memory.recall("zorblax flight", kind="episode")[0].text == "[forgotten] The flight is on 3 May."


def test_forgetting_stops_at_a_words_edge_and_at_another_speaker(memory, say):
    for text in ("Anna is my ex.", "Hannah is my boss.", "Zu\u0308rich is dear."):
        memory.remember(text)
    say("I keep bees.")
    say("I keep bees.", speaker="Mira")
    candles = say("I keep beeswax candles.")
    memory.forget(memory.memories()[3].id)
    memory.forget_everywhere("anna")
    memory.forget_everywhere("Zürich")
    assert [item.text for item in memory.memories()] == ["Hannah is my boss.", "I keep bees.", candles.text]
    assert memory.get(candles.id) == candles
