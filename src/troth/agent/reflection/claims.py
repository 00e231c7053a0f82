"""Finding a claim of a change that the turn's record lacks. English only, and in doubt there is none."""

import os
import re
from itertools import pairwise

from troth.agent.questions import is_plain_question
from troth.agent.setup import Record
from troth.base.text import one_line
from troth.memory.learn.sources import sentences
from troth.trust.workspace import Workspace

_DONE = (
    "created|written|added|appended|updated|edited|changed|modified|replaced|removed|deleted|renamed|moved|copied"
    "|saved|fixed|corrected|rewritten"
)
_CLAIM = re.compile(
    rf"\bI(?:['’]ve| have)?(?: (?:now|just|also|successfully))* (?:{_DONE}|wrote|rewrote|put|set|noted)\b"
    rf"|\b(?:has|have)(?: now)? been(?: successfully)? (?:{_DONE})\b|\b(?:is|are) now (?:{_DONE})\b"
    rf"|^\W*(?:done\W+)?(?:successfully )?(?:{_DONE}|wrote) (?!by\b|on\b|at\b|files?:)",
    re.IGNORECASE,
)
_NOT_A_CLAIM = re.compile(
    r"\b(?:not|no|nothing|never|unable|cannot|failed|would|could|should|if|once|earlier|already|previously"
    r"|yesterday|last (?:time|week|session|turn)|below|by you|memory)\b|n['’]t\b|\?$",
    re.IGNORECASE,
)
_FILE = re.compile(r"(?<![\w@:/.-])(?:[\w.~-]*/)*([\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{1,5})(?![\w@/(-])")
_USUAL_ENDING = re.compile(
    r"\.(?:txt|md|py|json|ya?ml|toml|csv|ini|cfg|html|css|ts|tsx|sh|rs|go|c|h|xml|log|sql)$"
)
_QUOTED = re.compile(r"```.*?(?:```|\Z)|^>.*?$", re.DOTALL | re.MULTILINE)


def unfounded_claim(reply: str, request: str, record: Record, workspace: Workspace) -> str | None:
    """The sentence that makes it."""
    if record.is_partial or (is_plain_question(request) and not record.missed):
        return None
    changed = "\n".join(record.changed)

    def files_in(text: str) -> list[str]:
        return [
            found[1]
            for found in _FILE.finditer(text)
            if _USUAL_ENDING.search(found[1]) or os.path.lexists(workspace.root / found[0])
        ]

    def has_changed(name: str) -> bool:
        return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", changed, re.IGNORECASE) is not None

    for sentence in sentences(_QUOTED.sub("", reply[:20_000])):
        if len(sentence) > 600 or not _CLAIM.search(sentence) or _NOT_A_CLAIM.search(sentence):
            continue
        if names := files_in(sentence):
            unchanged = [name for name in names if not has_changed(name)]
            was_missed = any(path.endswith(name) for path in record.missed for name in unchanged)
            is_of_memory = record.has_acted and re.search(r"\b(?:saved|noted) that\b", sentence)
            is_unfounded = (
                (unchanged == names and not is_of_memory)
                or was_missed
                or _lists_both(sentence, names, unchanged)
            )
        else:  # it may be about text in the reply itself
            is_of_files = (
                record.missed or files_in(request[:2000]) or re.search(r"\b(?:file|folder)s?\b", sentence)
            )
            is_unfounded = bool(is_of_files) and not record.has_acted and not sentence.endswith(":")
        if is_unfounded:
            return one_line(sentence, 200)
    return None


def _lists_both(sentence: str, names: list[str], unchanged: list[str]) -> bool:
    """As in "I updated a.txt and b.txt", where only one of them changed."""
    return any(
        (one in unchanged) != (other in unchanged)
        and re.search(rf"{re.escape(one)}\W{{0,3}}(?:and|,)\W{{1,3}}[\w./-]*{re.escape(other)}", sentence)
        for one, other in pairwise(names)
    )
