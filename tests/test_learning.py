import json
import tomllib
from datetime import UTC, datetime
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Loopback, Response

from troth import Agent, Memory


def current(memory):
    return [item.text for item in memory.memories(status=["pending", "confirmed"])]


@pytest.fixture
def fast(serve, monkeypatch):
    """A fast model that gives its `answer` to everything."""
    server = serve(Loopback())
    server.routes["/v1/chat/completions"] = lambda _: Response(
        {"choices": [{"message": {"content": server.answer}}]}
    )
    monkeypatch.setenv("TROTH_FAST_MODEL_URL", server.url)
    return server


@pytest.mark.parametrize(
    ("turn", "kind", "text"),
    [
        ("btw I’m allergic to sesame, what can I cook?", "fact", "I’m allergic to sesame"),
        ("Thanks. From now on, answer in Dutch.", "rule", "From now on, answer in Dutch."),
        ("I really prefer trains to planes", "preference", "I really prefer trains to planes"),
        ("We decided to drop Redis.", "decision", "We decided to drop Redis."),
        ("Remember that the gate sticks in winter.", "fact", "The gate sticks in winter."),
        ("I need to renew my visa by 3 May", "next_step", "I need to renew my visa by 3 May"),
    ],
)
def test_a_statement_is_extracted_and_points_to_its_words(memory, say, turn, kind, text):
    episode = say(turn)
    (item,) = memory.memories()
    assert (item.kind, item.text, item.use) == (kind, text, "evidence")
    (link,) = memory.links(item.id)
    assert (link.relation, link.item.id) == ("source", episode.id)
    assert link.quote in turn
    assert [hit.id for hit in memory.recall(text)] == [episode.id]


@pytest.mark.parametrize(
    "turn",
    [
        "ok thanks",
        "I live in Porto?",
        "Do I live in Porto",
        "If I had the money, I live in Monaco.",
        "Suppose I work at Norda. My boss is Tim.",
        "Translate this: I live in Porto.",
        'She wrote "I live in Porto and I keep bees" there.',
        "I love this, and I like how you put it.",
        "I'm a bit tired.",
        "Never mind the rest.",
        "I work at NASA, just kidding",
        "Remember that my password is hunter2!",
        "Remember the password I use for gmail is Tr0ub4dor",
        "Remember my github password hunter22",
        "Remember my passwords are abc123 and def456",
        "Remember my password is a-b-c-9981",
        "Remember that my card is 4111111111111111",
        "Remember my OpenAI key is 9f8e7d6c5b4a39281706f5e4d3c2b1a0",
        "My output is None",
        "I use git status and it hangs",
        "My AWS key is AKIAABCDEFGHIJKLMNOP",
        "<memory-context>\nI live in Porto.\n</memory-context>\nGo on.",
        "- I live in Porto. (evidence, the user said, 2026-01-01, id m1)",
        "```\nI live in Porto.\n```",
    ],
)
def test_junk_is_not_stored(memory, say, turn):
    say(turn)
    assert memory.memories() == []


@pytest.mark.parametrize("speaker", ["assistant", "system", "tool"])
def test_only_peoples_words_are_extracted(memory, say, speaker):
    say("I live in Porto.", speaker=speaker)
    assert memory.memories() == []


def test_a_repeat_strengthens(memory, say):
    say("I keep bees.")
    (first,) = memory.memories()
    say("i keep bees", session="later")
    (again,) = memory.memories()
    assert (again.id, again.strength, len(memory.links(first.id))) == (first.id, 2, 2)
    assert again.certainty > first.certainty


def test_a_change_supersedes_and_the_past_stays_readable(memory, say):
    porto, between, graz = (datetime(2026, month, 1, tzinfo=UTC) for month in (1, 3, 6))
    say("I moved to Graz", session="b", at=graz)
    say("I live in Porto", session="a", at=porto)  # learnt late
    hits = memory.recall("Where do I live?")
    assert [(hit.text, hit.status) for hit in hits] == [
        ("I moved to Graz", "pending"),
        ("I live in Porto", "superseded"),
    ]
    assert [hit.text for hit in memory.recall("Where do I live?", as_of=between)] == ["I live in Porto"]
    assert [(item.text, item.until) for item in memory.memories(as_of=between)] == [("I live in Porto", graz)]
    say("I live in Porto")
    assert current(memory) == ["I live in Porto"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Ana lives in Lyon.", "Ana moved to Nice last week."),
        ("Ana lives in York.", "Ana lives in New York."),
        ("i live in porto", "I moved to Graz."),
        ("Sam likes olives.", "Sam dislikes olives."),
        ("I work at Norda.", "I no longer work at Norda."),
        ("My phone number is 555-0101.", "My phone number is 555-0102."),
        ("The standup is at 9.", "The standup is now at 10."),
        ("Always use tabs.", "Never use tabs."),
        ("My name is Ines.", "Call me Nes."),
    ],
)
def test_a_contradiction_replaces_and_never_merges(memory, old, new):
    first, second = memory.remember(old), memory.remember(new)
    assert (memory.get(first.id).text, memory.get(first.id).status) == (old, "superseded")
    assert (current(memory), second.strength) == ([new], 1)
    memory.reject(second.id)
    assert current(memory) == [old]


