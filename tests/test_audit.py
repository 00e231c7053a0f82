import hashlib
import json
import os

import pytest
from loopback import Response
from processes import Sleeper
from scripted import OpenAIServer, call

from troth import Agent

WRITE = call("write_file", path="a", content="x")
CAPABILITIES = ["filesystem_write", "memory_write", "network_request", "shell_command"]


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@pytest.fixture
def state(tmp_path):
    (folder := tmp_path / "state").mkdir(exist_ok=True)
    return folder


@pytest.fixture
def manifest(state, monkeypatch):
    """Turns enforce on, and writes a manifest. Values are JSON, which for these is also TOML."""
    monkeypatch.setenv("TROTH_RECEIPTS", "enforce")
    monkeypatch.setenv("TROTH_RECEIPT_SCOPE", "here")

    def write(more="", **fields):
        fields = {"version": 1, "scope_anchors": ["here"], "allowed_capabilities": CAPABILITIES} | fields
        lines = [f"{name} = {json.dumps(value)}" for name, value in fields.items()]
        (state / "authority.toml").write_text("\n".join([*lines, more]))

    return write


@pytest.fixture
def receipts(troth):
    return lambda: [entry["status"] for entry in troth.json("trust", "receipts")]


def test_each_decision_answer_and_outcome_is_a_link_of_the_chain(perform, troth):
    denied = call("write_file", path="~/.ssh/id", content="x")
    asked = call("write_file", path="../b", content="x")
    perform(WRITE, denied, asked, approve=lambda request: "once", approver="kim")
    log = troth.json("trust", "log")
    assert [(each["kind"], each.get("verdict") or each.get("status") or each["by"]) for each in log] == [
        *[("decision", "allow"), ("outcome", "ok")],
        *[("decision", "deny"), ("outcome", "denied")],
        *[("decision", "ask"), ("answer", "kim"), ("decision", "allow"), ("outcome", "ok")],
    ]
    assert (log[0]["arguments"], log[1]["verification"]) == (digest(WRITE["arguments"]), "verified")
    assert f"intact: 8 entries, the last with hash {log[-1]['hash']}" in troth("trust", "verify").stdout
    assert troth("trust", "log", "--limit", 1).stdout.endswith("ok verified\n")


def test_an_empty_log_verifies(troth):
    assert "intact: 0 entries" in troth("trust", "verify").stdout


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE audit SET body = replace(body, 'allow', 'deny') WHERE number = 3", "Entry 3 was changed"),
        ("UPDATE audit SET mark = 'verified' WHERE number = 1", "Entry 1 was changed"),
        ("UPDATE audit SET body = CAST(x'ff' AS TEXT) WHERE number = 2", "Entry 2 was changed"),
        ("""UPDATE audit SET body = '{"at": "x", "risks": [1]}' WHERE number = 2""", "Entry 2 was changed"),
        ("DELETE FROM audit WHERE number = 2", "Entry 2 is missing"),
        ("DELETE FROM audit WHERE number > 2", "ends at entry 2, but it once had 4"),
        ("DELETE FROM audit", "ends at entry 0"),
    ],
)
def test_verify_names_the_damage_and_the_log_can_still_be_read(perform, troth, sql, damage, problem):
    perform(WRITE, call("find_files"))
    sql(damage)
    done = troth("trust", "verify")
    assert (done.returncode, problem in done.stderr, troth("trust", "log").returncode) == (1, True, 0)


@pytest.mark.both_stores
def test_later_work_does_not_cover_up_a_cut(perform, troth, sql):
    perform(WRITE)
    sql("DELETE FROM audit WHERE number = 2")
    perform(call("find_files"), call("find_files", glob="a"))
    assert "rewritten at or before entry 2" in troth("trust", "verify").stderr


def test_a_change_of_level_cannot_be_cut_off_unseen(troth, sql):
    troth("trust", "set", "autonomous")
    sql("DELETE FROM audit")
    assert troth("trust", "verify").returncode == 1


def test_two_databases_of_one_name_are_not_taken_for_each_other(perform, troth, tmp_path, monkeypatch):
    perform(WRITE)
    monkeypatch.setenv("TROTH_DATABASE_URL", str(tmp_path / "elsewhere/troth.db"))
    assert troth("trust", "verify").returncode == 0


def test_the_log_holds_none_of_the_users_text(manifest, perform, site, sql):
    manifest()
    site.routes["/zebra"] = Response("A zebra page.")
    steps = [
        call("write_file", path="zebra.txt", content="zebra"),
        call("read_file", path="zebra.txt"),
        call("shell", command="echo zebra"),
        call("fetch_url", url=f"{site.url}/zebra"),
        call("remember", text="The zebra is called Zed."),
        call("recall", query="zebra"),
        call("zebra"),
    ]
    results = perform(*steps, prompt="Feed the zebra.", session="zebra", approve=lambda request: "once")
    assert [result.status for result in results] == ["ok"] * 6 + ["error"]
    assert "zebra" not in repr(sql("SELECT * FROM audit")).lower()


