"""Running one step's calls: through the gate, reads side by side, changes in order."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any, NamedTuple

import msgspec

from troth.agent.repeats import warning_for
from troth.agent.session import Session, answered_calls, fingerprint
from troth.base.errors import StoreError, ToolError, TrothError, describe_os_error
from troth.base.events import CallStatus, Emit, MalformedCall, ToolCallResult, ToolCallStarted, Verification
from troth.base.text import well_formed
from troth.base.threads import in_background
from troth.memory.prompt import FROM_OUTSIDE
from troth.models.chat import AssistantMessage, ToolCall, ToolResult
from troth.store.approvals import Approval
from troth.store.sessions import SessionStore
from troth.tools.tool import Context, Output, Tool
from troth.trust.gate import Gate

_UNKNOWN = (
    "Outcome unknown: troth was stopped while this call ran, so it may have taken effect. "
    "Check before you repeat it."
)
_NEVER_APPROVED = "Not run. By policy this needs the user's approval, and none was given."
_NEVER_RAN = "Not run: the turn was stopped before this call."


class _Job(NamedTuple):
    call: ToolCall
    tool: Tool
    arguments: dict[str, Any]
    changes: bool


class Calls:
    def __init__(
        self, session: Session, store: SessionStore, gate: Gate, context: Context, emit: Emit
    ) -> None:
        self._session = session
        self._store = store
        self._gate = gate
        self._context = context
        self._emit = emit
        self._in_doubt: set[bytes] = set()
        self._taken_in = 0

    async def run(self) -> Approval | None:
        """Give every open call a result, or stop at the first that needs an approval."""
        self._take_in_history()
        reads: list[_Job] = []
        for call in self._session.open_calls():
            plan = self._plan(self._context.registry.unwrap(call))
            if isinstance(plan, _Job) and not plan.changes:
                reads.append(plan)
                continue
            await self._run_together(reads)
            reads = []
            if isinstance(plan, Approval):
                return plan
            if isinstance(plan, ToolResult):
                self._finish(plan)
                continue
            self._store.mark_started(self._session.name, call.id)
            await self._run_together([plan])
        await self._run_together(reads)
        return None

    def abandon(self, awaited_approval: bool) -> None:
        """Close an earlier turn's open calls without running them."""
        for call in self._session.open_calls():
            status: CallStatus = "denied" if awaited_approval else "error"
            result = ToolResult(
                call.id, call.name, status, _NEVER_APPROVED if awaited_approval else _NEVER_RAN
            )
            self._finish(self._cut_off(call) or result)

    def _plan(self, call: ToolCall) -> _Job | ToolResult | Approval:
        if cut_off := self._cut_off(call):
            return cut_off
        try:
            if call.malformed:
                raise ToolError(call.malformed)
            tool = self._context.registry.find(call.name)
            arguments = tool.check(call.arguments)
        except ToolError as error:
            self._emit(MalformedCall(str(error)))
            return ToolResult(call.id, call.name, "error", str(error))
        try:
            effects = tool.effects(self._context, **arguments)
            decision = self._gate.decide(call, effects, may_repeat=fingerprint(call) in self._in_doubt)
        except StoreError:
            raise
        except (TrothError, OSError) as error:
            return ToolResult(call.id, call.name, "error", _describe(error))
        if decision.verdict == "deny":
            return ToolResult(call.id, call.name, "denied", well_formed(decision.reason))
        return decision.approval or _Job(call, tool, arguments, changes=not effects.changes_nothing)

    def _cut_off(self, call: ToolCall) -> ToolResult | None:
        if not self._store.was_started(self._session.name, call.id):
            return None
        return ToolResult(call.id, call.name, "error", _UNKNOWN, outcome_unknown=True)

    async def _run_together(self, jobs: list[_Job]) -> None:
        for job in jobs:
            self._emit(ToolCallStarted(job.call.id, job.tool.name, job.call.arguments))
        outputs = await asyncio.gather(*map(self._perform, jobs))
        for job, output in zip(jobs, outputs, strict=True):
            page = self._context.pager.first_page(well_formed(output.text), output.seen, output.end_matters)
            status: CallStatus = "error" if output.failed else "ok"
            changed = job.changes and not output.failed
            if changed:
                self._context.seen |= page.seen
            result = ToolResult(
                job.call.id, job.tool.name, status, page.text, seen=page.seen, changed=changed
            )
            self._finish(result, output.verification)

    async def _perform(self, job: _Job) -> Output:
        def start() -> Output | Awaitable[Output]:
            return job.tool.run(self._context, **job.arguments)

        try:
            # A change runs on this thread, where Ctrl-C cannot leave it half done.
            runs_here = job.changes or inspect.iscoroutinefunction(job.tool.run)
            output = start() if runs_here else await in_background(start)
            return output if isinstance(output, Output) else await output
        except StoreError:
            raise
        except Exception as error:  # whatever a tool raises, its call gets a result
            return Output(_describe(error), failed=True)

    def _finish(self, result: ToolResult, verification: Verification = "unverified") -> None:
        result = msgspec.structs.replace(
            result, warning=warning_for(result, self._session.counted_messages())
        )
        self._session.append(result)
        self._context.has_outside_text |= _is_outside_text(result)
        self._emit(ToolCallResult(result.call, result.tool, result.status, verification, result.text))

    def _take_in_history(self) -> None:
        """What the model knew when it made the open calls. A read in the same step comes too late."""
        messages = self._session.messages
        newest = next(
            (at for at in reversed(range(len(messages))) if isinstance(messages[at], AssistantMessage)), 0
        )
        for _, call, result in answered_calls(messages[self._taken_in : newest]):
            self._context.seen |= result.seen
            self._context.has_outside_text |= _is_outside_text(result)
            mark = fingerprint(self._context.registry.unwrap(call))
            if result.outcome_unknown:
                self._in_doubt.add(mark)
            elif result.changed:
                self._in_doubt.discard(mark)
        self._taken_in = newest


def _is_outside_text(result: ToolResult) -> bool:
    if result.tool == "recall":
        return FROM_OUTSIDE in result.text
    return result.tool in ("fetch_url", "shell") and result.status != "denied"


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return well_formed(describe_os_error(error))
    return well_formed(str(error) if isinstance(error, TrothError) else f"The tool failed: {error!r}")
