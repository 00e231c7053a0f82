"""A conversation: a prefix that never changes, and a history that only grows."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

import filelock
import msgspec

from troth.base.errors import TrothError, UsageError
from troth.base.files import private_folder
from troth.base.settings import Level, Settings
from troth.base.text import new_id
from troth.memory.tables import AGENTS_BANK
from troth.models.chat import AssistantMessage, Message, ToolCall, ToolResult, ToolSpec, UserMessage
from troth.store.sessions import NO_WORKSPACE, SessionRow, SessionStore
from troth.trust.provenance import Provenance

_MESSAGE: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Prefix(msgspec.Struct, frozen=True):
    system: str
    tools: list[ToolSpec]
    standing: str = ""  # confirmed rules and the core profile
    memories: list[str] = []  # their ids
    more_toolsets: str = ""  # their index, which a small model is not shown


class Amounts(msgspec.Struct, omit_defaults=True):
    """As a budget, 0 is no limit."""

    calls: int = 0
    seconds: float = 0
    tokens: int = 0


class Setup(msgspec.Struct, kw_only=True):
    """What another process needs to carry the newest turn on."""

    added_folders: list[str]
    level: Level
    max_steps: int
    turn: str = ""
    unsent: list[UserMessage] = []  # stored before there was a model to hear them
    described: list[str] = []  # the folders that the model was last told of
    instructions: str = ""  # the calling program's, as the model was last told them
    episode: str | None = None
    counted_from: int = 0  # steps and repeats are counted from this message on
    spoken_at: float = 0  # when the user last spoke
    tools: list[str] | None = None  # the only ones allowed
    budget: Amounts = msgspec.field(default_factory=Amounts)
    spent: Amounts = msgspec.field(default_factory=Amounts)
    # These two last as long as the session.
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    salt: str = ""  # of the masks on secrets


class Session:
    def __init__(
        self,
        store: SessionStore,
        name: str,
        workspace: str,
        prefix: Prefix,
        setup: Setup,
        bank: str = AGENTS_BANK,
        is_owners: bool = True,
    ) -> None:
        self.bank = bank
        self.is_owners = is_owners
        self._store = store
        self.name = name
        self.workspace = workspace
        self.prefix = prefix
        self.setup = setup
        self.messages: list[Message] = []
        self.size = len(msgspec.json.encode(prefix))  # of the whole prompt, in bytes
        self.digests = [hashlib.sha256(msgspec.json.encode(prefix)).hexdigest()[:16]]  # of each prompt so far
        self._call_ids: set[str] = set()
        for body in store.messages(name):
            self._take(_MESSAGE.decode(body))

    @classmethod
    def load(cls, store: SessionStore, name: str) -> "Session | None":
        if (row := store.get(name)) is None:
            return None
        if row.workspace == NO_WORKSPACE:
            raise UsageError(f"{name} only holds another agent's approvals. Use another session.")
        prefix, setup = (
            msgspec.json.decode(row.prefix, type=Prefix),
            msgspec.json.decode(row.setup, type=Setup),
        )
        return cls(store, name, row.workspace, prefix, setup, row.bank, row.is_owners)

    def save(self) -> None:
        prefix, setup = (msgspec.json.encode(part).decode() for part in (self.prefix, self.setup))
        self._store.save(SessionRow(self.name, self.workspace, prefix, setup, self.bank, self.is_owners))

    def append(self, message: Message) -> None:
        for call in message.calls if isinstance(message, AssistantMessage) else ():
            if not call.id or call.id in self._call_ids:  # some servers give none, or the same each step
                call.id = new_id("call_")
            self._call_ids.add(call.id)
        self._store.append(self.name, len(self.messages), msgspec.json.encode(message).decode())
        self._take(message)

    def open_calls(self) -> list[ToolCall]:
        """The newest step's calls that have no result yet. Results are stored in call order."""
        for answered, message in enumerate(reversed(self.messages)):
            if not isinstance(message, ToolResult):
                return message.calls[answered:] if isinstance(message, AssistantMessage) else []
        return []

    def is_finished(self) -> bool:
        last = self.messages[-1] if self.messages else AssistantMessage()
        return isinstance(last, AssistantMessage) and not last.calls and not self.setup.unsent

    def newest_request(self) -> str:
        return next((m.text for m in reversed(self.messages) if isinstance(m, UserMessage)), "")

    def counted_messages(self) -> list[Message]:
        return self.messages[self.setup.counted_from :]

    def _take(self, message: Message) -> None:
        if isinstance(message, AssistantMessage):
            self._call_ids.update(call.id for call in message.calls)
        shown = msgspec.json.encode(message if isinstance(message, AssistantMessage) else message.content)
        self.messages.append(message)
        self.size += len(shown)
        self.digests.append(hashlib.sha256(self.digests[-1].encode() + shown).hexdigest()[:16])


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


def fingerprint(call: ToolCall) -> bytes:
    return msgspec.json.encode([call.name, call.arguments], order="sorted")


@asynccontextmanager
async def held(settings: Settings, name: str) -> AsyncIterator[None]:
    """One turn at a time in a session. The system frees the lock of a killed process."""
    file = private_folder(settings.home / "locks") / hashlib.sha256(name.encode()).hexdigest()[:24]
    lock = filelock.FileLock(file)
    for _ in range(20):
        with suppress(filelock.Timeout):
            lock.acquire(blocking=False)
            break
        await asyncio.sleep(0.05)
    else:
        raise TrothError(f"Session {name} is in use by another troth. Wait for it, or use another name.")
    try:
        yield
    finally:
        lock.release()