def test_served_memory_is_logged_by_hash_and_forgetting_keeps_the_chain(
    perform, model, memory, troth, bytes_hold
):
    memory.remember(fact := "The boiler is serviced by Quillfeather.")
    perform(call("write_file", path="a", content="Quillfeather"), prompt="Who has serviced the boiler?")
    assert fact in json.dumps(model.requests[0])
    log = troth.json("trust", "log")
    assert digest(fact) in [each for entry in log for each in entry.get("served", ())]
    assert troth("memory", "forget", "--everywhere", "Quillfeather", "--yes").returncode == 0
    assert (troth("trust", "verify").returncode, troth.json("trust", "log")) == (0, log)
    assert not bytes_hold(b"Quillfeather", "troth.db*")


def test_two_writers_make_one_chain(serve, troth, monkeypatch):
    monkeypatch.delenv("TROTH_MODEL")
    runs = []
    for name in "ab":
        (server := serve(OpenAIServer())).will(
            [call("write_file", path=f"{name}{number}", content="x") for number in range(40)], "Done."
        )
        runs.append(troth.start("run", "Go.", env=os.environ | {"TROTH_MODEL_URL": server.url}))
    assert [run.communicate()[0] for run in runs] == ["Done.\n"] * 2
    kinds = [entry["kind"] for entry in troth.json("trust", "log", "--limit", 1000)]
    assert (kinds.count("decision"), kinds.count("outcome"), troth("trust", "verify").returncode) == (
        80,
        80,
        0,
    )


def test_receipts_are_off_until_asked_for(verdict, receipts):
    assert (verdict(WRITE), receipts()) == ("ok", [])


def test_a_receipt_has_the_hashes_of_intent_and_result_and_a_read_has_none(manifest, perform, troth):
    manifest()
    _, result = perform(call("find_files"), WRITE)
    leased, done = troth.json("trust", "receipts")
    assert (leased["status"], done["status"], done["receipt"]) == ("leased", "executed", leased["receipt"])
    assert done["intent"] == digest({"tool": "write_file", "args": WRITE["arguments"]})
    assert (done["result"], done["capabilities"]) == (digest({"result": result.text}), ["filesystem_write"])


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        (None, "There is no manifest"),
        ({"more": "oops"}, "not valid"),
        ({"scope_anchors": ["here/below", "her"]}, "scope_anchors lack here"),
        ({"allowed_capabilities": ["shell_command"]}, "allowed_capabilities lack filesystem_write"),
        ({"more": "expires_at = 2020-01-01T00:00:00Z"}, "expired"),
        ({"more": "expires_at = 0001-01-01T00:00:00"}, "expired"),
        ({"revoked": True}, "revoked"),
    ],
)
def test_enforce_blocks_what_shadow_only_notes(manifest, perform, troth, work, monkeypatch, fields, problem):
    if fields:
        manifest(**fields)
    read, blocked = perform(call("find_files"), WRITE, level="autonomous")
    assert (read.status, blocked.status, problem in blocked.text) == ("ok", "denied", True)
    assert not (work / "a").exists()
    monkeypatch.setenv("TROTH_RECEIPTS", "shadow")
    assert perform(WRITE)[0].status == "ok"
    assert [
        (each["status"], problem in str(each["problem"])) for each in troth.json("trust", "receipts")
    ] == [
        ("blocked", True),
        ("leased", True),
        ("executed", False),
    ]


@pytest.mark.parametrize("expiry", ["2999-01-01T00:00:00", "9999-12-31T23:59:59-08:00"])
def test_a_manifest_holds_until_it_expires(manifest, verdict, expiry):
    manifest(f"expires_at = {expiry}")
    assert verdict(WRITE) == "ok"


@pytest.mark.parametrize(
    ("command", "capability"),
    [
        ("true && git push", "git_push"),
        ("git -C . push", "git_push"),
        ("sh -c 'env rm a'", "destructive_command"),
        ("./helm list", "deployment"),
        ("$PROGRAM", "git_push"),
    ],
)
def test_a_command_needs_the_capabilities_of_all_its_parts(manifest, perform, command, capability):
    manifest()
    (result,) = perform(call("shell", command=command), level="autonomous")
    assert (result.status, capability in result.text) == ("denied", True)


