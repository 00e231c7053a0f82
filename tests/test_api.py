import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from loopback import Loopback, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from scripted import call, streamed
from serving import OWNER, events_until
from websockets.sync.client import connect


def every_page(api, path, **query):
    items, more = [], {}
    while True:
        page = api.get(path, params={"limit": 2, **query, **more}).json()
        items += page["items"]
        if page["next"] is None:
            return items
        more = {"cursor": page["next"]}


def test_sessions_messages_and_traces_come_in_pages(server, model):
    model.will(call("find_files"), "One.", "Two.", "Three.")
    results = [server.say(name, f"Hello {name}.") for name in "abc"]
    assert [(each["status"], each["text"]) for each in results] == [
        ("replied", text) for text in ("One.", "Two.", "Three.")
    ]
    assert [(each["name"], each["turns"]) for each in every_page(server.api, "/api/sessions")] == [
        (name, 1) for name in "cba"
    ]
    assert [each["id"] for each in every_page(server.api, "/api/traces")] == [
        each["trace"] for each in results[::-1]
    ]
    messages = every_page(server.api, "/api/sessions/a/messages")
    assert [each["type"] for each in messages] == ["user", "assistant", "result", "assistant"]
    events = every_page(server.api, f"/api/traces/{results[0]['trace']}/events")
    assert events == every_page(server.api, "/api/events", session="a")
    assert (events[0]["type"], events[-1]["text"]) == ("turn_started", "One.")
    assert [server.api.delete("/api/sessions/a").status_code for _ in range(2)] == [204, 404]


def test_events_stream_in_order_and_resume_with_none_lost_or_repeated(server, model, troth):
    model.will(call("find_files"), "A longer reply.", "From the command line.")
    with server.follow("?session=s") as stream:
        server.say("s", "Go.", wait=False)
        live = events_until(stream)
    assert "".join(each["text"] for each in live if each["type"] == "text_delta") == "A longer reply."
    stored = [each for each in live if each["type"] != "text_delta"]
    assert (stored, live[-2]["type"]) == (server.api.get("/api/events").json()["items"], "model_call")
    with server.follow(**{"Last-Event-ID": str(stored[1]["sequence"])}) as stream:
        assert events_until(stream) == stored[2:]

    url = f"{server.url.replace('http', 'ws')}/api/events/ws?after={stored[-2]['sequence']}"
    with connect(url, additional_headers={"Authorization": f"Bearer {OWNER}"}) as socket:
        troth("run", "Go.")
        kinds = [json.loads(socket.recv(30))["type"] for _ in range(2)]
    assert kinds == ["assistant_reply", "turn_started"]


def test_one_sessions_turns_queue_and_others_run_beside_them(server, model, held, eventually):
    model.will(held, "Beside.", "Second.")
    assert [server.say("a", text, wait=False)["status"] for text in ("One.", "Two.")] == ["queued"] * 2
    assert held.began.wait(30)
    assert server.say("b", "Go.")["text"] == "Beside."
    held.release.set()
    eventually(lambda: len(server.api.get("/api/sessions/a/messages").json()["items"]) == 4)
    assert [each["text"] for each in server.api.get("/api/sessions/a/messages").json()["items"]] == [
        "One.",
        "Released.",
        "Two.",
        "Second.",
    ]


def test_a_full_queue_refuses_and_cancel_empties_it(server, model, held):
    model.will(held, "Still here.")
    results = [server.say("a", "Go.", wait=False) for _ in range(33)]
    assert held.began.wait(30)
    assert (results[-2]["status"], results[-1]["error"]["type"]) == ("queued", "rate_limit_error")
    assert server.api.post("/api/sessions/a/cancel").json() == {"turns": 32}
    ended = [
        each["trace"]
        for each in server.api.get("/api/events").json()["items"]
        if each["type"] == "turn_failed"
    ]
    assert sorted(ended) == sorted(each["trace"] for each in results[:-1])
    assert server.say("a", "Hello?")["text"] == "Still here."


