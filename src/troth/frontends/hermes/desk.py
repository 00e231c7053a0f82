"""Answers the plugin's requests, from the bridge or over HTTP."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from troth.base import limits
from troth.base.errors import ToolError, UsageError
from troth.base.text import one_line, well_formed
from troth.base.version import VERSION
from troth.frontends.hermes import requests, slash, tools
from troth.frontends.hermes.actions import action_of
from troth.guests.conversation import Conversation, Turn
from troth.guests.guard import Guard
from troth.guests.memory import GuestMemory, Served
from troth.guests.reception import Reception
from troth.memory.formats import hermes
from troth.memory.formats.records import digest
from troth.memory.items import AN_AGENTS_KEY
from troth.memory.suggesting import suggest
from troth.models.chat import ToolCall
from troth.store.items import ItemRow
from troth.store.taken_in import is_first_time
from troth.trust.audit import Audit
from troth.trust.workspace import Workspace

Reply = dict[str, Any]

_MODES = ("off", "shadow", "enforce")
_SET_UP = ("plugins/troth", "troth", "troth.json", "config.yaml")
_DELEGATION_CHARS = 20_000


class Caller(NamedTuple):
    name: str
    is_owner: bool
    is_here: bool  # its files are this process's too


def decoded(body: object) -> requests.AnyRequest:
    try:
        request: requests.AnyRequest = msgspec.convert(_well_formed(body), requests.AnyRequest)
    except (msgspec.ValidationError, RecursionError) as error:
        raise UsageError(
            f"The plugin's request is not valid: {one_line(str(error), 200)}. `troth hermes install` "
            "updates it."
        ) from error
    return request


def answer(request: requests.AnyRequest, reception: Reception, caller: Caller) -> Reply:
    if isinstance(request, requests.Check):
        return _check(request, reception, caller)
    if isinstance(request, requests.Completed):
        return _complete(request, reception)
    if isinstance(request, requests.Hello) and not request.counts:
        reception.warm_up()
        return {"version": VERSION, "receipts": reception.settings.receipts}
    visit = request.visit
    if not caller.is_owner:
        visit = msgspec.structs.replace(visit, relayed_by=visit.relayed_by or AN_AGENTS_KEY)
    waits = isinstance(request, requests.Recall | requests.Tool)
    memory = reception.memory(request.bank, visit, waits)
    if isinstance(request, requests.Recall | requests.Standing):  # every turn waits, also on a locked store
        memory.bank.on_the_side = reception.after_reply
    conversation = Conversation(memory, hermes.DOCUMENT)
    match request:
        case requests.Hello():
            return {"text": slash.status(memory), "receipts": reception.settings.receipts}
        case requests.Standing():
            return _served(memory.standing())
        case requests.Recall():
            message = hermes.said("user", request.message[: limits.MESSAGE_CHARS])
            return _served(memory.for_message(message, request.shown, request.briefs, request.holds_session))
        case requests.Findings():
            return {"text": conversation.findings()}
        case requests.Slash():
            return {"text": slash.run(request.text, memory, caller.name if caller.is_owner else None)}
        case requests.Tool():
            return _use_tool(request, memory, conversation)
    if not (visit.writes and visit.session):
        raise UsageError("A write needs a session that may write.")
    reception.after_write(memory.bank, memory.bank.tables.write(lambda: _take(request, conversation, memory)))
    if isinstance(request, requests.Transcript):
        Audit(reception.database).anchor(reception.settings.home)
    return {}


def _take(letter: requests.Letter, conversation: Conversation, memory: GuestMemory) -> list[ItemRow]:
    if not is_first_time(memory.bank.tables.database, letter.bank, letter.id):
        return []
    match letter:
        case requests.Turns():
            return [conversation.hear(turn) for turn in _turns(letter, letter.messages)]
        case requests.Transcript():
            return [*conversation.catch_up(_turns(letter, letter.messages)), *conversation.keep_findings()]
        case requests.Remembered():
            said = next(iter(_turns(letter, [letter.said])), None)
            with suppress(ToolError, UsageError):  # the model that could have been told has gone on
                row = memory.statement(letter.text, letter.kind)
                return [suggest(memory.bank, row, said and conversation.hear(said).id).row]
        case requests.Undone():
            conversation.take_back(_turns(letter, letter.messages))
        case requests.Delegated():
            text = f"Task: {one_line(letter.task, 2000)}\nResult: {letter.result[:_DELEGATION_CHARS]}"
            return [conversation.hear(Turn("tool", text, letter.at, digest(letter.id)))]
        case requests.Mirrored():
            added, asked = letter.added.strip(), next(iter(_turns(letter, [letter.said])), None)
            return conversation.mirror(letter.file, added, digest("", added), letter.removed.strip(), asked)
    return []


def _use_tool(request: requests.Tool, memory: GuestMemory, conversation: Conversation) -> Reply:
    said = next(iter(_turns(request, [request.said])), None)

    def episode() -> str | None:
        can_keep = memory.visit.writes and memory.visit.session
        return memory.bank.tables.write(lambda: conversation.hear(said)).id if said and can_keep else None

    try:
        return _served(tools.use(request.name, request.arguments, memory, said.text if said else "", episode))
    except (ToolError, UsageError) as error:
        return {"failure": str(error)}


def _check(request: requests.Check, reception: Reception, caller: Caller) -> Reply:
    mode = max(request.receipts, reception.settings.receipts, key=_MODES.index)
    is_here = caller.is_here and Path(request.root).is_dir()
    repository = [top for top in Path(request.root).parents if is_here and os.path.exists(top / ".git")]
    is_top = os.path.exists(f"{request.root}/.git")
    workspace = Workspace(request.root, [] if is_top else repository[:1], reception.settings, is_here)
    action = action_of(ToolCall(request.call, request.tool, request.arguments), workspace, request.folder)
    guard = _guard(reception, workspace, [request.profile_bank, request.bank], mode)
    verdict = guard.check(action, [f"{request.home}/{name}" for name in _SET_UP])
    return {
        "refusal": verdict.refusal,
        "intent": msgspec.to_builtins(verdict.intent),
        "mode": mode,
        "receipts": reception.settings.receipts,
    }


def _complete(letter: requests.Completed, reception: Reception) -> Reply:
    workspace = Workspace(letter.root, [], reception.settings, is_here=False)
    guard = _guard(reception, workspace, [letter.bank], letter.receipts)
    with reception.for_records.transaction():
        if is_first_time(reception.for_records, letter.bank, letter.id):
            guard.complete(letter.intent, letter.status, letter.result)
    return {}


def _guard(reception: Reception, workspace: Workspace, banks: list[str], mode: str) -> Guard:
    settings = msgspec.structs.replace(reception.settings, receipts=mode)
    return Guard(reception, settings, workspace, banks, "Hermes")


def _turns(request: requests.Request, messages: Sequence[requests.Message | None]) -> list[Turn]:
    first = request.first_session or request.visit.session or ""
    cleaned = ((message, hermes.said(message.role, message.text)) for message in messages if message)
    return [
        Turn(message.role, text, message.at, hermes.key_of(first, message.role, text))
        for message, text in cleaned
        if text
    ]


def _served(served: Served) -> Reply:
    return {
        "text": served.text,
        "ids": [item.id for item in served.items],
        "trace": served.trace,
        "is_outside": any(item.origin == "outside" and item.use != "instruction" for item in served.items),
    }


def _well_formed(value: object) -> object:
    if isinstance(value, dict):
        return {well_formed(key): _well_formed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_well_formed, value))
    return well_formed(value) if isinstance(value, str) else value
