"""How a leg ends: what the history keeps, what the user is told, and what becomes of the task."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from troth.agenda.firing import close_if_spent, set_aside
from troth.agenda.task import Task
from troth.base import limits
from troth.base.events import TurnFailed
from troth.store.database import Database
from troth.store.inbox import Inbox, Kind, Message
from troth.store.task_runs import RunStatus, TaskRun, TaskRunStore
from troth.store.tasks import TaskStore
from troth.trust.audit import Audit

_RETRY_SECONDS = (10, 60, 300)


class Endings:
    """Each is one transaction, which does nothing if the leg has been ended already."""

    def __init__(self, database: Database, announce: Callable[[Message], None]) -> None:
        self._database, self._announce = database, announce
        self._tasks, self._runs = TaskStore(database), TaskRunStore(database)

    def replied(self, run: TaskRun, text: str) -> None:
        with self._ending(run) as (task, told):
            if self._close(run, "replied", text=text):
                self._tasks.change(task.id, failures=0)
                kind: Kind = "reminder" if task.row.kind == "reminder" else "result"
                told += [] if task.row.is_quiet else [task.message(kind, text, run._replace(approval=None))]

    def waiting(self, run: TaskRun, reason: str, approval: str | None) -> None:
        """It holds no worker meanwhile. An answer, given anywhere, makes the run ready again."""
        with self._ending(run) as (task, told):
            if self._runs.end_leg(run, status="waiting", text=reason, approval=approval):
                told.append(task.message("approval", reason, run._replace(approval=approval)))

    def cancelled(self, run: TaskRun, note: str) -> None:
        with self._ending(run):
            self._close(run, "cancelled", text="", note=f"{run.note} {note}".strip())

    def handed_back(self, run: TaskRun) -> None:
        self._runs.end_leg(run, status="queued")

    def failed(self, run: TaskRun, failure: TurnFailed) -> None:
        if failure.reason == "cancelled":
            self.cancelled(run, "It was stopped.")
            return
        error = failure.error
        with self._ending(run) as (task, told):
            if failure.obstacle == "outage" and (again := _next_try(run, task)):
                retry = {"retries": run.retries + 1, "not_before": again}
                self._runs.end_leg(run, status="queued", text=error, **retry)
            elif self._close(run, "failed", text=error):
                told.append(self._count_failure(task, run._replace(approval=None), error))

    def barred(self, run: TaskRun, why: str) -> None:
        with self._ending(run) as (task, told):
            if self._close(run, "failed", text=why):
                told.append(set_aside(task, why, self._database))

    def _count_failure(self, task: Task, run: TaskRun, error: str) -> Message:
        self._tasks.change(task.id, failures=(failures := task.row.failures + 1))
        repeats = task.row.next_at is not None or task.row.webhook
        if not (repeats and task.row.status == "active" and failures >= limits.TASK_FAILURES):
            return task.message("failure", error, run)
        self._tasks.change(task.id, status="paused", note=f"It failed {failures} times in a row.")
        Audit(self._database).add("task", task=task.id, how="paused by failures")
        return task.message(
            "paused",
            f"It failed {failures} times in a row. {error}\n`troth task resume {task.id}` starts it again.",
            run,
        )

    def _close(self, run: TaskRun, status: RunStatus, **more: str) -> bool:
        return self._runs.end_leg(
            run, status=status, ended_at=time.time(), material="", approval=None, **more
        )

    @contextmanager
    def _ending(self, run: TaskRun) -> Iterator[tuple[Task, list[Message]]]:
        told: list[Message] = []
        with self._database.transaction():
            row = self._tasks.get(run.task)
            assert row  # a task outlasts its runs
            yield Task(row), told
            for message in told:
                Inbox(self._database).add(message)
            close_if_spent(run.task, self._database)
        for message in told:
            self._announce(message)


def _next_try(run: TaskRun, task: Task) -> float | None:
    """None if the task's next run would come sooner."""
    if run.retries >= len(_RETRY_SECONDS):
        return None
    again = time.time() + _RETRY_SECONDS[run.retries]
    return again if task.row.next_at is None or again < task.row.next_at else None
