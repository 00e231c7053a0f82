import random
import time
import zlib

import apsw
import pytest
from loopback import Loopback, Response

from troth import Agent, Memory

_SAME = {"automobile": "car"}


@pytest.fixture
def embeddings(serve, monkeypatch):
    """A bag of words that knows one synonym. `is_down` makes it fail."""
    server = serve(Loopback())
    server.is_down = False

    def vector(text, size):
        slots = {zlib.crc32(_SAME.get(word, word).encode()) % size for word in text.lower().split()}
        return [float(slot in slots) for slot in range(size)]

    def answer(request):
        size = {"narrow": 100, "wide": 1000}[request.json["model"]]
        data = [{"index": n, "embedding": vector(text, size)} for n, text in enumerate(request.json["input"])]
        return Response("<html>", 500) if server.is_down else Response({"data": data[::-1]})

    server.routes["/v1/embeddings"] = answer
    monkeypatch.setenv("TROTH_EMBEDDER_URL", server.url)
    monkeypatch.setenv("TROTH_EMBEDDER", "narrow")
    return server


def fill(memory, count=3):
    texts = ["red car", *(f"thing{n} here" for n in range(count))]
    memory.record_many({"session": text, "speaker": "a", "text": text} for text in texts)


def test_an_embeddings_server_finds_a_synonym(embeddings, memory):
    fill(memory)
    hits = memory.recall("automobile")
    assert (hits[0].text, hits.notes) == ("red car", ())


def test_with_the_server_down_recall_says_so_stops_asking_and_later_mends(
    embeddings, memory, monkeypatch, caplog
):
    embeddings.is_down = True
    fill(memory)
    for _ in range(5):
        hits = memory.recall("car")
        assert hits[0].text == "red car"
        assert "answered 500" in hits.notes[0]
    assert len(embeddings.received) == 1
    assert caplog.text.count("goes on by keywords") == 1

    embeddings.is_down, clock = False, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 60)
    assert memory.recall("automobile")[0].text == "red car"
    assert memory.status().without_vectors == 0


def test_a_changed_embedder_is_noticed_and_caught_up_with(embeddings, memory, eventually):
    fill(memory, 100)
    with Memory(embedder="wide") as changed:
        hits = changed.recall("car")
        assert hits[0].text == "red car"
        assert "only by keywords" in hits.notes[0]
        eventually(lambda: changed.status().without_vectors == 0)
        assert changed.recall("automobile")[0].text == "red car"


@pytest.mark.both_stores
def test_a_bank_read_write_by_write_ranks_as_one_read_at_once(embeddings, memory, monkeypatch):
    def ranks(reader):
        hits = reader.recall("automobile", 30)
        return [(hit.id, hit.signals.get("meaning")) for hit in hits]

    with monkeypatch.context() as patched, Memory(embedder="none") as without_vectors:
        patched.setattr("troth.memory.recall.catalog._BLOCK", 4)
        for n in range(14):
            writer = memory if n % 3 else without_vectors  # the next recall changes that item's entry
            writer.record(session=f"s{n % 2}", speaker="a", text="car " + " ".join("abcdefghijklmn"[:n]))
            found = ranks(memory)
            assert len(found) == n + 1
    with Memory() as fresh:
        assert found == ranks(fresh)


def test_a_model_that_cannot_be_downloaded_is_asked_for_once_and_fails_no_turn(
    site, model, troth, monkeypatch
):
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.delenv("TROTH_EMBEDDER")
    added = troth("memory", "add", "The ferry leaves at nine.")
    assert (added.returncode, "cannot be downloaded" in added.stderr) == (0, True)
    model.will("At nine.")
    events = {event.type: event for event in Agent().stream("When does the ferry leave?")}
    assert "by keywords" in events["notice"].text
    assert {"memory_recalled", "assistant_reply"} <= events.keys()
    assert len(site.received) == 1
    assert troth("memory", "reindex").returncode == 1
    assert len(site.received) == 2


@pytest.mark.parametrize(
    ("part", "has", "lacks"),
    [("reranker", "tokenizer.json", "model.onnx"), ("embedder", "model.onnx", "tokenizer.json")],
)
def test_a_repository_without_a_needed_file_is_not_blamed_on_the_network(site, monkeypatch, part, has, lacks):
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    site.routes["/api/models/some/model/tree/main"] = lambda _: Response([{"path": has, "oid": "0"}])
    with Memory(**{part: "some/model"}) as memory:
        fill(memory)
        hits = memory.recall("car")
    assert hits[0].text == "red car"
    assert f"some/model has no {lacks}. Export it to ONNX" in hits.notes[0]
    assert "network" not in hits.notes[0]


@pytest.mark.parametrize("part", ["embedder", "reranker"])
def test_a_folder_with_a_damaged_model_is_named_and_left_alone(work, part):
    for name in ("model.onnx", "tokenizer.json"):
        (work / name).write_text("not a model")
    with Memory(**{part: str(work)}) as memory:
        fill(memory)
        hits = memory.recall("car")
    assert hits[0].text == "red car"
    assert "no usable ONNX model" in hits.notes[0]
    assert (work / "model.onnx").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE item_terms",
        "DROP TABLE item_terms_config",
        "DROP TABLE item_index",
        "DROP TABLE item_vectors",
        "INSERT INTO item_terms (item_terms) VALUES ('delete-all')",
        *(
            f"UPDATE item_terms_data SET block = x'{random.Random(seed).randbytes(40).hex()}'"
            for seed in range(6)
        ),
        "DELETE FROM item_index WHERE item = 1",
        "UPDATE item_index SET entry = x'00' WHERE item = 2",
        "UPDATE item_index SET entry = zeroblob(76)",
        "UPDATE item_vectors SET vectors = x'00'",
    ],
)
@pytest.mark.parametrize("writes_first", [False, True])
def test_a_broken_index_costs_no_hit_and_no_write(embeddings, damage, writes_first):
    with Memory("m.db") as memory:
        fill(memory)
    (connection := apsw.Connection("m.db")).execute(damage)
    connection.close()
    with Memory("m.db") as memory:
        if writes_first:
            memory.remember("blue bus")
        assert memory.recall("car")[0].text == "red car"
        assert memory.recall("car").notes == ()
        assert (memory.recall("bus")[0].text == "blue bus") == writes_first


@pytest.mark.parametrize(
    "damage",
    ["DROP TABLE item_terms", "TRUNCATE item_terms", "DROP TABLE item_index", "DROP TABLE item_vectors"],
)
def test_a_broken_index_on_postgres_is_rebuilt(embeddings, postgres, on_postgres, damage):
    with Memory() as memory:
        fill(memory)
    postgres.sql(damage, on_postgres)
    with Memory() as memory:
        assert memory.recall("car")[0].text == "red car"
        assert memory.recall("car").notes == ()
