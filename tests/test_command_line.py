import json
import subprocess
import sys

import pytest
from loopback import Response
from scripted import call


def test_the_reply_goes_to_stdout_and_progress_to_stderr(model, troth):
    model.will(call("write_file", path="a", content="x"), "Written.\x1b[2J")
    done = troth("run", "Go.")
    assert (done.returncode, done.stdout) == (0, "Written.\\x1b[2J\n")
    assert "write_file" in done.stderr


def test_json_events_have_the_documented_fields(model, troth):
    model.will(call("write_file", path="a", content="x"), call("shell", command="true"))
    done = troth("run", "Go.", "--json", "--session", "s")
    events = {event["type"]: event for event in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 3
    assert {event["session"] for event in events.values()} == {"s"}
    assert events["model_call"].keys() >= {"prompt_tokens", "cached_tokens", "completion_tokens", "seconds"}
    assert events["approval_requested"].keys() >= {"id", "tool", "reason"}
    assert (
        events["tool_call_result"].items()
        >= {"tool": "write_file", "status": "ok", "verification": "verified"}.items()
    )


def test_stdin_is_read_only_when_asked_for(model, troth):
    model.will("One.", "Two.", "Three.")
    for arguments in (["Review this", "-"], ["-"], ["Other"]):
        troth("run", *arguments, "--level", "student", stdin="the diff")
    sent = [request["messages"][-1]["content"].split("</context>\n\n")[1] for request in model.requests]
    assert sent == ["Review this\n\nthe diff", "the diff", "Other"]


def test_bare_troth_is_a_chat_that_survives_a_failed_turn(model, troth):
    model.will("One.", Response({"error": "no"}, 400), "Three.")
    done = troth(stdin="First\n\nSecond\nThird\n/exit\nFourth\n")
    assert (done.returncode, done.stdout) == (0, "One.\nThree.\n")
    assert model.requests[-1]["messages"][2]["content"] == "One."


def test_flags_beat_variables_which_beat_the_config(model, troth, tmp_path, monkeypatch):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/config.toml").write_text("max_steps = 1")

    def steps_taken(*flags):
        model.will(*(call("find_files", glob=str(n)) for n in range(9)))
        assert troth("run", "Go.", *flags).returncode == 1
        return 9 - len(model.steps)

    assert steps_taken() == 1
    monkeypatch.setenv("TROTH_MAX_STEPS", "2")
    assert (steps_taken(), steps_taken("--max-steps", "3")) == (2, 3)


def test_doctor_passes_a_working_server_and_names_the_fix_for_a_wrong_key(model, troth):
    model.will("OK.", Response({"error": "bad key"}, 401))
    assert {check["status"] for check in troth.json("doctor") if check["name"] != "sandbox"} == {"ok"}
    done = troth("doctor")
    assert done.returncode == 1
    assert "TROTH_API_KEY" in done.stdout


@pytest.mark.sqlite_only
def test_state_is_private(model, troth, tmp_path):
    model.will("Hello.")
    troth("run", "Hi.")
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("state", "state/troth.db")] == [
        0o700,
        0o600,
    ]


def test_a_turn_loads_no_heavy_library(model):
    model.will("Hello.")
    script = (
        "import sys, troth; troth.Agent().run('Hi.'); import troth.frontends.cli.main; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "rattler", "trafilatura", "gguf", "psutil"} & set(loaded.split())
