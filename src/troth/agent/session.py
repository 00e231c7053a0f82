"""A conversation: a prefix that never changes, and a history that only grows between compactions."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import takewhile

import msgspec

from troth.agent.setup import Setup
from troth.base.database_urls import is_url
from troth.base.errors import Busy, StoreError, UsageError
from troth.base.settings import Settings
from troth.base.text import new_id
from troth.base.tokens import guess_tokens
from troth.models.chat import AssistantMessage, Message, ToolCall, ToolResult, ToolSpec, UserMessage
from troth.models.providers.natives import carried_over
from troth.store.locks import Lock
from troth.store.sessions import NO_WORKSPACE, SessionRow, SessionStore


class Prefix(msgspec.Struct, frozen=True):
    system: str
    tools: list[ToolSpec]
    standing: str = ""  # confirmed rules and the core profile
    memories: list[str] = []  # their ids
    more_toolsets: str = ""  # their index, which a small model is not shown


class Saying(msgspec.Struct, frozen=True):
    text: str
    is_owners: bool


class Gist(msgspec.Struct, omit_defaults=True):
    """What each compaction hands on to the next."""

    sayings: list[Saying] = []  # the user's messages, word for word
    cut: int = 0  # how many of those had to give way
    notes: str = ""  # the model's
    steps: list[str] = []


class _Compaction(msgspec.Struct, tag="compaction"):
    """Stored like a message. The history starts again from its own; nothing before it is changed."""

    messages: list[Message]
    gist: Gist


_STORED: msgspec.json.Decoder[Message | _Compaction] = msgspec.json.Decoder(Message | _Compaction)


class Session:
    def __init__(
        self, store: SessionStore, row: SessionRow, prefix: Prefix, setup: Setup, start: int = 0
    ) -> None:
        """It reads the stored history from the position `start`."""
        self._store = store
        self.name, self.workspace, self.bank = row.name, row.workspace, row.bank
        self.is_owners, self.parent = row.is_owners, row.parent
        self.prefix, self.setup = prefix, setup
        self._stored_prefix = msgspec.json.encode(prefix)
        self.position = start  # of the next stored message
        self.gist = Gist()
        self.digests: dict[int, str] = {}  # of the prompt at each position
        self._start_again([])
        for body in store.messages(row.name, start):
            self._take(_STORED.decode(body))

    @classmethod
    def load(cls, store: SessionStore, name: str, whole: bool = False) -> "Session | None":
        if (row := store.get(name)) is None:
            return None
        if row.workspace == NO_WORKSPACE:
            raise UsageError(f"{name} only holds another agent's approvals. Use another session.")
        prefix, setup = (
            msgspec.json.decode(row.prefix, type=Prefix),
            msgspec.json.decode(row.setup, type=Setup),
        )
        return cls(store, row, prefix, setup, 0 if whole else setup.compacted_at)

    def save(self) -> None:
        prefix, setup = self._stored_prefix.decode(), msgspec.json.encode(self.setup).decode()
        self._store.save(
            SessionRow(self.name, self.workspace, prefix, setup, self.bank, self.is_owners, self.parent)
        )

    def append(self, message: Message) -> None:
        for call in message.calls if isinstance(message, AssistantMessage) else ():
            # Some servers give none, or the same each step. Approvals go by it, so it must never come twice.
            if not call.id or call.id in self._call_ids or self.parent or self.setup.compacted_at:
                call.id = new_id("call_")
            self._call_ids.add(call.id)
        self._store.append(self.name, self.position, msgspec.json.encode(message).decode())
        self._take(message)

    def append_and_save(self, message: Message) -> None:
        with self._store.together():
            self.append(message)
            self.save()

    def replace_history(self, messages: list[Message], gist: Gist) -> None:
        compaction = _Compaction(carried_over(messages, self.messages), gist)
        with self._store.together():
            self._store.append(self.name, self.position, msgspec.json.encode(compaction).decode())
            self.setup.compacted_at, self.setup.described, self.setup.gauge.overshoot = self.position, [], 0
            self.save()
        self._take(compaction)

    def users_words(self) -> list[Saying]:
        spoken = (each for each in self.messages if isinstance(each, UserMessage))
        return [*self.gist.sayings, *(Saying(each.text, each.is_owners) for each in spoken)]

    def newest_results(self) -> list[ToolResult]:
        """Those that the history ends with, last first."""
        newest = takewhile(lambda message: isinstance(message, ToolResult), reversed(self.messages))
        return [each for each in newest if isinstance(each, ToolResult)]

    def results_so_far(self) -> list[ToolResult]:
        """Since the newest message, or part of one."""
        since = takewhile(lambda message: not isinstance(message, UserMessage), reversed(self.messages))
        return [each for each in since if isinstance(each, ToolResult)]

    def open_calls(self) -> list[ToolCall]:
        """The newest step's calls that have no result yet. Results are stored in call order."""
        for answered, message in enumerate(reversed(self.messages)):
            if not isinstance(message, ToolResult):
                return message.calls[answered:] if isinstance(message, AssistantMessage) else []
        return []

    def is_finished(self) -> bool:
        last = self.messages[-1] if self.messages else AssistantMessage()
        return isinstance(last, AssistantMessage) and not last.calls and not self.setup.unsent

    def newest_message(self) -> UserMessage:
        return next((m for m in reversed(self.messages) if isinstance(m, UserMessage)), UserMessage(""))

    def since_the_user_spoke(self) -> list[Message]:
        """From their message on, with any later parts of it."""
        starts = (
            at
            for at, each in enumerate(self.messages)
            if isinstance(each, UserMessage) and not each.is_later_part
        )
        return self.messages[max(starts, default=0) :]

    def newest_request(self) -> str:
        return self.newest_message().text

    def _take(self, stored: Message | _Compaction) -> None:
        self.position += 1
        if isinstance(stored, _Compaction):
            self.gist = stored.gist
            self._start_again(stored.messages)
        else:
            self._show(stored)

    def _start_again(self, messages: list[Message]) -> None:
        self.messages: list[Message] = []
        self.size = len(self._stored_prefix)  # in bytes, of the whole prompt
        self.tokens = 0  # of the history
        self._call_ids: set[str] = set()
        self._digest = self.digests[self.position] = hashlib.sha256(self._stored_prefix).hexdigest()[:16]
        for message in messages:
            self._show(message)

    def _show(self, message: Message) -> None:
        if isinstance(message, AssistantMessage):
            self._call_ids.update(call.id for call in message.calls)
            # Signatures are long, and count for few tokens or none.
            shown = msgspec.json.encode(msgspec.structs.replace(message, native=None))
        else:
            shown = msgspec.json.encode(message.content)
        self.messages.append(message)
        self.size, self.tokens = self.size + len(shown), self.tokens + tokens_of(message)
        self._digest = self.digests[self.position] = hashlib.sha256(
            self._digest.encode() + shown
        ).hexdigest()[:16]


