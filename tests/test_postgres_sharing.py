"""Several processes and machines on one store, and a server that goes away."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from postgres import PASSWORD, Relay
from processes import Sleeper
from scripted import call
from serving import OWNER, Server, events_until

from troth import Agent, TrothError
from troth.base.settings import load_settings
from troth.store.locks import Lock

_FAR_AWAY = """CREATE FUNCTION far() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.machine = ''another''; NEW.pid = 2 ^ 30; RETURN NEW; END';
    CREATE TRIGGER far BEFORE INSERT ON runs FOR EACH ROW EXECUTE FUNCTION far()"""
_SLOW_EVENT = """CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_sleep(1); RETURN NEW; END';
    CREATE TRIGGER slow AFTER INSERT ON events FOR EACH ROW
    WHEN (NEW.body LIKE '%"model_call"%' AND NEW.body NOT SIMILAR TO '%"(warm|quick)"%')
    EXECUTE FUNCTION slow()"""


@pytest.fixture
def far_away(postgres, on_postgres):
    """Every run seems to be on another machine, with a pid that no process has here."""
    postgres.sql(_FAR_AWAY, on_postgres)


@pytest.fixture
def start_far_run(far_away, troth):
    started = []

    def start(*options):
        started.append(troth.start("run", "Go.", "--session", "s", *options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_two_servers_share_approvals_events_and_runs(far_away, model, held, serve, tmp_path, work):
    one, other = (serve(Server(tmp_path / f"{name}.log", "--api-key", OWNER)) for name in "ab")
    model.will(call("shell", command="touch ran"), "Done.")
    with one.follow() as stream:
        assert one.say("s", "Go.")["status"] == "waiting"
        (approval,) = other.api.get("/api/approvals").json()["items"]
        path, once = f"/api/approvals/{approval['id']}", {"answer": "once"}
        assert other.api.post(path, json=once).json()["text"] == "Done."
        assert one.api.post(path, json=once).status_code == 409
        assert [event["type"] for event in events_until(stream)].count("tool_call_result") == 1
    assert (work / "ran").exists()

    model.will(held)
    running = ThreadPoolExecutor(1).submit(one.say, "s", "Think.")
    assert held.began.wait(30)
    assert [run["session"] for run in other.api.get("/api/runs").json()["items"]] == ["s"]
    assert "in use by another troth" in str(other.say("s", "Me too."))
    assert other.api.post("/api/sessions/s/cancel").json() == {"turns": 1}
    assert running.result(30)["status"] == "failed"


def test_a_follower_misses_no_event_that_is_slow_to_commit(postgres, on_postgres, server, model, eventually):
    postgres.sql(_SLOW_EVENT, on_postgres)
    model.will("Hello.", "Hello.", "Hello.", call("shell", command="touch ran"))
    server.say("warm", "Hi.")
    with server.follow() as stream:
        slow = ThreadPoolExecutor(1).submit(Agent().run, "Hi.")
        eventually(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        server.say("quick", "Hi.")
        assert slow.result(30).text == "Hello."
        server.say("quick", "Bye.")
        seen = events_until(stream, "approval_requested")
    numbers = [event["sequence"] for event in seen if event["type"] != "text_delta"]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_run_on_another_machine_is_listed_paused_and_corrected(start_far_run, model, held, troth):
    model.will(held, "Corrected.")
    process = start_far_run()
    assert held.began.wait(30)
    troth("trust", "pause")
    assert [(run["status"], run["pid"]) for run in troth.json("trust", "runs")] == [("paused", None)]
    troth("trust", "correct", "Do it differently.")
    held.release.set()
    assert (process.wait(30), "Do it differently." in str(model.requests[-1])) == (0, True)


def test_a_run_on_another_machine_that_is_frozen_or_dead(start_far_run, model, held, troth, eventually):
    model.will(held)
    process = start_far_run()
    assert held.began.wait(60)
    process.send_signal(signal.SIGSTOP)
    done = troth("trust", "stop")
    assert (done.returncode, "has not answered" in done.stderr) == (1, True)
    process.kill()
    eventually(lambda: troth.json("trust", "runs") == [])


def test_stop_reaches_a_turn_and_a_background_command_on_another_machine(
    far_away, sandbox, model, held, troth, eventually
):
    model.will(call("start_command", command=f"echo up; {(sleeper := Sleeper())}"), "Started.", held)
    (idle := Agent(level="supervised")).run("Go.")
    turn = ThreadPoolExecutor(1).submit(Agent().run, "Think.")
    assert held.began.wait(30)
    assert "1 turn and 1 command" in troth("trust", "stop").stderr, idle.session
    eventually(sleeper.has_ended)
    assert "Stopped from another terminal" in str(turn.exception(30))


def test_serve_outlasts_a_restart_of_the_database(postgres, far_away, server, model, held, troth, eventually):
    key = server.client(troth.json("keys", "create", "k")["key"])
    model.will(held, "Again.")
    with server.follow() as stream:
        running = ThreadPoolExecutor(1).submit(server.say, "s", "Think.")
        assert held.began.wait(30)
        postgres.stop(crash=True)
        refused = server.api.get("/api/sessions")
        assert (refused.status_code, "Check that PostgreSQL is running" in refused.text) == (503, True)
        assert (key.get("/api/sessions").status_code, key.get("/health/ready").status_code) == (503, 503)
        assert "127.0.0.1" not in key.get("/api/sessions").text
        postgres.start()
        eventually(lambda: server.api.get("/api/runs").json().get("items"))
        with pytest.raises(TrothError, match="in use by another troth"):
            Agent(session="s").run("Me too.")
        held.release.set()
        assert running.result(30)["text"] == "Released."
        assert events_until(stream)[-1]["text"] == "Released."
    assert server.say("s", "Hi.")["text"] == "Again."
    assert PASSWORD not in server.log + refused.text + server.api.get("/api/config").text


def test_a_turn_that_ends_while_the_database_is_down_leaves_no_run(
    postgres, on_postgres, server, model, held, eventually
):
    model.will(held, "Resumed.")
    running = ThreadPoolExecutor(1).submit(server.say, "s", "Think.")
    assert held.began.wait(30)
    postgres.stop(crash=True)
    held.release.set()
    assert "Cannot connect" in str(running.result(30))
    postgres.start()
    eventually(lambda: server.api.get("/api/runs").json().get("items") == [])
    assert server.api.post("/api/sessions/s/messages", json={}).json()["text"] == "Resumed."


def test_serve_answers_while_the_database_is_frozen(
    postgres, on_postgres, start_server, serve, troth, eventually, monkeypatch
):
    secret, relay = troth.json("keys", "create", "k")["key"], serve(Relay(postgres, on_postgres))
    monkeypatch.setenv("TROTH_DATABASE_URL", relay.url)
    server = start_server("--api-key", OWNER)
    with server.follow():
        relay.flowing.clear()
        waiting = ThreadPoolExecutor(1).submit(server.client(secret).get, "/api/sessions")
        eventually(lambda: relay.is_holding)
        for _ in range(8):  # over more than one of the follower's looks
            threading.Event().wait(0.1)
            assert server.api.get("/health/live", timeout=20).status_code == 200
        assert not waiting.done()
        relay.flowing.set()
        assert waiting.result(30).status_code == 200


@pytest.mark.both_stores
def test_a_lock_has_one_holder_at_a_time():
    settings, inside, counts = load_settings(), [], []

    def hold(_):
        lock = Lock(settings, "name")
        while not lock.take():
            assert not lock.is_held()
        inside.append(lock)
        threading.Event().wait(0.001)
        counts.append(len(inside))
        inside.remove(lock)
        lock.release()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(60)))
    assert counts == [1] * 60


def test_a_lock_ends_with_its_connection_and_can_be_taken_again(postgres, on_postgres, eventually):
    lock = Lock(load_settings(), "name")
    assert (lock.take(), lock.is_held()) == (True, True)
    postgres.stop(crash=True)
    eventually(lambda: not lock.is_held())
    with pytest.raises(TrothError, match="Cannot connect"):
        lock.take()
    postgres.start()
    assert (lock.is_held(), lock.take()) == (False, True)


@pytest.mark.sqlite_only
def test_two_homes_on_one_file_share_its_locks_and_leave_none(model, held, troth, tmp_path, monkeypatch):
    monkeypatch.setenv("TROTH_DATABASE_URL", str(tmp_path / "shared/troth.db"))
    model.will(held)
    process = troth.start("run", "Go.", "--session", "s")
    assert held.began.wait(30)
    monkeypatch.setenv("TROTH_HOME", str(tmp_path / "other"))
    with pytest.raises(TrothError, match="in use by another troth"):
        Agent(session="s").run("Me too.")
    held.release.set()
    assert process.communicate(timeout=30)[0] == "Released.\n"
    assert list((tmp_path / "shared/troth-db-locks").iterdir()) == []
