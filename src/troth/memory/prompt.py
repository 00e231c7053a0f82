"""Memory as a model reads it: labelled, escaped, and within a budget."""

import re
from collections.abc import Iterable, Sequence

from troth.base.text import one_line
from troth.memory.checks import USERS
from troth.memory.items import CURRENT, Hit, Item, is_users_word, item_from
from troth.memory.learn.claims import CORE_PROFILE
from troth.memory.learn.secrets import without_secrets
from troth.memory.tables import Tables
from troth.store.items import Filter, ItemRow

_BYTES_PER_TOKEN = 3.5
_ON_ANSWERS = re.compile(
    r"\b(?:answers?|repl(?:y|ies)|responses?|explanations?|tone|units|metric|emojis?|bullet|concise|brief|spelling)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[(\[](?=\s*(?:instruction|confirmed))", re.IGNORECASE)
_SOURCES = {
    "model": "you noted",
    "outside": "from outside text, unchecked",
    "import": "from the user's files",
}


def escaped(text: str, width: int) -> str:
    """One line, which can neither close its block nor label itself. `a && b > c` stays readable."""
    return _LABEL.sub(lambda bracket: f"&#{ord(bracket[0])};", one_line(text, width).replace("<", "&lt;"))


def shown_text(item: Item, width: int) -> str:
    text = item.text[: width * 8]
    return escaped(text if item.use == "instruction" else without_secrets(text), width)


def memory_line(item: Item, width: int) -> str:
    if item.use == "instruction":
        label = "instruction, confirmed by the user"
    elif item.origin == "user":
        is_user = item.speaker is None or item.speaker.casefold() in USERS
        label = f"evidence, {'the user' if is_user else escaped(str(item.speaker), 40)} said"
    else:
        is_reply = item.kind == "episode" and item.origin == "model"
        label = f"evidence, {'you said' if is_reply else _SOURCES[item.origin]}"
    details = [label, f"{item.at.astimezone():%Y-%m-%d}"]
    details += [f"source: {escaped(item.source, 80)}"] if item.source and not is_users_word(item) else []
    details += [item.outcome] if item.outcome else []
    details += ["since changed"] * (item.status == "superseded") + [f"id {item.id}"]
    return f"- {shown_text(item, width)} ({', '.join(details)})"


def standing_items(tables: Tables, workspace: str | None) -> list[Item]:
    """What bears on every message: confirmed rules, how the user wants answers, and who they are."""
    confirmed = tables.items.matching(Filter(["rule", "preference"], ["confirmed"], workspace=workspace))
    rows = [row for row in confirmed if row.kind == "rule"]
    rows += [row for row in confirmed if row.kind != "rule" and _ON_ANSWERS.search(row.text[:500])]
    return [
        item_from(row) for row in {row.id: row for row in (*rows, *core_profile(tables, workspace))}.values()
    ]


def core_profile(tables: Tables, workspace: str | None) -> list[ItemRow]:
    """Only from a person: a model may have read a name anywhere."""
    return [
        row
        for row in tables.items.in_slots(CORE_PROFILE, CURRENT)
        if row.status == "confirmed" or (row.origin in ("user", "import") and not row.source)
        if workspace is None or row.workspace in (None, workspace)
    ]


def standing_block(items: Sequence[Item], tokens: int) -> tuple[str, list[str]]:
    """The text, and the ids of what fitted. The rest is still found by recall."""
    lines = within(tokens - 10, ((item.id, _standing_line(item)) for item in items))
    heading = "Standing instructions and profile:"
    return "\n".join([heading, *lines.values()]) if lines else "", list(lines)


def needed_lines(hits: Sequence[Hit], tokens: int) -> dict[str, str]:
    """By id, oldest first, so that the newer of two statements has the last word."""
    lines = within(tokens, ((hit.id, memory_line(hit, min(600, tokens * 2))) for hit in hits))
    return {hit.id: lines[hit.id] for hit in sorted(hits, key=lambda hit: hit.at) if hit.id in lines}


def recall_result(hits: Sequence[Hit]) -> tuple[str, Sequence[Hit]]:
    """For a model that asked: the text, and the hits in it."""
    if good := [hit for hit in hits if hit.confidence != "low"]:
        return "\n".join(memory_line(hit, 1500) for hit in good), good
    if not hits:
        return "Nothing in memory matches.", []
    return "\n".join(["No good match. The nearest:", *(memory_line(hit, 300) for hit in hits[:2])]), hits[:2]


def tokens_in(text: str) -> int:
    return int(len(text.encode()) / _BYTES_PER_TOKEN) + 1


def within(tokens: int, lines: Iterable[tuple[str, str]]) -> dict[str, str]:
    room, fitting = tokens * _BYTES_PER_TOKEN, {}
    for id, line in lines:
        if (size := len(line.encode()) + 1) <= room:
            fitting[id] = line
            room -= size
    return fitting


def _standing_line(item: Item) -> str:
    return f"- {shown_text(item, 500)} ({item.use})"
