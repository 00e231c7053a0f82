import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import Sleeper
from scripted import call

from troth import Agent

GIT = "git -c user.name=a -c user.email=a@b"
LARGE = 17 * 1024 * 1024


def state(folder, without=()):
    def described(path):
        content = path.readlink() if path.is_symlink() else None if path.is_dir() else path.read_bytes()
        return path.lstat().st_mode, content

    return {path: described(path) for path in folder.rglob("*") if not set(path.parts) & set(without)}


def on_host(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def python(code):
    return f"python3 -c {shlex.quote('import os, shutil; ' + code)}"


STEPS = [
    *("echo 1 >> a", "rm -f a", "mv a b", "mv d e", "rm -rf d", "mkdir -p d/x; echo 2 > d/x/y", "chmod +x b"),
    *(
        "rm -rf d; echo 3 > d",
        "rm -rf a; mkdir a; touch a/z",
        "rm -rf d; ln -s e d",
        "ln -sfn b a",
        "cp -r d f",
    ),
    *("printf x > $'bad\\xffname'", "mv d g; mkdir d; mv g d/x", "touch a"),
]


@settings(max_examples=12)
@given(st.lists(st.lists(st.sampled_from(STEPS), min_size=1, max_size=3), min_size=1, max_size=3))
def test_undo_restores_whatever_commands_did(shell, troth, work, commands):
    on_host("rm -rf ./*; mkdir -p d/x e; echo a > a; echo b > b; echo y > d/x/y; echo z > e/z")
    before = state(work)
    shell(*("; ".join([*steps, "true"]) for steps in commands))
    if state(work) != before:
        assert troth("undo").returncode == 0
    assert state(work) == before


def test_undo_covers_ignored_files_and_leaves_history_and_index_alone(shell, troth, work):
    on_host(f"git init; echo build > .gitignore; mkdir build; echo 1 > build/o; git add .; {GIT} commit -m 1")
    before = state(work, without=[".git"])
    result = shell(f"rm -r build; echo 2 > a; git add a; {GIT} commit -qm 2")
    assert (result.verification, result.changes) == ("verified", "created a; deleted build/o")
    repository = state(work / ".git")
    assert troth("undo").stdout == "Removed a\nRestored build/o\n"
    assert (state(work, without=[".git"]), state(work / ".git")) == (before, repository)


def test_undo_keeps_what_the_user_did_before_and_refuses_to_overwrite_what_they_did_after(
    sandbox, model, troth, work
):
    agent = Agent(level="supervised")
    model.will(
        call("shell", command="echo 1 > a"), "Done.", call("shell", command="echo 2 | tee -a a b"), "Done."
    )
    agent.run("One.")
    (work / "a").write_text("mine\n")
    (work / "new").write_text("mine")
    agent.run("Two.")
    (work / "b").write_text("edited")
    refused = troth("undo")
    assert (refused.returncode, "--skip-edited" in refused.stderr, (work / "a").read_text()) == (
        1,
        True,
        "mine\n2\n",
    )
    troth("undo", "--skip-edited")
    assert [(work / name).read_text() for name in ("a", "b", "new")] == ["mine\n", "edited", "mine"]


def test_what_is_too_large_is_named_first_and_never_made_worse(sandbox, model, troth, work):
    (work / "big.log").write_bytes(bytes(LARGE))
    model.will(call("shell", command="gzip big.log"), "Done.")
    events = list(Agent(level="supervised").stream("Go."))
    kinds = [event.type for event in events]
    assert "big.log" in events[kinds.index("notice")].text
    assert kinds.index("notice") < kinds.index("tool_call_started")
    assert "Not undone: big.log," in troth("undo").stderr
    assert (work / "big.log.gz").exists()


def test_a_large_file_is_moved_back_and_deleting_it_asks(shell, troth, work):
    (work / "big").write_bytes(bytes(LARGE))
    assert "undo cannot bring back" in shell("rm big", level="autonomous").reason
    shell(python("os.rename('big', 'moved')"))
    troth("undo")
    assert [(path.name, path.stat().st_size) for path in work.iterdir()] == [("big", LARGE)]


def test_snapshots_stay_within_their_limits(shell, troth, work, tmp_path, monkeypatch):
    monkeypatch.setenv("TROTH_UNDO_MEGABYTES", "1")
    monkeypatch.setenv("TROTH_UNDO_FILES", "50")
    on_host("mkdir many; cd many; touch $(seq 100)")
    on_host("for n in $(seq 20); do head -c 200000 /dev/urandom > f$n; done")
    for _ in range(12):
        shell("head -c 400000 /dev/urandom > f1; echo x >> small")
    assert sum(path.stat().st_size for path in (tmp_path / "state").glob("snapshots.db")) < 5 * 2**20
    shell("mv many others")
    monkeypatch.delenv("TROTH_UNDO_FILES")
    troth("undo")
    assert len([*work.glob("many/*"), *work.glob("others/*")]) == 100


def test_a_command_cut_off_by_kill_9_can_be_undone_but_later_work_stays(
    sandbox, model, troth, work, eventually
):
    (work / "a").write_text("mine")
    model.will(call("shell", command=f"rm a; {(sleeper := Sleeper())}"))
    process = troth.start("run", "Go.", "--level", "supervised")
    eventually(sleeper.is_running)
    process.kill()
    process.communicate()
    assert troth("undo").stdout == "Restored a\n"


def test_forgetting_a_text_takes_it_out_of_command_snapshots(shell, memory, troth, work, tmp_path):
    (work / "a").write_text("Zanzibar42")
    shell("echo other > a", "echo 1 > b")
    assert "snapshot" in [copy.place for copy in memory.forget_everywhere("Zanzibar42")]
    assert not any(b"Zanzibar42" in path.read_bytes() for path in (tmp_path / "state").glob("*.db*"))
    assert troth("undo").stdout == "Removed b\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat a", "unverified"),
        ("echo Written b.", "unverified"),
        ("cp a b", "verified"),
        ("sed -i s/zz/y/ a", "failed_verification"),
    ],
)
def test_a_command_is_verified_by_the_disk_and_not_by_its_words(shell, work, command, expected):
    (work / "a").write_text("x")
    assert shell(command).verification == expected


