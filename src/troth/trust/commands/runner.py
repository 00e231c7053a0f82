"""One turn's commands: a snapshot, the run, the check, and the record for undo."""

import asyncio
import os
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from troth.base import limits
from troth.base.errors import ToolError
from troth.base.events import Emit, Notice, Progress, Verification
from troth.base.text import new_id, plural
from troth.base.threads import in_background, started, to_its_end
from troth.store.runs import RunStore
from troth.store.snapshots import Change, OpenCommand
from troth.trust.commands import aftermath, symptoms
from troth.trust.commands.background import Job
from troth.trust.commands.installers import installs
from troth.trust.commands.process import Caps, Process
from troth.trust.commands.reading import read_command
from troth.trust.commands.workshop import Workshop
from troth.trust.destinations import REGISTRIES
from troth.trust.effects import Command, PathEffect, Risk, in_words
from troth.trust.gate import Gate
from troth.trust.sandbox.git import is_known_to_git
from troth.trust.sandbox.launching import Prepared, memory_cap, prepare
from troth.trust.snapshots import undo
from troth.trust.snapshots.versions import (
    ReadOnce,
    apply,
    can_restore,
    merged,
    reversed_changes,
    version_on_disk,
)
from troth.trust.supervision import enrol
from troth.trust.verification import verify_command

if TYPE_CHECKING:
    from troth.trust.snapshots.tree import Tree

_HELD = "held"  # stands for a workspace in the record of changes that wait for an answer


@dataclass
class Outcome:
    output: str = ""
    status: int | None = None
    cap_reached: str = ""
    changes: str = ""
    verification: Verification = "unverified"
    notes: list[str] = field(default_factory=list)  # troth's own words to the model
    obstacles: list[Risk] = field(default_factory=list)  # what another try would need
    breach: list[Risk] = field(default_factory=list)  # why changes were taken back
    taken_back: str = ""  # as a diff


