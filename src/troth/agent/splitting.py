"""Cutting a request into the changes that it asks for. Given several, a small model drops or mixes them.

English only, and in doubt the request stays whole: a part is shown without the words that follow it.
A lookup stays with the change that needs it, since the model's own account of a lookup is often wrong.
"""

import re

_MOST_CHARS = 600
_MOST_PARTS = 6

_CHANGES = (
    "add append bump change combine copy correct create delete drop duplicate edit erase fix insert join "
    "lower make merge move note put raise record remove rename replace save set store switch take turn "
    "update write"
)
_CHANGE = rf"(?:{_CHANGES.replace(' ', '|')}|get rid)\s"
_VERB = rf"(?:{_CHANGE}|(?:check|count|fetch|find|get|look|read|search)\s)"
_JOINER = r"(?:(?:and|then|also|afterwards|after that|finally|next|lastly|please),?\s+)"
_ITEM = r"(?:^|\n) *(?:\d[.)]|[-*]) +"
_CUT = re.compile(
    rf"(?:(?:{_ITEM}|(?<=[.!?])\s+|[,;]\s+|\n+){_JOINER}*|\s{_JOINER}+)(?={_VERB})", re.IGNORECASE
)
_ASKS_FOR_A_CHANGE = re.compile(rf"(?:^|[.!?,:]\s|\n|\s{_JOINER})(?:{_JOINER}|so |first,? )*{_CHANGE}", re.I)
_NAME = re.compile(r"\w\.[a-z]\w{0,4}\b|\w/", re.IGNORECASE)
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`|\u201c.*?\u201d|\u2018.*?\u2019)(?!\w)""")
# What follows may be text to write, and not more to do.
_DICTATION = re.compile(
    r":\s|\b(?:say\w*|contain\w*|reads|reading|text|words|titled|remind\w*|with the (?:line|content)s?)\b",
    re.IGNORECASE,
)
_AFTER_DICTATION = re.compile(rf"[.!?]\s+{_JOINER}", re.IGNORECASE)
_CONDITION = re.compile(
    r"\b(?:if|unless|(?<!see )(?<!out )when\w*|before\w*|(?<=\w )first|after(?! that)|until|once|but"
    r"|except|not|no|never|without|only|otherwise|or|wait|actually|keep\w*|leave|assuming|provided)\b(?!\.\w)"
    r"|n['\u2019]t\b|\?",
    re.IGNORECASE,
)


def parts_of(message: str) -> list[str]:
    if len(message) > _MOST_CHARS:
        return [message]
    said = re.sub(rf"^[\w ]{{0,30}}:(?={_ITEM})", "", message)  # a list's heading, which names no file
    plain = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), said)
    parts, start = [], 0
    for cut in _CUT.finditer(plain):
        before = re.sub(_ITEM, "\n", plain[start : cut.start()])
        is_dictated = _DICTATION.search(before + cut[0]) and not _AFTER_DICTATION.match(
            plain, cut.start() - 1
        )
        # Not "Set the port", where the file is named only later.
        if not is_dictated and _ASKS_FOR_A_CHANGE.search(before) and _NAME.search(said, 0, cut.start()):
            parts.append(said[start : cut.start()])
            start = cut.end()
    if not 0 < len(parts) < _MOST_PARTS:
        return [message]
    # Sentences before the first change are shown with it, so they still count for the later parts.
    lead_in = re.match(r"(?s).*[.!?]\s+(?=\S)|", plain[: len(parts[0])])
    if lead_in and has_a_condition(plain[lead_in.end() :]):
        return [message]
    return [_as_sentence(part) for part in (*parts, said[start:])]


def has_a_condition(text: str) -> bool:
    """Or any other word that may rule a change out, or put it off."""
    return _CONDITION.search(text) is not None


def _as_sentence(part: str) -> str:
    part = re.sub(rf"\A{_ITEM}", "", part).strip().rstrip(",;")
    opening = part[:1].upper() if re.match(_VERB, part) else part[:1]
    return opening + part[1:] + "." * (not part.endswith((".", "!", "?")) and not _DICTATION.search(part))