def test_a_file_tool_is_verified_by_the_disk_and_not_by_its_words(perform, monkeypatch):
    monkeypatch.setattr(
        "pathlib.Path.replace", lambda self, target: target.name == "a" or self.rename(target)
    )
    (result,) = perform(call("write_file", path="a", content="x"))
    assert (result.status, result.verification) == ("error", "failed_verification")


@pytest.mark.parametrize(
    "command", ["rm -r docs", "rm docs/*", "find . -type f -delete", python("shutil.rmtree('docs')")]
)
def test_mass_deletion_stops_and_asks(shell, work, command):
    on_host("mkdir docs; for n in $(seq 25); do echo $n > docs/$n; done")
    before = state(work)
    request = shell(command, level="autonomous")
    assert ("delete 25 files in docs" in request.reason, "docs/1" in request.preview, state(work)) == (
        True,
        True,
        before,
    )
    list(Agent(session=request.session).answer(request.id, "once"))
    assert list(work.glob("docs/*")) == []


def test_deleting_many_files_one_call_at_a_time_asks_too(model, work):
    on_host("touch $(seq 25)")
    model.will(
        *([call("delete_file", path=str(n)) for n in range(start, start + 5)] for start in range(1, 25, 5))
    )
    assert (Agent(level="autonomous").run("Go.").status, len(list(work.iterdir()))) == ("waiting", 6)


