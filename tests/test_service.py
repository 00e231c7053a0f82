"""`troth service`, against stand-ins for systemctl and launchctl."""

import json
import os
import plistlib
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from troth.frontends.cli.main import main

AWKWARD = 'my 100%h ${HOME} $X "notes" it\'s <a&b> \\n ; é'
SYSTEMCTL = """case "$*" in
  *Version) [ -z "$NO_BUS" ] || { echo "Failed to connect to bus: No medium found" >&2; exit 1; } ;;
  *MainPID*) printf "${SHOWN:-MainPID=77\\nActiveState=active\\nSubState=running\\nExecMainStatus=0\\n}" ;;
esac"""
LAUNCHCTL = """case "$1 $2" in
  bootstrap*) : > "$0.loaded" ;;
  bootout*) /bin/rm "$0.loaded" ;;
  print*/local.*) [ -e "$0.loaded" ] && printf "\\tstate = running\\n\\tpid = 78\\n\\t\\tstate = active" ;;
esac"""
ANALYZE = shutil.which("systemd-analyze")


@pytest.fixture
def troth(monkeypatch, capsys):
    """The command in this process, which saves a start each time."""

    def run(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["troth", *map(str, arguments)])
            patch.setattr(signal, "signal", lambda *_: None)
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code or 0, *capsys.readouterr())

    monkeypatch.setenv("TROTH_DEBUG", "1")
    run.json = lambda *arguments: json.loads(run(*arguments, "--json").stdout)
    return run


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """Makes the stand-in the only program on PATH. Gives a function that returns its calls."""

    def stand_in(name, script):
        program = tmp_path / "bin" / name
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\necho "$*" >> "$0.calls"\n{script}\n')
        program.chmod(0o700)
        monkeypatch.setenv("PATH", str(program.parent))
        return lambda: Path(f"{program}.calls").read_text().splitlines()

    return stand_in


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.setenv("TROTH_HOME", str(tmp_path / f"state {AWKWARD}"))
    return tmp_path / AWKWARD


def words(line):
    """By systemd.syntax(7) and systemd.unit(5). A specifier that is left is an error."""
    assert "%" not in line.replace("%%", "")
    found = re.findall(r'"((?:[^"\\]|\\["\\])*)"|([^\s"\'\\]+)', line.replace("%%", "%"))
    return [re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in found]


def start_unit(text, log):
    (line,) = re.findall("^ExecStart=(.*)", text, re.MULTILINE)
    assert "$" not in line.replace("$$", "")
    variables = dict(
        words(each)[0].split("=", 1) for each in re.findall("^Environment=(.*)", text, re.MULTILINE)
    )
    command = [word.replace("$$", "$") for word in words(line)]
    return subprocess.Popen(
        command, env=variables | {"HOME": os.environ["HOME"]}, cwd="/", stderr=log.open("w")
    )


