"""A small model's step that is bound to be wasted is asked for again, under a narrower grammar.

Shown the error instead, such a model gives up or makes the same call again.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from troth.agent.attachments import shown_text
from troth.agent.questions import asks_for_a_change
from troth.agent.session import Session, fingerprint
from troth.agent.splitting import has_a_condition
from troth.base.errors import ToolError
from troth.memory.terms import content_terms
from troth.models.chat import AssistantMessage, ToolCall, ToolSpec, UserMessage
from troth.tools.tool import Context

_MORE_THAN_ONCE = re.compile(r"\b(twice|again|times)\b", re.IGNORECASE)
_RENAMING = re.compile(r"(please )?rename (the file )?\S+\.\w+ (to|as) \S+", re.IGNORECASE)
_CLAUSE = r"(^|[,;.] |\b(and|then|please) )"
_VERBS = {
    "append_file": re.compile(rf"{_CLAUSE}(add|append) ", re.IGNORECASE),
    "edit_file": re.compile(rf"{_CLAUSE}(bump|change|correct|edit|fix|update) ", re.IGNORECASE),
}
_MOST_LINES = 12


class Offer(NamedTuple):
    """What the grammar admits for one step."""

    batches: list[list[ToolSpec]]
    may_reply: bool

    def without(self, names: Collection[str]) -> "Offer":
        batches = [[tool for tool in batch if tool.name not in names] for batch in self.batches]
        return Offer(batches, self.may_reply or not any(batches))

    def limited(self, name: str, choices: dict[str, list[str]]) -> "Offer":
        def limit(tool: ToolSpec) -> ToolSpec:
            properties = tool.parameters["properties"] | {k: {"enum": v} for k, v in choices.items()}
            return msgspec.structs.replace(tool, parameters=tool.parameters | {"properties": properties})

        return self._replace(batches=[[limit(t) if t.name == name else t for t in b] for b in self.batches])


def narrower(offer: Offer, calls: Sequence[ToolCall], session: Session, context: Context) -> Offer | None:
    """None where the step may run as it is."""
    first, request, changers = calls[0], session.newest_request(), set(context.registry.file_changers)
    if (repeated := _repeated(calls, session, context)) and not _MORE_THAN_ONCE.search(request):
        must_go_on = repeated == {"fetch_url"} and _has_yet_to_use_a_page(session)
        return Offer(offer.batches, offer.may_reply and not must_go_on).without(repeated)
    if first.name in changers - {"move_file"} and _RENAMING.fullmatch(request):
        return offer.without(changers - {"move_file"})
    if any(call.name == "delete_file" and _is_only_a_place(call, request) for call in calls):
        return offer.without({"delete_file"})
    if first.name not in ("edit_file", "write_file"):
        return None
    with suppress(ToolError, OSError):
        file = context.workspace.target(str(first.arguments.get("path"))).real
        if not context.workspace.contains(file):
            return None
        if first.name == "edit_file":
            return _for_an_edit(offer, first, file, session, context)
        is_refused = str(file) not in context.seen and file.stat().st_size
        unasked = {tool for tool, verbs in _VERBS.items() if not verbs.search(request)}
        if is_refused and unasked != _VERBS.keys():
            return offer.without({"write_file", *unasked})
    return None


def _repeated(calls: Sequence[ToolCall], session: Session, context: Context) -> set[str]:
    """Their tools, if the step before made all of these calls."""
    steps = (each for each in reversed(session.messages) if isinstance(each, AssistantMessage | UserMessage))
    before = next(steps, None)
    made = set(map(fingerprint, before.calls)) if isinstance(before, AssistantMessage) else set()
    tools = {call.name for call in calls} if made.issuperset(map(fingerprint, calls)) else set()
    return tools - {*context.registry.stepwise, "read_command"}  # these move on, to the next page or output


def _is_only_a_place(call: ToolCall, request: str) -> bool:
    """As the file is in "remove milk from list.txt", which does not ask for it to go."""
    if not Path(path := str(call.arguments.get("path"))).suffix:  # "the files in logs" are to be deleted
        return False
    name = rf"['\"`]?{re.escape(path)}(?![\w/])"
    places = re.findall(rf"\b(?:from|off|out of|in) (?:the file )?{name}", request, re.IGNORECASE)
    is_referred_to = re.search(
        r"\b(?:delete|erase|remove) (?:it|th\w+ file)\b(?! from)", request, re.IGNORECASE
    )
    return 0 < len(places) == len(re.findall(name, request, re.IGNORECASE)) and not is_referred_to


def _has_yet_to_use_a_page(session: Session) -> bool:
    request = session.newest_request()
    is_wanted = asks_for_a_change(request) and not has_a_condition(request)
    return is_wanted and all(each.status == "ok" and not each.changed for each in session.results_so_far())


def _for_an_edit(
    offer: Offer, edit: ToolCall, file: Path, session: Session, context: Context
) -> Offer | None:
    path, old, new = (str(edit.arguments.get(name, "")) for name in ("path", "old", "new"))
    request = session.newest_request()
    if not file.exists():  # the name is made up, and the error would have it create that file
        others = {tool.name for batch in offer.batches for tool in batch} - {"find_files", "read_file"}
        return None if file.name in request else offer.without(others)
    text = shown_text(file, session.newest_message(), context)
    if not text or " ".join(old.split()) in " ".join(text.split()):
        return None
    # With every line to choose from, a forced edit could land anywhere.
    words = content_terms(f"{request} {old}")
    lines = [line for line in text.splitlines() if words & content_terms(line)]
    if not 0 < len(lines) <= _MOST_LINES:
        return None
    if not new.strip():
        choices = {"old": [line + "\n" * (f"{line}\n" in text) for line in lines], "new": [""]}
    else:  # it would leave a closing comma out of the new text
        choices = {"old": [line.strip().rstrip(",;") for line in lines]}
    return offer.limited(edit.name, choices | {"path": [path]})
