"""Taking a turn's changes back."""

import os
import re
import stat
from contextlib import suppress
from typing import NamedTuple

from troth.base import limits
from troth.base.errors import TrothError, UsageError, describe_os_error
from troth.base.processes import born_at
from troth.base.settings import Settings
from troth.store.snapshots import Change, SnapshotStore, Version
from troth.trust.snapshots.tree import Tree
from troth.trust.snapshots.versions import (
    UNKEPT,
    apply,
    can_restore,
    is_folder,
    reversed_changes,
    version_on_disk,
)
from troth.trust.workspace import Workspace, ancestors

HEARTBEAT_SECONDS = 1

_TURNS_KEPT = 50
_IN_GIT = re.compile(r"/\.git(?:/|$)")


class Undone(NamedTuple):
    turn: str = ""
    restored: tuple[Change, ...] = ()
    left: tuple[tuple[str, str], ...] = ()  # a path, and why


def in_background_of(workspace: str) -> str:
    """Changes seen beside a background command are kept apart: they may be the user's own."""
    return f"background:{workspace}"


def undoable(changes: list[Change], workspace: Workspace) -> list[Change]:
    """Git's history and index are left alone, unless the whole repository went."""
    gone = tuple(
        path.removesuffix("/HEAD") for path, _, after in changes if path.endswith("/.git/HEAD") and not after
    )
    return [
        change
        for change in changes
        if not _IN_GIT.search(workspace.inner(change.path))
        or change.path.startswith(gone)
        or ("/.git/hooks/" in change.path and not change.path.endswith(".sample"))
    ]


def undo_last_turn(store: SnapshotStore, workspace: Workspace, record: str, skip_edited: bool) -> Undone:
    """All or nothing, unless `skip_edited`. `record` is the workspace's path, or its background's name."""
    try:
        for turn in store.turns(record):
            undone = _undo(store, workspace, turn, skip_edited)
            store.drop_turns([turn])
            if undone.restored or undone.left:
                return undone
    except OSError as error:
        raise TrothError(f"Cannot undo ({describe_os_error(error)}). Fix that and run it again.") from error
    return Undone()


def recover_cut_off(store: SnapshotStore, workspace: Workspace, settings: Settings) -> None:
    """Record what a command had changed when troth was killed. Later changes are someone else's."""
    for command in store.open_commands():
        if command.workspace != workspace.folders[0] or born_at(command.pid):
            continue
        with suppress(UsageError):
            tree = Tree(
                Workspace(command.workspace, command.added_folders.splitlines(), settings), store, settings
            )
            until = command.alive_at + HEARTBEAT_SECONDS + 0.2
            changes = [
                change for change in tree.refresh() if not change.after or _changed_at(change.path) <= until
            ]
            store.record(command.workspace, command.turn, undoable(changes, workspace), command.alive_at)
            tree.close()
        store.close_command(command.id)


def trim(store: SnapshotStore, workspace: str, settings: Settings) -> None:
    for record in (workspace, in_background_of(workspace)):
        store.drop_turns(store.turns(record)[_TURNS_KEPT:])
    budget = settings.undo_megabytes * limits.MIB
    if store.size() > 3 * budget and not any(born_at(each.pid) for each in store.open_commands()):
        store.shrink_to(2 * budget)


def _undo(store: SnapshotStore, workspace: Workspace, turn: str, skip_edited: bool) -> Undone:
    changes = store.changes(turn)
    own = {change.path for change in changes}
    due: list[Change] = []
    edited: list[Change] = []
    for change in changes:
        path, before, after = change
        # Under a link that this turn made, whatever is found belongs to the link's target.
        links = (
            [top for top in ancestors(path) if os.path.islink(top)]
            if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path)
            else []
        )
        now = None if links else version_on_disk(path, after or before)
        if _is_same(now, before) or before == after:
            continue
        is_edited = not own.issuperset(links) or (now and not (after and _has_content(now, after)))
        (edited if is_edited else due).append(change)
    if (named := [path for path, *_ in edited if not workspace.is_installed(path)]) and not skip_edited:
        raise TrothError(
            "Nothing was undone, because these changed after troth wrote them: "
            f"{', '.join(map(workspace.show, named[:10]))}. "
            "`troth undo --skip-edited` takes back the rest."
        )
    left = [(path, "it was edited since") for path, *_ in edited]
    due, moves = _without_moves(due)
    lost = [change for change in due if not can_restore(store, change.before)]
    left += [(path, "its earlier state was not kept") for path, *_ in lost]
    due = sorted(set(due) - set(lost))
    if any(after is None for _, _, after in lost):  # as after gzip, a new file may be the only copy
        left += [
            (path, "it may hold what was not kept")
            for path, before, after in due
            if not before and not is_folder(after)
        ]
        due = [change for change in due if change.before]
    for moved, to in moves:
        os.makedirs(os.path.dirname(to.path), exist_ok=True)
        os.rename(moved.path, to.path)
    apply(store, reversed_changes(due))
    return Undone(turn, tuple(sorted([*due, *(change for move in moves for change in move)])), tuple(left))


def _without_moves(changes: list[Change]) -> tuple[list[Change], list[tuple[Change, Change]]]:
    """A file that is too large to keep can still be moved back."""
    unkept = {
        c.before.digest: c
        for c in changes
        if c.before and not c.after and c.before.digest[1:] and c.before.digest[0] == UNKEPT
    }
    moves = [
        (c, unkept.pop(c.after.digest))
        for c in changes
        if c.after and not c.before and c.after.digest in unkept
    ]
    paired = {change for move in moves for change in move}
    return [change for change in changes if change not in paired], moves


def _is_same(now: Version | None, wanted: Version | None) -> bool:
    return now == wanted or bool(now and wanted and is_folder(now) and now.mode == wanted.mode)


def _has_content(now: Version, wanted: Version) -> bool:
    return stat.S_IFMT(now.mode) == stat.S_IFMT(wanted.mode) and (
        is_folder(now) or now.digest == wanted.digest
    )


def _changed_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0
