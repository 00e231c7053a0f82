"""Running a pure read, unless its result is still known."""

from collections.abc import Awaitable
from typing import Any

import msgspec

from troth.base.read_cache import state_of
from troth.tools.tool import Context, Output, Tool


def run_tool(tool: Tool, arguments: dict[str, Any], context: Context) -> Output | Awaitable[Output]:
    """The gate has cleared the call, as it does each time."""
    workspace, policy = context.workspace, context.gate.policy
    # Elsewhere, as under /sys, a file can change with no mark of it.
    is_inside = all(workspace.contains(target.real) for target in context.effects.reads)
    files = tool.rests_on(context, **arguments) if tool.rests_on and is_inside else None
    if files is None or (state := state_of(files)) is None:
        return tool.run(context, **arguments)
    # What a search leaves out depends on the rules.
    key = (
        tool.name,
        repr(arguments),
        tuple(workspace.folders),
        policy.rules.all,
        context.opens,
        context.session,
    )
    if known := context.workshop.reads.get(key, state):
        return msgspec.structs.replace(known, is_cached=True)  # type: ignore[no-any-return]
    output = tool.run(context, **arguments)
    if isinstance(output, Output) and not (output.failed or output.is_partial):
        context.workshop.reads.put(key, state, msgspec.structs.replace(output), len(output.text))
    return output