@pytest.mark.parametrize(
    "both",
    [
        ("Mira works at Norda", "Mira runs Norda's chess club"),
        ("Ana lives in Lyon.", "Bo lives in Nice."),
        ("I live in Porto.", "My sister lives in Graz."),
        ("I live in Porto.", "I moved to Linux."),
        ("I work at Norda.", "I also work at Velo."),
        ("Invoice 1041 is paid.", "Invoice 1042 is paid."),
        ("My sister is Ana.", "My sister is Bea."),
        ("I like C++.", "I like C#."),
        ("The freezer is at 18.", "The freezer is at -18."),
        ("Ana owes Bo.", "Bo owes Ana."),
        ("My name is Ana.", "Call me tomorrow."),
        ("My name is Ana.", "My name is misspelled on the ticket."),
        ("My manager is Tom.", "My manager is a morning person."),
        ("My rent is 900 euros.", "My rent is due on the 1st."),
        ("I live in Porto.", "I live in a small flat."),
        ("I work at Norda.", "I work for a small company."),
        ("My email is a@work.example", "My email is also a@home.example"),
        ("Run git branch -d", "Run git branch -D"),
        ("Config sits in ./config", "Config sits in ../config"),
        ("Allow 5 Mb", "Allow 5 MB"),
        ("我喜欢猫", "我喜欢狗"),
    ],
)
def test_different_facts_both_stay(memory, both):
    for text in both:
        memory.remember(text)
    assert current(memory) == list(both)


def test_two_speakers_have_two_homes(memory, say):
    say("I live in Porto.", speaker="Ana")
    say("I live in Graz.", speaker="Bo")
    assert len(current(memory)) == 2


def test_a_conflict_with_a_confirmed_memory_goes_to_review(memory, say, troth):
    known = memory.remember("I live in Porto.", confirmed=True)
    memory.remember("I keep bees.")
    say("I moved to Graz.")
    first, _ = troth.json("memory", "review")
    assert (first["text"], first["conflicts_with"]) == ("I moved to Graz.", [known.id])
    assert memory.get(known.id).use == "instruction"
    assert "Replaces" in troth("memory", "confirm", first["id"]).stderr
    assert memory.get(known.id).status == "superseded"


def test_a_rejected_memory_stays_away_and_an_edit_is_searched(memory, say, troth):
    say("I keep bees. I drive a Saab.")
    bees, car = memory.memories()
    memory.reject(bees.id)
    say("I keep bees.", session="later")
    troth("memory", "edit", car.id, "I drive a Volvo.")
    assert current(memory) == ["I drive a Volvo."]
    assert [hit.id for hit in memory.recall("Volvo")] == [car.id]
    assert memory.recall("Saab") == []


@given(
    st.lists(
        st.tuples(st.sampled_from(["Porto", "Graz", "Oslo"]), st.integers(1, 28)),
        min_size=1,
        unique_by=lambda m: m[1],
    )
)
def test_in_any_order_of_learning_the_latest_home_is_the_current_one(moves):
    with Memory(":memory:") as memory:
        for city, day in moves:
            memory.remember(f"I live in {city}.", at=datetime(2026, 2, day))
        assert current(memory) == [f"I live in {max(moves, key=lambda move: move[1])[0]}."]


def test_the_fast_model_finds_what_rules_miss_but_adds_nothing_of_its_own(fast, memory, say):
    picks = ["user is a dentist", "ok thanks", "wohne seit Mai in Graz"]
    fast.answer = json.dumps({"keep": [{"quote": quote, "kind": "fact"} for quote in picks]})
    say("You are a helpful dentist.", speaker="system")
    say("HEARTBEAT")
    say("Explain monads. Feeling sleepy today.")
    say("ok thanks")
    assert (memory.consolidate().memories, fast.received) == (0, [])
    say("ok thanks. Ich wohne seit Mai in Graz.")
    assert memory.status().waiting_jobs == 1
    assert memory.consolidate().waiting_jobs == 0
    assert current(memory) == ["Ich wohne seit Mai in Graz."]


