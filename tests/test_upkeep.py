"""`troth backup`, `troth restore` and `troth store move`."""

import hashlib
import json
import os
import random
import threading
import time
import zipfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import call
from task_fixtures import start_worker as start_worker
from task_fixtures import tasks as tasks

from troth import Agent, Memory
from troth.agent.session import session_lock
from troth.base.errors import StoreError, TrothError
from troth.base.settings import load_settings
from troth.frontends.cli.main import troth as command
from troth.store.database import Database

NOTES = ["Ana keeps bees in Lyon.", "Ben sails from Kiel.", "The bees swarmed in May.", "Kiel has rain."]


def run(*words):
    """In this process, which saves a start each time. Errors are raised."""
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


def backup(*words):
    return Path(run("backup", *words).stdout.strip())


def listed(*words):
    return json.loads(run(*words, "--json").stdout)


def note(*texts, bank="default", database=None):
    with Memory(database, bank) as memory:
        return memory.record_many({"session": "s", "speaker": "Ana", "text": text} for text in texts)


def found(query, bank="default", database=None):
    with Memory(database, bank) as memory:
        return [hit.text for hit in memory.recall(query, k=20, kind="episode")]


def sql(statement, *values, at=None):
    with closing(Database(at or load_settings().database)) as database:
        return database.rows(statement, *values)


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state").mkdir(exist_ok=True)
    return tmp_path / "state"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    @contextmanager
    def machine(name="other", url=""):
        with monkeypatch.context() as there:
            there.setenv("TROTH_HOME", str(tmp_path / name))
            there.setenv("TROTH_DATABASE_URL", url)
            yield tmp_path / name

    return machine


@pytest.mark.both_stores
def test_a_restore_turns_the_store_back_and_can_itself_be_taken_back(model, state):
    model.will(call("write_file", path="a.txt", content="a"), "Done.", "Again.")
    Agent(session="first").run("Write it.")
    note(*NOTES)
    run("keys", "create", "old")
    file = backup()
    assert (file.parent, file.stat().st_mode & 0o777) == (state / "backups", 0o600)
    assert "1 session and 0 tasks" in run("restore", "--check", file).stderr

    run("keys", "revoke", listed("keys", "list")[0]["id"])
    run("keys", "create", "new")
    Agent(session="second").run("Once more.")
    note("Zoe breeds alpacas.")
    entries = sql("SELECT COUNT(*) FROM audit")[0][0]
    said = run("restore", file).stderr
    assert "even if you revoked them: old." in said
    assert "no longer work: new." in said
    assert found("alpacas") == []
    assert set(found("bees")[:2]) == {NOTES[0], NOTES[2]}
    assert [turn["session"] for turn in listed("trace", "list")] == ["first"]
    assert f"intact: {entries + 1} entries" in run("trust", "verify").stdout

    run("restore", said.split("is in ")[1].splitlines()[0])
    assert found("alpacas")[0] == "Zoe breeds alpacas."
    assert "intact" in run("trust", "verify").stdout
    assert sorted(each.name[:6] for each in (state / "backups").glob("[!.]*")) == [
        "before",
        "before",
        "troth-",
    ]
    assert not (state / "backups/.work").exists()


@pytest.mark.both_stores
def test_a_backup_is_one_state_while_others_write(elsewhere):
    note(*(f"Filler {number}." for number in range(600)))
    is_done = threading.Event()

    def write():
        with closing(Database(load_settings().database)) as database:
            while not is_done.is_set():
                with (
                    database.transaction()
                ):  # in a table that is copied early, and in one that is copied late
                    number = os.urandom(8).hex()
                    database.rows("INSERT INTO grants VALUES (?, ?, '')", number, number)
                    database.rows("INSERT INTO workspaces (path) VALUES (?)", number)

    (writer := threading.Thread(target=write)).start()
    try:
        file = backup()
    finally:
        is_done.set()
        writer.join()
    written = sql("SELECT COUNT(*) FROM grants")[0][0]
    with elsewhere():
        run("restore", file)
        grants = sql("SELECT id FROM grants ORDER BY 1")
        assert 0 < len(grants) < written
        assert grants == sql("SELECT path FROM workspaces ORDER BY 1")
        assert found("filler 599")[0] == "Filler 599."


