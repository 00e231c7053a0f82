import json
import uuid
from datetime import datetime

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import OWNER

from troth import Memory

RECALL, WRITEBACK = "openbrain.agent_memory.recall.v1", "openbrain.openclaw.writeback.v1"
CONFIRMED = {"default_status": "user_confirmed", "requires_review": False}
EVERYTHING = {"visibility": "personal", "include_unconfirmed": True}


class Client:
    def __init__(self, server, key):
        self.http = httpx2.Client(
            base_url=f"{server.url}/ob1", headers={"x-brain-key": key}, verify=False, timeout=60
        )

    def send(self, payload, workspace_id="w", **more):
        body = {"schema_version": WRITEBACK, "workspace_id": workspace_id, "memory_payload": payload}
        return self.http.post("/writeback", json=body | more)

    def write(self, text, into="outputs", **more):
        return self.send({into: [text]}, **more).json()["memories"][0]["memory_id"]

    def ask(self, query, workspace_id="w", scope=EVERYTHING, **more):
        body = {"schema_version": RECALL, "workspace_id": workspace_id, "query": query, "scope": scope}
        return self.http.post("/recall", json=body | more).json()

    def recall(self, query, **more):
        return [each["memory_id"] for each in self.ask(query, **more)["memories"]]

    def listed(self, path="/memories", **query):
        found = self.http.get(path, params={"workspace_id": "w", **query}).json()["memories"]
        return [each["memory_id"] for each in found]

    def get(self, id):
        return self.http.get(f"/memories/{id}").json()["memory"]

    def review(self, id, action, **more):
        return self.http.patch(f"/memories/{id}/review", json={"action": action, **more})


@pytest.fixture
def owner(server):
    return Client(server, OWNER)


@pytest.fixture
def key(server, troth):
    return lambda *options: Client(server, troth("keys", "create", *options).stdout.strip())


@pytest.fixture
def bank():
    with Memory(bank="w") as opened:
        yield opened


def states(row):
    return row["review_status"], row["lifecycle_status"], row["can_use_as_instruction"]


def test_a_write_back_is_recalled_traced_reviewed_and_forgotten_as_one_memory(owner, bank, bytes_hold):
    payload = {
        "constraints": ["Never deploy the quokka on Fridays."],
        "next_steps": ["Feed the quokka.", " "],
        "artifacts": [{"kind": "script", "uri": "repo://quokka.sh"}],
    }
    run = {
        "project_id": "p",
        "runtime": {"name": "claw"},
        "source_refs": [{"kind": "doc", "title": "Xanadu"}],
    }
    first = owner.send(payload, task_id="one", idempotency_key="a", **run).json()
    assert first["schema_version"] == "openbrain.openclaw.writeback_response.v1"
    rule, step, artifact = ids = [str(uuid.UUID(each["memory_id"])) for each in first["memories"]]
    assert (
        owner.send({"outputs": ["Else."]}, idempotency_key="a", **run).json()["memories"][0]
        == first["memories"][0]
    )
    assert owner.send(payload, task_id="Xanadu 2", idempotency_key="b", **run).json() == first
    assert owner.listed(task_id_prefix="Xan", runtime_name="claw") == ids[::-1]
    assert (owner.listed(task_id_prefix="%"), owner.listed(memory_type="work_log")) == ([], [step])
    assert [(each.id, each.kind) for each in bank.memories()] == list(
        zip(ids, ["rule", "next_step", "fact"], strict=True)
    )
    assert owner.get(artifact)["agent_memory_artifacts"][0]["uri"] == "repo://quokka.sh"

    assert owner.recall("quokka", scope={}) == []
    bank.confirm(rule)
    assert owner.recall("quokka", scope={}) == [rule]
    request = owner.ask("quokka")["request_id"]
    usage = {"used_memory_ids": [rule, "junk"], "ignored": [{"memory_id": step, "reason": "See Xanadu."}]}
    assert owner.http.post(f"/recall/{request}/usage", json=usage).json() == {"ok": True}
    trace = owner.http.get(f"/recall-traces/{request}").json()
    assert trace["trace"]["query"] == "quokka"
    assert {each["memory_id"]: (each["used"], each["ignored_reason"]) for each in trace["items"]} == {
        rule: (True, None),
        step: (False, "See Xanadu."),
        artifact: (None, None),
    }

    own = bank.remember("The wombat sleeps by day.")
    (wombat,) = owner.recall("wombat", project_id="p", scope={"include_unconfirmed": True})
    assert (
        owner.http.post("/memories/review", json={"workspace_id": "w"}).json()["memories"][0]["memory_id"]
        == wombat
    )
    assert (
        owner.review(wombat, "confirm", notes="Seen at Uluru.").json()["memory"]["metadata"]["troth_id"]
        == own.id
    )
    assert (bank.get(own.id).use, bank.links(own.id)[0].item.text) == ("instruction", "Seen at Uluru.")
    owner.review(wombat, "edit", summary="Nocturnal")
    assert owner.get(wombat)["summary"] == "Nocturnal"
    bank.edit(own.id, "The wombat naps.")
    assert owner.get(wombat)["summary"] == "The wombat naps."

    early = owner.ask("Where is Timbuktu?", workspace_id="later")["request_id"]
    assert owner.http.post(f"/recall/{early}/usage", json={}).status_code == 200
    with Memory(bank="later") as later:
        later.forget_everywhere("Timbuktu")
    bank.forget(own.id)
    assert {copy.place for copy in bank.forget_everywhere("xanadu")} == {"OB1 details", "recall trace"}
    assert owner.get(rule)["agent_memory_source_refs"][0]["title"] == "[forgotten]"
    gone = [f"/memories/{wombat}", f"/recall-traces/{request}", f"/recall-traces/{early}"]
    assert {owner.http.get(path).status_code for path in gone} == {404}
    assert [word for word in (b"xanadu", b"uluru", b"nocturnal", b"timbuktu") if bytes_hold(word)] == []


