"""Cutting a request into the changes that it asks for. Given several, a small model drops or mixes them.

English only, and in doubt the request stays whole: a part is shown without the words that follow it.
A lookup stays with the change that needs it, since the model's own account of a lookup is often wrong.
"""

import re

_MOST_CHARS = 600
_MOST_PARTS = 6


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CHANGES = (
    "add append bump change combine copy correct create delete drop duplicate edit erase fix insert join "
    "lower make merge move put raise record remove rename replace save set store switch take turn "
    "update write"
)
_CHANGE = rf"(?:{_CHANGES.replace(' ', '|')}|get rid)\s"
_VERB = rf"(?:{_CHANGE}|(?:check|count|fetch|find|get|look|read|search)\s)"
_JOINER = r"(?:(?:and|then|also|afterwards|after that|finally|next|lastly|please),? )"
_OPENING = rf"(?:^|[.!?,:] | {_JOINER})(?:{_JOINER}|so |first,? )*"
_FILE = r"[\w./-]+\.[a-z]\w{0,4}\b"

_HEADING = _pattern(r"\A(?:(?:two|three|four|five|six|some) (?:things|steps)|(?:please )?do these):\n")
_ITEM = _pattern(r" *(?:\d[.)]|[-*]) +(.+)")
_CUT = _pattern(rf"(?:(?:(?<=[.!?]) |(?<=\S)[,;] ){_JOINER}*| {_JOINER}+)(?={_VERB})")
_QUOTED = _pattern(r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`|\u201c.*?\u201d|\u2018.*?\u2019)(?!\w)""")
_ASKS_FOR_A_CHANGE = _pattern(rf"{_OPENING}{_CHANGE}(?!{_FILE}$)|{_OPENING}(?:delete|remove|create) ")
_NAME = _pattern(rf"{_FILE}|\w/")
# What follows may be text to write, and not more to do.
_DICTATION = _pattern(
    r":\s|\b(?:say\w*|contain\w*|reads|reading|text|words|titled|remind\w*|asking|telling|these|following"
    r"|about|script|function|program|e-?mail|letter|message|note|with the (?:line|content)s?)\b(?!\.\w)"
    rf"|{_OPENING}(?:write|create|make) (?!.* (?:to|in|into|as) {_FILE}$|{_FILE}$)"
)
_AFTER_DICTATION = _pattern(rf"[.!?] {_JOINER}")
_CONDITION = _pattern(
    r"\b(?:if|unless|(?<!see )(?<!out )when\w*|before\w*|(?<=\w )first|after(?! that)|until|once|but"
    r"|except\w*|not|no|never|without|only|otherwise|or|wait|actually|keep\w*|leave|assuming|provided)"
    r"\b(?!\.\w)|n['\u2019]t\b|\?"
)
_BEARS_ON_EARLIER_PARTS = _pattern(
    r"[.!] \S|^make (?:sure|that|it)\b|\b(?:both|all|each|same|respectively)\b"
)
_DELETES = _pattern(rf"{_OPENING}(?:delete|erase|remove|drop|get rid of) (.*)")


def parts_of(message: str) -> list[str]:
    if len(message) > _MOST_CHARS:
        return [message]
    said = message.strip()
    parts = _items(said) if "\n" in said else _clauses(said)
    plain = list(map(_unquoted, parts))
    if not 1 < len(parts) <= _MOST_PARTS or not _can_wait_for_each_other(plain):
        return [message]
    return [part[0].upper() + part[1:] if re.match(_VERB, part) else part for part in parts]


def has_a_condition(text: str) -> bool:
    """Or any other word that may rule a change out, or put it off."""
    return _CONDITION.search(text) is not None


def _items(said: str) -> list[str]:
    """Of a list of changes, whose heading says nothing else."""
    items = [_ITEM.fullmatch(line) for line in _HEADING.sub("", said).split("\n")]
    changes = [item[1] for item in items if item and re.match(_CHANGE, item[1], re.IGNORECASE)]
    return changes if len(changes) == len(items) else []


def _clauses(said: str) -> list[str]:
    plain, parts, start = _unquoted(said), [], 0
    for cut in _CUT.finditer(plain):
        before = plain[start : cut.start()]
        is_dictated = _DICTATION.search(before) and not _AFTER_DICTATION.match(plain, cut.start() - 1)
        has_its_file = _NAME.search(said, 0, cut.start())  # unlike "Set the port and turn debug on in a.ini"
        if has_its_file and _ASKS_FOR_A_CHANGE.search(before) and not is_dictated:
            parts.append(said[start : cut.start()])
            start = cut.end()
    return [*parts, said[start:]]


def _can_wait_for_each_other(parts: list[str]) -> bool:
    first, *later = parts
    # Sentences before the first change are shown with it, so they still count for the later parts.
    own_sentence = re.split(r"[.!?] (?=\S)", first)[-1]
    deletions = (_DELETES.search(part) for part in parts[:-1])
    return not (
        has_a_condition(" ".join([own_sentence, *later]))
        or any(map(_BEARS_ON_EARLIER_PARTS.search, later))
        or any(each and not re.search(_FILE, each[1]) for each in deletions)
    )


def _unquoted(text: str) -> str:
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
