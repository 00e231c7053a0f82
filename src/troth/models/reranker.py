"""A cross-encoder, which reads the question and a text together."""

from collections.abc import Sequence
from pathlib import Path

from troth.base.errors import ModelError
from troth.base.events import Emit
from troth.models.encoder import Encoder

_QUESTION_TOKENS = 64
_TEXT_TOKENS = 256


class Reranker:
    def __init__(self, name: str, cache: Path, emit: Emit) -> None:
        self._encoder = Encoder(name, cache, emit)

    def scores(self, question: str, texts: Sequence[str]) -> list[float]:
        """Logits: above 0, the model takes the text for an answer."""
        asked = self._tokens(question, _QUESTION_TOKENS)
        scores = []
        for text in texts:
            passage = self._tokens(text, _TEXT_TOKENS)[1:]
            output = self._encoder.run([asked + passage], [[0] * len(asked) + [1] * len(passage)])
            if output.size != 1:
                raise ModelError("it gives no single score, so it is not a cross-encoder")
            scores.append(float(output.item()))
        return scores

    def _tokens(self, text: str, limit: int) -> list[int]:
        *tokens, closing = self._encoder.tokenizer.encode(text[: limit * 8]).ids
        return [*tokens[:limit], closing]
