"""From stored jobs to turns, one at a time in each session, and from their endings to the outbox."""

import asyncio
import time
from dataclasses import replace
from typing import cast

import msgspec

from troth.agent.engine import Turn
from troth.agent.opening import TurnRequest
from troth.agent.session import session_lock
from troth.base.errors import Busy, StoreError, TrothError
from troth.base.events import Event, TurnFailed
from troth.base.text import new_id
from troth.frontends.telegram.chat import ANSWERER, PRIVATE, SESSIONS_START, Chat, log
from troth.frontends.telegram.endings import (
    PASSING_OBSTACLES,
    has_begun,
    letters_for,
    waiting_approvals,
    was_cut_off,
)
from troth.frontends.telegram.files import Attachment, fetch, safe_name
from troth.frontends.telegram.progress import Progress
from troth.store.approvals import ApprovalStore
from troth.store.telegram import Job
from troth.trust.approvals import Answer

GATHER_SECONDS = 0.4  # an album, a long paste and a forward with a comment each come as several messages

_TRIES = 5
_WITHOUT_WORDS = "Look at what I have sent with this message."
_WITHOUT_WORDS_ON_A_PHOTO = "Look at this photo."


class Turns:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._store = chat, chat.store
        self.running: dict[str, asyncio.Task[None]] = {}  # by session

    def start_due(self) -> None:
        if self._chat.engine.is_draining:
            return
        jobs = self._store.jobs()
        sessions = {job.session for job in jobs}
        for session in self.running.keys() - sessions:  # the owner was unpaired
            self._chat.engine.cancel_all(session)
        for session in sessions - self.running.keys():
            if job := self._next_of([job for job in jobs if job.session == session]):
                self.running[session] = asyncio.create_task(self._carry(job))

    def _next_of(self, jobs: list[Job]) -> Job | None:
        """A new turn ends a waiting approval, so what was sent before the question waits for its answer."""
        if going_on := [job for job in jobs if job.trace]:
            return going_on[0]
        asked_at = max(waiting_approvals(jobs[0].session, self._chat).values(), default=0)
        return (
            jobs[0] if jobs[-1].at >= asked_at and abs(time.time() - jobs[0].at) >= GATHER_SECONDS else None
        )

    async def _carry(self, job: Job) -> None:
        progress = Progress(job, self._chat)
        try:
            try:
                await self._run(job, progress)
            except (Busy, StoreError):
                raise
            except TrothError as error:
                self._settle(job, progress, TurnFailed(str(error)))
            except Exception as error:
                log.exception("Telegram: a turn hit a bug.")
                self._settle(
                    job, progress, TurnFailed(f"troth hit a bug ({type(error).__name__}). Its log has more.")
                )
        except (Busy, StoreError):
            await asyncio.sleep(1)  # the job is still there
        finally:
            del self.running[job.session]
            self._chat.stir()

    async def _run(self, job: Job, progress: Progress) -> None:
        chat = self._chat
        if not (chat.may_tell_of(job.session) and (job.approval or chat.may_tell(chat.bank))):
            raise TrothError(f"troth does not chat about this workspace. {PRIVATE}")
        is_new = not (job.approval or has_begun(job, chat))
        opening = await self._opening(job) if is_new else None
        if session_lock(chat.settings, job.session).is_taken():
            raise Busy("Another turn has the session.")
        request = opening if is_new else self._going_on(job)
        if request is None or job.tries >= _TRIES or not self._store.has_job(job.number):
            is_told = is_new and not opening
            self._settle(job, progress, is_silent=is_told or self._is_settled_elsewhere(job))
            return
        job = job._replace(trace=request.trace or job.trace)
        with chat.database.transaction(durable=True):
            self._store.change_job(job.number, trace=job.trace, tries=job.tries + 1)
        await progress.show_until_done(turn := self._submit(request, progress))
        ending = turn.summary.ending
        if not isinstance(ending, TurnFailed):
            self._settle(job, progress)
        elif ending.obstacle in PASSING_OBSTACLES:
            raise Busy(ending.error)
        else:
            self._settle(job, progress, ending, self._is_settled_elsewhere(job))

    def _submit(self, request: TurnRequest, progress: Progress) -> Turn:
        loop = asyncio.get_running_loop()

        def listen(event: Event) -> None:
            if event.type != "text_delta" and not loop.is_closed():
                loop.call_soon_threadsafe(progress.take, event)

        return self._chat.engine.submit(request, listen)

    async def _opening(self, job: Job) -> TurnRequest | None:
        """None where all that came was a file that could not be saved."""
        chat, saved, lines = self._chat, [], [job.material]
        for file in msgspec.json.decode(job.files, type=list[Attachment]):
            try:
                saved.append(await fetch(file, chat))
                lines.append(f"A file came with the message, and is saved as {saved[-1]}")
            except TrothError as error:
                chat.say(f"⚠️ {safe_name(file.name)} was not saved. {error}")
                lines.append("A file came with the message, but could not be saved.")
        if not (job.text or job.material or saved):
            return None
        is_photo = saved and all(path.endswith((".jpg", ".png")) for path in saved)
        text = job.text or (_WITHOUT_WORDS_ON_A_PHOTO if is_photo else _WITHOUT_WORDS)
        request = TurnRequest(session=job.session, text=text, folder=chat.workspace, level=chat.level)
        return replace(request, trace=new_id("t"), material="\n\n".join(filter(None, lines)))

    def _going_on(self, job: Job) -> TurnRequest | None:
        chat = self._chat
        if job.approval in waiting_approvals(job.session, chat):
            return TurnRequest(session=job.session, answer=(job.approval, cast(Answer, job.answer), ANSWERER))
        if not job.session.startswith(SESSIONS_START) or self._is_settled_elsewhere(job):
            return None
        is_asked_for = not (job.tries or job.approval)  # by /continue
        return TurnRequest(session=job.session) if is_asked_for or was_cut_off(job, chat) else None

    def _is_settled_elsewhere(self, job: Job) -> bool:
        approval = ApprovalStore(self._chat.database).get(job.approval)
        return approval is not None and approval.status != "pending" and approval.answered_by != ANSWERER

    def _settle(
        self, job: Job, progress: Progress, failure: TurnFailed | None = None, is_silent: bool = False
    ) -> None:
        """A task's worker tells of its turn's end itself. A job that is gone was stopped by the owner."""
        chat = self._chat
        with chat.database.transaction(durable=True):
            was_there = self._store.drop_job(job.number)
            progress.close()
            is_unanswered = job.approval in waiting_approvals(job.session, chat)
            if was_there and not is_silent and (job.session.startswith(SESSIONS_START) or is_unanswered):
                for letter in letters_for(job, chat, failure):
                    chat.post(letter)
