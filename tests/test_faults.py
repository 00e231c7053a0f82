"""A disk that is full or read-only, and a store that is damaged or newer."""

import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from console import anyio_backend, console  # noqa: F401
from faults import in_file, listed, no_room, run, zero_page_of
from mcp import Client
from mcp_clients import refused, said
from scripted import call
from task_fixtures import start_worker as start_worker
from task_fixtures import tasks as tasks

from troth import Agent, Memory, TrothError
from troth.base.settings import load_settings
from troth.frontends.mcp import memory_server
from troth.guests.reception import Reception
from troth.memory.parts import Parts
from troth.store.database import Database
from troth.store.items import bank_number
from troth.store.snapshots import SnapshotStore

pytestmark = pytest.mark.sqlite_only
needs_limits = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux has prlimit")

BEES = "Ana keeps bees."
NEWER = "INSERT INTO troth_migrations VALUES (999)"


@pytest.fixture
def state(tmp_path):
    run("memory", "add", BEES)
    return tmp_path / "state"


@pytest.fixture
def mounted(sandbox):
    """Runs a shell script under these mounts."""
    if not shutil.which("bwrap"):
        pytest.skip("only bubblewrap can mount")

    def run_script(mounts, script):
        script = f'troth() {{ {shlex.quote(sys.executable)} -m troth "$@"; }}; {script}'
        words = ["bwrap", "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", script]
        return subprocess.run(words, capture_output=True, text=True)

    return run_script


def trouble(model):
    model.will("OK.")
    found = listed("doctor")
    return {
        each["name"]: each["detail"] for each in found if each["status"] != "ok" and each["name"] != "sandbox"
    }


def texts():
    return {item["text"] for item in listed("memory", "list")}


def test_a_full_disk_is_named_and_can_still_be_read_and_backed_up(mounted, state, tmp_path):
    state.rename(tmp_path / "before")
    done = mounted(
        ["--size", 2_000_000, "--tmpfs", state],
        f"""cp -r ../before/. {state}; cat /dev/zero > {state}/filler 2> /dev/null
        troth memory add "Ben sails."; troth backup rescue.zip; rm {state}/filler
        troth memory add "Cy rows." > /dev/null; troth memory list""",
    )
    assert "troth.db: its disk is full. Free some disk space." in done.stderr
    assert re.findall("Ana|Ben|Cy", done.stdout) in (["Ana", "Cy"], ["Cy", "Ana"])
    run("restore", "rescue.zip")
    assert texts() == {BEES}


def test_a_read_only_store_answers_and_refuses_writes(mounted, state):
    done = mounted(
        ["--ro-bind", state, state], "troth memory search bees; troth memory add Ben; troth run Hi"
    )
    assert BEES in done.stdout
    assert "it is read-only. Make its folder" in done.stderr
    assert "Read-only file system" in done.stderr.splitlines()[-1]


@needs_limits
def test_a_memory_that_was_opened_with_no_room_writes_once_there_is_some(state):
    with no_room():
        memory = Memory()
        found = [hit.text for hit in memory.recall("bees")]
        with pytest.raises(TrothError, match="Cannot use the database"):
            memory.remember("Ben sails.")
    with memory:
        run("memory", "add", "Cy rows.")
        assert (found, memory.recall("rows")[0].text) == ([BEES], "Cy rows.")
        memory.remember("Di swims.")
    assert texts() == {BEES, "Cy rows.", "Di swims."}


def test_a_server_says_why_it_cannot_work_and_goes_on_afterwards(server, model, state):
    def refusals():
        chat = {"messages": [{"role": "user", "content": "Hi."}]}
        model.will("Hello.")
        answers = (
            server.api.post("/api/memory", json={"text": "Ben sails."}),
            server.api.post("/v1/chat/completions", json=chat),
            server.api.get("/health/ready"),
        )
        assert all(answer.status_code in (200, 201, 503) for answer in answers)
        return [answer.text for answer in answers if answer.status_code == 503]

    if hasattr(resource, "prlimit"):
        with no_room(server.process.pid):
            assert ["Check its disk" in text for text in refusals()[:2]] == [True] * 2
    in_file(state / "troth.db", NEWER)
    assert ["newer troth" in text for text in refusals()] == [True] * 3
    assert in_file(state / "troth.db", "SELECT text FROM items") == [(BEES,)]
    in_file(state / "troth.db", "DELETE FROM troth_migrations WHERE version = 999")
    (state / "config.toml").write_text("level = ")
    assert ["not valid TOML" in text for text in refusals()] == [True] * 2
    (state / "config.toml").unlink()
    assert refusals() == []


@pytest.mark.anyio
async def test_an_mcp_client_recalls_from_a_store_that_takes_no_write(state):
    reception = Reception(Parts(load_settings()))
    in_file(state / "troth.db", NEWER)
    async with Client(memory_server(lambda call, visit: reception.memory("default", visit))) as client:
        assert "newer troth" in refused(await client.call_tool("remember", {"text": "Ben sails."}))
        assert BEES in said(await client.call_tool("recall", {"query": "bees"}))


@pytest.mark.anyio
async def test_the_console_names_the_fault_and_goes_on_afterwards(model, state):
    model.will("Hello.", "Hello again.")
    async with console(size=(200, 24)) as user:
        await user.ask("Hi.", "Hello.")
        in_file(state / "troth.db", NEWER)
        await user.say("Hi.")
        await user.sees("newer troth")
        in_file(state / "troth.db", "DELETE FROM troth_migrations WHERE version = 999")
        await user.ask("Hi again.", "Hello again.")


