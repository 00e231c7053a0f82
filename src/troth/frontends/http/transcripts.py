"""The messages that an OpenAI client sends, read as instructions, a history and a prompt."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from troth.base import limits
from troth.base.text import required_text, well_formed
from troth.frontends.http.errors import Refusal
from troth.models.chat import AssistantMessage, UserMessage
from troth.trust.audit import digest_of


class Part(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    text: str | None = None
    refusal: str | None = None


class Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None


class Transcript(NamedTuple):
    instructions: str
    history: list[UserMessage | AssistantMessage]
    prompt: str

    def digest(self, caller: list[str | None], reply: str | None = None) -> str:
        """Of the history; with a `reply`, of the history that the client will send next."""
        texts = [*(each.text for each in self.history), *([] if reply is None else [self.prompt, reply])]
        return digest_of([*caller, self.instructions, *map(str.strip, texts)])


def read_transcript(messages: list[Message]) -> Transcript:
    instructions = [_text(each) for each in messages if each.role in ("system", "developer")]
    spoken = [each for each in messages if each.role not in ("system", "developer")]
    if not spoken or spoken[-1].role != "user":
        raise Refusal(
            400, "The last message must be the user's. troth runs its own tools.", "invalid", "messages"
        )
    if isinstance(parts := spoken[-1].content, list) and (
        other := next((p for p in parts if p.type != "text"), None)
    ):
        message = (
            f"troth takes text, not a part of type {other.type[:40]!r}. Put the file in the workspace, and "
            "name it."
        )
        raise Refusal(400, message, "unsupported_content", "messages")
    # Some chat templates insist that the two take turns. Tool results count as the assistant's.
    runs: list[tuple[bool, list[str]]] = []
    for each in spoken:
        if not runs or runs[-1][0] != (each.role == "user"):
            runs.append((each.role == "user", []))
        runs[-1][1].append(_text(each))
    *earlier, prompt = [(is_users, "\n\n".join(filter(None, texts))) for is_users, texts in runs]
    return Transcript(
        "\n\n".join(filter(None, instructions)),
        [
            UserMessage(text or "(empty)") if is_users else AssistantMessage(text or "(empty)")
            for is_users, text in earlier
        ],
        required_text(prompt[1], "The last message", limits.MESSAGE_CHARS),
    )


def _text(message: Message) -> str:
    if not isinstance(message.content, list):
        return well_formed(message.content or "")
    texts = (
        part.text or part.refusal or f"[{part.type[:40]} left out]" * (part.type != "text")
        for part in message.content
    )
    return well_formed("\n".join(texts))