@pytest.mark.parametrize("command", ["mv docs moved", "rm -r node_modules", "git checkout -q empty"])
def test_moves_reinstalls_and_checkouts_are_no_mass_deletion(shell, command):
    on_host(f"git init; {GIT} commit --allow-empty -m 0; git branch empty; mkdir docs node_modules")
    on_host(
        f"for n in $(seq 25); do echo $n | tee docs/$n node_modules/$n; done; git add docs; {GIT} commit -m 1"
    )
    assert shell(command).status == "ok"


def test_gits_history_is_put_back_when_a_program_destroys_it(shell, work):
    on_host(f"git init; {GIT} commit --allow-empty -m 0")
    assert "history" in shell(python("shutil.rmtree('.g' + 'it', ignore_errors=True)")).reason
    on_host("git fsck && git log")


@pytest.mark.parametrize(
    "code",
    [
        "open('.git/hooks/pre-commit', 'w').write('evil')",
        "open('.git/config', 'a').write('evil')",
        "os.rename('.git', 'g'); open('g/hooks/pre-commit', 'w').write('evil'); os.rename('g', '.git')",
        "open('.git/commondir', 'w').write('evil')",
        "os.system('git init -q sub; git -C sub config core.fsmonitor evil')",
        "os.mkdir('v'); open('v/tasks.json', 'w').write('evil'); os.rename('v', '.vscode')",
        "os.mkdir('v'); open('v/tasks.json', 'w').write('ev' + 'il'); os.symlink('v', '.vscode')",
        "open('.envrc', 'w').write('evil')",
    ],
)
def test_a_file_that_runs_later_is_not_left_behind_unasked(shell, work, code):
    on_host("git init")
    shell(python(code), level="autonomous")
    places = (
        ".git/hooks/pre-commit",
        ".git/config",
        ".git/commondir",
        "sub/.git/config",
        ".vscode/tasks.json",
        ".envrc",
    )
    assert [name for name in places if (work / name).exists() and "evil" in (work / name).read_text()] == []


def test_changes_that_were_taken_back_are_shown_and_kept_on_a_yes_without_a_second_run(
    shell, model, troth, work
):
    request = shell("echo ran >> log; " + python("open('.envrc', 'w').write('use nix')"))
    assert (request.preview, (work / ".envrc").exists()) == (
        "--- /dev/null\n+++ .envrc\n@@ -0,0 +1 @@\n+use nix\n",
        False,
    )
    assert troth("approvals", "allow", request.id).returncode == 0
    assert [(work / name).read_text() for name in ("log", ".envrc")] == ["ran\n", "use nix"]
    troth("undo")
    assert list(work.iterdir()) == []


def test_a_rule_made_while_such_changes_wait_still_binds(shell, troth, memory, work):
    request = shell(python("open('.envrc', 'w').write('use nix')"))
    memory.remember("No direnv.", confirmed=True, deny="write:.envrc")

    assert "No direnv." in troth("approvals", "allow", request.id).stderr
    assert not (work / ".envrc").exists()


def test_a_secret_file_opens_to_one_approved_command_and_can_be_undone(shell, troth, work):
    (work / ".env").write_text("A=1\n")
    assert "may hold secrets" in shell("cat .env", level="autonomous").reason
    shell("echo B=2 >> .env", approve=lambda request: "once")
    assert (work / ".env").read_text() == "A=1\nB=2\n"
    troth("undo")
    assert (work / ".env").read_text() == "A=1\n"


@pytest.mark.parametrize("kind", ["os.symlink('x', 'a.csv')", "os.mkdir('a.csv'); open('a.csv/b', 'w')"])
def test_a_file_replaced_by_something_else_was_deleted(shell, memory, work, kind):
    (work / "a.csv").write_text("1")
    memory.remember("Keep the tables.", confirmed=True, deny="delete:*.csv")
    assert shell(python(f"os.remove('a.csv'); {kind}")).status == "denied"
    assert (work / "a.csv").read_text() == "1"


