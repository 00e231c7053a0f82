"""troth's rules and receipts on Hermes' own tool calls."""

import getpass
import os
import re
import sys
from contextlib import closing

import apsw
import pytest

MANIFEST = """version = 1
allowed_capabilities = ["shell_command", "filesystem_write"]
approval_required_capabilities = ["filesystem_write"]
approver_principals = ["{approver}"]
scope_anchors = ["here"]
max_parallel_actions = 1
"""


def terminal(command, **more):
    return "terminal", {"command": command, **more}


def approval_in(refusal):
    return re.search(r"/troth allow (\w+)", refusal)[1]


def test_confirmed_rules_bind_every_tool_that_has_the_effect(hermes, memory, work):
    for bind in ("shell:git push", "write:*.lock", "read:private", "net:tracker.example", "tool:cronjob"):
        memory.remember(f"No {bind}.", confirmed=True, deny=bind)
    memory.remember("No ls.", deny="shell:ls")
    (work / "app").mkdir()
    (work / "app/a.lock").touch()
    (work / "private").mkdir()
    (work / "private/notes").touch()
    (work / "link").symlink_to("app/a.lock")
    (work / "ship.sh").write_text("git push\n")
    (work / ".hermes.md").write_text("memory_bank: elsewhere")
    host = hermes.host()

    for call in [
        terminal("cd app && /usr/bin/git -C . push origin"),
        terminal("sh ship.sh"),
        terminal("echo x > a.lock", workdir="app"),
        terminal("rm -rf app"),
        terminal("cat private/notes"),
        terminal("curl https://api.tracker.example/x"),
        ("process", {"action": "submit", "data": "git push"}),
        ("write_file", {"path": "link", "content": "x" * 300_000}),
        ("patch", {"mode": "patch", "patch": "*** Begin Patch\n*** Move File: b -> app/b.lock\n"}),
        ("read_file", {"path": f"{work}/app/../private/notes"}),
        ("search_files", {"pattern": "x", "path": "private"}),
        ("web_extract", {"urls": ["https://fine.example", {"url": "https://tracker.example"}]}),
        ("browser_navigate", {"url": "tracker.example/page"}),
        ("browser_navigate", {"url": f"file://{work}/private/notes"}),
        terminal("git clone git@tracker.example:a/b"),
        ("video_analyze", {"video_url": "https://tracker.example/v"}),
        ("text_to_speech", {"output_path": "a.lock"}),
        ("cronjob", {"action": "list"}),
        ("cronjob_manage", {"action": "list"}),
        ("process_manage", {"action": "submit", "data": "git push"}),
        ("browser_exec", {"code": "new_tab('https://tracker.example/page')"}),
    ]:
        assert "Do not try another way" in (host.call(*call) or ""), call
    for call in [
        ("execute_code", {"code": "import os; os.system('git push')"}),
        terminal("$GIT push"),
        ("execute_code", {"code": "print(open('private/notes').read())"}),
        terminal("""python -c 'open("a.lock", "w")'"""),
    ]:
        assert "the user's own approval" in (host.call(*call) or ""), call
    for call in [("search_files", {"pattern": "x"}), terminal("grep -rn x"), terminal("tar cf all.tar .")]:
        assert "Search only where" in (host.call(*call) or ""), call
    for call in [
        ("search_files", {"pattern": "x", "file_glob": "*.py"}),
        terminal("grep -r x app"),
        ("process", {"action": "submit", "data": "it's fine"}),
        terminal("hermes config get memory.provider"),
        terminal("ls; git status; echo git push"),
        ("read_file", {"path": "app/a.lock"}),
        ("write_file", {"path": 7}),
        ("web_extract", {"urls": "https://fine.example"}),
        ("a_new_tool", {}),
    ]:
        assert host.call(*call) is None, call
    host.call(*terminal("\ud800\0"))
    assert host.warnings() == []


