"""Keeping a turn's record as its calls end: what changed, what went wrong, and what then worked."""

import re

from troth.agent.setup import Record, Setback
from troth.agent.steps import error_of, target_of, with_arguments
from troth.base.text import one_line
from troth.models.chat import ToolCall, ToolResult
from troth.tools.tool import Context, Output
from troth.trust.effects import Effects

_KEPT = 60
_SETBACKS_KEPT = 6


def note_call(
    record: Record,
    call: ToolCall,
    result: ToolResult,
    effects: Effects,
    output: Output | None,
    context: Context,
) -> None:
    call = (
        ToolCall(call.id, call.name, context.masker.mask_all(call.arguments))
        if _is_noted(record, result)
        else call
    )
    files, command = [context.workspace.show(target.real) for target in effects.changed], effects.command
    if result.status != "ok" and (named := files or _written_by(call)):
        record.missed = [*dict.fromkeys([*record.missed, *named])][-_KEPT:]
    if result.changed and call.name == "undo_changes":
        record.changed = [f"undone: {', '.join(files[:_KEPT])}"]
    elif result.changed or (output and output.changes):
        changes = [*files * result.changed, *filter(None, [one_line(output.changes, 1000) if output else ""])]
        record.changed = [*dict.fromkeys([*record.changed, *changes])]
        is_unseen = command and (command.in_background or command.unwatched or not command.is_confined)
        is_cut = len(record.changed) > _KEPT or bool(
            output and (len(output.changes) > 1000 or re.search(r"\d files\b", output.changes))
        )
        record.is_partial |= bool(is_unseen or is_cut or effects.is_unknown)
        record.changed = record.changed[-_KEPT:]
    record.has_acted |= result.changed
    record.is_partial |= result.outcome_unknown
    if result.status == "error" and not result.outcome_unknown:
        _note_setback(record, call, result)
    elif record.setbacks and result.changed and (result.is_verified or command):
        _note_success(record, call)


def setback_of(record: Record, result: ToolResult) -> Setback | None:
    kind = _kind(error_of(result))
    return next(
        (each for each in record.setbacks if (each.tool, _kind(each.error)) == (result.tool, kind)), None
    )


def _is_noted(record: Record, result: ToolResult) -> bool:
    return result.status != "ok" or bool(result.changed and record.setbacks)


def _note_setback(record: Record, call: ToolCall, result: ToolResult) -> None:
    if earlier := setback_of(record, result):
        earlier.times, earlier.fix = earlier.times + 1, ""
    else:
        new = Setback(result.tool, target_of(call), with_arguments(call), error_of(result))
        record.setbacks = [*record.setbacks, new][-_SETBACKS_KEPT:]


def _note_success(record: Record, call: ToolCall) -> None:
    """A fix is another call that does the same job, or the changes after which the same call works."""
    step, target = with_arguments(call), target_of(call)
    for setback in (each for each in record.setbacks if not each.fix):
        if step == setback.step:
            setback.fix = ", then ".join([*setback.since, "the same call again"]) * bool(setback.since)
        elif _is_same_job(setback, call.name, target):
            setback.fix = step
        else:
            setback.since = [*setback.since, step][-2:]


def _is_same_job(setback: Setback, tool: str, target: str) -> bool:
    if (setback.tool, tool) != ("shell", "shell"):
        return setback.tool not in ("read_file", "find_files") and bool(target) and target == setback.target
    before, now = set(setback.target.split()), set(target.split())
    return len(before & now) * 2 >= max(len(before), len(now), 1)


def _written_by(call: ToolCall) -> list[str]:
    """For a call that never got as far as its effects."""
    is_change = call.name.endswith("_file") and call.name != "read_file"
    return [
        one_line(str(call.arguments[name]), 200)
        for name in ("path", "destination")
        if is_change and name in call.arguments
    ]


def _kind(error: str) -> str:
    return re.sub(r"\d+", "0", error)