@pytest.mark.both_stores
def test_a_running_server_sees_another_stores_backup_and_keeps_banks_apart(server, model, held, elsewhere):
    with elsewhere():
        note("Zoe's salary is secret.", bank="zoe")  # has the number that `default` has here
        note("The salary day is Friday.")
        run("keys", "create", "theirs")
        file = backup()
    note("The salary was late.")
    model.will("Hello.", held, "Hello again.")
    server.say("chat", "Hi.")
    with Memory() as open_one, server.follow() as events:
        assert [hit.text for hit in open_one.recall("salary")] == ["The salary was late."]

        (turn := threading.Thread(target=server.say, args=["chat", "Wait."])).start()
        assert held.began.wait(30)
        with pytest.raises(TrothError, match="turn is running in session chat"):
            run("restore", file)
        held.release.set()
        turn.join()

        run("restore", file)
        assert [hit.text for hit in open_one.recall("salary")] == ["The salary day is Friday."]
        server.say("chat", "When is the salary day?")
        sent = json.dumps(model.requests[-1])
        assert [words for words in ("is Friday", "Zoe", "was late") if words in sent] == ["is Friday"]
        lines = (line for line in events.iter_lines() if "assistant_reply" in line and "Hello again." in line)
        assert next(lines)
    assert found("salary", bank="zoe") == ["Zoe's salary is secret."]
    assert "intact" in run("trust", "verify").stdout


@pytest.mark.both_stores
def test_a_restore_neither_waits_for_a_reader_nor_changes_what_it_sees():
    note(*NOTES)
    file = backup()
    note("Zoe breeds alpacas.")
    counting = "SELECT (SELECT COUNT(*) FROM items), COUNT(*) FROM item_index"
    with closing(Database(load_settings().database)) as reader, reader.snapshot():
        before = reader.rows(counting)
        run("restore", file)
        assert reader.rows(counting) == before != sql(counting)


def test_a_turn_that_begins_during_a_restore_stops_it(model, monkeypatch, state):
    model.will("Hello.")
    Agent(session="chat").run("Hi.")
    file = backup()
    note("Zoe breeds alpacas.")
    lock = session_lock(load_settings(), "chat")
    monkeypatch.setattr("troth.upkeep.restoring.fill_index", lambda database: lock.take())
    with pytest.raises(TrothError, match="nothing was restored"):
        run("restore", file)
    lock.release()
    assert found("alpacas")
    assert list((state / "backups").glob("*.zip")) == [file]


@pytest.mark.both_stores
def test_a_restore_repeats_no_task_that_has_run_since():
    for name in ("ended", "doubtful", "queued"):
        run("task", "add", "Send it.", "--every", "1h", "--name", name)
        run("task", "run", name)
    run("task", "add", "Send it.", "--at", "2099-01-01 09:00", "--name", "once")
    of = "task = (SELECT id FROM tasks WHERE name = ?)"
    sql(f"UPDATE task_runs SET status = 'running', started_at = 1 WHERE {of}", "doubtful")
    sql(f"UPDATE task_runs SET is_handed = TRUE WHERE {of}", "queued")
    file = backup()
    sql(f"UPDATE task_runs SET status = 'replied', started_at = 1, ended_at = 2 WHERE {of}", "ended")
    sql("UPDATE tasks SET next_at = 4e9 WHERE name = 'ended'")
    sql("UPDATE tasks SET next_at = NULL, status = 'done' WHERE name = 'once'")
    run("restore", file)
    runs = sql("SELECT name, task_runs.status FROM task_runs JOIN tasks ON tasks.id = task")
    assert dict(runs) == {"ended": "replied", "doubtful": "cancelled", "queued": "queued"}
    assert sql(f"SELECT leg, is_handed FROM task_runs WHERE {of}", "queued") == [(1, False)]
    assert sql("SELECT next_at FROM tasks WHERE name = 'ended'") == [(4e9,)]
    assert sql("SELECT status, next_at FROM tasks WHERE name = 'once'") == [("done", None)]


