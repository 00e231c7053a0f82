"""What every back end takes and returns."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from troth.base import limits
from troth.base.events import CallStatus, Emit

ANY_ARGUMENTS: dict[str, Any] = {
    "type": "object",
    "properties": {},
    "required": [],
    "additionalProperties": True,
}


class ToolSpec(msgspec.Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema

    @property
    def signature(self) -> str:
        required = self.parameters.get("required", ())
        names = (name if name in required else f"{name}?" for name in self.parameters["properties"])
        return f"{self.name}({', '.join(names)})"


class ToolCall(msgspec.Struct, omit_defaults=True):
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str = ""  # why the arguments could not be read; such a call never runs


class UserMessage(msgspec.Struct, tag="user", omit_defaults=True):
    text: str
    context: str = ""  # what troth adds: the clock, the workspace, recalled memory
    files: list[str] = []  # files that the text names, as read_file shows them
    material: str = ""  # what the user handed over but did not write, such as piped input
    reminder: str = ""  # said again after each step that only reads, to a model that would lose the thread
    is_owners: bool = True  # only the owner's words open paths and hosts
    is_later_part: bool = False  # of the message before, which a small model gets one part at a time

    @property
    def content(self) -> str:
        added = "\n".join(filter(None, [self.context, *map(as_result, self.files)]))
        return "\n\n".join(filter(None, [added, self.text, self.material]))


def as_result(text: str) -> str:
    return "<result>\n" + text.removesuffix("\n") + "\n</result>"


class Native(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a provider wants back with a message: reasoning, signatures. It goes to no other."""

    owner: str  # a digest of the server, the model and the prefix
    parts: list[dict[str, Any]]  # not a text of JSON, whose escapes would hide words from `forget`
    ids: list[str] = []  # of the calls, as the provider gave them
    seal: str = ""  # a digest of the history up to here, which shows a later edit
    is_bound: bool = False  # the provider checks that history too
    starts_anew: bool = False  # the provider refused what came before


class AssistantMessage(msgspec.Struct, tag="assistant", omit_defaults=True):
    text: str = ""
    calls: list[ToolCall] = []
    native: Native | None = None


class ToolResult(msgspec.Struct, tag="result", omit_defaults=True):
    call: str
    tool: str
    status: CallStatus
    text: str
    warning: str = ""
    seen: dict[str, str] = {}  # files whose whole content the model now knows, with their digests
    changed: bool = False
    is_verified: bool = False
    failed_verification: bool = False
    outcome_unknown: bool = False

    @property
    def content(self) -> str:
        text = self.text if self.status == "ok" else f"{self.status.capitalize()}: {self.text}"
        return f"{text}\n[troth: {self.warning}]" if self.warning else text


class Correction(msgspec.Struct, tag="correction", omit_defaults=True):
    """troth's own words to the model, kept apart from the user's."""

    text: str
    joins_result: bool = False  # it goes with the result before it, so that it has no more weight than that

    @property
    def content(self) -> str:
        return f"[troth: {self.text}]"


class Summary(msgspec.Struct, tag="summary"):
    """What stands for the messages that a compaction removed."""

    text: str

    @property
    def content(self) -> str:
        return self.text


Message = UserMessage | AssistantMessage | ToolResult | Correction | Summary


class Picture(NamedTuple):
    content: bytes
    media_type: str

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class ChatRequest(msgspec.Struct, frozen=True, kw_only=True):
    system: str
    tools: Sequence[ToolSpec]  # declared in the prefix
    messages: Sequence[Message]
    standing: str = ""  # comes after all that sessions share, so that a new rule keeps that part's cache
    batches: Sequence[Sequence[ToolSpec]] = ()  # under a grammar, a step's calls all come from one of these
    may_reply: bool = True  # likewise only under a grammar
    most_calls: int = limits.CALLS_PER_STEP  # likewise
    examples: Sequence[Message] = ()
    opens_session: bool = False
    is_aside: bool = False  # nobody reads along, and the caller can do without it
    max_tokens: int | None = None  # binds only under a grammar: elsewhere, reasoning would use it up
    affordable_tokens: int | None = None  # of output, reasoning included, under a budget. It binds everywhere
    picture: Picture | None = None  # goes with the last message; not under a grammar


class Completion(msgspec.Struct, kw_only=True):
    message: AssistantMessage
    prompt_tokens: int = 0  # with those read from the cache, and those written to it
    cached_tokens: int = 0
    written_tokens: int = 0
    completion_tokens: int = 0  # with reasoning
    cost: float | None = None  # in dollars, where the provider says
    cut_off: bool = False
    unusable: str = ""  # what to tell the model when its output was neither a reply nor calls

    def __post_init__(self) -> None:
        for name in ("prompt_tokens", "cached_tokens", "written_tokens", "completion_tokens"):
            if not 0 <= getattr(self, name) < 10**9:  # a server's nonsense would be billed and stored
                setattr(self, name, 0)

    def counted(self, prompt: int, cached: int, output: int) -> "Completion":
        fields = msgspec.structs.asdict(self)  # in an older msgspec, `replace` skips __post_init__
        fields.update(prompt_tokens=prompt, cached_tokens=cached, completion_tokens=output)
        return Completion(**fields)


class ChatModel(Protocol):
    name: str
    kind: str
    url: str
    context: int
    wants_examples: bool
    holds_one_prompt: bool  # a local server, with a grammar and the cache of one conversation
    has_fallback: bool  # another model can step in, so this one gives up soon

    async def complete(self, request: ChatRequest, emit: Emit) -> Completion: ...

    async def close(self) -> None: ...
