"""Installed skills, which every bank shares, and each bank's own drafts with the turns behind them."""

import json
import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from troth.store.database import Database
from troth.store.items import AMONG, as_list

DraftStatus = Literal["pending", "confirmed", "rejected"]

_RUNS_KEPT = 300


class InstalledRow(NamedTuple):
    name: str
    description: str
    hash: str
    source: str
    folder: str  # within the source
    git_commit: str
    installed_at: float
    scan: str = "[]"


class RunRow(NamedTuple):
    outcome: str  # the id of the turn's outcome episode
    request: str
    steps: list[list[str]]  # each a tool and its target
    at: float


class DraftRow(NamedTuple):
    id: str
    name: str
    kind: Literal["skill", "note"]  # a note is added to the skill of that name
    status: DraftStatus
    description: str
    text: str
    outcomes: list[str]
    drafted_at: float


class SkillStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def every(self) -> list[InstalledRow]:
        """Without their scans."""
        sql = f"SELECT {', '.join(InstalledRow._fields[:-1])} FROM skills ORDER BY name"
        return [InstalledRow(*row) for row in self._database.rows(sql)]

    def get(self, name: str) -> InstalledRow | None:
        rows = self._database.rows("SELECT * FROM skills WHERE name = ?", name)
        return InstalledRow(*rows[0]) if rows else None

    def put(self, row: InstalledRow) -> None:
        with self._database.transaction():
            self.remove(row.name)
            self._database.rows("INSERT INTO skills VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def remove(self, name: str) -> None:
        self._database.rows("DELETE FROM skills WHERE name = ?", name)

    def banks_with_learnt(self, name: str) -> list[str]:
        sql = "SELECT bank FROM skill_drafts WHERE name = ? AND kind = 'skill' AND status <> 'rejected'"
        return [bank for (bank,) in self._database.rows(sql, name)]

    def remove_notes_in_every_bank(self, name: str) -> None:
        self._database.rows("DELETE FROM skill_drafts WHERE name = ? AND kind = 'note'", name)


class DraftStore:
    def __init__(self, database: Database, bank: str) -> None:
        self._database = database
        self._bank = bank

    def every(self) -> list[DraftRow]:
        """Oldest first."""
        sql = f"SELECT {', '.join(DraftRow._fields)} FROM skill_drafts WHERE bank = ? ORDER BY drafted_at"
        rows = (DraftRow(*row) for row in self._database.rows(sql, self._bank))
        return [row._replace(outcomes=json.loads(str(row.outcomes))) for row in rows]

    def add(self, draft: DraftRow) -> None:
        sql = f"INSERT INTO skill_drafts (bank, {', '.join(DraftRow._fields)}) VALUES (?{', ?' * len(draft)})"
        self._database.rows(sql, self._bank, *draft[:-2], json.dumps(draft.outcomes), draft.drafted_at)

    def set_status(self, ids: Collection[str], status: DraftStatus) -> None:
        with self._database.transaction(durable=True):
            self._database.rows(f"UPDATE skill_drafts SET status = ? WHERE id {AMONG}", status, as_list(ids))

    def runs(self) -> list[RunRow]:
        """Oldest first."""
        sql = "SELECT outcome, request, steps, at FROM skill_runs WHERE bank = ? ORDER BY at"
        rows = self._database.rows(sql, self._bank)
        return [RunRow(outcome, request, json.loads(steps), at) for outcome, request, steps, at in rows]

    def add_run(self, run: RunRow) -> None:
        values = (run.outcome, self._bank, run.request, json.dumps(run.steps), run.at)
        self._database.rows("INSERT INTO skill_runs VALUES (?, ?, ?, ?, ?)", *values)
        sql = """DELETE FROM skill_runs WHERE bank = ? AND outcome NOT IN
                 (SELECT outcome FROM skill_runs WHERE bank = ? ORDER BY at DESC LIMIT ?)"""
        self._database.rows(sql, self._bank, self._bank, _RUNS_KEPT)

    def holding(self, pattern: re.Pattern[str]) -> tuple[list[DraftRow], list[RunRow]]:
        drafts = [
            draft
            for draft in self.every()
            if any(map(pattern.search, (draft.text, draft.description, draft.name.replace("-", " "))))
        ]
        runs = [
            run
            for run in self.runs()
            if any(map(pattern.search, (run.request, *(target for _, target in run.steps))))
        ]
        return drafts, runs

    def erase(self, ids: Collection[str]) -> None:
        """Drafts with these ids, all that rests on these outcomes, and the notes on a skill that goes."""
        drafts = self.every()
        doomed = [each for each in drafts if each.id in ids or any(id in ids for id in each.outcomes)]
        skills = {each.name for each in doomed if each.kind == "skill" and each.status != "rejected"}
        doomed += [each for each in drafts if each.kind == "note" and each.name in skills]
        self._database.rows(f"DELETE FROM skill_drafts WHERE id {AMONG}", as_list(each.id for each in doomed))
        sql = f"DELETE FROM skill_runs WHERE bank = ? AND outcome {AMONG}"
        self._database.rows(sql, self._bank, as_list(ids))
