"""Reading "never…" and "ask before…" as something that the gate can enforce. English only."""

import re
from collections.abc import Iterator

from troth.memory.binds import binds_column

_OPENING = re.compile(
    r"\b(?:(?P<ask>(?:ask|check with|confirm with)(?: me)?(?: first)? before)"
    r"|never(?: ever)?|(?:don'?t|do not)(?: ever)?) (?:you )?(?P<verbs>[\w-]+(?:(?:,? or|,? and|,) "
    r"(?:[a-z-]+))*)(?P<rest>.*)",
    re.IGNORECASE,
)
_UNLESS_ASKED = re.compile(r"\b(?:without (?:asking|checking|my|permission)|unless i)\b.*", re.IGNORECASE)
_VERBS = {
    "read": r"read|open|look|view",
    "write": r"touch|edit|chang|modif|writ|overwrit|alter|updat",
    "delete": r"delet|remov|eras|wip",
    "shell": r"run|us(?:e|ing)$|execut|call",
    "net": r"contact|visit|fetch|connect|send|upload|post|brows|download",
}
_GIT_VERBS = {"push": "push", "commit": "commit", "rebas": "rebase", "merg": "merge"}
_ALL_OF_IT = re.compile(
    r"\s*(?:anything|changes|code|my \w+ for me|(?:directly )?(?:to|into|on|onto) .*|for me)?\W*$"
)
_EXCEPTION = re.compile(
    r"\b(?:outside|except|other than|apart from|besides|but|unless|only)\b", re.IGNORECASE
)
_QUOTED = re.compile(r"""(?<!\w)([`"'])(.+?)\1(?!\w)""")
_PATH = re.compile(r"(?<![\w@])(?:[\w~*.-]*/[\w*./-]*|[\w*-]*\.[A-Za-z][\w.*-]*)")
_NAMED_FOLDER = re.compile(
    r"\b(?:(?:the|my|our) ([\w.-]+) (?:folder|directory|dir)\b|(?:in|under|inside) ([\w-]+)\W*$)"
)
_HOST = re.compile(
    r"\b(?:to|from|on|contact|visit) (?:https?://)?((?:[a-z0-9-]+\.)+(?:[a-z]{2,}|\d+))\b", re.IGNORECASE
)
_EVERYTHING = re.compile(r"\s*(?:anything|any ?files?|files|my files|a file)\W*$", re.IGNORECASE)
_COMMAND = re.compile(
    r"\b(?:git|sudo|rm|curl|wget|pip|npm|yarn|docker|kubectl|terraform|ssh)\b"
    r"(?: (?!(?:in|on|to|for|here|with|or|and|again|at|when|if|commands?|directly|yourself)\b)[\w=-]+){0,3}"
)


def binds_for(rule: str) -> str:
    """The rule's binds, as their column. Empty in doubt: a wrong bind is worse than none."""
    if (opening := _OPENING.search(rule.replace("’", "'"))) is None:
        return ""
    rest = _UNLESS_ASKED.sub("", opening["rest"])
    only_asks = opening["ask"] or rest != opening["rest"]
    rest = re.split(r";|,? (?:e\.g\.|i\.e\.|instead|because)|, use\b", rest)[0]
    verbs = re.split(r",? (?:or|and) |, ", opening["verbs"].lower())
    effects = [] if _EXCEPTION.search(rest) else [each for verb in verbs for each in _effects(verb, rest)]
    effects = [effect for effect in effects if effect.isprintable()]
    return binds_column((), effects) if only_asks else binds_column(effects, ())


def _effects(verb: str, rest: str) -> Iterator[str]:
    if re.match(r"force[- ]push", f"{verb}{rest}".lower()):
        yield from (f"shell:git push {flag}" for flag in ("--force*", "+*"))
    elif _ALL_OF_IT.match(rest):
        yield from (f"shell:git {name}" for stem, name in _GIT_VERBS.items() if verb.startswith(stem))
    for effect, stems in _VERBS.items():
        if re.match(stems, verb):
            yield from (f"{effect}:{glob}" for glob in _objects(effect, verb, rest))


def _objects(effect: str, verb: str, rest: str) -> list[str]:
    if effect == "net":
        return _HOST.findall(verb + rest)
    if effect == "shell":
        return re.findall(r"`([^`]+)`", rest) or _COMMAND.findall(rest)
    named = [text for _, text in _QUOTED.findall(rest)] or [path.rstrip(".") for path in _PATH.findall(rest)]
    named = named or ["".join(groups) for groups in _NAMED_FOLDER.findall(rest)]
    return named or (["**"] if _EVERYTHING.match(rest) else [])
