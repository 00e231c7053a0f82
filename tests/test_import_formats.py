import codecs
import io
import json
import os
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import apsw
import pytest
from hypothesis import example, given, seed
from hypothesis import strategies as st

from troth import Memory
from troth.base.errors import UsageError
from troth.memory.formats.detect import read
from troth.memory.formats.entry import Exported, Finished
from troth.memory.formats.memory_files import render
from troth.memory.items import KINDS


def imported(path, *flags):
    """What was kept and what was reported. Raises UsageError if the whole input is refused."""
    dayfirst = True if "--dayfirst" in flags else False if "--monthfirst" in flags else None
    with Memory(":memory:") as memory:
        report = memory.import_from(path, dayfirst=dayfirst)
        items = memory.memories(kind=[*KINDS, "episode"])
    fields = ("text", "kind", "at", "session", "speaker", "ref")
    return [
        {field: getattr(item, field) for field in fields}
        | {"tags": list(item.tags), "at": None if item.at == item.learnt_at else item.at}
        for item in items
    ], report.problems


@pytest.fixture(autouse=True)
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def column(path, field, *flags):
    entries, problems = imported(path, *flags)
    assert problems == []
    return [entry[field] for entry in entries]


def texts(path):
    return column(path, "text")


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return content.getvalue()


# JSON


@pytest.mark.parametrize("name", ["log.jsonl", "log.json"])
@pytest.mark.parametrize("as_array", [False, True])
def test_json_records_become_memories_and_turns(name, as_array):
    records = [
        {"text": "Use uv.", "kind": "Next step", "at": "2024-03-01T09:00+01:00", "tags": ["py"], "ref": 7},
        {"content": [{"type": "text", "text": "Yes."}], "role": "User", "status": "confirmed"},
        {"content": "Yes.", "role": "user"},
        {"memory": "Bees \ud83d", "speaker": "Ana", "session": "s1", "at": 1709283600000},
    ]
    path = write(name, records if as_array else "\n".join(map(json.dumps, records)))
    entries, problems = imported(path)
    assert problems == []
    assert [tuple(entry.values()) for entry in entries if entry["text"] != "Yes."] == [
        ("Use uv.", "next_step", utc(2024, 3, 1, 8), None, None, "7", ["py"]),
        ("Bees \ufffd", "episode", utc(2024, 3, 1, 9), "s1", "Ana", None, []),
    ]
    assert [(e["session"], e["speaker"]) for e in entries if e["text"] == "Yes."] == [("log", "user")] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("[1]", "no text"),
        ('{"text": 5}', "no text"),
        ('{"text": "a", "kind": "rumour"}', "not a kind"),
        ('{"text": "a", "kind": "episode"}', "needs a speaker"),
        ('{"text": "a", "at": NaN}', "not a date"),
        ('{"text": "a", "speaker": {}}', "speaker"),
    ],
)
def test_a_bad_line_is_reported_by_number_and_the_rest_is_kept(line, cause):
    entries, [problem] = imported(write("a.jsonl", f'{{"text": "one"}}\n\n{line}\n{{"text": "two"}}\n'))
    assert [entry["text"] for entry in entries] == ["one", "two"]
    assert "a.jsonl, line 3" in problem
    assert cause in problem


def test_an_array_that_was_cut_off_keeps_its_whole_records():
    records = [{"text": f"Fact {number}.", "padding": "x" * 700_000} for number in range(4)]
    entries, [problem] = imported(write("a.json", json.dumps(records)[:-20]))
    assert [entry["text"] for entry in entries] == ["Fact 0.", "Fact 1.", "Fact 2."]
    assert "record 4" in problem


@pytest.mark.parametrize("wrap", [list, lambda m: {"results": m, "relations": []}, lambda m: {"memories": m}])
def test_mem0_memories_are_facts_with_their_categories_as_tags(wrap):
    memory = {
        "id": "3f2b8c1e-1111-4222-8333-444455556666",
        "memory": "Likes tea",
        "user_id": "ana",
        "role": "user",
        "categories": ["food"],
        "created_at": "2024-07-20T01:30:00-07:00",
    }
    [entry], _ = imported(write("m.json", wrap([memory])))
    assert (entry["kind"], entry["at"], entry["tags"]) == ("fact", utc(2024, 7, 20, 8, 30), ["food"])