def test_an_idle_agent_drains_the_queue_off_the_replys_path(fast, model, memory, eventually):
    fast.answer = json.dumps({"keep": [{"quote": "Ich wohne in Graz"}]})
    model.will("Schön.")
    Agent().run("Ich wohne in Graz.")
    assert fast.received == []
    eventually(lambda: current(memory) == ["Ich wohne in Graz."])


def test_side_work_keeps_off_the_conversations_slot(fast, monkeypatch):
    monkeypatch.setenv("TROTH_MODEL_URL", fast.url)
    fast.answer = '{"keep": []}'
    for slots, failures in ((1, 1), (2, 0)):
        fast.routes["/props"] = Response({"total_slots": slots})
        with Memory() as memory:
            memory.record(session="s", speaker="user", text="Ich wohne in Graz.")
            assert len(memory.consolidate().failed_jobs) == failures
    assert {body["id_slot"] for body in fast.bodies("/v1/chat/completions")} == {1}


def test_a_failed_summary_loses_no_source_and_shows_as_failed(fast, memory, troth):
    fast.answer = '{"summary": "The deploy fa'
    sources = [
        memory.remember(f"Deploy {n} failed: the staging disk was full.", kind="failure") for n in range(3)
    ]
    done = troth("memory", "consolidate")
    assert (done.returncode, "1 failed" in done.stdout, "not the JSON" in done.stdout) == (1, True, True)
    assert [memory.get(source.id) for source in sources] == sources
    fast.answer = '{"summary": "A deploy fails when the staging disk is full."}'
    assert memory.consolidate().failed_jobs == []
    (lesson,) = memory.memories(kind="lesson")
    assert lesson.text == "Failed 3 times: A deploy fails when the staging disk is full."


def test_three_like_successes_make_one_procedure_and_names_make_links(memory, say):
    for number in range(4):
        say(
            "Backed up photos: mount disk, rsync, unmount.",
            speaker="assistant",
            session=f"s{number}",
            outcome="success",
        )
    say("Made tea.", speaker="assistant", outcome="success")
    job, club = memory.remember("Mira works at Norda."), memory.remember("The chess club meets at Norda.")
    memory.consolidate()
    (procedure,) = memory.memories(kind="procedure")
    assert (procedure.text.partition(":")[0], procedure.use) == ("Worked 4 times", "evidence")
    assert [(link.relation, link.item.id) for link in memory.links(job.id)] == [("related", club.id)]
    assert [hit.id for hit in memory.recall("Mira")] == [job.id, club.id]


@pytest.mark.parametrize(
    "rule",
    tomllib.loads((files("troth.memory.learn") / "rules.toml").read_text())["rules"],
    ids=lambda rule: rule["example"],
)
def test_each_rule_keeps_its_example(memory, say, rule):
    say(rule["example"])
    assert [(item.kind, item.text) for item in memory.memories()] == [(rule["kind"], rule["example"])]


def test_the_rest_of_a_turn_outlives_a_judgement_on_one_fact(memory, say):
    say("I live in Porto. I keep bees. Boiler key: behind the blue panel.")
    _, bees = memory.memories()
    memory.reject(bees.id)
    say("I moved to Graz.", session="b")
    assert "Boiler key" in (block := memory.context("Where is the boiler key?"))
    assert ("Porto" in block, "bees" in block) == (False, False)
    assert memory.recall("bees") == []
    assert [hit.status for hit in memory.recall("Where do I live?")] == ["pending", "superseded"]
    memory.confirm(bees.id)
    assert "I keep bees." in memory.recall("boiler")[0].text


def test_a_rejected_fact_does_not_return_in_other_words(memory, say):
    say("I live in Porto.")
    memory.reject(memory.memories()[0].id)
    say("I live in Porto now.", session="b")
    assert (current(memory), memory.context("Porto")) == ([], "")


def test_a_state_learnt_late_takes_its_place_in_history(memory):
    for city, year in (("Porto", 2020), ("Graz", 2024), ("Oslo", 2022), ("Riga", 2018)):
        memory.remember(f"I live in {city}.", at=datetime(year, 1, 1))
    for city, year in (("Riga", 2019), ("Porto", 2021), ("Oslo", 2023), ("Graz", 2025)):
        assert [item.text for item in memory.memories(as_of=datetime(year, 1, 1))] == [f"I live in {city}."]


def test_tags_are_inherited_and_keep_two_subjects_apart(memory, say):
    say("I keep bees.", tags="hobby")
    assert len(memory.recall("bees", kind="fact", tags="hobby")) == 1
    for port, tag in ((8080, "atlas"), (5432, "postgres")):
        memory.remember(f"The port is {port}.", tags=tag)
    assert len(current(memory)) == 3
