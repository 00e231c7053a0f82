"""Reading "never…" and "ask before…" as something that the gate can enforce. English only."""

import re
from collections.abc import Iterator

from troth.memory.binds import binds_column

_OPENING = re.compile(
    r"\b(?:(?P<ask>(?:ask|check with|confirm with)(?: me)?(?: first)? before)"
    r"|never(?: ever)?|(?:don'?t|do not)(?: ever)?) (?:you )?(?P<verb>[\w`-]+)(?P<rest>.*)",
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
_GIT_VERBS = re.compile(r"push|commit|rebas|merg|reset|stash")
_QUOTED = re.compile(r"""(?<!\w)([`"'])(.+?)\1(?!\w)""")
_PATH = re.compile(r"(?<![\w@])(?:[\w~*.-]*/[\w*./-]*|[\w*-]*\.[A-Za-z][\w.*-]*)")
_NAMED_FOLDER = re.compile(
    r"\b(?:(?:the|my|our) ([\w.-]+) (?:folder|directory|dir)\b|(?:in|under|inside) ([\w-]+)\W*$)"
)
_HOST = re.compile(r"\b(?:[a-z0-9-]+\.)+(?:[a-z]{2,}|\d+)\b", re.IGNORECASE)
_EVERYTHING = re.compile(r"\s*(?:anything|any ?files?|files|my files|a file)\W*$", re.IGNORECASE)
_PROGRAMS = re.compile(
    r"\b(?:git (?!(?:in|on|to|for|here|with)\b)[a-z-]+|sudo|rm|curl|wget|pip|npm|yarn|docker|kubectl"
    r"|terraform|ssh)\b"
)


def binds_for(rule: str) -> str:
    """The rule's binds, as their column. Empty when it names nothing that a call could be checked for."""
    if (opening := _OPENING.search(rule.replace("’", "'"))) is None:
        return ""
    rest = _UNLESS_ASKED.sub("", opening["rest"])
    effects = [effect for effect in _effects(opening["verb"], rest) if effect.isprintable()]
    only_asks = opening["ask"] or rest != opening["rest"]
    return binds_column((), effects) if only_asks else binds_column(effects, ())


def _effects(verb: str, rest: str) -> Iterator[str]:
    if re.match(r"force[- ]push", f"{verb}{rest}".lower()):
        yield from (f"shell:git push {flag}" for flag in ("--force*", "-f", "+*"))
    elif git_verb := _GIT_VERBS.match(verb.lower()):
        yield "shell:git " + {"rebas": "rebase", "merg": "merge"}.get(git_verb[0], git_verb[0])
    verbs = [verb, *re.findall(r"^(?:,| or| and) (\w+)", rest)]
    for effect, stems in _VERBS.items():
        if any(re.match(stems, each.lower()) for each in verbs):
            yield from (f"{effect}:{glob}" for glob in _objects(effect, rest))


def _objects(effect: str, rest: str) -> list[str]:
    rest = re.split(r";|, (?:use|but|only)\b| (?:instead|because|except|but)\b", rest)[0]
    if effect == "net":
        return _HOST.findall(rest)
    if effect == "shell":
        return re.findall(r"`([^`]+)`", rest) or _PROGRAMS.findall(rest)
    named = [text for _, text in _QUOTED.findall(rest)] or [path.rstrip(".") for path in _PATH.findall(rest)]
    named = named or ["".join(groups) for groups in _NAMED_FOLDER.findall(rest)]
    return named or (["**"] if _EVERYTHING.search(rest) else [])