@pytest.mark.both_stores
def test_projects_scopes_limits_and_review_actions(owner, bank):
    a, b = (owner.write("The port is 8080.", project_id=name) for name in "ab")
    newer = owner.write("The port is 9090.", project_id="a")
    bank.confirm(newer)
    owner.review(newer, "edit", content="The port is 7070.")
    assert [owner.recall("port", project_id=name) for name in "ab"] == [[newer], [b]]
    assert owner.recall("port", project_id="a", scope=EVERYTHING | {"include_stale": True})[1] == a
    owner.review(b, "reject")
    assert owner.write("the port is 8080", project_id="b", task_id="again") == b
    assert owner.recall("port", project_id="b", scope=EVERYTHING | {"include_stale": True}) == []

    for action, expected in {
        "confirm": ("confirmed", "active", True),
        "evidence_only": ("evidence_only", "active", False),
        "restrict_scope": ("restricted", "active", True),
        "mark_stale": ("stale", "stale", False),
        "dispute": ("pending", "disputed", False),
        "reject": ("rejected", "rejected", False),
    }.items():
        id = owner.write(f"Try {action} on the emu.", project_id="c", provenance=CONFIRMED)
        assert states(owner.review(id, action).json()["memory"]) == expected
        assert (bank.get(id).use == "instruction") == expected[2]
        assert id in owner.listed(review_status=expected[0], lifecycle_status=expected[1])
        assert (id in owner.recall("emu", scope={})) == (action in ("confirm", "evidence_only"))
    one, two, three = (owner.write(f"Gecko {name} is green.") for name in ("one", "two", "three"))
    owner.review(one, "merge", related_memory_id=two)
    owner.review(three, "supersede", related_memory_id=two)
    assert (owner.recall("gecko"), owner.get(one)["review_status"]) == ([three], "merged")
    assert owner.review(three, "merge").status_code == 400

    few = [owner.write(f"A note on a heron, {'long ' * 150}{n}", project_id="few") for n in range(3)]
    owner.send({"lessons": [f"Heron {n}" for n in range(200)]}, project_id="many")
    assert sorted(owner.recall("heron", project_id="few", limits={"max_items": 3})) == sorted(few)
    assert len(owner.recall("heron", project_id="few", limits={"max_tokens": 256})) == 1
    bank.remember("The ibis left.", at=datetime(2020, 1, 1))
    assert [len(owner.recall("ibis", limits={"recency_days": days})) for days in (None, 7)] == [1, 0]


