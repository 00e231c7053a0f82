"""Running one step's calls: reads side by side, changes in order, each with a stored result."""

import asyncio

import msgspec

from troth.agent.clearance import Assessment, Clearance, Cleared, Job
from troth.agent.performing import describe, perform
from troth.agent.repeats import warning_for
from troth.agent.session import Session, answered_calls, fingerprint
from troth.agent.steering import Steering
from troth.base.errors import StoreError, TrothError
from troth.base.events import CallStatus, Emit, Notice, ToolCallResult, ToolCallStarted
from troth.base.settings import LEVELS
from troth.base.text import well_formed
from troth.models.chat import AssistantMessage, ToolCall, ToolResult
from troth.store.approvals import Approval
from troth.store.sessions import SessionStore
from troth.tools.tool import Context, Output
from troth.trust.audit import Audit, digest_of
from troth.trust.levels import Standing
from troth.trust.receipts import Receipts

_UNKNOWN = (
    "Outcome unknown: troth was stopped while this call ran, so it may have taken effect. "
    "Check before you repeat it."
)


class Calls:
    def __init__(
        self,
        session: Session,
        store: SessionStore,
        clearance: Clearance,
        context: Context,
        steering: Steering,
        books: tuple[Audit, Receipts, Standing],
        emit: Emit,
    ) -> None:
        self._session, self._store, self._clearance = session, store, clearance
        self._context, self._steering, self._emit = context, steering, emit
        self._audit, self._receipts, self._standing = books
        self._in_doubt: set[bytes] = set()
        self._failed: set[bytes] = set()
        self._taken_in = 0

    async def run(self) -> Approval | None:
        """Give every open call a result, or stop at the first that needs an approval or may not begin."""
        self._take_in_history()
        reads: list[Job] = []
        for call in map(self._context.registry.unwrap, self._session.open_calls()):
            if not await self._steering.lets_call_begin(waiting=len(reads)):
                break
            cleared = await self._clear(call, only_a_read=bool(reads))
            if reads and not isinstance(cleared, Job):
                if waiting := await self._run_together(reads):
                    return waiting
                reads, cleared = [], cleared or await self._clear(call, only_a_read=False)
            if isinstance(cleared, Approval):
                return cleared
            if isinstance(cleared, ToolResult):
                self._finish(cleared)
            elif cleared and cleared.effects.changes_nothing:
                reads.append(cleared)
            elif cleared:
                self._store.mark_started(self._session.name, call.id)
                if waiting := await self._run_together([cleared]):
                    return waiting
        return await self._run_together(reads)

    def abandon(self, status: CallStatus, why: str) -> None:
        """Close the open calls without running them."""
        for call in self._session.open_calls():
            self._finish(self._cut_off(call) or ToolResult(call.id, call.name, status, why), costs=0)

    async def _clear(self, call: ToolCall, only_a_read: bool) -> Cleared | None:
        """None for all but an allowed read, if `only_a_read`: the reads before it must finish first."""
        mark = fingerprint(call)
        try:
            found = self._cut_off(call) or await self._clearance.assess(
                call, mark in self._in_doubt, only_a_read
            )
            is_read = (
                isinstance(found, Assessment)
                and found.effects.changes_nothing
                and found.decision.verdict == "allow"
            )
            if only_a_read and not is_read:
                return None
            return (
                await self._clearance.conclude(found, mark in self._failed)
                if isinstance(found, Assessment)
                else found
            )
        except StoreError:
            raise
        except (TrothError, OSError) as error:
            return None if only_a_read else ToolResult(call.id, call.name, "error", describe(error))

    def _cut_off(self, call: ToolCall) -> ToolResult | None:
        if not self._store.was_started(self._session.name, call.id):
            return None
        return ToolResult(call.id, call.name, "error", _UNKNOWN, outcome_unknown=True)

    async def _run_together(self, jobs: list[Job]) -> Approval | None:
        for job in jobs:
            self._emit(ToolCallStarted(job.call.id, job.call.name, job.call.arguments))
        try:
            outputs = await asyncio.gather(*(perform(job, self._context) for job in jobs))
        except asyncio.CancelledError:
            self._complete(jobs, [None] * len(jobs))
            raise
        self._complete(jobs, list(outputs))
        while self._context.workshop.background.warnings:
            self._emit(Notice(self._context.workshop.background.warnings.pop(0), "warning"))
        for job, output in zip(jobs, outputs, strict=True):
            if waiting := self._take_output(job, output):
                return waiting
        return None

    def _complete(self, jobs: list[Job], outputs: list[Output | None]) -> None:
        for job, output in zip(jobs, outputs, strict=True):
            if job.intent:
                status = "interrupted" if output is None else "failed" if output.failed else "executed"
                self._receipts.complete(job.intent, status, well_formed(output.text) if output else "")

    def _take_output(self, job: Job, output: Output) -> Approval | None:
        context, call = self._context, job.call
        if source := output.source:
            context.gate.provenance.take(msgspec.structs.replace(source, name=self._clean(source.name)))
        page = context.pager.first_page(self._clean(output.text), output.seen, output.end_matters)
        status: CallStatus = "error" if output.failed else "ok"
        text = page.text
        with self._store.together():
            sequel = self._clearance.after_obstacles(job, output, text) if output.obstacles else None
            if isinstance(sequel, Approval):
                self._store.unmark_started(self._session.name, call.id)
                self._session.save()
                return sequel
        if sequel:
            status, text = "denied", f"{self._clean(sequel)}\n{text}"
        changed = not job.effects.changes_nothing and status == "ok"
        if changed:
            context.seen |= page.seen
        result = ToolResult(call.id, call.name, status, text, seen=page.seen, changed=changed)
        self._finish(result, output, counts=job.effects.memory is None)
        return None

    def _finish(
        self, result: ToolResult, output: Output | None = None, counts: bool = False, costs: int = 1
    ) -> None:
        """It `counts` towards the level, and `costs` from the budget of calls."""
        verification = output.verification if output else "unverified"
        result.text = result.text if output else self._clean(result.text)
        result.is_verified = verification == "verified"
        result.warning = warning_for(result, self._session.counted_messages())
        mark = verification if counts and verification != "unverified" else None
        with self._store.together():
            self._session.append(result)
            self._session.setup.spent.calls += costs
            self._session.save()
            outcome = {
                "status": result.status,
                "verification": verification,
                "result": digest_of(result.text),
            }
            self._audit.add("outcome", mark, call=result.call, **outcome)
        changes = self._clean(output.changes) if output else ""
        self._emit(
            ToolCallResult(result.call, result.tool, result.status, verification, result.text, changes)
        )
        if mark == "failed_verification":
            self._review_level()

    def _review_level(self) -> None:
        gate, saved = self._context.gate, self._standing.level
        if news := self._standing.review():
            self._emit(Notice(news, "warning"))
            if gate.level == saved:
                gate.level = self._session.setup.level = LEVELS[LEVELS.index(saved) - 1]

    def _clean(self, text: str) -> str:
        return self._context.masker.mask(well_formed(text))

    def _take_in_history(self) -> None:
        """What the model knew when it made the open calls. A read in the same step comes too late."""
        messages = self._session.messages
        newest = next(
            (at for at in reversed(range(len(messages))) if isinstance(messages[at], AssistantMessage)), 0
        )
        for _, call, result in answered_calls(messages[self._taken_in : newest]):
            self._context.seen |= result.seen
            mark = fingerprint(self._context.registry.unwrap(call))
            if result.outcome_unknown:
                self._in_doubt.add(mark)
            elif result.changed:
                self._in_doubt.discard(mark)
            elif result.status == "error":
                self._failed.add(mark)
        self._taken_in = newest
