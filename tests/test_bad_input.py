import json
import sqlite3
from contextlib import closing

import pytest
from loopback import Response, sse

from troth import Agent, Memory, TrothError

TOO_LONG = {"error": {"message": "This model's maximum context length is 4096 tokens."}}


def one_error(done, code, *causes):
    (error,) = (line for line in done.stderr.splitlines() if line.startswith("Error"))
    assert done.returncode == code
    assert all(cause in error for cause in causes), error


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response({"error": {"message": "Wrong key sk-secret"}}, 401), "TROTH_API_KEY"),
        (Response(TOO_LONG, 400), "too long for the model's context"),
        (Response(b"".join(sse(TOO_LONG))), "too long for the model's context"),
        (Response("<!doctype html>\n<h1>Sign in</h1>"), "HTML page"),
        (Response("<h1>Bad gateway</h1>", 502, {"Retry-After": "0.01"}), "502 (an HTML page"),
        (Response({"error": "no such model"}, 404), "no such model"),
        (Response(b"".join(sse({"choices": [{"delta": {"content": "Half an"}}]}))), "cut its reply short"),
        (Response(b"".join(sse({"choices": "odd"}))), "cannot read"),
    ],
)
def test_a_failing_server_gets_one_message_and_the_session_survives(
    model, troth, monkeypatch, response, cause
):
    monkeypatch.setenv("TROTH_API_KEY", "sk-secret")
    model.will(*[response] * 4)
    done = troth("run", "My first words.", "--session", "s")
    one_error(done, 1, cause)
    assert "sk-secret" not in done.stderr
    model.will("Back.")
    assert Agent(session="s").run().text == "Back."
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]


def test_a_stream_cut_inside_a_call_runs_nothing_and_is_tried_again(model, work):
    function = {"name": "write_file", "arguments": '{"path": "a", "content": ""}'}
    cut = sse({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": function}]}}]})
    model.will(Response(b"".join(cut)), "Second try.")
    assert Agent().run("Go.").text == "Second try."
    assert list(work.iterdir()) == []


def test_a_server_that_is_down(model, troth):
    model.close()
    done = troth("run", "Hi.", "--json")
    one_error(done, 1, "Cannot connect", model.url)
    assert json.loads(done.stdout.splitlines()[-1])["type"] == "turn_failed"
    assert troth("doctor").returncode == 1


def test_a_server_that_says_nothing(model, monkeypatch):
    monkeypatch.setenv("TROTH_MODEL_TIMEOUT", "0.5")
    model.will(lambda: model.closing.wait() and "Too late.")
    with pytest.raises(TrothError, match="TROTH_MODEL_TIMEOUT"):
        Agent().run("Hi.")


def test_a_loading_server_is_waited_for_but_not_for_ever(llama, monkeypatch):
    loading = Response({"error": {"message": "Loading model", "code": 503}}, 503)
    answers = [loading, loading, llama.routes["/props"]]
    llama.routes["/props"] = lambda request: answers.pop(0) if answers else loading
    llama.will("Ready.")
    assert Agent().run("Hi.").text == "Ready."
    monkeypatch.setenv("TROTH_MODEL_TIMEOUT", "1")
    with pytest.raises(TrothError, match="still loading"):
        Agent().run("Hi.")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (b"level = ", "not valid TOML"),
        (b'levl = "intern"', "Did you mean level?"),
        (b'level = "boss"', "one of student"),
        (b"context = -1", "at least 1024"),
        (b'model_url = "localhost:8080"', "must be a URL"),
        ('level = "intern"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_config_is_named(troth, tmp_path, config, cause):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/config.toml").write_bytes(config)
    one_error(troth("run", "Hi."), 2, "config.toml", cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "Give a prompt"),
        (["run", "two", "words"], "in quotes"),
        (["run", "Hi.", "--cwd", "nowhere"], "not a folder"),
        (["run", "Hi.", "--continue"], "no session to continue"),
        (["run", "--session", "new"], "no unfinished turn"),
        (["run", "Hi.", "--max-steps", "0"], "--max-steps"),
        (["run", "-"], "empty"),
        (["trace", "show", "t0"], "no trace"),
        (["models", "use", "qwen3-4"], "Did you mean qwen3-4b?"),
    ],
)
def test_wrong_usage_exits_with_2(model, troth, arguments, cause):
    one_error(troth(*arguments), 2, cause)


def test_a_file_that_is_not_this_versions_database_is_left_alone(work):
    (work / "text.db").write_text("not a database " * 100)
    Memory("newer.db").close()
    for name, sql in (
        ("foreign.db", "CREATE TABLE t (x)"),
        ("newer.db", "INSERT INTO troth_migrations VALUES (999)"),
    ):
        with closing(sqlite3.connect(name)) as database, database:
            database.execute(sql)
    for name, cause in (
        ("text.db", "not a database"),
        ("foreign.db", "another program"),
        ("newer.db", "newer troth"),
    ):
        before = (work / name).read_bytes()
        with pytest.raises(TrothError, match=cause):
            Memory(name)
        assert (work / name).read_bytes() == before


def test_a_model_setting_that_names_no_file_is_wrong_usage(troth):
    one_error(troth("run", "Hi."), 2, "absent.gguf")