def test_what_openmemory_deleted_stays_out():
    memories = [
        {"content": s, "state": s, "app_id": "a", "category_ids": ["c"]} for s in ("active", "deleted")
    ]
    path = write("memories.json", {"categories": [{"id": "c", "name": "work"}], "memories": memories})
    assert (texts(path), column(path, "tags")) == (["active"], [["work"]])


# ChatGPT and Claude


def chatgpt(identifier="c1", question="Where is Lyon?"):
    def node(parent, role, *parts, content_type="text", **more):
        content = {"content_type": content_type, "parts": parts}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}

    answer = 'In \ue200entity\ue202["country","France",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    voice = {"content_type": "audio_transcription", "text": "Thanks."}
    mapping = {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", "No.", metadata={"is_visually_hidden_from_conversation": True}),
        "b": node(
            "a", "user", {"content_type": "image_asset_pointer"}, question, content_type="multimodal_text"
        ),
        "c": node("b", "assistant", "No.", recipient="web"),
        "d": node("c", "tool", "No."),
        "e": node("d", "assistant", "No.", content_type="thoughts"),
        "f": node("e", "assistant", answer, create_time=1709283660.0, recipient="all"),
        "g": node("f", "user", voice, content_type="multimodal_text", create_time=1709283720),
        "regenerated": node("b", "assistant", "No.", create_time=1709283630.0),
    }
    return {
        "id": identifier,
        "title": "Lyon",
        "create_time": 1709283600,
        "current_node": "g",
        "mapping": mapping,
    }


@pytest.mark.parametrize("current_node", ["g", None])
def test_a_chatgpt_export_gives_what_was_said_on_the_current_branch(current_node):
    path = write("conversations.json", [chatgpt() | {"current_node": current_node}])
    assert texts(path) == ["Where is Lyon?", "In France.", "Thanks."]
    assert column(path, "speaker") == ["user", "assistant", "user"]
    assert column(path, "at") == [utc(2024, 3, 1, 9, minute) for minute in range(3)]
    assert set(column(path, "session")) == {"chatgpt-c1"}


@pytest.mark.parametrize("path", ["export", "export.zip"])
def test_a_split_export_is_read_from_its_folder_or_its_zip(path):
    members = {
        "export/conversations-001.json": [{"mapping": 3}, chatgpt("c2", "Second?")],
        "export/conversations-000.json": [chatgpt("c1", "First?")],
        "export/shared_conversations.json": [{"text": "No?"}],
    }
    for name, value in members.items():
        write(name, value)
    write("export.zip", zipped(members))
    entries, [problem] = imported(path)
    assert [entry["text"] for entry in entries if "?" in entry["text"]] == ["First?", "Second?"]
    assert "conversations-001.json, record 1" in problem


def test_a_claude_export_gives_the_newest_branch_without_thinking_or_tools():
    def message(uuid, parent, sender, text, **more):
        at = f"2024-03-01T09:0{uuid}:00Z"
        return {
            "uuid": uuid,
            "parent_message_uuid": parent,
            "sender": sender,
            "text": text,
            "created_at": at,
        } | more

    blocks = [
        {"type": "thinking", "thinking": "No."},
        {"type": "tool_result", "content": [{"type": "text", "text": "No."}]},
        {"type": "text", "text": "Hello."},
    ]
    tree = [
        message("1", "00000000-0000-4000-8000-000000000000", "human", "Hi."),
        message("2", "1", "assistant", "No."),
        message("3", "1", "assistant", "No. Hello.", content=blocks),
    ]
    placeholder = "```\nThis block is not supported on your current device yet.\n```\n"
    flat = [message("1", None, "human", "Old."), message("2", None, "assistant", f"{placeholder}Yes.")]
    path = write(
        "conversations.json", [{"uuid": "a", "chat_messages": tree}, {"uuid": "b", "chat_messages": flat}]
    )
    assert texts(path) == ["Hi.", "Hello.", "Old.", "Yes."]
    assert column(path, "speaker") == ["user", "assistant"] * 2


# Notes

TRIP = """---
tags: [travel, no]
aliases:
  - Voyage
date: 2024-03-01
---
Before any heading.

# Trip

## Food #eat
See [[places/Lyon#Old town|the city]] and ![[map.png]]. #local/bouchon #1 `#code`

```sh
# not a heading #nor-a-tag [[nor a link]]
```

Trains
------
At [nine](Time%20table.md).
"""


