"""Text as vectors: from a local ONNX model, which also gives one for each word, or from a server."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from troth.base.errors import ModelError
from troth.base.events import Emit
from troth.models.encoder import Encoder

Vectors = NDArray[np.float32]

_WINDOW = 200  # tokens; small models are trained on short passages
_WINDOWS = 3
_CHARS = _WINDOW * _WINDOWS * 6
_SERVED_CHARS = 1_500  # about the 512 tokens that the smallest servers take
_SERVED_AT_ONCE = 32
_TOKENS_AT_ONCE = 512
_MULTILINGUAL_VOCABULARY = 60_000
_OTHER_SCRIPTS = re.compile("[^\0-\u036f\u1e00-\u1eff\u2000-\u20cf]+")


class Embedding(NamedTuple):
    whole: Vectors  # all zero when the model can make nothing of the text
    words: list[str]
    word_vectors: Vectors


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> list[Embedding]: ...


class LocalEmbedder:
    def __init__(self, name: str, cache: Path, emit: Emit) -> None:
        self._encoder = Encoder(name, cache, emit)
        self._tokenizer = self._encoder.tokenizer
        self._opening, *_, self._closing = self._tokenizer.encode("a").ids
        self._knows_only_english = self._tokenizer.get_vocab_size() < _MULTILINGUAL_VOCABULARY
        self._marks_word_starts = self._tokenizer.id_to_token(self._ids("a")[0]).startswith(("▁", "Ġ"))

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        if self._knows_only_english:  # to such a model, all texts in another script look alike
            texts = [_OTHER_SCRIPTS.sub(" ", text[:_CHARS]) for text in texts]
        ids = [self._ids(text[:_CHARS])[: _WINDOW * _WINDOWS] for text in texts]
        windows = [
            (number, tokens[start : start + _WINDOW])
            for number, tokens in enumerate(ids)
            for start in range(0, len(tokens) or 1, _WINDOW)
        ]
        outputs: dict[int, Vectors] = {}
        # Only equal lengths share a batch: padding costs time, and shifts a quantized model's results.
        by_length = sorted(range(len(windows)), key=lambda window: len(windows[window][1]))
        for length, group in groupby(by_length, key=lambda window: len(windows[window][1])):
            alike, size = list(group), max(1, _TOKENS_AT_ONCE // (length + 2))
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                framed = [[self._opening, *windows[window][1], self._closing] for window in batch]
                outputs.update(zip(batch, self._encoder.run(framed), strict=True))
        parts: list[list[Vectors]] = [[] for _ in texts]
        for window, (number, _) in enumerate(windows):
            parts[number].append(outputs[window])
        return [self._embedding(tokens, states) for tokens, states in zip(ids, parts, strict=True)]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _embedding(self, ids: list[int], states: list[Vectors]) -> Embedding:
        if states[0].ndim != 2:
            raise ModelError("it gives no vector for each token, so it is not an embedding model")
        words: list[str] = []
        starts: list[int] = []
        for position, token in enumerate(map(self._tokenizer.id_to_token, ids)):
            goes_on = token.isalnum() if self._marks_word_starts else token.startswith("##")
            if goes_on and words:
                words[-1] += token.removeprefix("##")
            else:
                words.append(token.lstrip("▁Ġ"))
                starts.append(position)
        tokens = np.concatenate([state[1:-1] for state in states])
        word_vectors = np.add.reduceat(tokens, starts) if starts else tokens
        whole = _unit(np.concatenate(states).mean(0)) * any(map(str.isalnum, words))
        return Embedding(whole, words, _unit(word_vectors))


class _Embedded(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Embedded]


class ServedEmbedder:
    """Any OpenAI-compatible embeddings server."""

    def __init__(self, url: str, model: str | None, api_key: str | None) -> None:
        from troth.models.side import SideServer

        self._server = SideServer(url, api_key, timeout=30)
        self._model = model

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _SERVED_AT_ONCE):
            batch = [text[:_SERVED_CHARS] for text in texts[start : start + _SERVED_AT_ONCE]]
            body = {"input": batch} | ({"model": self._model} if self._model else {})
            reply = self._server.post("embeddings", body, _Reply)
            vectors += [each.embedding for each in sorted(reply.data, key=lambda each: each.index)]
        sizes = set(map(len, vectors))
        if len(vectors) != len(texts) or len(sizes) > 1 or 0 in sizes:
            raise ModelError(f"{self._server.url} did not send one vector for each text")
        no_words = np.zeros((0, len(vectors[0])), np.float32)
        return [Embedding(whole, [], no_words) for whole in _unit(np.array(vectors, np.float32))]


def _unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return np.nan_to_num(scaled)