def test_a_process_stops_writing_once_a_newer_troth_has_migrated_postgres(postgres, on_postgres):
    with Memory() as memory:
        postgres.sql(NEWER, on_postgres)
        for act in (lambda: memory.remember(BEES), Memory):
            with pytest.raises(TrothError, match="newer troth"):
                act()
    assert postgres.sql("SELECT text FROM items", on_postgres) == []


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"], indirect=True)
def test_a_write_of_one_statement_is_refused_too(sql):
    with closing(Database(load_settings().database)) as database:
        bank_number(database, "before")
        sql(NEWER)
        with pytest.raises(TrothError, match="newer troth"):
            bank_number(database, "during")
        sql("DELETE FROM troth_migrations WHERE version = 999")
        bank_number(database, "after")
    assert sql("SELECT name FROM banks ORDER BY number") == [("before",), ("after",)]


def test_an_export_of_a_newer_troth_adds_nothing(state, troth):
    line = json.loads(run("memory", "export").stdout) | {"troth": 2, "id": "m1", "text": "Ben sails."}
    Path("newer.jsonl").write_text(json.dumps(line))
    done = troth("memory", "import", "newer.jsonl")
    assert (done.returncode, "newer troth" in done.stderr) == (1, True)
    assert texts() == {BEES}


@pytest.mark.parametrize("index", ["item_index", "items_by_session"])
def test_doctors_way_out_of_a_damaged_index_loses_nothing(model, state, index):
    zero_page_of(index, state / "troth.db")
    assert 'troth restore "$(troth backup)"' in trouble(model)["store"]
    run("restore", run("backup").stdout.strip())
    assert trouble(model) == {}
    assert BEES in run("memory", "search", "bees").stdout


@pytest.mark.parametrize(
    "damage",
    [lambda file: zero_page_of("items", file), lambda file: os.truncate(file, file.stat().st_size // 2)],
    ids=["zeroed", "cut"],
)
def test_doctor_names_the_backup_for_damaged_rows(model, state, damage):
    run("backup")
    damage(state / "troth.db")
    with pytest.raises(TrothError, match=r"it is damaged\. `troth doctor`"):
        texts()
    run(*shlex.split(re.search("`troth (restore .*?)`", trouble(model)["store"])[1]))
    assert (trouble(model), texts()) == ({}, {BEES})


@pytest.mark.parametrize("command", ["search", "add"])
def test_a_page_that_reads_as_empty_is_called_damaged(state, command):
    zero_page_of("banks", state / "troth.db", start=2048)
    with pytest.raises(TrothError, match=r"it is damaged\. `troth doctor`"):
        run("memory", command, "Ben sails.")


def test_doctor_notices_a_store_that_was_emptied(model, state):
    run("trust", "set", "intern")
    os.truncate(state / "troth.db", 0)
    assert f"delete {state / 'audit'}" in trouble(model)["audit"]
    shutil.rmtree(state / "audit")
    assert trouble(model) == {}


def test_damaged_snapshots_stop_changes_until_they_are_deleted(model, state, work):
    (state / "snapshots.db").write_text("rubbish" * 1000)
    (state / "vault.json").write_text("{")
    assert trouble(model).keys() == {"undo", "logins"}
    (state / "vault.json").unlink()
    model.will(write := call("write_file", path="a.txt", content="a"))
    with pytest.raises(TrothError, match="delete that file"):
        Agent().run("Go.")
    assert list(work.iterdir()) == []
    (state / "snapshots.db").unlink()
    model.will(write, "Done.")
    assert Agent().run("Go.").text == "Done."


@pytest.mark.parametrize(("room", "reads"), [(5, 1), (4, 2)])
def test_undo_reads_a_copy_once_and_never_writes_a_damaged_one(
    perform, state, work, monkeypatch, room, reads
):
    for name in "ab":
        (work / name).write_text(f"old {name}")
    perform(*(call("edit_file", path=name, old="old", new="new") for name in "ab"))
    in_file(
        state / "snapshots.db",
        "UPDATE contents SET content = zeroblob(5) WHERE content = CAST('old a' AS BLOB)",
    )
    found, content = [], SnapshotStore.content
    monkeypatch.setattr(SnapshotStore, "content", lambda *asked: found.append(content(*asked)) or found[-1])
    monkeypatch.setattr("troth.trust.snapshots.versions._HELD_BYTES", room)
    assert "Not undone: a" in run("undo").output
    assert found.count(b"old b") == reads
    assert [(work / name).read_text() for name in "ab"] == ["new a", "old b"]


def test_a_damaged_task_queue_is_made_anew(model, state, tasks, start_worker):
    (state / "troth.db-queue").write_text("rubbish" * 1000)
    model.will("Watered.")
    tasks("run", id := tasks.add("Water the plants.", "--every", "1h"))
    start_worker()
    assert tasks.until(id, "replied")[0]["status"] == "replied"


def test_doctor_checks_what_the_tools_need(model, state, work):
    (work / "serve").touch(0o755)
    (state / "config.toml").write_text(
        f"""browser = "/nowhere/chrome"
        search_provider = "brave"
        mcp.fine.command = "{sys.executable}"
        mcp.gone.command = "no-such-server"
        mcp.placed = {{ command = "./serve", cwd = "{work}" }}
        mcp.unplaced.command = "./serve"
        mcp.lost = {{ command = "./serve", cwd = "{work}/nowhere" }}
        mcp.keyless = {{ url = "{model.url}", headers = {{ Authorization = "${{NO_SUCH_KEY}}" }} }}"""
    )
    model.will("OK.")
    failed = [each["detail"] for each in listed("doctor") if each["status"] == "failed"]
    causes = ("/nowhere/chrome", "search_api_key", "no-such-server is not on the PATH")
    causes += ("unplaced/serve is no program", "nowhere, is not a folder", "NO_SUCH_KEY")
    assert all(cause in detail for cause, detail in zip(causes, failed, strict=True))
