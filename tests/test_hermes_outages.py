"""Hermes with a troth that is slow, broken or elsewhere."""

import json
import shutil

import pytest
from loopback import Response
from serving import OWNER

from troth import Memory

LS = "terminal", {"command": "ls"}


def stand_in(folder, script):
    (program := folder / "python").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)


@pytest.mark.parametrize("fault", ["hangs", "crashes", "missing", "not troth", "bad settings"])
def test_hermes_goes_on_with_one_warning_and_no_write_is_lost(hermes, memory, site, tmp_path, fault):
    working = (hermes.path / "troth.json").read_text()
    site.routes["/hermes"] = Response("<html>")
    (hermes.path / ".env").write_text("TROTH_SERVER_KEY=k\n")
    broken, cause = {
        "hangs": ({"python": stand_in(tmp_path, "cat > /dev/null"), "timeout": 0.2}, "did not answer"),
        "crashes": (
            {"python": stand_in(tmp_path / "home", "echo Error: full >&2"), "timeout": 60},
            "Error: full",
        ),
        "missing": ({"python": "/nowhere/python"}, "troth hermes install"),
        "not troth": ({"url": site.url}, "not troth"),
        "bad settings": ({"auto_recall": "maybe"}, "on or off"),
    }[fault]
    hermes.configure(**broken)
    host = hermes.host()

    assert "troth_recall" in host.build_system_prompt()
    assert host.turn("I keep bees.") == host.turn("I keep goats.") == ""
    assert host.call(*LS) is None
    assert host.call("terminal", {"command": "troth memory confirm m1"})
    assert "when it is back" in host.tool("troth_remember", {"text": "I keep hens."})["result"]
    assert cause in host.tool("troth_recall", {"query": "hens"})["error"]
    assert host.on_pre_compress([]) == ""
    (warning,) = host.warnings()
    assert cause in warning
    host.end()

    (hermes.path / "troth.json").write_text(working)
    assert "bees" in hermes.host("second").ask("Do I keep bees?")
    assert [item.text for item in memory.memories()] == ["I keep bees.", "I keep goats.", "I keep hens."]


def test_enforce_fails_closed_though_only_troth_had_that_setting(hermes, tmp_path):
    (tmp_path / "state/config.toml").write_text('receipts = "enforce"')
    host = hermes.host()
    host.ask("Hello.")
    host.end()
    (tmp_path / "state/config.toml").write_text("receipts = ")
    host = hermes.host()

    assert "not valid TOML" in host.call(*LS)
    assert host.call("read_file", {"path": "a"})
    assert host.call("todo", {}) is None

    (tmp_path / "state/config.toml").write_text("")
    assert host.call(*LS) is None


def test_a_write_delivered_twice_brings_back_nothing_that_was_erased(hermes, memory, tmp_path):
    working, outbox = (hermes.path / "troth.json").read_text(), hermes.path / "troth/outbox"
    hermes.configure(python="/nowhere/python")
    host = hermes.host()
    host.turn("I keep bees.")
    host.kill()
    (hermes.path / "troth.json").write_text(working)
    shutil.copytree(outbox, tmp_path / "copy")
    (outbox / "0-damaged.json").write_text("{")

    hermes.host().end()
    memory.forget(memory.memories()[0].id)
    shutil.copytree(tmp_path / "copy", outbox, dirs_exist_ok=True)
    hermes.host().end()

    assert not memory.recall("bees")
    assert [file.name for file in outbox.iterdir()] == ["0-damaged.refused"]


def test_a_shared_server_with_an_agents_key(new_hermes, server, troth, memory):
    key = troth.json("keys", "create", "hermes", "--role", "agent", "--bank", "team")["key"]
    memory.remember("Ask before pushing.", confirmed=True, ask="shell:git push")
    hermes = new_hermes("hermes", "--url", server.url, "--key", key, "--bank", "team")
    assert key not in (hermes.path / "troth.json").read_text()
    host = hermes.host()
    host.turn("I keep bees.")
    host.begin("second")

    assert "bees" in host.ask("Do I keep bees?")
    with Memory(bank="team") as team:
        (fact,) = team.memories()
        assert "owner's key" in host.slash(f"confirm {fact.id}")
        assert (team.get(fact.id).use, fact.source) == ("evidence", "an agent's key")

    assert host.call("terminal", {"command": "git push"})
    (waiting,) = server.api.get("/api/approvals").json()["items"]
    assert "owner's key" in host.slash(f"allow {waiting['id']}")
    assert (
        server.client(key).post(f"/api/approvals/{waiting['id']}", json={"answer": "once"}).status_code == 403
    )
    assert server.api.post(f"/api/approvals/{waiting['id']}", json={"answer": "once"}).status_code == 200
    assert host.call("terminal", {"command": "git push"}) is None
    assert server.api.get("/api/sessions").json()["items"] == []
    assert host.warnings() == []

    request = {"op": "standing", "bank": "default", "visit": {"runtime": "hermes"}}
    assert server.client(key).post("/hermes", json=request).status_code == 403
    assert server.client(OWNER).post("/hermes", json=request | {"op": "confirm"}).status_code == 400
    assert "Ask before" in json.dumps(server.client(OWNER).post("/hermes", json=request).json())
