"""What troth tells the model when a step has gone wrong, or a reply is not borne out."""

from contextlib import suppress

from troth.agent.reflection.claims import unfounded_claim
from troth.agent.reflection.lessons import similar_failures
from troth.agent.reflection.record import setback_of
from troth.agent.session import Session
from troth.base.errors import StoreError
from troth.base.events import Emit, Reflected, TextDelta
from troth.base.threads import in_background
from troth.memory.items import Hit, is_users_word
from troth.memory.prompt import memory_line
from troth.models.chat import ChatModel, Correction, ToolResult
from troth.tools.memory import served
from troth.tools.tool import Context

_PLAN_EVERY = 12  # steps


class Reflector:
    def __init__(self, session: Session, model: ChatModel, context: Context, emit: Emit) -> None:
        self._session, self._model, self._context, self._emit = session, model, context, emit
        self._settings = settings = context.workshop.settings
        self._advises, context.keeps_lessons = (
            not model.wants_examples if wanted is None else wanted
            for wanted in (settings.reflection, settings.lessons)
        )

    async def after_step(self) -> None:
        session, setup = self._session, self._session.setup
        results = session.newest_results()
        failed = [each for each in results if each.status == "error"]
        worst = max(failed, key=self._weight, default=None)
        if advice := worst and await self._advice(worst):
            session.append(Correction(advice, joins_result=True))
        elif results and setup.plan and setup.circling.steps % _PLAN_EVERY == _PLAN_EVERY - 1:
            session.append(Correction("\n".join(["Your plan:", *setup.plan]), joins_result=True))

    def doubt_about(self, reply: str) -> str | None:
        session = self._session
        return unfounded_claim(reply, session.newest_request(), session.setup.record, self._context.workspace)

    def sends_back(self, claim: str) -> bool:
        record = self._session.setup.record
        if record.was_sent_back or self._settings.reflection is False:
            return False
        record.was_sent_back = True
        self._emit(TextDelta("\n[troth: No such change was made. Asking the model again.]\n"))
        self._emit(Reflected("claim", f'The reply says "{claim}", but no such change was made.'))
        self._session.append(
            Correction(
                f'You said "{claim}", but no call made that change. Make it now, or say that it is not done.'
            )
        )
        return True

    def _weight(self, result: ToolResult) -> int:
        setback = setback_of(self._session.setup.record, result)
        return 100 * result.failed_verification + (setback.times if setback else 0)

    async def _advice(self, result: ToolResult) -> str:
        setup, has_lessons = self._session.setup, self._context.keeps_lessons
        if (setback := setback_of(setup.record, result)) is None:
            return ""
        # Again at each doubling, so that a test that keeps failing does not fill the window with advice.
        is_repeat = setback.times > 1 and setback.times.bit_count() == 1
        reflects = self._advises and (result.failed_verification or is_repeat)
        hits: list[Hit] = []
        if reflects or (has_lessons and setback.times == 1):
            with suppress(StoreError):
                hits = await in_background(lambda: similar_failures(setback, self._context, reflects))
        hits = [hit for hit in hits if has_lessons or hit.kind != "lesson" or is_users_word(hit)]
        if not (reflects or hits):
            return ""
        lines = []
        if reflects:
            how = (
                "did not do what it reported"
                if result.failed_verification
                else f"has failed {setback.times} times"
            )
            wrong = f"{result.tool} {how}: {setback.error}"
            self._emit(
                Reflected(
                    "verification" if result.failed_verification else "repeat", wrong, [h.id for h in hits]
                )
            )
            # Under a grammar, words would be a reply, and end the turn.
            lines = [
                wrong,
                "Try another way."
                if self._model.holds_one_prompt
                else "Say why in a line, then try another way.",
            ]
            may_undo = not self._session.parent and (setup.tools is None or "undo_changes" in setup.tools)
            if may_undo and (setup.record.changed or result.failed_verification):
                lines.append("If this turn's changes are the cause, undo_changes() takes them back.")
        else:
            self._emit(
                Reflected("lesson", f"This has happened before: {setback.error}", [hit.id for hit in hits])
            )
        if hits:
            setup.provenance.take(served(hits, self._context))
            lines += ["From earlier work:", *(memory_line(hit, 400) for hit in hits)]
        return self._context.masker.mask("\n".join(lines))
