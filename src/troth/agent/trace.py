"""A turn's trace: its events, stored as they are emitted, and checked against the prompt of today."""

import difflib
import json
from contextlib import closing, suppress
from typing import Any, NamedTuple

import msgspec

from troth.agent.prompt import build_prefix
from troth.agent.session import Prefix, Session
from troth.base.errors import StoreError, UsageError
from troth.base.events import (
    ApprovalRequested,
    AssistantReply,
    Emit,
    Event,
    ModelCall,
    Progress,
    TextDelta,
    ToolCallResult,
    TurnFailed,
)
from troth.base.masking import Masker
from troth.base.settings import Settings, load_settings
from troth.base.text import new_id, one_line
from troth.base.times import seconds_of, time_text
from troth.memory.tables import Tables
from troth.store.database import Database
from troth.store.sessions import SessionStore
from troth.store.traces import EventRow, TraceStore, TurnRow
from troth.tools.registry import Registry


class Recorder:
    """Stores each event with its secrets masked, then passes it on. A result is masked already."""

    def __init__(self, traces: TraceStore, session: str, turn: str, masker: Masker, deliver: Emit) -> None:
        self._traces, self._session, self._turn, self._deliver = traces, session, turn, deliver
        self._masker = masker
        self._sequence = 0

    def __call__(self, event: Event) -> None:
        event.session = self._session
        if isinstance(event, AssistantReply | ApprovalRequested | TurnFailed):
            event.trace = self._turn
        if not isinstance(event, TextDelta | Progress):
            fields = msgspec.to_builtins(event)
            stored = (
                fields if isinstance(event, ToolCallResult | ModelCall) else self._masker.mask_all(fields)
            )
            self._sequence = self._traces.add_event(self._turn, msgspec.json.encode(stored).decode())
        event.sequence = self._sequence
        self._deliver(event)

    def begin(self, text: str | None) -> None:
        if text is None:
            self._traces.set_status(self._turn, "unfinished")
        else:
            self._traces.start(self._turn, self._session, one_line(text, 200))

    def end(self, event: Event) -> None:
        status = "waiting" if isinstance(event, ApprovalRequested) else "replied"
        self._traces.set_status(self._turn, event.reason if isinstance(event, TurnFailed) else status)
        self(event)


def record_failure(trace: str | None, event: TurnFailed, settings: Settings) -> None:
    """Where the store can take it, so that whoever follows the events hears of this turn's end too."""
    with suppress(StoreError), closing(Database(settings.database, must_exist=True)) as database:
        traces = TraceStore(database)
        if trace and SessionStore(database).info(event.session):
            recorder = Recorder(
                traces, event.session, trace, Masker(new_id(""), settings.keys), lambda event: None
            )
            recorder.begin(None if traces.get(trace) else "")
            recorder.end(event)


class ReplayedStep(NamedTuple):
    step: int
    history_drifted: bool
    prompt_tokens: int
    cached_tokens: int


class Replay(NamedTuple):
    trace: str
    prefix_drift: list[str]  # a diff from the session's prefix to the one a new session would get
    steps: list[ReplayedStep]


def find_turn(database: Database, id: str | None) -> TurnRow:
    """By its id, or the newest of a session, or with no `id` the newest of all."""
    traces = TraceStore(database)
    turn = (traces.get(id) if id else None) or next(iter(traces.newest(1, id)), None)
    if turn is None:
        what = f"There is no trace or session {id!r}." if id else "There are no traces yet."
        raise UsageError(f"{what} Each turn leaves one; `troth trace list` shows them.")
    return turn


def stored_events(database: Database, turn: TurnRow, after: int = 0) -> list[dict[str, Any]]:
    return list(map(event_from, TraceStore(database).events(turn.id, after)))


def event_from(row: EventRow) -> dict[str, Any]:
    return {**json.loads(row.body), "sequence": row.number, "at": time_text(row.at)}


def seconds_into(turn: TurnRow, event: dict[str, Any]) -> float:
    return seconds_of(event["at"]) - turn.started_at


def replay(database: Database, turn: TurnRow) -> Replay:
    """Rebuild each of the turn's prompts from the store. No model is asked and no tool runs."""
    session = Session.load(SessionStore(database), turn.session, whole=True)
    assert session is not None  # a turn's row cannot outlive its session's
    calls = [event for event in stored_events(database, turn) if event.get("purpose") == "step"]
    steps = [
        ReplayedStep(
            step=number,
            history_drifted=session.digests.get(call["messages"]) != call["prompt_digest"],
            prompt_tokens=call["prompt_tokens"],
            cached_tokens=call["cached_tokens"],
        )
        for number, call in enumerate(calls, 1)
    ]
    settings = load_settings()
    today = build_prefix(Registry(settings), Tables(database, session.bank), session.workspace, settings)
    drift = difflib.unified_diff(_lines(session.prefix), _lines(today), "recorded", "today", n=0, lineterm="")
    return Replay(turn.id, list(drift), steps)


def _lines(prefix: Prefix) -> list[str]:
    tools = (msgspec.json.encode(tool).decode() for tool in prefix.tools)
    return [
        *prefix.system.splitlines(),
        *prefix.more_toolsets.splitlines(),
        *tools,
        *prefix.standing.splitlines(),
    ]
