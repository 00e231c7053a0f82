"""Other ways to search a collection. All that need vectors get them from troth's default model."""

import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any

import apsw
import numpy as np
from recall_data import Turn

from troth.base.settings import DEFAULT_EMBEDDER, load_settings
from troth.memory.terms import COMMON
from troth.models.embeddings import LocalEmbedder

Search = Callable[[str], list[str]]  # a question to the refs of its ten best hits


@cache
def local_embedder() -> LocalEmbedder:
    return LocalEmbedder(DEFAULT_EMBEDDER, load_settings().cache, lambda event: None)


@cache
def _vector(text: str) -> Any:
    return local_embedder().embed([text])[0].whole


def _text(item: Turn) -> str:
    return f"{item['speaker']}: {item['text']}" if "speaker" in item else str(item["text"])


def fts5(items: list[Turn]) -> Search:
    """Porter stems, any word, common words left out."""
    database = apsw.Connection(":memory:")
    database.execute("CREATE VIRTUAL TABLE t USING fts5 (text, ref UNINDEXED, tokenize = 'porter unicode61')")
    database.executemany("INSERT INTO t VALUES (?, ?)", [(_text(item), item["ref"]) for item in items])

    def search(question: str) -> list[str]:
        match = " OR ".join(
            f'"{word}"' for word in re.findall(r"\w+", question.lower()) if word not in COMMON
        )
        return [
            ref for (ref,) in database.execute("SELECT ref FROM t(?) ORDER BY rank LIMIT 10", [match or '""'])
        ]

    return search


def vectors(items: list[Turn]) -> Search:
    matrix = np.array([_vector(_text(item)) for item in items])
    return lambda question: [items[row]["ref"] for row in np.argsort(-matrix @ _vector(question))[:10]]


def lancedb_hybrid(items: list[Turn]) -> Search:
    import lancedb

    folder = tempfile.TemporaryDirectory()
    rows = [{"text": _text(item), "vector": _vector(_text(item)), "ref": item["ref"]} for item in items]
    table = lancedb.connect(folder.name).create_table("turns", rows)
    table.create_fts_index("text")

    def search(question: str, kept: object = folder) -> list[str]:
        found = table.search(query_type="hybrid").vector(_vector(question)).text(question).limit(10).to_list()
        return [row["ref"] for row in found]

    return search


def mem0(items: list[Turn]) -> Search:
    """With `infer=False`, so with no language model."""
    folder = tempfile.TemporaryDirectory()
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder.name}
    from mem0 import Memory

    class Embedder:
        def embed(self, text: str, action: str | None = None) -> Any:
            return _vector(text).tolist()

        def embed_batch(self, texts: list[str], action: str | None = None) -> Any:
            return [self.embed(text) for text in texts]

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    store = {"provider": "qdrant", "config": {"path": f"{folder.name}/qdrant", "embedding_model_dims": 384}}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": ":memory:"}
    )
    memory.embedding_model = Embedder()
    memory.vector_store._bm25_encoder = _bm25(folder.name)
    for item in items:
        memory.add(_text(item), user_id="u", metadata={"ref": item["ref"]}, infer=False)

    def search(question: str, kept: object = folder) -> list[str]:
        found = memory.search(question, filters={"user_id": "u"}, top_k=10, threshold=0)["results"]
        return [hit["metadata"]["ref"] for hit in found]

    return search


def _bm25(folder: str) -> Any:
    """mem0's keyword encoder. Its only download is a list of common words, so it is given troth's."""
    from pathlib import Path

    from fastembed import SparseTextEmbedding

    Path(folder, "english.txt").write_text("\n".join(sorted(COMMON)))
    return SparseTextEmbedding("Qdrant/bm25", specific_model_path=folder)


PEERS = {"FTS5": fts5, "vectors": vectors, "LanceDB hybrid": lancedb_hybrid, "mem0": mem0}