def test_a_run_can_be_paused_corrected_and_killed(server, model, held, eventually):
    model.will(held, "Corrected.", held)
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(server.say, "a", "Go.")
        assert held.began.wait(30)
        server.api.post("/api/runs/a/pause")
        assert [(run["session"], run["status"]) for run in server.api.get("/api/runs").json()["items"]] == [
            ("a", "paused")
        ]
        server.api.post("/api/runs/a/correct", json={"text": "Not that."})
        held.release.set()
        assert turn.result()["text"] == "Corrected."
        held.release.clear()
        turn = pool.submit(server.say, "a", "Again.")
        eventually(lambda: len(model.requests) == 3)
        assert server.api.post("/api/runs/stop").json()["runs"] == 1
        assert turn.result()["reason"] == "cancelled"
    assert server.api.get("/api/trust").json()["interventions"] == 2


def test_memory_can_be_written_searched_reviewed_and_forgotten(server):
    api = server.api
    ids = [
        api.post("/api/memory", json={"text": f"The {thing} is in the shed."}).json()["id"]
        for thing in ("axe", "saw", "net")
    ]
    turn = {"session": "s", "speaker": "user", "text": "I moved to Lyon."}
    assert api.post("/api/memory/episodes?bank=other", json={"turns": [turn]}).status_code == 201
    assert [item["id"] for item in every_page(api, "/api/memory")] == ids[::-1]
    assert api.post(f"/api/memory/{ids[0]}/confirm").json()["use"] == "instruction"
    assert [item["id"] for item in every_page(api, "/api/memory/review")] == ids[1:]
    assert (
        api.patch(f"/api/memory/{ids[1]}", json={"text": "The saw is lost."}).json()["text"]
        == "The saw is lost."
    )
    assert api.post("/api/memory/search", json={"query": "saw"}).json()["items"][0]["id"] == ids[1]
    assert "Lyon" in api.get("/api/memory/brief?bank=other").json()["text"]
    assert [api.delete(f"/api/memory/{ids[2]}").status_code for _ in range(2)] == [204, 404]


def test_config_shows_no_key_and_a_new_level_applies(start_server, model, monkeypatch):
    monkeypatch.setenv("TROTH_API_KEY", "the-models-key")
    server = start_server("--api-key", OWNER)
    shown = server.api.patch("/api/config", json={"level": "student"}).text
    assert (OWNER in shown, "the-models-key" in shown) == (False, False)
    model.will(call("write_file", path="a", content=""), "No.")
    server.say("a", "Go.")
    assert ("level student" in model.told()[0], server.api.get("/api/capabilities").json()["level"]) == (
        True,
        "student",
    )


@pytest.mark.sqlite_only
def test_ready_really_checks_the_model_and_the_store(server, model, tmp_path):
    anyone = server.client("")
    del anyone.headers["Authorization"]
    assert (anyone.get("/health/live").status_code, anyone.get("/health/ready").json()["status"]) == (
        200,
        "ok",
    )
    model.routes["/v1/models"] = Response({}, 401)
    assert anyone.get("/health/ready").json()["checks"] == {"store": "ok", "model": "failed"}
    model.close()
    (tmp_path / "state/troth.db").rename(tmp_path / "gone")
    found = server.api.get("/health/ready")
    assert (found.status_code, "Cannot connect" in found.text, "is gone" in found.text) == (503, True, True)
    assert anyone.get("/health/live").status_code == 200


