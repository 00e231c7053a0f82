"""Whatever a file holds, an import keeps it, reports it or refuses it, and the bank still works."""

import json
from pathlib import Path

import pytest
from fuzzing import mistyped, spoilt, tries
from hypothesis import given
from hypothesis import strategies as st

from troth import Memory
from troth.base.errors import UsageError

AT = "2024-03-01T09:00:00Z"
SAID = {
    "author": {"role": "user"},
    "create_time": 1.7e9,
    "content": {"parts": ["I keep bees"]},
    "metadata": {},
}
EXPORTED = {"troth": 1, "id": "m1", "text": "I keep bees", "kind": "fact", "at": AT, "status": "confirmed"}
RECORDS = {
    "flat": [
        {"id": 1, "text": "I keep bees", "kind": "fact", "at": AT, "tags": ["a"], "outcome": "success"},
        {"content": [{"type": "text", "text": "Bees"}], "role": "user", "session": "s", "ref": "r"},
    ],
    "chatgpt": [
        {"id": "c", "title": "Bees", "create_time": 1.7e9, "current_node": "b"}
        | {"mapping": {"a": {"message": None}, "b": {"parent": "a", "message": SAID}}}
    ],
    "claude": [
        {"uuid": "c", "name": "Bees", "created_at": AT}
        | {"chat_messages": [{"uuid": "a", "sender": "human", "text": "I keep bees", "created_at": AT}]}
    ],
    "mem0": {
        "categories": [{"id": 1, "name": "pets"}],
        "results": [{"id": "1", "memory": "Keeps bees", "hash": "h", "created_at": AT, "category_ids": [1]}],
    },
    "export": [
        EXPORTED
        | {"until": None, "learnt_at": AT, "workspace": "/a", "source": "s", "document": "d", "part": "p"}
        | {"origin": "user", "certainty": 1, "strength": 1, "votes": 1, "used_at": AT, "repeated_at": AT}
        | {"tags": ["a"], "deny": ["write:a"], "links": [{"relation": "wiki", "target": "e1", "quote": "q"}]},
        EXPORTED | {"id": "e1", "kind": "episode", "session": "s", "speaker": "user", "ref": "r"},
    ],
}
TEXTS = {
    "a.md": "---\ntitle: Bees\ndate: 1 March 2024 9:00 +01:00\ntags: [a, b]\naliases: c\n---\n"
    "# Bees #d\nSee [[Hive|it]], [e](e%20f.md).\n```\nx\n```\n> - g",
    "a.csv": 'text,date,tags,speaker\n"I keep, bees",13.03.2024 9:00,a;b,Ana\nHoney,1709283600,,\n',
    "a.jsonl": '{"text": "I keep bees", "at": "Fri, 01 Mar 2024 09:00:00 GMT+2"}\n{"note": "Honey"}\n',
    "MEMORY.md": "# Memory\n## Bees\n- I keep bees\n  in Graz\n1. Honey\n<!-- a -->\n§\nWax\n",
}
MARKS = [
    *"\"'\\{}[],:;#&*!?|>%-+.09\n\r\t \0\x0c\x85\u2028²",
    "---\n",
    "99",
    "? [a]: b\n",
    '"\\ud800"',
    "&#0;",
]


def assert_is_handled(path):
    with Memory(":memory:") as memory, Memory(":memory:") as copy:
        try:
            memory.import_from(path, confirm=True, extract=True)
        except UsageError:
            return
        assert memory.import_from(path, confirm=True).added == 0
        memory.recall("Who kept bees in March?")
        memory.brief("bees")
        if lines := list(memory.export()):
            Path("export.jsonl").write_text("".join(lines), "utf-8")
            assert copy.import_from("export.jsonl").problems == []


@pytest.mark.parametrize("name", RECORDS)
def test_anything_in_any_field(name):
    @tries(8)
    @given(spoilt(RECORDS[name]))
    def check(value):
        Path("a.json").write_text(json.dumps(value))
        assert_is_handled("a.json")

    check()


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "\ud800"])
def test_a_date_that_cannot_be_kept_costs_its_line_and_no_later_recall(memory, at):
    Path("a.json").write_text(json.dumps([EXPORTED | {"id": "m2", "text": "Wax", "at": at}, EXPORTED]))
    assert len(memory.import_from("a.json").problems) == 1
    assert [hit.text for hit in memory.recall("bees")] == ["I keep bees"]


@pytest.mark.parametrize("name", TEXTS)
def test_any_slip_in_a_text(name):
    @tries(8)
    @given(mistyped(st.just(TEXTS[name]), MARKS))
    def check(text):
        Path(name).write_bytes(text.encode())
        assert_is_handled(name)

    check()