def test_a_note_gives_one_entry_for_each_section():
    path = write("Trip.md", TRIP)
    assert [text.split("\n")[0] for text in texts(path)] == ["Trip", "Trip > Food #eat", "Trip > Trains"]
    assert column(path, "ref") == ["Trip.md", "Trip.md#Food #eat", "Trip.md#Trains"]
    assert column(path, "tags")[1] == ["travel", "no", "eat", "local/bouchon"]
    assert set(column(path, "at")) == {utc(2024, 3, 1)}
    assert set(column(path, "kind")) == {"note"}


@pytest.mark.parametrize(
    ("unit", "gap"), [("Paragraph {}.", "\n\n"), ("- Item\n  {}.", "\n"), ("Then {}.", " ")]
)
def test_a_long_section_is_split_between_its_parts_and_loses_nothing(unit, gap):
    body = gap.join(unit.format(number) for number in range(400))
    pieces = [text.removeprefix("n > Log\n") for text in texts(write("n.md", f"# Log\n{body}"))]
    assert gap.join(pieces) == body
    assert all(1_000 < len(piece) <= 1_200 and piece.endswith(".") for piece in pieces[:-1])


@pytest.mark.parametrize(
    "content",
    ["---\nThe gist.\n\n---\nMore.", "# The gist.\n", f"{'Word ' * 40}The gist.\n---\n", "#\xa0A\nThe gist."],
)
def test_unusual_markdown_loses_no_text(content):
    assert "The gist." in "".join(texts(write("n.md", content)))


def test_a_notes_date_is_in_its_name_or_else_is_when_it_was_changed():
    for name in ("2024-03-01 Monday.md", "Call 01.02.2024.txt"):
        os.utime(write(f"notes/{name}", name), (1_600_000_000, 1_600_000_000))
    assert column("notes", "at") == [utc(2024, 3, 1), datetime.fromtimestamp(1_600_000_000, UTC)]
    assert column("notes", "at", "--dayfirst")[1] == utc(2024, 2, 1)


def test_a_vault_gives_its_own_notes_and_reports_the_bad_ones():
    for name in ("vault/.obsidian/a.md", "vault/.trash/b.md", "vault/c.png", "outside/secret.md"):
        write(name, "No.")
    Path("vault/link.md").symlink_to("../outside/secret.md")
    Path("vault/linked").symlink_to("../outside")
    os.mkfifo("vault/pipe.md")
    write("vault/binary.md", bytes(range(256)))
    write("vault/empty.md", "")
    write("vault/template.md", "---\ndate: {{date}}\n---\nKept.")
    write("vault/people/Memory.md", "Kept too.")
    entries, problems = imported("vault")
    assert [entry["ref"] for entry in entries] == ["template.md", "people/Memory.md"]
    assert ["binary.md" in problems[0], "front matter" in problems[1], len(problems)] == [True, True, 2]


# MEMORY.md, USER.md and Hermes


def test_a_bullet_list_gives_one_fact_for_each_item():
    path = write("USER.md", "# Me\n<!-- a hint -->\nI am Ana.\n\n## Drinks\n- Tea\n  - green\n\n1. Water\n")
    assert texts(path) == ["I am Ana.", "Tea\n- green", "Water"]
    assert column(path, "tags") == [["user"], ["user", "Drinks"], ["user", "Drinks"]]
    assert (set(column(path, "speaker")), set(column(path, "kind"))) == ({"user"}, {"fact"})


ENTRY = st.text("aé §\\\n-#`", min_size=1).map(str.strip).filter(bool)


@given(st.lists(ENTRY, min_size=1, max_size=3, unique=True))
@example(["- a\n- b"])
@example(["a\n§\nb", "\\§", "§"])
def test_rendered_entries_read_back_the_same(entries):
    assert texts(write("MEMORY.md", render(entries))) == entries


def test_ordinary_entries_are_rendered_as_hermes_writes_them():
    assert [render(entries) for entries in ([], ["a"], ["a", "b § c"])] == ["", "a", "a\n§\nb § c"]


