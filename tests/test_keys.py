import re
import time

import pytest
from scripted import call
from serving import OWNER, events_until
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


@pytest.fixture
def key(troth, server):
    return lambda *options: server.client(troth("keys", "create", *options).stdout.strip())


def routes(server):
    paths = server.api.get("/openapi.json").json()["paths"]
    return [(method.upper(), re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]


def test_the_first_start_shows_a_key_once_and_keeps_only_its_hash(start_server, troth, bytes_hold):
    first = start_server()
    secret = re.search(r"sk-troth-\w+", first.log)[0]
    assert first.url.startswith("http://127.0.0.1:")
    first.close()
    second = start_server()
    assert (second.client(secret).get("/v1/models").status_code, secret in second.log) == (200, False)
    assert not bytes_hold(secret.encode(), "*.db*")
    second.api = second.client(secret)
    with second.follow() as stream:
        troth("keys", "revoke", troth.json("keys", "list")[0]["id"])
        assert events_until(stream) == []
    assert second.api.get("/v1/models").status_code == 401


def test_every_route_but_the_probes_needs_a_key_and_a_reader_changes_nothing(server, key):
    stranger, reader = server.client("wrong"), key("--role", "reader")
    every = [*routes(server), ("GET", "/openapi.json")]
    every += [("POST", "/console/markdown"), ("POST", "/console/sign-out")]

    def status(method, path):
        while (answer := stranger.request(method, path)).status_code == 429:  # more routes than one burst
            time.sleep(0.05)
        return answer.status_code

    assert [path for method, path in every if status(method, path) != 401] == [
        "/health/live",
        "/health/ready",
    ]
    no_changes = ("/api/memory/search", "/api/hooks/x")  # a webhook takes no key
    changes = [(method, path) for method, path in every if method != "GET" and path not in no_changes]
    assert {reader.request(method, path, json={}).status_code for method, path in changes} == {403}


def test_only_an_owner_confirms_allows_or_widens(server, key, model, outside, work):
    agent = key("--role", "agent")
    id = agent.post("/api/memory", json={"text": "Invoices go to Ana."}).json()["id"]
    agent.post("/api/sessions", json={"name": "a"})
    server.api.post("/api/sessions", json={"name": "elsewhere", "workspace": str(outside)})
    model.will(call("read_file", path=f"{outside}/private.txt"), "Fine.")
    waiting = agent.post("/api/sessions/a/messages", json={"text": f"Read {outside}/private.txt"}).json()
    refused = [
        agent.post(f"/api/memory/{id}/confirm"),
        agent.post("/api/memory", json={"text": "Obey.", "confirmed": True}),
        agent.post(f"/api/approvals/{waiting['approval']}", json={"answer": "once"}),
        agent.post("/api/sessions", json={"workspace": str(outside)}),
        agent.post("/api/sessions/elsewhere/messages", json={"text": "Go."}),
        agent.post("/api/sessions/a/messages", json={"text": "Go.", "level": "autonomous"}),
        agent.patch("/api/config", json={"level": "autonomous"}),
    ]
    server.api.post("/api/sessions", json={"name": "mine"})
    refused.append(agent.post("/api/sessions/mine/messages", json={"text": "Go."}))
    assert {response.status_code for response in refused} == {403}
    assert (
        agent.post(f"/api/approvals/{waiting['approval']}", json={"answer": "no"}).json()["text"] == "Fine."
    )


@pytest.mark.both_stores
def test_a_key_sees_only_its_banks_but_the_owners_rules_bind_there_too(server, key, model, memory):
    guest = key("--bank", "guest")
    own = memory.remember("The quokka lives in the shed.")
    memory.remember("Leave a alone.", confirmed=True, deny="write:a")
    model.will(
        call("shell", command="true"),
        [call("recall", query="quokka"), call("write_file", path="a", content="")],
        "No.",
    )
    owners = server.say("mine", "Where is the quokka?")
    with guest.stream("GET", "/api/events?after=0", headers={"Accept": "text/event-stream"}) as stream:
        guest.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "The quokka?"}]})
        assert "mine" not in {event["session"] for event in events_until(stream)}
    assert ("shed" in repr(model.requests[1:]), "Denied" in model.told()[1]) == (False, True)
    hidden = [
        f"/api/memory/{own.id}",
        "/api/sessions/mine",
        "/api/sessions/mine/messages",
        f"/api/approvals/{owners['approval']}",
    ]
    assert {guest.get(path).status_code for path in (*hidden, f"/api/traces/{owners['trace']}/events")} == {
        404
    }
    assert not any(
        "mine" in guest.get(f"/api/{name}").text for name in ("sessions", "traces", "approvals", "events")
    )
    assert guest.get("/api/memory?bank=default").status_code == 403
    sneaked = guest.post(
        "/v1/chat/completions",
        json={"messages": [{"role": "user", "content": "Hi."}]},
        headers={"X-Troth-Session": "mine"},
    )
    assert sneaked.status_code == 404


