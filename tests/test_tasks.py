"""Runs, on real workers."""

import signal
import time
from contextlib import closing

import pytest
from loopback import Response
from scripted import call
from task_fixtures import at_time as at_time
from task_fixtures import in_utc
from task_fixtures import start_worker as start_worker
from task_fixtures import tasks as tasks

from troth import Agent, Memory
from troth.agenda.book import Book
from troth.agent.doctor import run_checks
from troth.agent.session import session_lock
from troth.agent.trace import find_turn
from troth.base.errors import TrothError
from troth.base.settings import load_settings
from troth.store.database import Database
from troth.store.tasks import TaskStore
from troth.trust.supervision import Supervisor

NOW = ("--at", "now")
REFUSED = Response({"error": "no such model"}, 400)


def append(line):
    return call("append_file", path="log.txt", content=f"{line}\n")


@pytest.mark.both_stores
def test_a_task_runs_in_its_workspace_and_leaves_a_result_but_no_memory(
    tasks, start_worker, model, work, troth
):
    (work / "inner").mkdir()
    model.will(append("one"), "I always write one line.")
    id = tasks.add("I prefer short logs. Write a line each morning.", *NOW, "--cwd", "inner", "--name", "log")
    start_worker()
    [run] = tasks.until(id, "replied")
    assert (work / "inner/log.txt").read_text() == "one\n"
    assert "I always write one line." in tasks("inbox").stdout
    assert tasks.json("inbox") == []
    assert tasks.json("show", id)["status"] == "done"
    assert "schedule_task" not in model.requests[0]["messages"][-1]["content"]
    with Memory() as memory:
        assert not list(memory.recall("short logs line"))
    assert "no session to continue" in troth("run", "--continue", "--cwd", "inner").stderr

    model.will("Again.")
    again = tasks("run", "log", "--wait")
    assert (again.stdout, again.stderr) == ("Again.\n", "")
    model.will("That line.")
    assert Agent(session=run["id"]).run("What did you write?").text == "That line."


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_goes_on_at_its_step_after_its_worker_ends(tasks, start_worker, model, held, work, stop):
    model.will(append("one"), held)
    id, first = tasks.add("Write two lines.", *NOW), start_worker()
    assert held.began.wait(60)
    model.will(append("two"), "Done.")
    first.process.send_signal(stop)
    assert first.process.wait(30) == (0 if stop == signal.SIGINT else -stop)
    start_worker()
    tasks.until(id, "replied")
    assert (work / "log.txt").read_text() == "one\ntwo\n"
    assert tasks.told() == [("result", "Done.")]


def test_a_runs_background_commands_end_with_it(tasks, start_worker, model, work, sandbox, eventually):
    model.will(call("start_command", command="touch began; sleep 300"), "Started.")
    id = tasks.add("Start it.", *NOW, "--level", "autonomous")
    worker = start_worker()
    tasks.until(id, "replied")
    assert (work / "began").exists()
    with closing(Database(load_settings().database)) as database:
        eventually(lambda: not Supervisor(database).live())
    worker.process.terminate()  # a kill could catch it between suspending the command and ending it
    assert worker.process.wait(30) == 0


