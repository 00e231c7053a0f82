"""Noticing a model that goes round in circles."""

import re
from collections import Counter

from troth.agent.session import answered_calls, fingerprint
from troth.models.chat import Message, ToolResult

WARN_AT = 2
STOP_AT = 4

_HANDLE = re.compile(r"result:\d+@")


def repeats_in_last_step(messages: list[Message]) -> dict[str, tuple[str, int]]:
    """For each of the newest step's calls: its tool, and in how many steps it has had this same result.

    That covers a repeated failure and a cycle of any length. A change not made before is
    progress and clears the count, so running the tests after each new edit is no repeat.
    """
    counts: Counter[tuple[bytes, str]] = Counter()
    last_step_of: dict[tuple[bytes, str], int] = {}
    latest: dict[str, tuple[str, int]] = {}
    current_step = 0
    for step, call, result in answered_calls(messages):
        if step != current_step:
            current_step, latest = step, {}
        key = (fingerprint(call), _HANDLE.sub("", result.text))
        if result.changed and key not in last_step_of:
            counts.clear()
        counts[key] += last_step_of.get(key) != step
        last_step_of[key] = step
        latest[call.id] = (result.tool, counts[key])
    return latest


def warning_for(result: ToolResult, earlier: list[Message]) -> str:
    _, count = repeats_in_last_step([*earlier, result]).get(result.call, ("", 0))
    if count < WARN_AT:
        return ""
    outcome = "result" if result.status == "ok" else "failure"
    return (
        f"You are repeating yourself: this {result.tool} call has had the same {outcome} {count} times. "
        "Do something else, or reply."
    )
