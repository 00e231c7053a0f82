import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Response, sse
from scripted import call
from tiers import CountingServer, of_type, save

from troth import Agent, TrothError

DOWN = Response({"error": "overloaded"}, 503, {"Retry-After": "600"})
HARD = "Debug the parser in main.py, then refactor it and run the tests"


@pytest.fixture
def small(serve):
    return serve(CountingServer())


@pytest.fixture
def large(serve, small, monkeypatch):
    monkeypatch.delenv("TROTH_MODEL", raising=False)
    monkeypatch.delenv("TROTH_MODEL_URL", raising=False)
    server = serve(CountingServer())
    save(tiers={"fast": small.priced(1), "best": server.priced(15)})
    return server


@pytest.fixture
def tier_for(small, large):
    def run(prompt, agent=None):
        small.will("Done.")
        large.will("Done.")
        return of_type("routed", (agent or Agent()).stream(prompt))[0].tier

    return run


def test_harder_requests_go_to_higher_tiers_and_no_model_is_asked_about_it(small, monkeypatch):
    monkeypatch.setenv(
        "TROTH_TIERS",
        " ".join(f"{t}={small.url}#{t}" for t in ("best", "strong", "standard", "light", "fast")),
    )
    monkeypatch.delenv("TROTH_MODEL")
    prompts = ("Thanks!", "Add milk to list.txt", "Fix the bug", "Audit our backups", HARD)
    small.will(*["Done."] * 5)
    for prompt in prompts:
        Agent().run(prompt)
    assert [each["model"] for each in small.requests] == ["fast", "light", "standard", "strong", "best"]


def test_a_tier_is_set_from_the_command_line_and_the_one_model_is_the_standard_tier(model, small, troth):
    assert troth("models", "use", small.url, "--tier", "fast").returncode == 0
    assert [each["tier"] for each in troth.json("models", "tiers")] == ["fast", "standard"]
    small.will("Small.")
    model.will("Standard.")
    assert [Agent().run(prompt).text for prompt in ("Hello", HARD)] == ["Small.", "Standard."]


def test_doctor_checks_every_tier_and_fallback(small, large, troth):
    save(fallback=[f"{large.url}#other"])
    small.close()
    large.will("OK", "OK")
    found = {each["name"]: each["status"] for each in troth.json("doctor")}
    assert "correct the fast tier's url" in troth("run", "Hello", "--tier", "fast").stderr
    assert [found[name] for name in ("tier fast", "tier best", "fallback")] == ["failed", "ok", "ok"]


def test_any_message_gets_a_tier(tier_for):
    @given(st.text(min_size=1).filter(str.strip))
    def routes(message):
        assert tier_for(message, Agent(level="student")) in ("fast", "best")

    routes()


def test_go_on_is_as_hard_as_the_request_before_it(tier_for):
    agent = Agent()
    assert [tier_for(words, agent) for words in ("Hello", HARD, "ok, go on", "Thanks")] == [
        "fast",
        "best",
        "best",
        "fast",
    ]


def test_a_long_session_stays_where_its_cache_is_while_that_is_cheaper(tier_for, small, large, monkeypatch):
    save(tiers={"fast": small.priced(5), "best": large.priced(15)})
    agent = Agent()
    assert [tier_for(words, agent) for words in (HARD + " word" * 8000, "Thanks")] == ["best", "best"]
    assert tier_for("Thanks") == "fast"
    save(tiers={"fast": small.priced(1), "best": large.priced(15)})
    assert tier_for("Thanks", Agent(session=agent.session)) == "fast"


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([call("read_file", path="absent.txt")] * 3, "stuck"),
        (["", ""], "no usable answer"),
        (["I created notes.txt."], "claimed a change"),
    ],
)
def test_trouble_hands_the_turn_to_a_higher_tier(small, large, work, troth, steps, cause):
    small.will(*steps)
    large.will(call("write_file", path="notes.txt", content="hi"), "Done.")
    events = list(Agent().stream("Hello"))
    first, second = of_type("routed", events)
    assert (first.tier, second.tier, cause in second.reason) == ("fast", "best", True)
    assert (events[-1].text, (work / "notes.txt").read_text()) == ("Done.", "hi")
    record = [
        (each["failed"], each["escalated"], each["succeeded"]) for each in troth.json("models", "tiers")
    ]
    assert record == [(1, 1, 0), (0, 0, 1)]


def test_a_failed_verification_escalates_once(sandbox, small, large, work):
    (work / "a.txt").write_text("one\n")
    small.will(call("shell", command="sed -i s/two/three/ a.txt"))
    large.will("It has no such word.")
    events = list(Agent(level="supervised").stream("Hello"))
    assert [each.reason for each in of_type("routed", events)][1:] == ["fast failed a verification"]