def test_a_running_worker_takes_up_what_a_backup_had_queued_and_only_once(
    tasks, start_worker, model, elsewhere
):
    with elsewhere():
        id = tasks.add("Send it.", "--every", "1h")
        tasks("run", id)
        sql("UPDATE task_runs SET is_handed = TRUE")  # to that machine's queue
        file = backup()
    model.will("Sent.")
    start_worker().ready()
    run("restore", file)
    tasks.until(id, "replied")
    run("restore", file)
    assert [(each["status"], each["text"]) for each in tasks.runs(id)] == [("replied", "Sent.")]


def test_settings_and_skills_travel_and_secrets_only_when_asked(state, elsewhere, work, tmp_path):
    (state / "config.toml").write_text(
        f'# was hunter2\nlevel = "student"\napi_key = "hunter2"\ndatabase_url = "{tmp_path}/own.db"\n'
        '[mcp.a]\nurl = "http://127.0.0.1:9/mcp"\nheaders = {Authorization = "hunter2", X-Key = "${KEY}"}\n'
        '[mcp.b]\ncommand = "b"\nargs = ["--token", "hunter2x9Z4q7"]\n'
        'env = {B_TOKEN = "hunter2", MODE = "calm"}\n'
    )
    (state / ".env").write_text(f"KEY=hunter2\nTROTH_DATABASE_URL={tmp_path}/own.db\n")
    (work / "tea").mkdir()
    (work / "tea/SKILL.md").write_text("---\nname: tea\ndescription: Making tea.\n---\nBoil water.\n")
    (work / "tea/boil.sh").write_text("echo hot\n")
    (work / "tea/boil.sh").chmod(0o755)
    run("skill", "install", work / "tea")
    plain, whole = backup(), backup("--secrets", work)
    with zipfile.ZipFile(plain) as archive:
        assert not [name for name in archive.namelist() if b"hunter2" in archive.read(name)]

    with elsewhere("plain") as home:
        run("restore", plain)
        assert (load_settings().level, load_settings().database) == ("student", str(home / "troth.db"))
        assert all(kept in (home / "config.toml").read_text() for kept in ("${KEY}", "calm"))
        assert "Boil water." in run("skill", "show", "tea").stdout
        assert os.access(home / "skills/tea/boil.sh", os.X_OK)
    with elsewhere("whole") as home:
        run("restore", whole)
        assert (load_settings().api_key, load_settings().database) == ("hunter2", str(home / "troth.db"))
        assert (home / ".env").read_text() == "KEY=hunter2\n"
        (home / "config.toml").write_text('level = "intern"')
        assert "differ: level in config.toml, mcp in config.toml." in run("restore", whole).stderr
        assert load_settings().level == "intern"


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["troth-backup.json"])

    def put(name, content):
        members[name] = content
        digest = hashlib.sha256(content).hexdigest()
        manifest["members"][name] = {"size": len(content), "sha256": digest, "is_program": False}

    change(members, manifest, put)
    members["troth-backup.json"] = json.dumps(manifest)
    with zipfile.ZipFile(other := file.with_name("changed.zip"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return other


def test_a_damaged_foreign_or_newer_backup_is_refused_with_nothing_lost(work, state, store_kind):
    note(*NOTES)
    whole = (file := backup(work)).read_bytes()
    note("Zoe breeds alpacas.")
    for expected, change in [
        ("newer troth", lambda members, manifest, put: manifest.update(format=2, members=None)),
        ("newer troth", lambda members, manifest, put: manifest.update(schema=999)),
        ("wrong digest", lambda members, *_: members.update({"store.db": members["store.db"][::-1]})),
        ("damaged", lambda members, *_: members.pop("store.db")),
        ("wrong files", lambda members, manifest, put: put("files/../../escaped", b"")),
        ("is empty", lambda members, manifest, put: put("store.db", b"")),
        ("malformed", lambda members, manifest, put: put("store.db", members["store.db"][:9000])),
    ]:
        with pytest.raises(TrothError, match=expected):
            run("restore", rewritten(file, change))
    with zipfile.ZipFile(work / "photos.zip", "w") as archive:
        archive.writestr("a.jpg", "")
    for other in [work / "photos.zip"] + [state / "troth.db"] * (store_kind == "sqlite"):
        with pytest.raises(TrothError, match="not a backup"):
            run("restore", other)
        with pytest.raises(TrothError, match="not a backup that may be replaced"):
            run("backup", other)

    with pytest.raises(TrothError, match="There is no file"):
        run("restore", "~no-such-user/backup.zip")
    (work / ".blocked.zip.part").mkdir()
    with pytest.raises(TrothError, match="Cannot write"):
        run("backup", work / "blocked.zip")

    chance = random.Random(1)
    for size in (10, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        with pytest.raises(TrothError, match="cut short"):
            run("restore", file)
    for place in [*range(0, 40, 2), *chance.sample(range(len(whole) - 160, len(whole)), 40)]:  # its headers
        file.write_bytes(
            whole[:place] + bytes([whole[place] ^ chance.randrange(1, 256)]) + whole[place + 1 :]
        )
        with suppress(TrothError):  # a changed date does no harm
            assert "is whole: 4 items" in run("restore", "--check", file).stderr
    assert found("alpacas")
    assert not list((state / "backups").glob("*.zip"))


@pytest.mark.sqlite_only
def test_a_damaged_store_makes_way_and_is_kept(state):
    note(*NOTES)
    run("keys", "create", "a")
    file = backup()
    (state / "troth.db").write_bytes(b"rubbish" * 1000)
    with (state / "troth.db").open(), pytest.raises(TrothError, match=f"Process {os.getpid()} has"):
        run("restore", file)
    kept = Path(run("restore", file).stderr.split("is in ")[1].splitlines()[0])
    assert kept.read_bytes() == b"rubbish" * 1000
    assert found("Kiel")
    assert "intact" in run("trust", "verify").stdout


def test_an_audit_log_that_was_cut_does_not_come_out_clean(model, elsewhere):
    model.will(call("write_file", path="a.txt", content="a"), "Done.")
    Agent().run("Write it.")
    sql("DELETE FROM audit WHERE number > 1")
    file = backup()
    with elsewhere():
        assert "did not verify before it was copied. The log ends at entry 1" in run("restore", file).stderr
        assert "The log ends at entry 1" in sql("SELECT body FROM audit WHERE kind = 'restore'")[0][0]


texts = st.text() | st.text("\0\ufdd0\ufdd1\ufdd2\\'?%$1\r\n😀")
awkward = st.tuples(
    texts, st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.booleans(), st.none() | texts
)


@pytest.mark.sqlite_only
def test_awkward_values_come_back_from_postgresql_as_they_were(postgres_url, elsewhere, tmp_path):
    reading = """SELECT purpose, prompt_tokens, at, is_owners, transcript, parent, vectors FROM spending
                 JOIN sessions ON name = id JOIN item_vectors ON item = cached_tokens ORDER BY id"""

    @settings(max_examples=3)
    @given(st.lists(st.tuples(awkward, st.binary()), min_size=25, max_size=25))
    def check(rows):
        with closing(Database(load_settings().database)) as database, database.transaction():
            database.rows("DELETE FROM spending; DELETE FROM sessions; DELETE FROM item_vectors")
            database.rows("DELETE FROM items")
        items = note(*["Text."] * len(rows))
        with closing(Database(load_settings().database)) as database, database.transaction():
            for item, ((text, whole, real, flag, maybe), blob) in zip(items, rows, strict=True):
                number = database.value("SELECT number FROM items WHERE id = ?", item.id)
                spent = "INSERT INTO spending VALUES (?, ?, '', '', '', '', '', '', ?, ?, ?, 0, NULL, 0)"
                database.rows(spent, item.id, real, text, whole, number)
                session = "INSERT INTO sessions VALUES (?, '', '', '', '', ?, 0, 0, ?, NULL)"
                database.rows(session, item.id, flag, maybe)
                database.rows("INSERT INTO item_vectors VALUES (?, ?)", number, blob)
            database.rows("UPDATE sessions SET parent = ? WHERE name <> ?", item.id, item.id)  # a later row
        before, file = sql(reading), backup(tmp_path / "there.zip")
        assert len(before) == len(rows)
        with elsewhere("server", postgres_url):
            run("restore", file)
            assert sql(reading) == before
            file = backup(tmp_path / "back.zip")
        with elsewhere():
            run("restore", file)
            assert sql(reading) == before

    check()


@pytest.mark.sqlite_only
def test_a_move_is_checked_and_leaves_the_file_as_it_was(postgres, model, state, troth):
    url, file = postgres.new_database(is_empty=True), state / "troth.db"
    model.will(call("write_file", path="a.txt", content="a"), "Done.", "Again.")
    Agent(session="chat").run("Write it.")
    note(*NOTES, bank="other")
    with Memory() as memory:
        memory.forget(note(*NOTES, "Last.")[-1].id)
        with pytest.raises(TrothError, match=f"Process {os.getpid()} has .* open"):
            run("store", "move", url)
    (state / ".env").write_text("# mine\nKEY=1")
    hits, content = found("bees in Kiel"), file.read_bytes()
    last, verdict = sql("SELECT seq FROM sqlite_sequence WHERE name = 'items'")[0][0], run("trust", "verify")

    done = troth("store", "move", url)
    assert (done.returncode, "hive-of" in done.stderr) == (0, False), done.stderr
    assert (file.read_bytes(), load_settings().database) == (content, url)
    assert (state / ".env").read_text().startswith("# mine\nKEY=1\n")
    assert (found("bees in Kiel"), run("trust", "verify").stdout) == (hits, verdict.stdout)
    assert sql("SELECT number FROM items WHERE id = ?", note("Next.")[0].id) == [(last + 1,)]
    assert Agent(session="chat").run("More.").text == "Again."
    with pytest.raises(StoreError, match="was moved to postgresql://troth@"):
        note("It would be lost.", database=file)
    assert "already" in run("store", "move", url).stderr


@pytest.mark.sqlite_only
def test_an_interrupted_move_can_be_run_again_and_never_merges(postgres_url, monkeypatch, state):
    note(*NOTES)

    def interrupt(*_):
        raise TrothError("Interrupted.")

    for step, rows in [("_compare_recall", 0), ("write_atomically", len(sql("SELECT 1 FROM items")))]:
        with monkeypatch.context() as patch, pytest.raises(TrothError, match="Interrupted"):
            patch.setattr(f"troth.upkeep.moving.{step}", interrupt)
            run("store", "move", postgres_url)
        assert len(sql("SELECT 1 FROM items", at=postgres_url)) == rows
        assert found("bees")

    note("Another store.", database=state / "another.db")
    with pytest.raises(TrothError, match="already holds data"):
        run("store", "move", postgres_url, "--from", state / "another.db")
    assert found("another", database=state / "another.db")
    assert "Moved" in run("store", "move", postgres_url).stderr
    assert load_settings().database == postgres_url


@pytest.mark.sqlite_only
def test_a_write_that_comes_during_a_move_fails_and_is_not_lost_in_the_old_file(postgres_url, state, troth):
    note(*NOTES)
    with closing(Database(postgres_url)) as target, target.transaction():  # the move waits for this
        moving = troth.start("store", "move", postgres_url)
        while True:
            try:
                with closing(apsw.Connection(str(state / "troth.db"))) as probe:
                    probe.execute("SELECT 1 FROM banks").fetchall()
            except apsw.BusyError:
                break
            assert moving.poll() is None, moving.stderr.read()
            time.sleep(0.05)
    with pytest.raises(StoreError, match="was moved"):
        note("Too late.", database=state / "troth.db")
    assert moving.wait(60) == 0


@pytest.mark.sqlite_only
def test_a_copy_that_differs_is_not_kept(postgres, postgres_url):
    note(*NOTES)
    postgres.sql(
        """CREATE FUNCTION shout() RETURNS trigger AS $$ BEGIN NEW.text = upper(NEW.text); RETURN NEW; END $$
           LANGUAGE plpgsql;
           CREATE TRIGGER shout BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION shout()""",
        postgres_url,
    )
    with pytest.raises(TrothError, match="table items differs"):
        run("store", "move", postgres_url)
    assert not sql("SELECT 1 FROM items", at=postgres_url)
    postgres.sql("DROP TRIGGER shout ON items", postgres_url)
    sql("UPDATE items SET text = 'Otters hold paws.' WHERE number = 1")  # past the index
    with pytest.raises(TrothError, match="other results on PostgreSQL"):
        run("store", "move", postgres_url)
    run("memory", "reindex")
    assert "Moved" in run("store", "move", postgres_url).stderr