def hermes_state(path, messages):
    connection = apsw.Connection(str(write(path, b"")))
    connection.pragma("journal_mode", "wal")
    connection.execute(
        """CREATE TABLE sessions (id TEXT, source TEXT, parent_session_id TEXT);
           INSERT INTO sessions VALUES ('s', 'cli', NULL), ('branch', 'cli', 's'),
                                       ('helper', 'subagent', 's'), ('other', 'cli', NULL);
           CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, active, compacted,
                                  timestamp DEFAULT 1709283600.0, api_content DEFAULT 'No.')"""
    )
    sql = "INSERT INTO messages (session_id, role, content, active, compacted) VALUES (?, ?, ?, ?, ?)"
    connection.executemany(sql, messages)
    return connection


def test_a_running_hermes_gives_each_real_turn_once():
    merged = (
        "[PRIOR CONTEXT — for reference only; not a new message]\nHello.\n\n"
        "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\nNo."
    )
    running = hermes_state(
        "state.db",
        [
            ("s", "user", "Hi.\n\n<memory-context>No.</memory-context>", 0, 1),
            ("s", "assistant", None, 0, 1),
            ("s", "tool", "No.", 0, 1),
            ("s", "assistant", "Hello.", 0, 1),
            ("s", "user", "[CONTEXT COMPACTION — REFERENCE ONLY] No.", 1, 0),
            ("s", "assistant", merged, 1, 0),
            ("s", "user", "Undone.", 0, 0),
            ("s", "user", "[IMPORTANT: Background process 1 ended]", 1, 0),
            ("branch", "user", "Hi.", 1, 0),
            ("branch", "user", '\0json:[{"type": "text", "text": "Look."}, {"type": "image_url"}]', 1, 0),
            ("helper", "user", "No.", 1, 0),
            ("other", "user", "Hi.", 1, 0),
        ],
    )
    assert texts("state.db") == ["Hi.", "Hello.", "Look.", "Hi."]
    assert column("state.db", "session") == ["s", "s", "branch", "other"]
    running.close()


def test_a_hermes_home_gives_only_its_memories_and_sessions():
    hermes_state("hermes/state.db", [("s", "user", "Hi.", 1, 0)]).close()
    write("hermes/memories/MEMORY.md", "Uses uv.\n§\nSee § 4,\nthen rest.")
    write("hermes/memories/USER.md", "Likes:\n- tea")
    write("hermes/skills/a/SKILL.md", "No.")
    before = Path("hermes/state.db").read_bytes()
    assert texts("hermes") == ["Uses uv.", "See § 4,\nthen rest.", "Likes:\n- tea", "Hi."]
    assert Path("hermes/state.db").read_bytes() == before


# Tables and encodings


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_a_table_is_read_below_its_title_whatever_the_delimiter(delimiter):
    table = 'Memory~~\n\n Note ~Kind~Tags\n"Tea, or\n""mate"""~preference~"a, b"\n~~\nBees\n'
    path = write("t.csv", table.replace("~", delimiter))
    assert texts(path) == ['Tea, or\n"mate"', "Bees"]
    assert (column(path, "kind"), column(path, "tags")) == (["preference", "fact"], [["a", "b"], []])


def test_a_table_of_one_column_keeps_its_commas():
    assert texts(write("t.csv", "text\nTea, not coffee\n")) == ["Tea, not coffee"]


def test_a_bad_row_costs_only_its_own_line():
    entries, problems = imported(write("t.csv", 'text,ref\n"open,1\none,2\na,b,c\ntwo,3\n'))
    assert [entry["text"] for entry in entries] == ["one", "two"]
    assert ["line 2" in problems[0], "line 4" in problems[1], len(problems)] == [True, True, 2]