def test_metrics_logs_and_spans_tell_of_a_turn_without_its_words(
    start_server, model, serve, memory, monkeypatch
):
    collector = serve(Loopback())
    collector.routes["/v1/traces"] = Response()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("TROTH_INPUT_PRICE", "2")
    monkeypatch.setenv("TROTH_OUTPUT_PRICE", "0")
    memory.remember("The quokka lives in the shed.")
    server = start_server("--api-key", OWNER)
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 250}}
    model.will(
        [call("write_file", path="quokka", content=""), call("quokka")],
        streamed({"content": "Quokka."}, usage=usage),
    )
    server.say("a", "Where does the quokka live?")
    cost = server.api.get("/api/costs").json()["items"][0]["cost"]
    assert cost > 0.002  # the first call, which the server did not count, is estimated
    text = server.api.get("/metrics").text
    values = {
        (each.name, *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    expected = {
        ("troth_turns_total", "replied"): 1,
        ("troth_tokens_total", "prompt", "scripted"): 1000,
        ("troth_cache_reuse_ratio",): 0.25,
        ("troth_cost_dollars_total", "scripted"): pytest.approx(cost),
        ("troth_tool_calls_total", "ok", "write_file", "verified"): 1,
        ("troth_gate_decisions_total", "allow"): 1,
        ("troth_recalled_memories_total",): 1,
        ("troth_extraction_failures",): 0,
        ("troth_http_requests_total", "POST", "/api/sessions/{name}/messages", "200"): 1,
    }
    assert {name: values.get(name) for name in expected} == expected
    server.process.terminate()
    server.process.wait(30)
    logged = [json.loads(line) for line in server.log.splitlines()[2:]]
    assert [line["tool"] for line in logged if line["message"] == "tool_call_started"] == ["write_file"]
    sent = b"".join(request.body for request in collector.received)
    spans = [
        span
        for part in ExportTraceServiceRequest.FromString(sent).resource_spans
        for span in part.scope_spans[0].spans
    ]
    assert [span.name for span in spans] == [
        *(
            "chat scripted",
            "execute_tool write_file",
            "execute_tool quokka",
            "chat scripted",
            "invoke_agent troth",
        )
    ]
    assert {span.parent_span_id for span in spans[:-1]} == {spans[-1].span_id}
    assert {each.key: each.value.int_value for each in spans[3].attributes}[
        "gen_ai.usage.input_tokens"
    ] == 1000
    assert ("quokka" in text, "Quokka" in server.log, b"Quokka" in sent) == (False, False, False)


@pytest.mark.parametrize(("signals", "status"), [(1, "replied"), (2, "failed")])
def test_sigterm_drains_and_a_second_one_cancels(server, model, held, eventually, signals, status):
    model.will(held)
    with ThreadPoolExecutor() as pool, server.follow() as stream:
        turn = pool.submit(server.say, "a", "Go.")
        assert held.began.wait(30)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.api.get("/health/ready").json()["status"] == "draining")
        assert "shutting down" in server.say("b", "Go.")["error"]["message"]
        held.release.set() if signals == 1 else server.process.send_signal(signal.SIGTERM)
        assert turn.result()["status"] == status
        assert events_until(stream, last=None)[-1]["type"] in ("assistant_reply", "turn_failed")
    assert server.process.wait(30) == 0


def test_a_port_in_use_is_explained(troth, site):
    done = troth("serve", "--port", site.url.rpartition(":")[2])
    assert (done.returncode, "--port" in done.stderr) == (1, True)


def test_a_messages_limits_apply_and_a_turn_that_cannot_begin_leaves_an_event(server, model, tmp_path):
    model.will(call("find_files"), call("find_files", glob="*"))
    assert server.say("a", "Go.", max_steps=1)["reason"] == "step_limit"
    (folder := tmp_path / "brief").mkdir()
    server.api.post("/api/sessions", json={"name": "b", "workspace": str(folder)})
    folder.rmdir()
    with server.follow() as stream:
        queued = server.say("b", "Go.", wait=False)
        (failure,) = events_until(stream, "turn_failed")
    assert (failure["trace"], failure["has_begun"], "not a folder" in failure["error"]) == (
        queued["trace"],
        False,
        True,
    )
