"""Noticing a model that goes round in circles."""

import hashlib
import re
from collections.abc import Mapping

from troth.agent.session import fingerprint
from troth.agent.setup import Circling
from troth.models.chat import Message, ToolCall, ToolResult
from troth.tools.tool import Stepwise

WARN_AT = 2
ESCALATE_AT = 3
STOP_AT = 4

_HANDLE = re.compile(r"result:\d+@")
_CALLS_KEPT = 48


def just_opened(last: Message, stepwise: Mapping[str, Stepwise]) -> set[str]:
    """An opener that has just worked. A second time, it would only void what the first has shown."""
    if not (isinstance(last, ToolResult) and last.status == "ok"):
        return set()
    return {last.tool} & {each.opener for each in stepwise.values()}


def note_step(circling: Circling) -> None:
    circling.steps += 1
    circling.latest = {}


def note_result(circling: Circling, call: ToolCall, result: ToolResult) -> str:
    """Counts the steps in which this call has had this same result. Returns a warning for the model, if due.

    That covers a repeated failure and a cycle. A change not made before is progress and clears the
    counts, so running the tests after each new edit is no repeat.
    """
    same = f"{fingerprint(call)}{_HANDLE.sub('', result.text)}".encode(errors="replace")
    key = hashlib.blake2b(same, digest_size=5).hexdigest()
    if result.changed and key not in circling.seen:
        circling.seen = {known: (0, step) for known, (_, step) in circling.seen.items()}
    count, last = circling.seen.pop(key, (0, -1))
    count += last != circling.steps
    circling.seen[key] = count, circling.steps
    if len(circling.seen) > _CALLS_KEPT:
        del circling.seen[next(iter(circling.seen))]
    circling.latest[result.tool] = max(count, circling.latest.get(result.tool, 0))
    if count < WARN_AT:
        return ""
    outcome = "result" if result.status == "ok" else "failure"
    return (
        f"You are repeating yourself: this {result.tool} call has had the same {outcome} {count} times. "
        "Do something else, or reply."
    )