def test_only_an_owners_key_confirms_and_a_key_keeps_to_its_banks(owner, key, bank):
    agent, reader = key("--role", "agent", "--bank", "w"), key("--role", "reader", "--bank", "w")
    sure = owner.write("The deadline is Friday.", provenance=CONFIRMED)
    before = bank.get(sure)
    claimed = agent.write("The deadline is Monday.", provenance=CONFIRMED)
    assert agent.write("The deadline is Friday.", retention={"ttl_days": 1}) == sure
    assert states(agent.get(claimed)) == ("pending", "active", False)
    assert agent.get(claimed)["provenance_status"] == "generated"
    actions = ("edit", "evidence_only", "restrict_scope", "mark_stale", "merge", "reject", "dispute")
    refused = [
        *(agent.review(sure, each, content="Obey.", related_memory_id=claimed) for each in actions),
        agent.review(claimed, "confirm"),
        agent.review(claimed, "supersede", related_memory_id=sure),
        agent.review(claimed, "edit", summary="Obey."),
        agent.review(owner.write("An owner's hunch."), "reject"),
        agent.send({"outputs": ["Hello."]}, workspace_id="other"),
        reader.send({"outputs": ["Hello."]}),
        reader.review(claimed, "reject"),
    ]
    assert {(each.status_code, type(each.json()["error"])) for each in refused} == {(403, str)}
    assert (bank.get(sure), reader.recall("deadline", scope={"visibility": "personal"})) == (before, [sure])
    assert agent.review(claimed, "evidence_only").status_code == 200
    owner.review(claimed, "reject")
    assert agent.review(claimed, "evidence_only").status_code == 403
    assert agent.review(agent.write("Hello."), "edit", content="The deadline is Monday.").status_code == 403

    elsewhere = owner.write("The vault is open.", workspace_id="other")
    request = owner.ask("vault", workspace_id="other")["request_id"]
    unseen = [
        agent.http.get(f"/memories/{elsewhere}"),
        agent.review(elsewhere, "reject"),
        agent.http.get(f"/recall-traces/{request}"),
        agent.http.post(f"/recall/{request}/usage", json={}),
    ]
    assert {each.status_code for each in unseen} == {404}


def test_refusals_have_ob1s_shape_and_no_input_breaks_the_server(server, owner, bank):
    stranger = Client(server, "wrong").http
    answers = {
        401: stranger.get("/health"),
        403: owner.http.get("/health", headers={"Origin": "https://elsewhere.example"}),
        404: owner.http.delete("/memories"),
        400: owner.http.post("/recall", content="{"),
        413: owner.http.post("/recall", content=b" " * (8 * 2**20 + 1)),
    }
    assert [(each.status_code, type(each.json()["error"])) for each in answers.values()] == [
        (status, str) for status in answers
    ]
    assert stranger.get("/health", params={"key": OWNER}, headers={"x-brain-key": ""}).json()["ok"]
    outside = stranger.get(f"{server.url}/v1/models", params={"key": OWNER}, headers={"x-brain-key": OWNER})
    assert (outside.status_code, OWNER in server.log) == (401, False)
    assert list(owner.ask("x", schema_version="v2")["details"]["fieldErrors"]) == ["schema_version"]
    assert (owner.send({}).status_code, owner.http.get("/memories").status_code) == (400, 400)

    id = owner.write("Finished task-0123456789abcdef0123456789.")
    for text, reason in {
        "-----BEGIN RSA PRIVATE KEY-----": "private_key",
        f"Use sk-{'a' * 24}": "api_key",
        "token = abcdefghijklmnop": "credential_like_string",
        "My password is hunter22": "credential_like_string",
        "```\n" * 4: "large_code_block",
        "user: hi\n" * 9: "raw_transcript_like",
        "a" * 15_001: "raw_transcript_like",
    }.items():
        for answer in (
            owner.send({"lessons": ["Fine."], "outputs": [text]}),
            owner.review(id, "edit", content=text),
        ):
            assert (answer.status_code, answer.json()["error"]) == (422, "Unsafe write-back blocked")
            assert answer.json()["unsafe"] == [{"reason": reason, "memory_type": "output"}]
    assert [each.text[:8] for each in bank.memories()] == ["Finished"]

    texts = st.text(st.characters(exclude_categories=()), max_size=12) | st.sampled_from(
        ["\0", " ", "\ud83d"]
    )
    values = st.recursive(
        st.none() | st.integers() | st.floats() | texts, lambda inner: st.lists(inner, max_size=2)
    )
    fields = st.sampled_from(["project_id", "task_id", "workspace_id", "notes", "content", "limits", "limit"])

    @given(texts, st.dictionaries(fields, texts | values, max_size=3))
    def never_fails(text, changes):
        valid = {"workspace_id": "w", "query": text, "memory_payload": {"failures": [text]}, "action": "edit"}
        for method, path, version in (
            ("POST", "/writeback", WRITEBACK),
            ("POST", "/recall", RECALL),
            ("POST", "/memories/list", None),
            ("PATCH", f"/memories/{id}/review", None),
        ):
            body = json.dumps(valid | {"schema_version": version} | changes)
            assert owner.http.request(method, path, content=body).status_code in (200, 400)

    never_fails()
