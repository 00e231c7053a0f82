"""What memory takes from a finished turn, and its work while the agent is idle. Neither can fail a turn."""

import logging
import threading
from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile

from troth.agent.session import Session, answered_calls
from troth.base.errors import TrothError
from troth.base.events import AssistantReply, Event, TurnFailed
from troth.base.text import one_line
from troth.memory.bank import Bank
from troth.memory.checks import episode_row
from troth.memory.items import Hit
from troth.memory.parts import Parts
from troth.memory.tables import AGENTS_BANK
from troth.memory.terms import content_terms
from troth.models.chat import ToolCall, UserMessage
from troth.store.database import Database
from troth.store.items import ItemRow
from troth.tools.tool import Context

_IDLE_SECONDS = 3
_STEPS_NOTED = 12
_TARGETS = ("path", "source", "destination", "command", "url")
_MEMORY_TOOLS = ("remember", "recall", "forget")

_log = logging.getLogger("troth")


def learn_from_turn(
    session: Session, context: Context, ending: Event, hits: Sequence[Hit], trace: str | None
) -> None:
    memory, asked = context.memory, session.newest_request()
    try:
        if isinstance(ending, AssistantReply):
            memory.record([_turn(session, context, "assistant", ending.text)])
        if outcome := _outcome(session, context, asked, ending):
            memory.record([outcome], source=context.episode)
        if hits and isinstance(ending, AssistantReply):
            said = content_terms(ending.text[:5000]) - content_terms(asked[:5000])
            used = {hit.id for hit in hits if said & content_terms(hit.text[:2000])}
            memory.review.report_usage(used, {hit.id for hit in hits} - used, trace)
        memory.extract()
        memory.consolidate_some()
    except Exception as error:
        _log.warning("Memory could not take in this turn; its extraction stays queued. %s", error)


class IdleWork:
    """Starts a few seconds after a turn, so a one-shot run has left by then, and stops for the next turn."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._stop = threading.Event()

    def start(self, banks: Sequence[str] = (AGENTS_BANK,)) -> None:
        self._stop = threading.Event()
        threading.Thread(target=self._run, args=[self._stop, banks], daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _run(self, stop: threading.Event, banks: Sequence[str]) -> None:
        if stop.wait(_IDLE_SECONDS):
            return
        try:
            with closing(Database(self._parts.settings.database, must_exist=True)) as database:
                for name in takewhile(lambda _: not stop.is_set(), banks):
                    Bank(database, name, self._parts, lambda event: None).catch_up(lambda: not stop.is_set())
        except TrothError as error:
            _log.info("Idle work on memory stopped, and stays queued. %s", error)


def _turn(session: Session, context: Context, speaker: str, text: str, outcome: str | None = None) -> ItemRow:
    row = episode_row(
        {"session": session.name, "speaker": speaker, "text": text[:100_000], "outcome": outcome}
    )
    origin, source = context.gate.provenance.attribution()
    return row._replace(
        text=context.masker.mask(row.text), origin=origin, source=source, workspace=session.workspace
    )


def _outcome(session: Session, context: Context, asked: str, ending: Event) -> ItemRow | None:
    """For a turn that changed something or got stuck: the request, the steps, and what went wrong."""
    if not isinstance(ending, AssistantReply | TurnFailed) or getattr(ending, "reason", "") in (
        "error",
        "cancelled",
        "budget",
    ):
        return None
    start = max(
        (at for at, message in enumerate(session.messages) if isinstance(message, UserMessage)), default=0
    )
    calls = [
        (context.registry.unwrap(call), result)
        for _, call, result in answered_calls(session.messages[start:])
        if result.tool not in _MEMORY_TOOLS and result.status != "denied"
    ]
    latest = {call.name: result for call, result in calls}
    errors = [result.text.partition("\n")[0] for result in latest.values() if result.status == "error"]
    has_failed = isinstance(ending, TurnFailed) or bool(errors)
    if not calls or not (has_failed or any(result.changed for _, result in calls)):
        return None
    steps = dict.fromkeys(_step(call) for call, result in calls if has_failed or result.status == "ok")
    lines = [f"Request: {one_line(asked, 300)}", f"Steps: {', '.join(list(steps)[:_STEPS_NOTED])}"]
    lines += [f"Error: {one_line(error, 200)}" for error in errors[:2]]
    return _turn(session, context, "outcome", "\n".join(lines), "failure" if has_failed else "success")


def _step(call: ToolCall) -> str:
    targets = (one_line(str(call.arguments[name]), 80) for name in _TARGETS if name in call.arguments)
    return f"{call.name}({', '.join(targets)})"