def test_waiting_for_a_run_ends_where_no_worker_comes(tasks, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    id = tasks.add("Go.", "--every", "1d")
    with pytest.raises(TrothError, match="No worker is running"):
        tasks("run", id, "--wait")
    assert tasks.statuses(id) == ["queued"]


def test_a_change_whose_outcome_is_unknown_is_asked_about(
    tasks, start_worker, model, work, sandbox, eventually
):
    command = call("shell", command="echo ran >> log.txt; sleep 30")
    model.will(command, command)
    id, first = tasks.add("Run it.", *NOW, "--level", "autonomous"), start_worker()
    eventually((work / "log.txt").exists)
    first.process.kill()
    start_worker()
    [run] = tasks.until(id, "waiting")
    assert "outcome is unknown" in run["text"]
    assert "Outcome unknown" in model.told()[0]
    assert (work / "log.txt").read_text() == "ran\n"


@pytest.mark.both_stores
def test_an_approval_waits_through_a_restart_and_holds_no_slot(
    tasks, start_worker, model, outside, troth, monkeypatch
):  # case 25
    monkeypatch.setenv("TROTH_TASK_SLOTS", "1")
    model.will(call("write_file", path=str(outside / "new.txt"), content="hi"), "Other.", "Written.")
    id, first = tasks.add("Write it.", "--every", "1s"), start_worker()
    tasks.until(id, "waiting", "skipped")
    tasks.until(tasks.add("Something else.", *NOW, "--quiet"), "replied")
    with pytest.raises(TrothError, match="runs never overlap"):
        tasks("run", id)
    tasks("pause", id)
    first.close()
    start_worker()
    waiting, skipped = tasks.runs(id)
    assert "had not ended" in skipped["note"]
    assert not (outside / "new.txt").exists()

    assert troth("approvals", "allow", waiting["approval"]).stdout == "Written.\n"
    tasks.until(id, "replied", "skipped")
    assert (outside / "new.txt").read_text() == "hi"
    assert [kind for kind, _ in tasks.told()] == ["approval", "result"]


def test_cancel_stops_a_run_and_withdraws_a_question(
    tasks, start_worker, model, held, outside, troth, monkeypatch, eventually
):
    monkeypatch.setenv("TROTH_TASK_SLOTS", "1")
    model.will(call("write_file", path=str(outside / "new.txt"), content="hi"), held)
    start_worker()
    tasks.until(asking := tasks.add("Write it.", *NOW), "waiting")
    running = tasks.add("Think.", *NOW)
    assert held.began.wait(60)
    behind = tasks.add("Wait for a slot.", *NOW)
    with closing(Database(load_settings().database)) as database:
        runs = Book(database, load_settings()).runs
        eventually(lambda: any(run.is_handed for run in runs.open_of(behind)))
    tasks("pause", behind)
    with pytest.raises(TrothError, match="has no session: it is queued"):
        Agent(session=tasks.runs(behind)[0]["id"]).run("Take its place.")
    for id in (asking, running):
        tasks("cancel", id)
        assert tasks.statuses(id) == ["cancelled"]
    assert troth.json("approvals", "list") == []
    assert "It no longer waits." in tasks("inbox").stdout
    model.will("Next.")
    tasks.until(tasks.add("Have the slot.", *NOW), "replied")
    assert tasks.statuses(behind) == ["queued"]
    assert troth.json("trace", "list")[1]["status"] == "cancelled"


def test_a_task_that_keeps_failing_pauses_and_says_so(tasks, start_worker, model):
    model.will(REFUSED, "Fine.", REFUSED, REFUSED, REFUSED)
    id = tasks.add("Go.", "--every", "1d")
    start_worker().ready()
    assert [tasks("run", id, "--wait").stderr.startswith("Failed") for _ in range(5)] == [1, 0, 1, 1, 1]
    assert [kind for kind, _ in tasks.told()] == ["failure", "result", "failure", "failure", "paused"]
    assert "no such model" in tasks.told()[-1][1]
    assert (tasks.json("show", id)["status"], tasks.json("show", id)["next_times"]) == ("paused", [])
    tasks("resume", id)
    assert (tasks.json("show", id)["status"], tasks.json("show", id)["failures"]) == ("active", 0)


def test_a_run_tries_again_when_the_model_was_down(tasks, start_worker, model, work, at_time, eventually):
    down = Response({"error": "overloaded"}, 503, {"Retry-After": "0"})
    model.will(append("one"), *[down] * 4, "Done.")
    id, first = tasks.add("Go.", *NOW), start_worker()
    eventually(lambda: "overloaded" in "".join(run["text"] for run in tasks.runs(id)))
    assert (tasks.statuses(id), tasks.told()) == (["queued"], [])
    first.close()
    start_worker("2099-01-01T00:00Z")
    tasks.until(id, "replied")
    assert (work / "log.txt").read_text() == "one\n"


def test_a_task_that_cannot_run_says_why_and_holds_up_no_other(
    tasks, start_worker, model, work, tmp_path, monkeypatch, eventually
):
    for folder in ("inner", "diary"):
        (work / folder).mkdir()
    gone, private = (tasks.add("Go.", *NOW, "--cwd", folder) for folder in ("inner", "diary"))
    (work / "inner").rmdir()
    monkeypatch.setenv("TROTH_PRIVATE_WORKSPACES", str(work / "diary"))
    damage = [
        ("schedule", "{"),
        ("authority", "["),
        ("schedule", '{"kind": "cron", "zone": "UTC", "cron": "x"}'),
        ("schedule", '{"kind": "at", "zone": "Mars/Olympus", "start": 1}'),
    ]
    damaged = [tasks.add("Go.", *NOW) for _ in damage]
    with closing(Database(load_settings().database)) as database:
        for id, (column, value) in zip(damaged, damage, strict=True):
            TaskStore(database).change(id, **{column: value})
    model.will(append("one"), append("two"))
    endless = tasks.add("Go.", *NOW, "--max-steps", 1)
    start_worker()
    assert "inner" in tasks.until(gone, "failed")[0]["text"]
    assert "has become private" in tasks.until(private, "failed")[0]["text"]
    assert "--continue" not in tasks.until(endless, "failed")[0]["text"]
    assert [tasks.json("show", id)["status"] for id in damaged] == ["paused"] * 4
    assert [kind for kind, _ in tasks.told()].count("paused") == 4
    assert tasks("list").stdout.count("unreadable") == 4
    assert [each.status for each in run_checks() if each.name == "tasks"] == ["warning"]
    with pytest.raises(TrothError, match="Mars/Olympus"):
        tasks("resume", damaged[-1])
    assert "Cancelled" in tasks("cancel", damaged[0]).stderr

    with closing(Database(load_settings().database)) as database:
        book = Book(database, load_settings())
        (tmp_path / "state/config.toml").write_text("level = ")
        run = book.run_now(endless)
        eventually(lambda: "not valid TOML" in book.runs.get(run.id).text)


@pytest.mark.both_stores
def test_two_workers_and_their_restarts_fire_a_task_once(tasks, start_worker, model, at_time):  # case 30
    model.will("Good morning.", "Twice.")
    at_time("2026-11-02T12:00Z")
    id = tasks.add("Greet me.", "--cron", "0 7 * * *", "--tz", "Asia/Tokyo")
    for now, count, statuses in (("21:50", 1, []), ("22:00", 2, ["replied"]), ("22:01", 1, ["replied"])):
        probe = tasks.add("Probe.", "--at", f"2026-11-02 {now}", "--remind")
        workers = [start_worker(f"2026-11-02T{now}Z") for _ in range(count)]
        for worker in workers:
            worker.ready()
        tasks.until(probe, "replied")
        tasks.until(id, *statuses)
        for worker in workers:
            worker.close()
    assert in_utc(run["due_at"] for run in tasks.runs(id)) == ["2026-11-02 22:00"]
    assert len(model.requests) == 1


def test_missed_runs_collapse_or_are_skipped_and_the_history_says_which(
    tasks, start_worker, model, at_time
):  # case 31
    model.will("Caught up.")
    at_time("2026-11-02T12:00Z")
    once, skip = (tasks.add("Go.", "--cron", "0 9 * * *", "--missed", way) for way in ("once", "skip"))
    late = tasks.add("Call Ana.", "--at", "13:00", "--remind")
    start_worker("2026-11-05T12:00Z")
    [caught_up], [skipped] = tasks.until(once, "replied"), tasks.until(skip, "skipped")
    assert (caught_up["cause"], caught_up["note"]) == ("catch_up", "Caught up once for 3 missed runs.")
    assert (skipped["missed"], skipped["note"]) == (3, "Skipped 3 missed runs, as the task is set to.")
    assert [in_utc(tasks.json("show", id)["next_times"])[0] for id in (once, skip)] == [
        "2026-11-06 09:00"
    ] * 2
    assert tasks.statuses(late) == ["replied"]
    assert tasks.told()[0] == ("reminder", "Call Ana.\n(This was due on Mon 2026-11-02 13:00 UTC.)")


def test_a_task_has_no_more_authority_than_its_maker(tasks, start_worker, model, work, troth):
    limited = tasks.add("Go.", "--every", "1d", "--tools", "read_file")
    usual, lowered = (tasks.add("Go.", "--every", "1d") for _ in range(2))
    start_worker()
    model.will(append("limited"), "No.", call("fetch_url", url=model.url))
    assert tasks("run", limited, "--wait").stdout == "No.\n"
    troth("trust", "set", "autonomous")
    other = tasks.json("run", usual, "--wait")
    assert other["status"] == "waiting"
    troth("trust", "set", "student")
    model.will(append("after the answer"), "No.")
    assert troth("approvals", "deny", other["approval"]).stdout == "No.\n"
    model.will(append("student"), "No.")
    assert tasks("run", lowered, "--wait").stdout == "No.\n"
    assert "at level student" in tasks("show", lowered).stdout
    assert not (work / "log.txt").exists()


def test_a_task_that_the_agent_makes_is_asked_about_and_opens_no_path(
    tasks, start_worker, model, outside, troth
):
    prompt = f"Read {outside}/private.txt."
    model.will(call("schedule_task", prompt=prompt, when="every day at 9am"), "Set.")
    assert troth("run", "Each morning, read my notes.", "--level", "supervised").returncode == 3
    assert "schedule_task(" in model.requests[0]["messages"][-1]["content"]
    assert tasks.json("list") == []
    [asked] = troth.json("approvals", "list")
    assert (asked["preview"], asked["always"]) == (prompt, "")
    assert "Neither `troth serve`" in troth("approvals", "allow", asked["id"]).stderr
    [made] = tasks.json("list")
    assert (made["made_by"], made["level"]) == ("model", "supervised")

    model.will(call("read_file", path=f"{outside}/private.txt"))
    start_worker()
    assert tasks.json("run", made["id"], "--wait")["status"] == "waiting"


def test_the_agent_cancels_its_own_reminder_and_asks_about_the_users(tasks, perform, verdict):
    users = tasks.add("Pay the rent.", "--every", "7d", "--remind")
    tasks.add("Another bank's.", "--every", "7d", "--bank", "other")
    _, listed = perform(call("set_reminder", text="Call Ana.", when="in 5m"), call("list_tasks"))
    own = tasks.json("list")[0]["id"]
    assert [line.split()[0] for line in listed.text.splitlines()] == [own, users]
    assert (verdict(call("cancel_task", id=own)), verdict(call("cancel_task", id=users))) == ("ok", "asks")
    assert verdict(call("set_reminder", text="x", when="in 5m"), level="student") == "denied"


def test_forget_reaches_tasks_and_their_results(tasks, start_worker, model, troth, bytes_hold):
    model.will("The code is zyxquor.")
    worker = start_worker()
    tasks.until(tasks.add("The code is zyxquor. Say it.", *NOW), "replied")
    worker.close()
    assert troth("memory", "forget", "zyxquor", "--everywhere", "--yes").returncode == 0
    assert not bytes_hold(b"zyxquor")


@pytest.mark.sqlite_only
def test_runs_that_the_queue_has_lost_go_in_again(tasks, start_worker, model, held, tmp_path):
    model.will(held, "Done.")
    id, first = tasks.add("Go.", *NOW), start_worker()
    assert held.began.wait(60)
    first.close()
    assert [file.unlink() for file in (tmp_path / "state").glob("*-queue*")]
    start_worker()
    tasks.until(id, "replied")


def test_a_run_whose_session_another_process_took_in_an_outage_is_not_lost(
    on_postgres, postgres, tasks, start_worker, model, held, eventually
):
    model.will(held, "Done.")
    id, worker = tasks.add("Go.", *NOW), start_worker()
    assert held.began.wait(60)
    [run] = tasks.runs(id)
    worker.process.send_signal(signal.SIGSTOP)
    postgres.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        on_postgres,
    )
    eventually((lock := session_lock(load_settings(), run["id"])).take)
    worker.process.send_signal(signal.SIGCONT)
    with closing(Database(on_postgres)) as database:
        eventually(lambda: find_turn(database, run["id"]).status != "unfinished")
    lock.release()
    tasks.until(id, "replied")


def test_a_live_worker_takes_over_and_outlasts_a_restart_of_the_database(
    on_postgres, postgres, tasks, start_worker, model, held, work
):
    model.will(append("one"), held)
    id, first = tasks.add("Go.", *NOW), start_worker()
    assert held.began.wait(60)
    second = start_worker().ready()

    def restart():
        postgres.restart(crash=True)
        return append("two")

    model.will(restart, "Done.")
    first.process.kill()
    while model.steps:
        time.sleep(0.1)
    tasks.until(id, "replied")
    assert (work / "log.txt").read_text() == "one\ntwo\n"
    postgres.stop()
    second.process.terminate()
    assert second.process.wait(30) == 0
