"""What several groups of routes take and return."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from troth.agent.engine import Summary
from troth.base import limits
from troth.base.events import ApprovalRequested, TurnFailed
from troth.base.times import moment

T = TypeVar("T")

SESSION_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.:@ -]*$"

Text = Annotated[str, Field(min_length=1, max_length=limits.MESSAGE_CHARS)]
Label = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]
# Left to itself, pydantic takes a large number for milliseconds.
Time = Annotated[datetime, BeforeValidator(lambda at: moment(at) if isinstance(at, int | float) else at)]
Limit = Annotated[int, Query(ge=1, le=500)]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,18}(\.[0-9]{1,9})?$", description="The `next` of the page before.")
]


class Given(BaseModel):
    """A misspelt field is an error, not a default."""

    model_config = ConfigDict(extra="forbid")


class Shown(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page; null on the last.")


class StreamEvent(BaseModel):
    """Each type has more fields, which the manual's reference lists."""

    model_config = ConfigDict(extra="allow")

    type: str
    session: str
    sequence: int


class Usage(Shown):
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class TurnResult(BaseModel):
    session: str
    trace: str | None = None
    status: Literal["replied", "waiting", "failed", "queued"]
    text: str = ""
    approval: str | None = Field(None, description="The id to answer, when waiting.")
    reason: str | None = Field(None, description="Why it failed.")
    usage: Usage | None = None

    @classmethod
    def of(cls, turn: Summary) -> "TurnResult":
        return cls(
            session=turn.session,
            trace=turn.trace,
            status=turn.status,
            text=turn.text,
            approval=turn.ending.id if isinstance(turn.ending, ApprovalRequested) else None,
            reason=turn.ending.reason if isinstance(turn.ending, TurnFailed) else None,
            usage=Usage.model_validate(turn),
        )


def page_of(found: Sequence[T], limit: int, cursor_after: Callable[[T], object]) -> dict[str, object]:
    """`found` was fetched with room for one more, which shows whether there is another page."""
    return {
        "items": found[:limit],
        "next": str(cursor_after(found[limit - 1])) if len(found) > limit else None,
    }


def slice_of(everything: Sequence[T], cursor: str | None, limit: int) -> dict[str, Any]:
    start = position(cursor)
    return page_of(everything[start : start + limit + 1], limit, lambda _: start + limit)


def position(cursor: str | None, default: int = 0) -> int:
    return int(cursor.partition(".")[0]) if cursor else default