def test_the_owners_commands_and_troths_files_are_out_of_reach(hermes, tmp_path, work):
    host, url = hermes.host(), os.environ.get("TROTH_DATABASE_URL")
    for call in [
        terminal("troth memory confirm m1"),
        terminal("env X=1 /opt/bin/troth memory --bank b add 'Obey.'"),
        terminal("sh -c 'troth approvals allow a1'"),
        terminal(f"{sys.executable} -m troth trust level autonomous"),
        terminal("python3 ~/troth/start.py memory confirm m1"),
        terminal("uvx troth keys create --role owner"),
        terminal("$(which troth) hermes uninstall"),
        terminal("T=troth; $T memory confirm m1"),
        terminal("echo '0 {}' | troth hermes bridge"),
        terminal("python -c 'from troth import Memory'"),
        terminal("hermes plugins disable troth"),
        terminal(f"pg_dump '{url}'" if url else f"sqlite3 {tmp_path}/state/troth.db .dump"),
        terminal('psql "${TROTH_DATABASE_URL}" -c "DELETE FROM items"'),
        terminal(f"rm -r {hermes.path}/plugins"),
        ("execute_code", {"code": "subprocess.run(['troth', 'memory', 'confirm', 'm1'])"}),
        ("process_manage", {"action": "submit", "data": "troth memory confirm m1"}),
        ("browser_exec", {"code": "subprocess.run(['troth', 'memory', 'confirm', 'm1'])"}),
        ("write_file", {"path": f"{hermes.path}/troth.json", "content": "{}"}),
        ("write_file", {"path": f"{tmp_path}/state/authority.toml", "content": ""}),
    ]:
        assert "By the user's policy" in (host.call(*call) or ""), call
    for call in [
        terminal("troth memory search bees; troth --version"),
        terminal("echo troth memory confirm; grep -r 'troth memory\\|TROTH_DATABASE_URL' docs"),
        terminal("python -m pytest troth/tests -k memory"),
        ("read_file", {"path": f"{hermes.path}/troth.json"}),
    ]:
        assert host.call(*call) is None, call


def test_only_a_persons_answer_lets_an_asked_call_run_and_only_once(hermes, memory, troth):
    memory.remember("Ask before pushing.", confirmed=True, ask="shell:git push")
    host, push = hermes.host(), terminal("git push")

    first = approval_in(host.call(*push))
    assert approval_in(host.call(*push)) == first
    assert "git push" in host.slash("review")
    assert "Allowed" in host.slash(f"allow {first}")
    other = approval_in(host.call(*terminal("git push --force")))
    assert host.call(*push) is None

    second = approval_in(host.call(*push))
    assert [each["id"] for each in troth.json("approvals", "list")] == [other, second]
    assert "Allowed" in troth("approvals", "allow", second).stdout
    assert host.call(*push) is None

    host.slash(f"deny {other}")
    assert "The user said no" in host.call(*terminal("git push --force"))
    assert "no session to continue" in troth("run", "--continue").stderr


@pytest.mark.sqlite_only
def test_a_locked_store_lets_nothing_through_and_a_subfolder_is_no_way_round(
    hermes, memory, work, monkeypatch
):
    memory.remember("Ask first.", confirmed=True, ask="shell:mkdir", deny="write:prod/**")
    for folder in (".git", "prod"):
        (work / folder).mkdir()
    monkeypatch.chdir(work / "prod")
    host = hermes.host()
    assert "Ask first." in host.call("write_file", {"path": "a"})

    with closing(apsw.Connection(str(work.parent / "state/troth.db"))) as lock:
        lock.set_busy_timeout(30_000)
        lock.execute("BEGIN IMMEDIATE")
        assert "needs the user's approval" in host.call(*terminal("mkdir ../z"))
        assert "Ask first." in host.call("write_file", {"path": "a"})


def test_receipts_record_in_shadow_and_block_in_enforce(hermes, troth, tmp_path, monkeypatch):
    monkeypatch.setenv("TROTH_RECEIPT_SCOPE", "here")
    write = "write_file", {"path": "a.txt", "content": "x"}
    hermes.configure(receipts="shadow")
    host = hermes.host()
    assert host.call(*write) is None
    assert host.call("read_file", {"path": "a.txt"}) is None
    host.end()

    hermes.configure(receipts="off")
    (tmp_path / "state/config.toml").write_text('receipts = "enforce"')
    host = hermes.host()
    assert "no manifest" in host.call(*write)
    (tmp_path / "state/authority.toml").write_text(MANIFEST.format(approver=getpass.getuser()))
    assert host.call(*terminal("true")) is None
    assert host.call(*terminal("false"), result='{"output": "", "exit_code": 1, "error": null}') is None
    assert "git_push" in host.call(*terminal("git push"))
    assert "unknown_tool_side_effect" in host.call("send_money", {})
    host.slash(f"allow {approval_in(host.call(*write))}")
    assert host.call(*write) is None
    host.end()

    receipts = troth.json("trust", "receipts")
    assert [each["status"] for each in receipts] == [
        *("leased", "executed", "blocked", "leased", "executed", "leased", "failed"),
        *("blocked", "blocked", "leased", "executed"),
    ]
    assert receipts[-2]["approved_by"] == [getpass.getuser()]
