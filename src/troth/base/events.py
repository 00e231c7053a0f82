"""The one stream that front ends and traces read. Names and fields are public; new ones may be added."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import msgspec

CallStatus = Literal["ok", "error", "denied"]
Verification = Literal["verified", "unverified", "failed_verification"]
Failure = Literal["error", "cancelled", "step_limit", "stuck", "budget"]
Obstacle = Literal["shutdown", "outage", "store"]


class Event(msgspec.Struct, tag_field="type", kw_only=True):
    """Each kind declares its tag again as `type`, so that a type checker can tell them apart by it."""

    session: str = ""
    sequence: int = 0  # rises with each stored event; one that is not stored repeats the one before

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class TurnStarted(Event, tag="turn_started"):
    type: ClassVar[Literal["turn_started"]]
    trace: str
    text: str


class TurnResumed(Event, tag="turn_resumed"):
    type: ClassVar[Literal["turn_resumed"]]
    trace: str


class MemoryRecalled(Event, tag="memory_recalled"):
    type: ClassVar[Literal["memory_recalled"]]
    ids: list[str]
    recall: str | None = None  # the id of its record, where one is kept
    seconds: float = 0


class FilesAttached(Event, tag="files_attached"):
    type: ClassVar[Literal["files_attached"]]
    paths: list[str]


class ModelCall(Event, tag="model_call"):
    type: ClassVar[Literal["model_call"]]
    model: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    seconds: float
    messages: int
    prompt_digest: str
    provider: str = ""
    cost: float | None = None  # in dollars, where the price is known
    purpose: str = "step"  # or summary, or blueprint
    tier: str | None = None
    context: int = 0  # the model's window, in tokens


class Routed(Event, tag="routed"):
    """At a turn's start, and at each escalation."""

    type: ClassVar[Literal["routed"]]
    tier: str
    model: str
    kind: str  # of request
    reason: str
    chance: float | None  # of success, as the router sees it


class MalformedCall(Event, tag="malformed_call"):
    """Unreadable output, an unknown tool, or arguments that do not fit the tool."""

    type: ClassVar[Literal["malformed_call"]]
    error: str


class TextDelta(Event, tag="text_delta"):
    type: ClassVar[Literal["text_delta"]]
    text: str


class ToolCallStarted(Event, tag="tool_call_started"):
    type: ClassVar[Literal["tool_call_started"]]
    call: str
    tool: str
    arguments: dict[str, Any]


class ApprovalRequested(Event, tag="approval_requested"):
    type: ClassVar[Literal["approval_requested"]]
    id: str
    tool: str
    reason: str
    arguments: dict[str, Any]
    always: str  # what the answer "always" would cover; empty where it is not on offer
    preview: str = ""  # the exact diff or command
    trace: str = ""


class RuleProposed(Event, tag="rule_proposed"):
    """The user's words, as a memory that waits to be confirmed."""

    type: ClassVar[Literal["rule_proposed"]]
    id: str
    text: str
    deny: list[str]
    ask: list[str]
    bank: str = "default"


class ToolCallResult(Event, tag="tool_call_result"):
    type: ClassVar[Literal["tool_call_result"]]
    call: str
    tool: str
    status: CallStatus
    verification: Verification
    text: str
    changes: str = ""  # what a command was seen to change
    cached: bool = False


class Compacted(Event, tag="compacted"):
    type: ClassVar[Literal["compacted"]]
    how: Literal["pruned", "summary", "digest"]
    tokens_before: int  # of the history, as guessed
    tokens_after: int


class Reflected(Event, tag="reflected"):
    type: ClassVar[Literal["reflected"]]
    cause: Literal["verification", "repeat", "claim", "lesson"]
    text: str
    ids: list[str] = []  # of the memories that the model was shown


class Step(msgspec.Struct):
    id: str
    specialist: str
    task: str
    after: list[str]
    status: Literal["pending", "running", "waiting", "stopped", "done", "failed", "skipped"] = "pending"
    session: str = ""
    result: str = ""


class BlueprintChanged(Event, tag="blueprint"):
    type: ClassVar[Literal["blueprint"]]
    id: str
    goal: str
    steps: list[Step]


class CanvasChanged(Event, tag="canvas_changed"):
    type: ClassVar[Literal["canvas_changed"]]
    id: str
    kind: str
    title: str
    version: int


class Notice(Event, tag="notice"):
    type: ClassVar[Literal["notice"]]
    text: str
    level: Literal["info", "warning"] = "info"
    correction: str = ""  # the user's words, where it tells that they steered the turn
    waits_for: Literal["model", "user"] | None = None  # where it only tells why the turn stands still


class Progress(Event, tag="progress"):
    type: ClassVar[Literal["progress"]]
    label: str
    done: int
    total: int  # 0 when unknown
    unit: Literal["bytes", "tokens", "steps", "items"]


class AssistantReply(Event, tag="assistant_reply"):
    type: ClassVar[Literal["assistant_reply"]]
    text: str
    is_cut_off: bool = False
    trace: str = ""
    unverified_claim: str = ""  # a sentence that claims a change which was not seen


class TurnFailed(Event, tag="turn_failed"):
    type: ClassVar[Literal["turn_failed"]]
    error: str
    reason: Failure = "error"
    has_begun: bool = True  # if not, this is the turn's only event
    trace: str = ""
    obstacle: Obstacle | None = None  # one that passes, after which the turn can go on as it is


AnyEvent = (
    TurnStarted
    | TurnResumed
    | MemoryRecalled
    | FilesAttached
    | ModelCall
    | Routed
    | MalformedCall
    | TextDelta
    | ToolCallStarted
    | ApprovalRequested
    | RuleProposed
    | ToolCallResult
    | Compacted
    | Reflected
    | BlueprintChanged
    | CanvasChanged
    | Notice
    | Progress
    | AssistantReply
    | TurnFailed
)
Emit = Callable[[Event], None]


def explain_failure(failure: TurnFailed, way_on: str) -> str:
    """`way_on` is what carries a turn on in this front end."""
    was_stopped = failure.has_begun and failure.reason in ("cancelled", "step_limit", "budget")
    return f"{failure.error} {way_on} goes on." if was_stopped else failure.error
