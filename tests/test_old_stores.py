"""What an earlier troth stored keeps opening. released_rows.json lets a store be made at each step."""

import hashlib
import json
from contextlib import closing
from pathlib import Path

import pytest
from faults import listed, run
from releases import RELEASES, answers_of, unpack_state
from scripted import call

from troth import Agent, Memory
from troth.base.settings import load_settings
from troth.store.copying.layout import copied_tables
from troth.store.copying.rows import count_on_from
from troth.store.database import Database
from troth.store.migrations import MIGRATIONS, SNAPSHOT_MIGRATIONS

RELEASED_STEPS = 10
ROWS = Path(__file__).with_name("released_rows.json").read_text()
# Wording, and what depends on the clock or the machine.
MAY_DIFFER = {"schedule", "next_times", "folder", "token"}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture
def postgres_url(postgres):
    yield (url := postgres.new_database(is_empty=True))
    postgres.drop_database(url)


def store_at(steps, work):
    """Returns its rows."""
    with closing(Database(load_settings().database, steps=MIGRATIONS[:steps])) as old, old.transaction():
        tables = old.tables()
        rows = [each for each in json.loads(ROWS.replace("WORKSPACE", str(work))) if each[0] in tables]
        for table, row in rows:
            old.rows(
                f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values()
            )
        for table in (each for each in copied_tables() if each.counter and each.name in tables):
            count_on_from(old, table, 0)
        if "banks" in tables:
            old.rows("UPDATE banks SET revision = 1")  # it had an index, which the first recall rebuilds
    return rows


@pytest.mark.parametrize(
    ("steps", "digest"),
    [(MIGRATIONS[:RELEASED_STEPS], "6ee626754a584136"), (SNAPSHOT_MIGRATIONS[:1], "25d60363b17517af")],
    ids=["store", "snapshots"],
)
def test_a_released_step_is_never_edited(steps, digest):
    words = " ".join(" ".join(steps).split())
    assert hashlib.sha256(words.encode()).hexdigest()[:16] == digest, "Add a step instead."


@pytest.mark.both_stores
@pytest.mark.parametrize("steps", range(1, RELEASED_STEPS + 1))
def test_a_store_of_each_step_opens_with_all_its_rows(steps, work):
    rows = store_at(steps, work)
    with closing(Database(load_settings().database)) as database:
        assert database.version() == len(MIGRATIONS)
        for table, row in rows:
            assert tuple(row.values()) in database.rows(f"SELECT {', '.join(row)} FROM {table}")
    assert "I wrote the note." in "".join(
        run("trace", "show", each["id"]).stdout for each in listed("trace", "list")
    )


@pytest.mark.both_stores
def test_what_the_first_release_stored_can_be_worked_with(model, work):
    store_at(RELEASED_STEPS, work)
    with Memory() as memory:
        assert memory.recall("bees")[0].text == "Ana keeps bees in Lyon."
    assert "Water the plants." in run("task", "list").stdout
    assert [key["name"] for key in listed("keys", "list")] == ["phone"]
    assert "200" in run("canvas", "show", listed("canvas", "list")[0]["id"]).stdout
    assert len(listed("approvals", "list")) == 1
    model.will("It says so.")
    assert Agent(session="notes").run("What does the note say?").text == "It says so."
    assert "I wrote the note." in [message["content"] for message in model.requests[-1]["messages"]]
    assert "intact" in run("trust", "verify").stdout


def as_much_as(then, now):
    """`now`, without the fields that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        kept = (name for name in then if name in now)
        return {
            name: then[name] if name in MAY_DIFFER else as_much_as(then[name], now[name]) for name in kept
        }
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_much_as, then, now))
    return now


def check_what_was_kept(release, model):
    assert "intact" in run("trust", "verify").stdout
    for words, then in answers_of(release).items():
        now = listed(*words.split())
        if words == "trust workspaces":  # the folder is not on this machine
            now = [each | {"status": "trusted"} for each in now]
        assert as_much_as(then, now) == then, words
    assert "300" in run("canvas", "show", listed("canvas", "list")[0]["id"]).stdout
    with Memory() as memory:
        assert memory.recall("Who keeps bees?")[0].text == "Ana keeps bees in Lyon."
    model.will(call("write_file", path="list.txt", content="eggs"))
    assert Agent(".", session="notes").run("Start a list.").status == "waiting"  # by the stored rule
    assert "I wrote the note." in [message["content"] for message in model.requests[-1]["messages"]]


@pytest.mark.sqlite_only
@each_release
def test_a_releases_state_folder_answers_as_it_did(release, model):
    unpack_state(release)
    check_what_was_kept(release, model)


@pytest.mark.both_stores
@each_release
def test_a_releases_backup_is_restored(release, model):
    assert run("restore", release / "backup.zip").exit_code == 0
    check_what_was_kept(release, model)


@each_release
def test_a_releases_export_is_imported_without_loss(release, memory):
    assert memory.import_from(release / "export.jsonl", confirm=True).problems == []
    then = list(map(json.loads, (release / "export.jsonl").read_text("utf-8").splitlines()))
    assert as_much_as(then, list(map(json.loads, "".join(memory.export()).splitlines()))) == then
