"""What outlives a turn in one process: the watched workspace, background commands and typed secrets."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.base.processes import send, suspended
from troth.base.settings import Settings
from troth.store.snapshots import SnapshotStore
from troth.trust.effects import Command
from troth.trust.workspace import Workspace

if TYPE_CHECKING:
    from troth.trust.commands.process import Process
    from troth.trust.sandbox.choice import Choice
    from troth.trust.sandbox.guards import Guards
    from troth.trust.sandbox.network import Network
    from troth.trust.snapshots.tree import Tree


@dataclass
class Job:
    """A command in the background."""

    command: Command
    process: "Process"
    network: "Network | None"
    opens: frozenset[str]

    @property
    def is_running(self) -> bool:
        return not self.process.ended.done()


class Workshop:
    """Its parts are made when first needed: most turns run no command."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.typed_secrets: dict[str, str] = {}
        self.jobs: dict[int, Job] = {}
        self.unsettled: list[Job] = []  # those that may have changed files since the last look
        self.settle: Callable[[], object] = lambda: None  # checks those changes
        self.warnings: list[str] = []  # from that check, until a turn passes them on
        self.told: set[str] = set()
        self._lock = threading.RLock()
        self._is_frozen = False
        self._store: SnapshotStore | None = None
        self._watched: tuple[Tree, Guards] | None = None
        self._choice: Choice | None = None

    def store(self) -> SnapshotStore:
        with self._lock:
            self._store = self._store or SnapshotStore(self.settings.home)
            return self._store

    def watched(self, workspace: Workspace) -> tuple["Tree", "Guards"]:
        from troth.trust.sandbox.guards import Guards
        from troth.trust.snapshots.tree import Tree

        if self._watched is None or self._watched[0].workspace.folders != workspace.folders:
            self.stop_jobs()
            if self._watched:
                self._watched[0].close()
            tree = Tree(workspace, self.store(), self.settings)
            self._watched = tree, Guards(tree)
        return self._watched

    def sandbox(self, workspace: Workspace) -> "Choice":
        from troth.trust.sandbox.choice import choose_sandbox

        self._choice = self._choice or choose_sandbox(self.settings, workspace)
        return self._choice

    def ports(self) -> set[int]:
        """Those that background commands serve on this machine's loopback."""
        return {
            port
            for job in self.jobs.values()
            if job.network and job.is_running
            for port in job.network.published
        }

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """While troth itself opens files. Otherwise a background command could swap a folder for a link."""
        if not (running := [job for job in self.jobs.values() if job.is_running]):
            yield
            return
        with self._lock:
            stopped = (
                [] if self._is_frozen else [each for job in running for each in suspended(job.process.pid)]
            )
            was_frozen, self._is_frozen = self._is_frozen, True
            try:
                yield
            finally:
                self._is_frozen = was_frozen
                send(stopped, signal.SIGCONT)

    def end_turn(self, workspace: str) -> None:
        if self._store:
            from troth.trust.snapshots.undo import trim

            self.settle()
            trim(self._store, workspace, self.settings)

    def stop_jobs(self) -> None:
        for job in self.jobs.values():
            job.process.stop()
        self.settle()

    def close(self) -> None:
        with suppress(TrothError, OSError):
            self.stop_jobs()
        if self._watched:
            self._watched[0].close()
        if self._store:
            self._store.close()
