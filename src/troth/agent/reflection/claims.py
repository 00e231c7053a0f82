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
    "created|written|added|appended|updated|edited|changed|modified|replaced|removed|deleted|renamed|moved"
    "|copied|saved|fixed|corrected|rewritten|implemented|refactored"
)
_BY_ME = re.compile(
    r"\bI(?:['’]ve| have)?(?: (?:now|just|also|then|successfully))*"
    rf"(?: \w+ [^,;:]{{1,60}}? and)? (?:{_DONE}|wrote|rewrote|put|set|noted)\b",
    re.IGNORECASE,
)
_BY_ANYONE = re.compile(
    rf"\b(?:has|have)(?: now)? been(?: successfully)? (?:{_DONE})\b|\b(?:is|are) now (?:{_DONE})\b"
    rf"|\b(?:was|were) (?:successfully (?:{_DONE})|(?:{_DONE}) successfully)\b"
    rf"|^\W*(?:done\W+)?(?:successfully )?(?:{_DONE}|wrote) (?!by\b|on\b|at\b|files?:)",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:not|no|nothing|never|unable|cannot|failed|tried|would|could|should|if|once|says|said)\b|n['’]t\b",
    re.IGNORECASE,
)
_OF_ANOTHER_TIME = re.compile(
    r"\b(?:earlier|already|previously|yesterday|last (?:time|week|session|turn)|below|by you|nothing"
    r"|(?:to|in|from) (?:my )?memory(?= ?\W|$)(?! \w))\b|\?$",
    re.IGNORECASE,
)
_ASKS_FOR_A_CHANGE = re.compile(
    r"(?:^|[.,;!?\n]|\b(?:and|then|also|now|please|you)\b)\s*(?:add|append|change|copy|correct|create|delete|edit"
    r"|fix|implement|make|move|note|put|refactor|remove|rename|replace|save|set|update|write(?! a commit))\b",
    re.IGNORECASE,
)
_ASKS_FOR_WORDS = re.compile(
    r"\b(?:summari[sz]e|recap|explain|describe|review|translate|tell me|what you|commit message)\b",
    re.IGNORECASE,
)
_FILE = re.compile(r"(?<![\w@:/.-])(?:[\w.~-]*/)*([\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{1,5})(?![\w@/(-])")
_USUAL_ENDING = re.compile(
    r"\.(?:txt|md|py|json|ya?ml|toml|csv|ini|cfg|html|css|ts|tsx|sh|rs|go|c|h|xml|log|sql)$"
)
_QUOTED = re.compile(r"```.*?(?:```|\Z)|^>.*?$", re.DOTALL | re.MULTILINE)


def unfounded_claim(reply: str, request: str, record: Record, workspace: Workspace) -> str | None:
    """The sentence that makes it."""
    wants_change = _ASKS_FOR_A_CHANGE.search(request[:2000])
    wants_words = is_plain_question(request) or (_ASKS_FOR_WORDS.search(request[:2000]) and not wants_change)
    if record.is_partial or (wants_words and not record.missed):
        return None

    def files_in(text: str) -> list[str]:
        return [
            found[1]
            for found in _FILE.finditer(text)
            if _USUAL_ENDING.search(found[1]) or os.path.lexists(workspace.root / found[0])
        ]

    for sentence in sentences(_QUOTED.sub("", reply[:20_000])):
        claim = len(sentence) <= 600 and (_BY_ME.search(sentence) or _BY_ANYONE.search(sentence))
        if not claim or _HEDGE.search(sentence[: claim.end()]) or _OF_ANOTHER_TIME.search(sentence):
            continue
        # Unless it was asked for anew, it may tell of earlier work, and saying so twice must not do it twice.
        earlier = [] if wants_change or record.missed else record.earlier
        changed = "\n".join([*record.changed, *earlier])
        if names := files_in(sentence):
            unchanged = [name for name in names if not _is_among(name, changed)]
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
            is_unfounded = (
                bool(is_of_files) and not (record.has_acted or earlier) and not sentence.endswith(":")
            )
        if is_unfounded:
            return one_line(sentence, 200)
    return None


def _is_among(name: str, changes: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", changes, re.IGNORECASE) is not None


def _lists_both(sentence: str, names: list[str], unchanged: list[str]) -> bool:
    """As in "I updated a.txt and b.txt", where only one of them changed."""
    return any(
        (one in unchanged) != (other in unchanged)
        and re.search(rf"{re.escape(one)}\W{{0,3}}(?:and|,)\W{{1,3}}[\w./-]*{re.escape(other)}", sentence)
        for one, other in pairwise(names)
    )
