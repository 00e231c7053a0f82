"""What the plugin sends. An installed plugin can be older than troth, so fields are only ever added."""

from typing import Annotated, Any, Literal

import msgspec

from troth.guests.visit import Folder, Name, Visit
from troth.trust.receipts import Intent

Time = Annotated[float, msgspec.Meta(ge=0, le=10**11)]
AbsolutePath = Annotated[str, msgspec.Meta(max_length=4096, pattern="^/[^\0]*$")]


class Message(msgspec.Struct):
    role: Literal["user", "assistant"]
    text: str
    at: Time


class Request(msgspec.Struct, tag_field="op", kw_only=True):
    bank: Name
    visit: Visit
    first_session: Name | None = None  # the one that this session continues or branched from


class Hello(Request, tag="hello"):
    counts: bool = False


class Standing(Request, tag="standing"):
    pass


class Recall(Request, tag="recall"):
    message: str
    shown: list[str] = []
    briefs: bool = False
    holds_session: bool = True


class Findings(Request, tag="findings"):
    pass


class Tool(Request, tag="tool"):
    name: str
    arguments: dict[str, Any]
    said: Message | None = None


class Slash(Request, tag="slash"):
    """Typed by a person."""

    text: str


class Check(Request, tag="check"):
    call: Name
    tool: Name
    arguments: dict[str, Any]
    root: AbsolutePath  # what the paths of rules are relative to
    folder: AbsolutePath  # where the terminal is now
    home: AbsolutePath
    profile_bank: Name
    receipts: Literal["off", "shadow", "enforce"] = "off"


class Letter(Request, kw_only=True):
    """A write. It waits in the plugin's outbox until it is acknowledged, so it can come twice."""

    id: Name


class Turns(Letter, tag="turns"):
    messages: list[Message]


class Transcript(Letter, tag="transcript"):
    messages: list[Message]


class Undone(Letter, tag="undone"):
    messages: list[Message]


class Delegated(Letter, tag="delegated"):
    task: str
    result: str
    at: Time


class Mirrored(Letter, tag="mirrored"):
    file: Folder
    added: str
    removed: str
    said: Message | None = None


class Remembered(Letter, tag="remembered"):
    """troth_remember, when troth did not answer."""

    text: str
    kind: str = "fact"
    said: Message | None = None


class Completed(Letter, tag="completed"):
    root: AbsolutePath
    receipts: Literal["shadow", "enforce"]
    intent: Intent
    status: Literal["executed", "failed", "blocked"]
    result: str  # a digest


AnyRequest = (
    Hello | Standing | Recall | Findings | Tool | Slash | Check
    | Turns | Transcript | Undone | Delegated | Mirrored | Remembered | Completed
)  # fmt: skip