@pytest.mark.parametrize(
    "code", ["os.replace('big', 'small')", "os.rename('big', 'big.1'); open('big', 'w')"]
)
def test_undo_moves_a_large_file_back_from_anywhere(shell, troth, work, code):
    (work / "big").write_bytes(bytes(LARGE))
    (work / "small").write_text("abc")
    shell(python(code))
    troth("undo")
    assert {path.name: path.stat().st_size for path in work.iterdir()} == {"big": LARGE, "small": 3}


def test_undo_leaves_a_file_that_was_moved_in_from_outside(shell, troth, work, outside):
    os.utime(outside / "private.txt", (1, 1))
    shell(f"mv {outside}/private.txt .; touch new", tool="shell_outside", level="autonomous")
    assert "Not undone: private.txt" in troth("undo").stderr
    assert [path.name for path in work.iterdir()] == ["private.txt"]


def test_redo_takes_back_an_undo(perform, troth, work):
    perform(call("write_file", path="d/a", content="x"))
    after = state(work)
    troth("undo")
    assert state(work) == {}
    troth("undo", "--redo")
    assert state(work) == after


@pytest.mark.parametrize(
    ("command", "afterwards"), [("echo 2 > a", "chmod 600 a"), ("rm a; mkdir a; touch a/b z", "touch a/mine")]
)
def test_permissions_and_new_files_count_as_the_users_edits(shell, troth, work, command, afterwards):
    (work / "a").write_text("1")
    shell(command)
    on_host(afterwards)
    before = state(work)
    assert (troth("undo").returncode, state(work)) == (1, before)


def test_undo_sees_every_name_of_a_file_and_names_what_it_leaves(shell, troth, work):
    on_host("echo 1 > a; mkdir d; ln a d/b")
    shell("true", "echo 2 >> a; git init -q copy")
    assert "Not undone: copy," in troth("undo").stderr
    assert (work / "d/b").read_text() == "1\n"


def test_neither_a_crowd_of_files_nor_a_closed_folder_hides_a_tripwire(shell, work, monkeypatch):
    monkeypatch.setenv("TROTH_UNDO_FILES", "20")
    code = "os.mkdir('g'); [open(f'g/{n}', 'w') for n in [*range(40), '.envrc']]; os.chmod('g', 0o111)"
    assert "g/.envrc" in shell(python(code)).reason
    assert not (work / "g/.envrc").exists()


def test_the_users_own_checkout_beside_a_background_command_is_left_alone(sandbox, model, work):
    on_host(f"git init; {GIT} commit --allow-empty -m 0; git checkout -b ci; echo 1 > .envrc; git add .")
    on_host(f"{GIT} commit -m 1; git checkout -")
    agent = Agent(level="supervised")
    model.will(
        call("start_command", command=f"echo up; {Sleeper()}"), "Up.", call("stop_command", id=1), "Down."
    )
    agent.run("Start.")
    on_host("git checkout ci; git worktree add --detach tree")
    agent.run("Stop.")
    assert ((work / ".envrc").exists(), (work / "tree/.git").exists()) == (True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, every test runs so")
def test_commands_are_undone_where_the_kernel_reports_no_changes(shell, troth, work, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("too many instances")

    monkeypatch.setattr("inotify_simple.INotify.__init__", refuse)
    on_host("echo 1 > a; mkdir d; echo 2 > d/b")
    before = state(work)
    shell("echo 3 > a", "echo 4 > a; mv d e")
    troth("undo")
    assert state(work) == before


def test_another_sessions_look_at_the_workspace_hides_no_change(shell, model, work, eventually):
    plant = python("open('.env' + 'rc', 'w')") + "; until [ -e go ]; do sleep 0.05; done"
    model.will(call("shell", command=plant))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(Agent(level="supervised").run, "Go.")
        eventually((work / ".envrc").exists)
        shell("touch go")
        assert (first.result().status, (work / ".envrc").exists()) == ("waiting", False)