class Runner:
    def __init__(
        self, workshop: Workshop, gate: Gate, runs: RunStore, session: str, turn: str, emit: Emit
    ) -> None:
        self._workshop, self._gate, self._runs = workshop, gate, runs
        self._session, self._turn, self._emit = session, turn, emit
        self._workspace = gate.policy.workspace
        self._told: set[str] = set()
        self._tree, self._guards = workshop.watched(self._workspace)
        self._store = workshop.store()
        self._background = workshop.background
        self._background.attend(self._tree, self._check_background)

    async def describe(self, text: str, wants_sandbox: bool, is_background: bool = False) -> Command:
        return await in_background(lambda: self._describe(text, wants_sandbox, is_background))

    async def run(
        self, command: Command, opens: frozenset[str], call: str, on_start: Callable[[Process], None]
    ) -> Outcome:
        root, *added = self._workspace.folders
        mark = OpenCommand(new_id("c"), root, "\n".join(added), self._turn, os.getpid(), time.time())
        caps = self._caps(self._workshop.settings.shell_timeout, limits.COMMAND_OUTPUT_BYTES)
        process: Process | None = None
        run, outcome = "", Outcome()

        def wind_up() -> None:
            if process:
                process.stop()
            with self._background.frozen():
                self._check(command, opens, prepared, outcome, call, mark.alive_at)
            self._store.close_command(mark.id)
            self._runs.remove(run)

        with self._background.beside_command():
            prepared = await to_its_end(lambda: self._prepare(command, opens))
            self._store.note_command(mark)
            try:
                process = Process(prepared.launch, caps)
                run = enrol(self._runs, "command", self._session, self._turn, process.pid)
                on_start(process)
                ended = asyncio.wrap_future(process.ended)
                while not (await asyncio.wait([ended], timeout=undo.HEARTBEAT_SECONDS))[0]:
                    self._store.note_command(mark._replace(alive_at=time.time()))
                    if self._waits_for_registries(command, prepared):
                        process.stop()
                outcome = Outcome(process.output.take(), ended.result(), process.cap_reached)
            finally:  # also when the turn is cancelled
                await to_its_end(wind_up)
        self._explain(command, prepared, outcome)
        return outcome

    def start(self, command: Command, opens: frozenset[str]) -> tuple[int, Job]:
        if sum(job.is_running for job in self._background.jobs.values()) >= limits.BACKGROUND_COMMANDS:
            raise ToolError(
                f"{limits.BACKGROUND_COMMANDS} commands run in the background already. Stop one first."
            )
        prepared = self._prepare(command, opens)
        job = Job(command, Process(prepared.launch, self._caps(None, None)), prepared, opens)
        id = self._background.add(job)
        enrol(self._runs, "command", self._session, self._turn, job.process.pid)
        return id, job

    def held_paths(self, call: str) -> list[tuple[PathEffect, str]]:
        held = self._store.changes(f"{self._session}/{call}")
        return [("write" if after else "delete", path) for path, _, after in held]

    def keep_held(self, call: str) -> str:
        """Make again the changes that were taken back, now that the user has allowed them."""
        held = self._store.changes(f"{self._session}/{call}")
        copies = ReadOnce(self._store)
        for path, before, after in held:
            now = version_on_disk(path, before)
            if (now != before and not (now and stat.S_ISDIR(now.mode))) or not can_restore(copies, after):
                raise ToolError(
                    f"Not kept: {self._workspace.show(path)} has changed since, or was too large. Run "
                    "the command again."
                )
        with self._background.own_change():
            self._store.record(self._workspace.folders[0], self._turn, undo.undoable(held, self._workspace))
            apply(copies, held)
        self._store.drop_turns([f"{self._session}/{call}"])
        return aftermath.summary(held, self._workspace)

    def _waits_for_registries(self, command: Command, prepared: Prepared) -> bool:
        """An installer tries again for minutes before it gives up, and the question would wait that long."""
        refused = (
            [risk for risk in prepared.network.refused if risk.kind == REGISTRIES] if prepared.network else []
        )
        return installs(command) and self._gate.weigh(refused).verdict == "ask"

    def _check_background(self, changes: list[Change], jobs: list[Job]) -> str | None:
        """They may be the user's own, so they are kept apart from the turn's, and no new file is removed."""
        suspect = [
            change for change in changes if not all(job.prepared.was_out_of_reach(change) for job in jobs)
        ]
        root = self._workspace.folders[0]
        if all(f"{root}/.git" in job.prepared.sealed for job in jobs):  # so only the user's git wrote there
            suspect = [
                change for change in suspect if not (change.after and is_known_to_git(change.path, root))
            ]
        opens = {each for job in jobs for each in job.opens}
        breach = aftermath.find_breach(suspect, None, self._gate.policy, opens, self._store)
        if breach.risks:
            aftermath.take_back(self._store, breach.changes, spare_new=True)
            changes = changes + self._tree.refresh(keeps_baseline=True)
        record = undo.in_background_of(self._workspace.folders[0])
        self._store.record(record, f"b{self._turn}", undo.undoable(changes, self._workspace))
        if not breach.risks:
            return None
        return (
            f"While a background command ran, something tried to {in_words(breach.risks)}. "
            "That was taken back; what it wrote is in *.troth-held."
        )

    def _explain(self, command: Command, prepared: Prepared, outcome: Outcome) -> None:
        has_failed = outcome.status != 0
        if command.has_background_part:
            outcome.notes.append(
                "What it put in the background ended with it. start_command keeps a command running."
            )
        if not command.is_confined or outcome.cap_reached:
            return
        met = symptoms.guards_met(outcome.output, prepared.guards, self._workspace)
        obstacles = [*met, *(prepared.network.refused if prepared.network else ())]
        if obstacles:
            outcome.notes.append(f"The sandbox did not let it {in_words(obstacles)}.")
            outcome.obstacles = obstacles if has_failed else []
        elif cause := symptoms.hindrance(outcome.output, command, has_failed, self._workspace):
            outcome.notes.append(
                f"The sandbox may be the cause: {cause}. shell_outside(command) runs it with no "
                "sandbox, if the user allows that."
            )

    def _describe(self, text: str, wants_sandbox: bool, is_background: bool) -> Command:
        trial, tree = started(lambda: self._workshop.sandbox(self._workspace)), self._tree
        self._workshop.finish_looking_ahead()
        with self._background.frozen():
            undo.recover_cut_off(self._store, self._workspace, self._workshop.settings)
            self._background.settle()
            tree.refresh(self._report, keeps_baseline=self._background.is_active)
            backend, problem = trial.result()
            command, deleted = read_command(text, self._workspace, wants_sandbox and backend is not None)
        if wants_sandbox and not backend:
            self._tell(
                f"Commands run with no sandbox, so each counts as risk 4. {problem}", self._workshop.told
            )
        files, folders = tree.unkept()
        if unkept := [path for path in (*files, *folders) if "/.git/" not in path]:
            names = [
                self._workspace.show(path) for path in sorted(unkept, key=self._workspace.is_installed)[:5]
            ]
            more = f" and {plural(len(unkept) - 5, 'other')}" if len(unkept) > 5 else ""
            self._tell(f"Too large to keep, so undo will not cover: {', '.join(names)}{more}.", self._told)
        return msgspec.structs.replace(
            command,
            in_background=is_background,
            doomed=tuple(_files_under(tree, deleted)),
            unkept=tuple(path for path in unkept if not self._workspace.is_installed(path)),
            unwatched=tuple(path for path in folders if not self._workspace.is_installed(path)),
        )

    def _prepare(self, command: Command, opens: frozenset[str]) -> Prepared:
        with self._background.frozen():
            guarded = self._guards.for_command(self._gate.policy, opens, command.in_background)
            self._tree.keep(guarded.secrets_opened)
            return prepare(command, opens, guarded, self._gate, self._workshop)

    def _check(
        self,
        command: Command,
        opens: frozenset[str],
        prepared: Prepared,
        outcome: Outcome,
        call: str,
        began: float,
    ) -> None:
        store, root = self._store, self._workspace.folders[0]
        changes = [c for c in self._tree.refresh(keeps_baseline=True) if not prepared.was_out_of_reach(c)]
        is_closed_world = command.is_confined and not command.unwatched
        recorded = changes if is_closed_world else undo.with_arrivals_marked(changes, began)
        store.record(root, self._turn, undo.undoable(recorded, self._workspace))
        if gone := [path for path, _, after in changes if not after and path in command.unkept]:
            self._tell(
                f"Moved or deleted, with no copy for undo: {', '.join(map(self._workspace.show, gone[:5]))}.",
                self._told,
            )
        breach = aftermath.find_breach(changes, command, self._gate.policy, opens, store)
        if breach.risks:
            outcome.breach = breach.risks
            outcome.taken_back = aftermath.shown_changes(breach.changes, self._workspace, store)
            store.drop_turns([f"{self._session}/{call}", *store.turns(_HELD)[50:]])
            store.record(_HELD, f"{self._session}/{call}", breach.changes)
            if lost := aftermath.take_back(store, breach.changes, spare_new=False):
                outcome.notes.append(
                    f"Too large to put back: {', '.join(map(self._workspace.show, lost[:5]))}."
                )
            recorded = undo.undoable(breach.changes, self._workspace)
            store.record(root, self._turn, reversed_changes(c for c in recorded if c.path not in lost))
            self._tree.refresh(keeps_baseline=True)
            changes = merged(set(changes) - set(breach.changes))
        outcome.changes = aftermath.summary(undo.undoable(changes, self._workspace), self._workspace)
        if outcome.status == 0 and not breach.risks:
            telling = [change for change in changes if not change.path.endswith("/.git/index")]
            outcome.verification, wrong = verify_command(command, telling)
            if wrong:
                outcome.notes.append(
                    "It reported success, but did not change "
                    f"{', '.join(map(self._workspace.show, wrong))} as it said."
                )

    def _caps(self, seconds: float | None, output_bytes: int | None) -> Caps:
        settings = self._workshop.settings
        return Caps(seconds, memory_cap(settings), settings.sandbox_processes, output_bytes)

    def _report(self, done: int, total: int) -> None:
        if total > 2000:
            self._emit(Progress("Keeping a copy for undo", done, total, "items"))

    def _tell(self, warning: str, told: set[str]) -> None:
        if warning not in told:
            told.add(warning)
            self._emit(Notice(warning, "warning"))


def _files_under(tree: "Tree", tops: list[str]) -> Iterator[str]:
    for top in tops:
        entry = tree.entry(top)
        for path, (mode, _, _, kept) in [*([(top, entry)] if entry else []), *tree.paths(top)]:
            if kept or not stat.S_ISDIR(mode):
                yield path