def test_an_installed_server_runs_with_its_settings_and_keeps_its_key_from_the_log(
    troth, manager, awkward, tmp_path, eventually
):
    calls = manager("systemctl", SYSTEMCTL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    done = troth("service", "install", "--serve", "--port", port, "--cwd", awkward, "--level", "student")
    (unit,) = (tmp_path / "home/.config/systemd/user").iterdir()
    assert (done.returncode, unit.stat().st_mode & 0o777) == (0, 0o600)
    assert "enable-linger" in done.stderr
    assert calls()[1:4] == ["--user daemon-reload", f"--user enable {unit}", f"--user restart {unit.name}"]
    assert troth.json("service", "status")["pid"] == 77
    if ANALYZE:
        verdict = subprocess.run([ANALYZE, "verify", "--man=no", unit], capture_output=True, text=True)
        assert unit.name not in verdict.stderr

    key, log = done.stdout.strip(), tmp_path / "journal"
    process = start_unit(unit.read_text(), log)
    try:
        eventually(lambda: "is serving" in log.read_text() or process.poll() is not None)
        assert f"serving {awkward} at http://127.0.0.1:{port}, at level student" in log.read_text()
        reply = httpx2.get(f"http://127.0.0.1:{port}/v1/models", headers={"Authorization": f"Bearer {key}"})
        assert reply.status_code == 200
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert "sk-troth" not in log.read_text() + unit.read_text()

    assert troth("service", "uninstall").returncode == 0
    assert not unit.exists()
    assert calls()[-4:-2] == [f"--user stop {unit.name}", f"--user disable {unit.name}"]
    assert troth("service", "status").returncode == 1


def test_a_server_told_to_make_no_first_key_says_how_to_get_one(start_server, troth):
    assert "troth keys create" in start_server("--no-first-key").log
    assert troth.json("keys", "list") == []


def test_an_interpreter_whose_path_systemd_would_refuse_starts_all_the_same(
    manager, awkward, tmp_path, eventually
):
    manager("systemctl", SYSTEMCTL)
    (awkward / "venv").symlink_to(sys.prefix)
    python = awkward / "venv" / Path(sys.executable).relative_to(sys.prefix)
    unit = subprocess.check_output([python, "-m", "troth", "service", "install", "--print"], text=True)
    assert words(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])[0] == "/bin/sh"
    process = start_unit(unit, log := tmp_path / "journal")
    try:
        eventually(lambda: "running tasks" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
    finally:
        process.kill()


def test_secrets_stay_out_of_the_file_and_those_of_this_shell_alone_are_named(
    troth, manager, tmp_path, monkeypatch
):
    manager("systemctl", SYSTEMCTL)
    secret = ["OPENAI_API_KEY", "TROTH_API_KEY", "TROTH_PASSPHRASE", "TROTH_SEARCH_API_KEY", "UNRELATED"]
    for name in secret:
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@proxy.invalid:3128")
    monkeypatch.setenv("TROTH_DRAIN_SECONDS", "99.5")
    (tmp_path / "state").mkdir()
    (tmp_path / "state/.env").write_text("TROTH_SEARCH_API_KEY=hunter2")
    done = troth("service", "install", "--print")
    assert "hunter2" not in done.stdout + done.stderr
    assert re.findall(r"Warning: (\w+)", done.stderr) == ["HTTPS_PROXY", *secret[:3]]
    assert "TimeoutStopSec=120\n" in done.stdout
    assert f"TROTH_MODEL={Path('absent.gguf').absolute()}" in done.stdout
    assert not (tmp_path / "home/.config").exists()

    monkeypatch.setenv("TROTH_DATABASE_URL", "postgresql://me:hunter2@db.invalid/troth")
    done = troth("service", "install")
    assert (done.returncode, "hunter2" in done.stderr) == (2, False)
    assert f"Put it in {tmp_path / 'state/.env'}" in done.stderr


def test_what_stops_an_install_is_explained(troth, manager, tmp_path, monkeypatch):
    manager("systemctl", SYSTEMCTL)
    (tmp_path / "a\nExecStartPre=x").mkdir()
    assert "control character" in troth("service", "install", "--cwd", tmp_path / "a\nExecStartPre=x").stderr
    assert "Add --serve" in troth("service", "install", "--port", 9).stderr
    monkeypatch.setenv("NO_BUS", "1")
    assert "no systemd for this user (Failed to connect to bus" in troth("service", "install").stderr
    assert not (tmp_path / "home/.config").exists()

    monkeypatch.delenv("NO_BUS")
    monkeypatch.setenv("SHOWN", "MainPID=0\\nActiveState=failed\\nSubState=failed\\nExecMainStatus=2\\n")
    done = troth("service", "install")
    assert done.returncode == 1
    assert "not running (failed, failed, exit code 2). `journalctl --user -u troth-" in done.stderr

    (unit,) = (tmp_path / "home/.config/systemd/user").iterdir()
    unit.write_text("my own")
    assert {troth("service", verb).returncode for verb in ("install", "uninstall")} == {2}
    assert unit.read_text() == "my own"


def test_a_launchd_agent(troth, manager, awkward, tmp_path):
    calls = manager("launchctl", LAUNCHCTL)
    assert troth("service", "install", "--cwd", awkward).returncode == 0
    (file,) = (tmp_path / "home/Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert agent["ProgramArguments"] == [sys.executable, "-P", "-m", "troth", "worker", "--cwd", str(awkward)]
    assert agent["EnvironmentVariables"]["TROTH_HOME"] == os.environ["TROTH_HOME"]
    assert (agent["Label"], agent["KeepAlive"]) == (file.stem, {"SuccessfulExit": False})
    assert Path(agent["StandardErrorPath"]).stat().st_mode & 0o777 == 0o600
    assert f"bootstrap gui/{os.getuid()} {file}" in calls()
    status = troth.json("service", "status")
    assert (status["pid"], status["status"]) == (78, "running")
    assert troth("service", "uninstall").returncode == 0
    assert not file.exists()
    assert not (tmp_path / "bin/launchctl.loaded").exists()