def test_a_chosen_tier_is_kept_whatever_happens(small, large):
    small.will(*[call("read_file", path="absent.txt")] * 4)
    assert list(Agent(tier="fast").stream(HARD))[-1].reason == "stuck"
    small.will(DOWN)
    with pytest.raises(TrothError, match="503"):
        Agent(tier="fast").run(HARD)
    assert not large.requests
    with pytest.raises(TrothError, match="light has no model"):
        Agent(tier="light").run("Hello")


def test_a_turn_keeps_its_tier_across_an_approval_in_another_process(small, large, troth, outside):
    large.will(call("read_file", path=str(outside / "private.txt")), "Done.")
    waiting = Agent().run(HARD)
    assert (troth("approvals", "allow", waiting.approval).stdout.strip(), small.requests) == ("Done.", [])


def test_feedback_moves_a_kind_of_request_both_ways(tier_for, troth):
    assert tier_for("Hello") == "fast"
    assert "was bad" in troth("models", "feedback", "bad").stderr
    assert tier_for("Hi") == "best"
    assert tier_for("Hi", Agent(tier="fast")) == "fast"
    troth("models", "feedback", "bad")
    troth("models", "feedback", "good")
    assert [(each["good"], each["bad"]) for each in troth.json("models", "tiers")] == [(1, 1), (0, 0)]


def test_verified_changes_earn_a_lower_tier_a_kind_of_request_and_an_undo_takes_that_back(
    small, tier_for, troth
):
    assert tier_for("Create a.txt") == "best"
    for name in "abcdef":
        small.will(call("write_file", path=name, content="x"), "Done.")
        Agent(tier="fast").run(f"Create {name}.txt")
    assert (tier_for("Create z.txt"), tier_for(HARD)) == ("fast", "best")
    troth("undo")
    assert tier_for("Create z.txt") == "best"


def test_the_highest_tier_keeps_an_unlikely_request_only_while_it_does_better(small, tier_for, troth):
    def rate(tier, *verdicts):
        for verdict in verdicts:
            tier_for("Add milk to list.txt", Agent(tier=tier))
            troth("models", "feedback", verdict)

    rate("fast", "good", "bad")
    assert tier_for("Add eggs to list.txt") == "best"
    rate("best", "bad", "bad", "bad")
    small.will("Done.")
    (routed,) = of_type("routed", Agent().stream("Add eggs to list.txt"))
    assert (routed.tier, routed.reason) == ("fast", "the highest tier would do hardly better")


def test_the_server_gives_statistics_and_takes_feedback(start_server, small, large, troth):
    server = start_server("--api-key", "an-owners-key")
    small.will("Hi.")
    large.will("Hi.")
    traces = [server.say("a", "Hello")["trace"], server.say("b", "Hello", tier="best")["trace"]]
    given = server.api.post("/api/routing/feedback", json={"trace": traces[0], "feedback": "bad"}).json()
    assert (given["tier"], given["kind"]) == ("fast", "chat")
    assert [(each["tier"], each["bad"]) for each in server.api.get("/api/routing/stats").json()["items"]] == [
        *(("fast", 1), ("best", 0))
    ]
    assert [each["cost"] for each in server.api.get("/api/costs?by=tier").json()["items"]] == [0.0165, 0.0011]
    assert (
        server.api.post("/api/routing/feedback", json={"trace": "t0", "feedback": "bad"}).status_code == 404
    )
    agent = server.client(troth("keys", "create", "k", "--role", "agent").stdout.strip())
    assert agent.get("/api/costs").status_code == 403


def test_extraction_and_summaries_take_the_fast_tier(small, large, troth, work):
    save(tiers={"fast": small.priced(1), "best": large.priced(15, context=4096)})
    large.prompt = 0
    large.will(*["Some thoughts on it. " * 120] * 6)
    small.will(*["Goal: think."] * 6)
    agent = Agent(tier="best")
    calls = [each for _ in range(6) for each in of_type("model_call", agent.stream("Think"))]
    assert {(each.purpose, each.tier) for each in calls} == {("step", "best"), ("summary", "fast")}
    del agent
    large.will("I see.")
    troth("run", "Tuesdays are when the bins go out on our street", "--tier", "best")
    small.will(small.answers_json({"keep": [{"quote": "the bins go out", "kind": "fact"}]}))
    troth("memory", "consolidate")
    assert any("bins" in each["text"] for each in troth.json("memory", "list"))
    assert "memory" in [each["name"] for each in troth.json("models", "stats", "--by", "purpose")]


