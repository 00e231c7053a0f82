"""Results of pure reads are reused, but never a stale one."""

import os
import time

import pytest
from scripted import call

READ, SEARCH = call("read_file", path="notes/a.txt"), call("find_files", text="tea")


@pytest.fixture
def notes(work):
    (work / "notes").mkdir()
    (work / "notes/a.txt").write_text("green tea")
    (work / "other.txt").write_text("white tea")
    time.sleep(0.1)  # a file this fresh could still change within its timestamp
    return work / "notes"


def rewrite_keeping_size_and_time(notes):
    before = (notes / "a.txt").stat()
    (notes / "a.txt").write_text("black tea")
    os.utime(notes / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_by_link(notes):
    (notes / "a.txt").unlink()
    (notes / "a.txt").symlink_to("../other.txt")


@pytest.mark.parametrize(
    "change", [rewrite_keeping_size_and_time, replace_by_link, lambda notes: (notes / "a.txt").unlink()]
)
def test_a_read_is_reused_until_anyone_changes_what_it_read(perform, notes, change):
    def changed():
        change(notes)
        time.sleep(0.1)
        return [READ, SEARCH]

    results = perform([READ, SEARCH], [READ, SEARCH], changed)

    assert [each.cached for each in results] == [False, False, True, True, False, False]
    assert [each.text for each in results[:2]] == [each.text for each in results[2:4]]
    assert not any("green" in each.text for each in results[4:])


def test_a_search_sees_troths_own_change_a_new_file_and_a_new_rule(perform, notes, memory):
    def once_settled():
        time.sleep(0.1)
        return SEARCH

    def after_rule():
        memory.remember("Private.", confirmed=True, deny="read:notes/a.txt")
        return [SEARCH, READ]

    new = call("write_file", path="notes/b.txt", content="mint tea")
    _, _, fresh, _, ruled, read = perform(SEARCH, new, SEARCH, once_settled, after_rule)

    assert "mint" in fresh.text
    assert "green" not in ruled.text
    assert read.status == "denied"
