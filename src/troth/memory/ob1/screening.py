"""Text that a client may not store: credentials, dumps of code, and transcripts."""

import re
from collections.abc import Iterable

from troth.base.errors import UsageError
from troth.base.masking import Masker
from troth.base.settings import Settings
from troth.base.text import new_id
from troth.memory.learn.secrets import without_secrets

_LONGEST = 15_000
_CREDENTIALS = {
    "private_key": re.compile(r"-{5}BEGIN [A-Z ]{0,30}PRIVATE KEY-{5}"),
    "api_key": re.compile(r"(?<![A-Za-z])sk-[\w-]{20}", re.ASCII),  # not the end of "task-"
    "credential_like_string": re.compile(r"(?:passw(?:or)?d|secret|token)\s*+[:=]\s*+\S{12}", re.IGNORECASE),
}
_SPEAKER = re.compile(r"\s*(?:agent|assistant|human|system|user):", re.IGNORECASE)


class Unsafe(UsageError):
    def __init__(self, findings: list[tuple[str, str]]) -> None:
        super().__init__(
            "Nothing was stored. Leave out secrets, long code and transcripts, and send it again."
        )
        self.findings = findings  # each a reason, and the type of the memory


class Screen:
    def __init__(self, settings: Settings) -> None:
        self._masker = Masker(new_id(""), settings.keys)

    def refuse_unsafe(self, typed_texts: Iterable[tuple[str, str]]) -> None:
        if found := [(reason, type) for type, text in typed_texts for reason in self._reasons(text)]:
            raise Unsafe(found)

    def masked(self, text: str) -> str:
        """For words beside a memory, which are not worth losing it for."""
        return without_secrets(self._masker.mask(text))

    def _reasons(self, text: str) -> list[str]:
        reasons = [reason for reason, pattern in _CREDENTIALS.items() if pattern.search(text)]
        if not reasons and len(text) <= _LONGEST and self.masked(text) != text:
            reasons.append("credential_like_string")
        lines = text.split("\n")
        if text.count("```") >= 4 or sum(len(line) > 120 for line in lines) > 20:
            reasons.append("large_code_block")
        if len(text) > _LONGEST or sum(bool(_SPEAKER.match(line)) for line in lines) > 8:
            reasons.append("raw_transcript_like")
        return reasons