@pytest.mark.parametrize(
    ("written", "flags", "expected"),
    [
        ("01/02/2024", ["--dayfirst"], utc(2024, 2, 1)),
        ("1/2/24 3:04 PM", ["--monthfirst"], utc(2024, 1, 2, 15, 4)),
        ("2024/01/02", ["--dayfirst"], utc(2024, 1, 2)),
        ("25.12.2024", [], utc(2024, 12, 25)),
        ("12/25/2024", [], utc(2024, 12, 25)),
        ("March 1, 2024 9:00 AM (GMT+2)", [], utc(2024, 3, 1, 7)),
        ("2024年3月1日", [], utc(2024, 3, 1)),
        ("01/02/2024", [], "--dayfirst or --monthfirst"),
        ("24-03-01", [], "--dayfirst or --monthfirst"),
        ("12/25/2024", ["--dayfirst"], "does not fit --dayfirst"),
        ("1 March 2024 9:00 CST", [], "time zone"),
        ("March 2024", [], "not a date"),
        ("2024-02-30", [], "not a date"),
    ],
)
def test_a_date_is_read_or_reported_but_never_guessed(written, flags, expected):
    entries, problems = imported(write("t.tsv", f"text\tdate\nA\t{written}\nB\t2020-01-01\n"), *flags)
    if isinstance(expected, str):
        assert len(entries) == 1
        assert expected in problems[0]
    else:
        assert entries[0]["at"] == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    ("name", "form"),
    [("a.csv", "text\r\n@\r\n"), ("a.jsonl", '{"text": "@"}\r\n'), ("MEMORY.md", "@\r\n§\r\n")],
)
def test_windows_text_reads_right(name, form, encoding):
    text = "Zoë’s café costs €3"
    assert texts(write(name, form.replace("@", text).encode(encoding))) == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Я переехала в Лион и теперь каждое утро пью зелёный чай.", "cp1251"),
        ("私は京都に住んでいます。毎朝お茶を飲みます。", "cp932"),
    ],
)
def test_other_code_pages_read_right(text, encoding):
    assert texts(write("n.txt", text.encode(encoding))) == [f"n\n{text}"]


# Input that is refused whole


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.md", codecs.BOM_UTF8 + b" \n", "is empty"),
        ("a.json", "[]", "nothing to import"),
        ("a.md", bytes(range(256)), "not text"),
        ("a.yaml", "a: b", "no known format.*JSONL.*mem0"),
        ("package.json", {"name": "a"}, "no text.*JSONL.*mem0"),
        ("a.csv", "a,b\n1,2\n", "no column named"),
        ("a.csv", "text,text\n1,2\n", "two columns"),
        ("a.csv", "text,date\na,01/02/2024\n", "--dayfirst"),
        ("a.zip", zipped({"a.json": []}), "no conversations.json"),
        ("a.zip", zipped({"conversations.json": []})[:-30], "damaged"),
        ("state.db", "not a database", "Hermes"),
        ("a.txt", "word " * 2_000_000, "limit of 8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_input_that_cannot_be_imported_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(UsageError, match=cause):
        imported(write(name, content))


def test_a_path_with_nothing_to_read_is_refused():
    os.mkfifo("pipe.md")
    for path, cause in (("absent.md", "No such file"), ("pipe.md", "neither"), (".", "nothing to import")):
        with pytest.raises(UsageError, match=cause):
            imported(path)


STARTS = [b"", b"\xff\xfe", b"---\na: ", b'[{"mapping": ', b"text,date\na,", b"PK\3\4", b"SQLite format 3\0"]


@seed(1)
@given(st.sampled_from(STARTS), st.binary() | st.text('{}[]":,\n -#§019/a').map(str.encode))
def test_arbitrary_bytes_raise_nothing_but_a_usage_error(start, rest):
    for name in ("a.md", "a.json", "a.jsonl", "a.csv", "a.zip", "MEMORY.md", "state.db", "a"):
        try:
            imported(write(name, start + rest))
        except UsageError as error:
            assert name in str(error)


# What `imported` does not show


def test_troths_own_lines_pass_through_untouched():
    record = {"troth": 1, "text": " a ", "status": "confirmed"}
    assert list(read(write("a.jsonl", record))) == [Exported("a.jsonl, line 1", record)]


def test_a_note_has_names_and_links():
    *entries, _ = read(write("Trip.md", TRIP))
    assert {entry.names for entry in entries} == {("trip", "voyage")}
    assert [entry.links for entry in entries] == [(), ("lyon",), ("time table",)]


def test_a_sections_key_survives_edits_and_an_emptied_note_is_finished():
    path = write("notes/n.md", "# A\none\n# B\ntwo\n# B\nthree")
    *before, finished = read(path)
    *after, _ = read(write(path, "# New\nzero\n# A\nchanged\n# B\ntwo\n# B\nthree").parent)
    assert len({entry.key for entry in after}) == 4
    assert [(e.document, e.key) for e in before] == [(e.document, e.key) for e in after[1:]]
    assert list(read(write(path, "").parent)) == [finished] == [Finished(str(path.resolve()))]
