"""A call and its failure in a few words, for summaries, outcomes and lessons."""

import json

from troth.base.text import one_line
from troth.models.chat import ToolCall, ToolResult

_TARGETS = ("path", "source", "destination", "command", "url", "name", "query", "goal")


def target_of(call: ToolCall) -> str:
    return ", ".join(one_line(str(call.arguments[name]), 80) for name in _TARGETS if name in call.arguments)


def in_brief(call: ToolCall) -> str:
    return f"{call.name}({target_of(call)})"


def with_arguments(call: ToolCall) -> str:
    values = (
        f"{name}={json.dumps(one_line(str(value), 100), ensure_ascii=False)}"
        for name, value in call.arguments.items()
    )
    return one_line(f"{call.name}({', '.join(values)})", 240)


def error_of(result: ToolResult) -> str:
    """A command's exit code says little; the last line of its output usually says why."""
    first, *rest = result.text.partition("\n[troth: ")[0].strip().split("\n")
    return one_line(f"{first} {rest[-1]}" if rest and first.startswith("Exit code") else first, 200)