def test_an_outage_falls_back_and_the_breaker_outlasts_the_process(model, small, troth, monkeypatch, work):
    monkeypatch.setenv("TROTH_FALLBACK", small.url)
    model.will(call("write_file", path="a.txt", content="x"), DOWN)
    small.will("First.", "Second.")
    first = troth("run", "Go.")
    assert (first.stdout.strip(), f"Falling back to {small.url}" in first.stderr) == ("First.", True)
    assert small.told() == ["Created a.txt."]
    assert (troth("run", "Go.").stdout.strip(), len(model.requests)) == ("Second.", 2)

    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 31)
    model.will("Back.", "Still back.")
    assert [Agent().run("Go.").text for _ in range(2)] == ["Back.", "Still back."]


def test_a_server_that_is_gone_or_lacks_its_key_is_passed_over_for_a_higher_tier(small, large, serve, troth):
    small.close()
    save(fallback=[{"url": large.url, "model": "other", "key_variable": "NO_SUCH_KEY"}])
    large.will("Hi.")
    events = list(Agent().stream("Hello"))
    assert (events[-1].text, "NO_SUCH_KEY" in of_type("notice", events)[-1].text) == ("Hi.", True)
    assert f"{large.url} was bad" in troth("models", "feedback", "bad").stderr


def test_an_outage_that_specialists_meet_moves_their_parent_too(model, small, monkeypatch):
    monkeypatch.setenv("TROTH_FALLBACK", small.url)
    steps = [{"id": id, "specialist": "researcher", "task": "Look."} for id in "ab"]
    model.will(call("delegate", goal="Look.", steps=steps), DOWN, DOWN)
    small.will("Seen.", "Seen.", "Done.")
    events = list(Agent().stream("Go."))
    assert (events[-1].text, len(of_type("notice", events))) == ("Done.", 1)


def test_a_picture_goes_with_its_own_servers_key(model, small, monkeypatch, work):
    save(vision_model_api_key="the-first-servers-key", fallback=[{"url": small.url, "key_variable": "KEY"}])
    monkeypatch.setenv("KEY", "the-fallbacks-key")
    (work / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    model.will(DOWN)
    small.will(call("describe_image", path="a.png"), small.answers_json("A door."), "Done.")
    Agent().run("Go.")
    assert {each.headers["Authorization"] for each in small.received} == {"Bearer the-fallbacks-key"}


def test_api_key_serves_every_tier_at_its_provider(small, monkeypatch):
    monkeypatch.delenv("TROTH_MODEL")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", f"{small.url}/v1")
    save(model="deepseek/large", api_key="the-providers-key", tiers={"fast": "deepseek/small"})
    small.will("Hi.")
    assert (Agent().run("Hello").text, small.requests[0]["model"]) == ("Hi.", "small")


def test_a_reply_that_breaks_off_is_given_whole_by_the_fallback(model, small, monkeypatch):
    monkeypatch.setenv("TROTH_FALLBACK", small.url)
    model.will(Response(b"".join(sse({"choices": [{"delta": {"content": "The answer is "}}]}))))
    small.will("The answer is 4.")
    events = list(Agent().stream("Go."))
    assert (events[-1].text, "broke off" in "".join(e.text for e in of_type("text_delta", events))) == (
        "The answer is 4.",
        True,
    )


def test_a_refusal_is_no_outage_and_the_last_outage_is_reported(model, small, monkeypatch):
    monkeypatch.setenv("TROTH_FALLBACK", small.url)
    monkeypatch.setenv("TROTH_API_KEY", "the-first-servers-key")
    model.will(Response({"error": "bad key"}, 401), DOWN, DOWN)
    small.will(DOWN, DOWN)
    for cause, fallen in (("401", 0), ("503", 1), ("503", 2)):
        with pytest.raises(TrothError, match=cause):
            Agent().run("Go.")
        assert len(small.requests) == fallen
    assert "the-first-servers-key" not in str(small.received)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tiers": {"fats": "a"}}, "Did you mean fast?"),
        ({"tiers": {"fast": {"price": 1}}}, "input_price"),
        ({"tiers": {"fast": "ftp://a"}}, "http://"),
        ({"tiers": ["a"]}, "[tiers]"),
        ({"fallback": [""]}, "needs a model"),
        ({"private_workspaces": ["diary"]}, "full paths"),
        ({"day_budget": 0}, "dollars above 0"),
    ],
)
def test_a_wrong_setting_is_explained(settings, cause):
    save(**settings)
    with pytest.raises(TrothError, match=re.escape(cause)):
        Agent()
