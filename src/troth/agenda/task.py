"""A task and its runs, as commands, routes and tools show them."""

from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from troth.agenda.authority import Authority
from troth.agenda.schedules import Schedule
from troth.base.text import one_line
from troth.base.times import time_text, with_times
from troth.store.database import Database
from troth.store.inbox import Kind, Message
from troth.store.keys import KeyStore
from troth.store.task_runs import TaskRun
from troth.store.tasks import TaskRow

_OF_A_RUN = ("id", "task", "cause", "status", "missed", "note", "text", "approval")
_NEVER = Schedule("webhook", "UTC")
_NOTHING = Authority(maker="model", is_owners=False, workspace="", level="student", tools=[])
_DAMAGED = "What is stored of this task is damaged. Cancel it, and add it again."
_REVOKED = "The key that made this task is revoked. Cancel the task, and add it again."


class Task:
    def __init__(self, row: TaskRow) -> None:
        self.row, self.id = row, row.id

    @property
    def schedule(self) -> Schedule:
        return self._read[0]

    @property
    def authority(self) -> Authority:
        return self._read[1]

    def obstacle(self, database: Database) -> str:
        """Why it must not run, if there is a reason."""
        key = self.authority.key
        is_revoked = key and key not in (each.id for each in KeyStore(database).every())
        return _REVOKED if is_revoked else self._read[2]

    @cached_property
    def _read(self) -> tuple[Schedule, Authority, str]:
        """A row that cannot be used can still be listed and cancelled, and holds up no other."""
        try:
            authority = msgspec.json.decode(self.row.authority, type=Authority)
            schedule = msgspec.json.decode(self.row.schedule, type=Schedule)
            ZoneInfo(schedule.zone)
            schedule.next_after(self.row.created_at)
        except ZoneInfoNotFoundError:
            unknown = f"A machine that runs this task lacks the time zone {one_line(schedule.zone, 60)}."
            return _NEVER, authority, f"{unknown} Update its tzdata, then resume the task."
        except Exception:  # cronsim has errors of its own, and is imported only for a cron expression
            return _NEVER, _NOTHING, _DAMAGED
        return schedule, authority, ""

    @property
    def title(self) -> str:
        return self.row.name or one_line(self.row.prompt, 60)

    @property
    def when(self) -> str:
        if self._read[2]:
            return "unreadable"
        return f"webhook {self.row.webhook}" if self.row.webhook else str(self.schedule)

    @property
    def next_times(self) -> list[float]:
        return self.schedule.starting_with(self.row.next_at) if self.row.status == "active" else []

    def message(self, kind: Kind, text: str, run: TaskRun | None = None) -> Message:
        return Message(kind, self.id, self.title, text, self.row.bank, run and run.id, run and run.approval)

    def as_json(self) -> dict[str, Any]:
        """Without its webhook's secret."""
        row, authority = self.row, self.authority
        return {
            **{
                name: getattr(row, name)
                for name in ("id", "name", "kind", "prompt", "status", "note", "bank")
            },
            "schedule": self.when,
            "tz": self.schedule.zone,
            "webhook": row.webhook,
            "next_times": list(map(time_text, self.next_times)),
            "missed": row.missed,
            "quiet": bool(row.is_quiet),
            "failures": row.failures,
            "made_by": authority.maker,
            "level": authority.level,
            "workspace": authority.workspace,
            "created_at": time_text(row.created_at),
        }


def run_as_json(run: TaskRun) -> dict[str, Any]:
    return with_times({name: getattr(run, name) for name in (*_OF_A_RUN, "due_at", "started_at", "ended_at")})