@pytest.mark.parametrize("path", ["/admin", "/docs/../admin", "/docs/%2e%2e/admin", "/docs/moved"])
def test_a_fetch_stays_under_the_permitted_prefixes(manifest, verdict, site, path):
    manifest(permitted_external_ref_prefixes=[f"{site.url}/docs/"])
    site.routes |= {"/docs/a": Response("A page."), "/docs/moved": Response("", 302, {"Location": "/admin"})}
    assert verdict(call("fetch_url", url=f"{site.url}/docs/a"), site.url, level="supervised") == "ok"
    verdict(call("fetch_url", url=site.url + path), site.url, level="supervised")
    assert [request.path for request in site.received if "admin" in request.path] == []


@pytest.mark.parametrize(
    ("approver", "answer", "expected"),
    [("kim", "once", "ok"), ("sam", "once", "denied"), ("kim", "no", "denied")],
)
def test_a_required_approval_must_come_from_an_approver(manifest, model, work, approver, answer, expected):
    manifest(approval_required_capabilities=["filesystem_write"], approver_principals=["kim"])
    model.will(WRITE, "Done.")
    agent = Agent(level="autonomous", approver=approver)
    *_, request = agent.stream("Go.")
    assert (request.type, request.always, (work / "a").exists()) == ("approval_requested", "", False)
    (result,) = [event for event in agent.answer(request.id, answer) if event.type == "tool_call_result"]
    assert (result.status, (work / "a").exists()) == (expected, expected == "ok")


def test_a_manifest_revoked_during_the_wait_outweighs_the_approval(manifest, model, work):
    manifest(approval_required_capabilities=["filesystem_write"], approver_principals=["program"])
    model.will(WRITE, "Done.")
    Agent(approve=lambda request: manifest(revoked=True) or "once").run("Go.")
    assert ("revoked" in model.told()[0], (work / "a").exists()) == (True, False)


def test_no_lease_no_action_until_the_holder_ends(
    sandbox, manifest, model, perform, troth, receipts, eventually
):
    manifest(max_parallel_actions=1)
    model.will(call("shell", command=str(sleeper := Sleeper())))
    with troth.start("run", "Go.", "--level", "supervised") as holder:
        try:
            eventually(sleeper.is_running)
            (blocked,) = perform(WRITE)
        finally:
            holder.terminate()
    assert (blocked.status, "No lease" in blocked.text, perform(WRITE)[0].status) == ("denied", True, "ok")
    assert receipts() == ["leased", "blocked", "interrupted", "leased", "executed"]


def test_a_created_manifest_covers_its_repository_and_names_its_maker(
    model, troth, work, outside, monkeypatch
):
    monkeypatch.setenv("TROTH_RECEIPTS", "enforce")
    (work / ".git").mkdir()
    (work / ".git/config").write_text('[remote "origin"]\n\turl = git@github.com:kim/shed.git\n')
    assert "1, covers github:kim/shed" in troth("trust", "manifest", "--create").stdout
    assert troth("trust", "manifest", "--create").returncode == 2
    assert "does not cover troth:workspace:" in troth("trust", "manifest", "--cwd", outside).stdout
    model.will(WRITE, call("shell", command="rm a"), "Done.")
    assert (troth("run", "Go.", "--level", "autonomous").returncode, (work / "a").exists()) == (3, True)
    troth("approvals", "allow", troth.json("approvals", "list")[0]["id"])
    assert not (work / "a").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "`version`"),
        (b"version = ", "not valid"),
        (b"\xff\xfe", "utf-8"),
        (b"verzion = 1", "verzion"),
        (b'allowed_capabilities = ["fly"]', "'fly'"),
        (b"max_parallel_actions = 0", "max_parallel_actions"),
        (None, "Cannot read"),
    ],
)
def test_a_bad_manifest_gets_a_clear_error(troth, state, content, cause):
    file = state / "authority.toml"
    file.mkdir() if content is None else file.write_bytes(content)
    done = troth("trust", "manifest")
    assert (done.returncode, cause in done.stderr, str(file) in done.stderr) == (2, True, True)


def test_a_misspelt_mode_is_an_error_and_not_off(model, troth, monkeypatch):
    monkeypatch.setenv("TROTH_RECEIPTS", "enforced")
    done = troth("run", "Go.")
    assert (done.returncode, "off, shadow or enforce" in done.stderr) == (2, True)


@pytest.mark.parametrize("is_new", [True, False])
def test_state_is_private_whatever_the_umask(sandbox, perform, troth, tmp_path, monkeypatch, is_new):
    monkeypatch.setenv("TROTH_HOME", str(home := tmp_path / "other"))
    umask = os.umask(0)
    try:
        if not is_new:
            home.mkdir()
        troth("trust", "set", "supervised")
        troth("trust", "manifest", "--create")
        results = perform(WRITE, call("shell", command="touch b"))
    finally:
        os.umask(umask)
    assert [result.status for result in results] == ["ok", "ok"]
    assert [path.name for path in [*home.iterdir(), *[home] * is_new] if path.stat().st_mode & 0o077] == []