def tokens_of(message: Message) -> int:
    """With the template's tokens around it."""
    if isinstance(message, AssistantMessage):
        calls = (f"{call.name} {msgspec.json.encode(call.arguments).decode()}" for call in message.calls)
        return guess_tokens(message.text) + sum(guess_tokens(call) + 15 for call in calls) + 8
    return guess_tokens(message.content) + 12


def answered_calls(messages: list[Message]) -> Iterator[tuple[int, ToolCall, ToolResult]]:
    """Each call with its result, and the number of its step."""
    step = 0
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if isinstance(message, AssistantMessage):
            step += 1
            calls = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResult) and message.call in calls:
            yield step, calls[message.call], message


def fingerprint(call: ToolCall) -> str:
    return hashlib.sha256(msgspec.json.encode([call.name, call.arguments], order="sorted")).hexdigest()[:16]


def session_lock(settings: Settings, name: str) -> Lock:
    return Lock(settings, f"session {name}")


@asynccontextmanager
async def held(settings: Settings, name: str) -> AsyncIterator[asyncio.Event]:
    """One turn at a time in a session. The event is set if another process has taken its place."""
    lock, displaced = session_lock(settings, name), asyncio.Event()
    for _ in range(20):
        if lock.take():
            break
        await asyncio.sleep(0.05)
    else:
        raise Busy(f"Session {name} is in use by another troth. Wait for it, or use another name.")
    turn = asyncio.current_task()
    keeping = (
        asyncio.create_task(_keep(lock, turn, displaced)) if turn and is_url(settings.database) else None
    )
    try:
        yield displaced
    finally:
        if keeping:
            keeping.cancel()
        lock.release()


async def _keep(lock: Lock, turn: "asyncio.Task[object]", displaced: asyncio.Event) -> None:
    """A server's restart frees its locks. The turn takes its own again, or gives way to whoever was first."""
    refusals = 0
    while refusals < 5:  # the lost connection's own hold may take a moment to end
        await asyncio.sleep(0.1)
        with suppress(StoreError):
            refusals = 0 if lock.is_held() or lock.take() else refusals + 1
    displaced.set()
    turn.cancel()
