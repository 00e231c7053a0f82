"""The tools that the plugin gives Hermes' model. Their descriptions are in the plugin's tools.json."""

from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any, Literal, TypeVar

import msgspec

from troth.base.errors import ToolError
from troth.guests.memory import GuestMemory, Served

T = TypeVar("T")


class _Arguments(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Recall(_Arguments):
    query: str
    limit: int = 5


class _Search(_Arguments):
    query: str
    limit: int = 10
    kind: str | None = None
    status: str | None = None
    since: date | None = None
    before: date | None = None


class _Remember(_Arguments):
    text: str
    kind: str = "fact"


class _Forget(_Arguments):
    id: str


class _Usage(_Arguments):
    used: list[str] = []
    ignored: list[str] = []
    trace: str | None = None


class _Queue(_Arguments):
    limit: int = 20


class _Review(_Arguments):
    id: str
    action: Literal["annotate", "reject"]
    note: str = ""


class _Trace(_Arguments):
    trace: str | None = None


def use(
    name: str, arguments: dict[str, Any], memory: GuestMemory, said: str, episode: Callable[[], str | None]
) -> Served:
    """`said` is the user's message at hand, and `episode` keeps it and gives its id."""

    def checked(kind: type[T]) -> T:
        try:
            given = {key: value for key, value in arguments.items() if value not in (None, "")}
            return msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            hint = " Only the user can confirm a memory." * (arguments.get("action") == "confirm")
            raise ToolError(f"Wrong arguments for {name}: {error}.{hint}") from error

    match name:
        case "troth_recall":
            asked = checked(_Recall)
            return memory.recall(asked.query, asked.limit, said)
        case "troth_search":
            wanted = checked(_Search)
            since, before = (day and datetime.combine(day, time()) for day in (wanted.since, wanted.before))
            return memory.search(
                wanted.query, wanted.limit, kind=wanted.kind, status=wanted.status, since=since, before=before
            )
        case "troth_remember":
            new = checked(_Remember)
            saved = memory.remember(new.text, new.kind, episode())
            return Served(f"{saved.remark} Its id is {saved.row.id}.")
        case "troth_forget":
            return Served(memory.retire(checked(_Forget).id, episode()))
        case "troth_report_usage":
            usage = checked(_Usage)
            memory.report_usage(usage.used, usage.ignored, usage.trace)
            return Served("Noted.")
        case "troth_review_queue":
            return memory.queue(checked(_Queue).limit)
        case "troth_review":
            review = checked(_Review)
            remark = (
                memory.retire(review.id) if review.action == "reject" else "Noted, for the user's review."
            )
            if review.note or review.action == "annotate":
                memory.annotate(review.id, review.note)
            return Served(remark)
        case "troth_trace":
            trace = memory.trace(checked(_Trace).trace)
            return Served(msgspec.json.encode(trace).decode(), trace=trace.id)
    raise ToolError(f"troth has no tool {name[:60]!r}.")