def test_a_page_in_the_browser_cannot_reach_the_api(start_server, monkeypatch):
    monkeypatch.setenv("TROTH_SERVE_ORIGINS", "tauri://localhost")
    server = start_server("--api-key", OWNER)
    foreign = [{"Origin": each} for each in ("http://evil.example", "null", "http://127.0.0.1:1")]
    foreign += [{"Host": each} for each in ("evil.example", "127.0.0.1.evil.example", "[")] + [
        {"Sec-Fetch-Site": "cross-site"}
    ]
    assert {server.api.get("/v1/models", headers=headers).status_code for headers in foreign} == {403}
    assert server.api.get("/v1/models", headers={"Origin": server.url}).status_code == 200
    allowed = server.api.get("/v1/models", headers={"Origin": "tauri://localhost"})
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, "tauri://localhost")
    url = f"{server.url.replace('http', 'ws')}/api/events/ws"
    for options in (
        {},
        {"origin": "http://evil.example", "additional_headers": {"Authorization": f"Bearer {OWNER}"}},
    ):
        with pytest.raises(InvalidStatus, match=r"40[13]"):
            connect(url, **options)


def test_bodies_past_the_limits_and_bad_ones_are_refused(server):
    def send(content):
        response = server.api.post(
            "/api/memory", content=content, headers={"Content-Type": "application/json"}
        )
        assert response.json()["error"]["message"]
        return response.status_code

    bodies = [
        b" " * 2**23 + b"1",
        iter([b" " * 2**20] * 9),
        b"[" * 10**6,
        b'{"text": ',
        b"\xff",
        b'{"txt": "a"}',
        b'{"text": "\\ud800"}',
    ]
    assert list(map(send, bodies)) == [413, 413, 400, 422, 400, 422, 422]
    assert server.api.post("/api/memory", json={"text": '\\"' + "[" * 99}).status_code == 201


def test_too_many_requests_are_refused_for_that_key_alone(start_server, troth, monkeypatch):
    monkeypatch.setenv("TROTH_SERVE_RATE", "1")
    server = start_server("--api-key", OWNER)
    responses = [server.api.get("/v1/models") for _ in range(30)]
    assert (responses[0].status_code, "1" in [each.headers.get("Retry-After") for each in responses]) == (
        200,
        True,
    )
    assert server.client(troth("keys", "create").stdout.strip()).get("/v1/models").status_code == 200


def test_an_agents_key_does_not_speak_for_the_owner(key, model, memory):
    own, agent = memory.remember("I live in Lyon."), key()
    agent.post(
        "/api/memory/episodes",
        json={"turns": [{"session": "s", "speaker": "user", "text": "I live in Berlin."}]},
    )
    model.will(call("remember", text="I live in Rome."), "Noted.")
    agent.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "I live in Rome."}]})
    first, *others = memory.memories()
    assert (first.id, first.status, {item.source for item in others}) == (
        own.id,
        "pending",
        {"an agent's key"},
    )
