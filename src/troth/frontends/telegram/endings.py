"""How a turn stands, read from the store: the same after a restart as before."""

import msgspec

from troth.agent.session import Session
from troth.agent.trace import stored_events
from troth.base.events import TurnFailed, explain_failure
from troth.frontends.telegram.chat import Chat
from troth.models.chat import AssistantMessage
from troth.store.approvals import ApprovalStore
from troth.store.sessions import SessionStore
from troth.store.telegram import Job, Letter
from troth.store.traces import TraceStore

PASSING_OBSTACLES = ("shutdown", "store")

_CUT_SHORT = "troth was stopped before it could answer. /continue goes on."


def unfinished_turn(session: str, chat: Chat) -> str | None:
    found = Session.load(SessionStore(chat.database), session)
    return found.setup.turn if found and not found.is_finished() else None


def waiting_approvals(session: str, chat: Chat) -> dict[str, float]:
    """By id, when each was asked."""
    asked = ApprovalStore(chat.database).in_session(session)
    return {each.id: each.asked_at for each in asked if each.status == "pending"}


def has_begun(job: Job, chat: Chat) -> bool:
    """A turn that failed before its start leaves a trace with no text."""
    turn = TraceStore(chat.database).get(job.trace)
    return bool(turn and turn.text)


def was_cut_off(job: Job, chat: Chat) -> bool:
    """By the end of a process or the loss of the store, so that it can go on as it is."""
    turn = TraceStore(chat.database).get(job.trace)
    if turn is None or unfinished_turn(job.session, chat) != job.trace:
        return False
    is_answered = turn.status == "waiting" and not waiting_approvals(job.session, chat)
    was_held_up = any(
        each.get("obstacle") in PASSING_OBSTACLES for each in stored_events(chat.database, turn)[-1:]
    )
    return is_answered or was_held_up or turn.status in ("unfinished", "cancelled")


def letters_for(job: Job, chat: Chat, failure: TurnFailed | None) -> list[Letter]:
    """`failure` is one that the store may know nothing of."""
    turn = TraceStore(chat.database).get(job.trace)
    events = stored_events(chat.database, turn) if turn else []
    rules = [each["id"] for each in events if each["type"] == "rule_proposed" and not job.approval]
    last = events[-1] if events else {"type": ""}
    if last["type"] == "turn_failed":
        failure = failure or msgspec.convert(last, TurnFailed)
    if failure:
        ending = Letter("plain", "⚠️ " + explain_failure(failure, "/continue"))
    elif last["type"] == "assistant_reply":
        ending = Letter("markdown", last["text"])
    elif last["type"] == "approval_requested":
        ending = Letter("approval", about=last["id"])
    else:
        ending = _from_history(job, chat)
    letters = [*(Letter("memory", about=id) for id in rules), ending]
    return [letter._replace(session=job.session) for letter in letters]


def _from_history(job: Job, chat: Chat) -> Letter:
    """A kill can come after the reply is stored, and before the event that tells of it."""
    session = Session.load(SessionStore(chat.database), job.session)
    if session and session.setup.turn == job.trace and session.is_finished():
        for last in session.messages[-1:]:
            if isinstance(last, AssistantMessage):
                return Letter("markdown", last.text)
    return Letter("plain", _CUT_SHORT)
