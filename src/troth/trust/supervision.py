"""Pausing, correcting and ending runs from another terminal."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from troth.base.errors import NotFound, StoreError, UsageError
from troth.base.processes import born_at, end_with_children
from troth.base.text import new_id
from troth.store.database import Database
from troth.store.runs import RunRow, RunStore

_GRACE_SECONDS = 5


def enrol(runs: RunStore, kind: Literal["turn", "command"], session: str, turn: str, pid: int) -> str:
    run = RunRow(new_id("r"), kind, session, turn, pid, born_at(pid), "running", time.time())
    runs.add(run)
    return run.id


@contextmanager
def enrolled_turn(runs: RunStore, session: str, turn: str) -> Iterator[str]:
    id = enrol(runs, "turn", session, turn, os.getpid())
    try:
        yield id
    finally:
        with suppress(StoreError):  # the row of a process that has ended is dropped when next seen
            runs.remove(id)


class Supervisor:
    def __init__(self, database: Database) -> None:
        self.runs = RunStore(database)

    def live(self) -> list[RunRow]:
        found = []
        for run in self.runs.every():
            if _is_alive(run):
                found.append(run)
            else:
                with suppress(StoreError):  # a hung run may hold the database, and must still be found
                    self.runs.remove(run.id)
        return found

    def find(self, name: str | None, kinds: tuple[str, ...] = ("turn",)) -> list[RunRow]:
        """By session or trace; with no name, the only session that runs."""
        found = [run for run in self.live() if run.kind in kinds and name in (None, run.session, run.turn)]
        if not found:
            what = "Nothing is running" if name is None else f"{name!r} is not running"
            raise NotFound(f"{what}. `troth trust runs` shows what is.")
        if len(sessions := {run.session for run in found}) > 1:
            raise UsageError(f"Several sessions are running. Name one: {', '.join(sorted(sessions))}")
        return found

    def end(self, runs: list[RunRow]) -> None:
        """A turn gets a moment to save its state. One that does not take it is killed with its process."""
        try:
            for run in runs:
                self.runs.set_state(run.id, "stopping")
        except StoreError:  # no turn can be told, nor could it save anything
            for run in runs:
                if _is_alive(run):
                    _kill(run)
        ids, sessions = {run.id for run in runs}, {run.session for run in runs}
        deadline = time.monotonic() + _GRACE_SECONDS
        while left := [
            run for run in self.live() if run.id in ids or (run.kind == "command" and run.session in sessions)
        ]:
            is_late = time.monotonic() > deadline
            for run in left:
                if is_late or (run.kind == "command" and all(each.kind == "command" for each in left)):
                    _kill(run)
                    self.runs.remove(run.id)
            time.sleep(0.05)


def _kill(run: RunRow) -> None:
    if run.pid != os.getpid():  # a server that is asked to end one of its own turns
        end_with_children(run.pid)


def _is_alive(run: RunRow) -> bool:
    return bool(run.born_at) and abs(born_at(run.pid) - run.born_at) < 0.005
