"""Taking a turn's changes back."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from troth.base import limits
from troth.base.errors import TrothError, UsageError, describe_os_error
from troth.base.processes import born_at
from troth.base.settings import Settings
from troth.store.snapshots import Change, SnapshotStore, Version
from troth.trust.snapshots.tree import Tree
from troth.trust.snapshots.versions import (
    UNKEPT,
    ReadOnce,
    apply,
    can_restore,
    digest,
    is_deletion,
    is_folder,
    merged,
    read_content,
    reversed_changes,
    version_on_disk,
)
from troth.trust.workspace import Workspace, ancestors

HEARTBEAT_SECONDS = 1

_TURNS_KEPT = 50
_BACKGROUND, _UNDONE = "background:", "undone:"
_IN_GIT = re.compile(r"/\.git(?:/|$)")  # unlike the gate's it minds case, or .GIT would escape undo on Linux


class Undone(NamedTuple):
    turn: str = ""
    restored: tuple[Change, ...] = ()
    left: tuple[tuple[str, str], ...] = ()  # a path, and why


def in_background_of(workspace: str) -> str:
    """Changes seen beside a background command are kept apart: they may be the user's own."""
    return _BACKGROUND + workspace


def undone_in(workspace: str) -> str:
    """An undo is a change too, and can be taken back."""
    return _UNDONE + workspace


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


def with_arrivals_marked(changes: list[Change], began: float) -> list[Change]:
    """An old file that turns up may have been moved in from out of sight. Undo must not remove it."""
    known = {before.digest for _, before, _ in changes if before}
    return [
        Change(path, Version(after.mode, UNKEPT), after)
        if after
        and not before
        and not is_folder(after)
        and after.digest not in known
        and _changed_at(path, "st_mtime") < began - 0.02
        else Change(path, before, after)
        for path, before, after in changes
    ]


def undo_last_turn(store: SnapshotStore, workspace: Workspace, record: str, skip_edited: bool) -> Undone:
    """All or nothing, unless `skip_edited`. `record` is the workspace's path, or a name made from it."""
    try:
        for turn in store.turns(record):
            undone = _undo(store, workspace, turn, record, skip_edited)
            store.drop_turns([turn])
            if undone.restored or undone.left:
                return undone
    except OSError as error:
        raise TrothError(f"Cannot undo ({describe_os_error(error)}). Fix that and run it again.") from error
    return Undone()


def undo_turn(store: SnapshotStore, workspace: Workspace, turn: str) -> Undone:
    """For the turn that is running. Files that were edited since stay as they are."""
    undone = _undo(store, workspace, turn, workspace.folders[0], skip_edited=True)
    store.drop_turns([turn])
    return undone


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
            changes = tree.refresh()
            later = {path for path, before, after in changes if after and _changed_at(path) > until}
            changes = [c for c in changes if c.path not in later and later.isdisjoint(ancestors(c.path))]
            store.record(command.workspace, command.turn, undoable(changes, workspace), command.alive_at)
            tree.close()
        store.close_command(command.id)


def trim(store: SnapshotStore, workspace: str, settings: Settings) -> None:
    for record in (workspace, in_background_of(workspace), undone_in(workspace)):
        store.drop_turns(store.turns(record)[_TURNS_KEPT:])
    budget = settings.undo_megabytes * limits.MIB
    if store.size() > 3 * budget and not any(born_at(each.pid) for each in store.open_commands()):
        store.shrink_to(2 * budget)


def _undo(store: SnapshotStore, workspace: Workspace, turn: str, record: str, skip_edited: bool) -> Undone:
    due, edited = _due_and_edited(store.changes(turn))
    if (named := [path for path in edited if not workspace.is_installed(path)]) and not skip_edited:
        raise TrothError(
            "Nothing was undone, because these changed after troth wrote them: "
            f"{', '.join(map(workspace.show, named[:10]))}. `troth undo --skip-edited` takes back the rest."
        )
    left = [(path, "it was edited since") for path in edited]
    copies = ReadOnce(store)
    due, moved = _move_back(store, due)
    lost = {change.path: change for change in due if not can_restore(copies, change.before)}
    left += [(path, "its earlier state was not kept") for path in lost]
    # As after gzip, a file that the turn wrote may now be the only copy.
    is_any_gone = any(is_deletion(change) for change in lost.values())
    spared = {
        path
        for path, before, after in due
        if after and not is_folder(after) and path not in lost
        if (is_any_gone and not before) or (lost and after.digest.startswith(UNKEPT))
    }
    left += [(path, "it may hold what was not kept") for path in sorted(spared)]
    due = [change for change in due if change.path not in lost and change.path not in spared]
    if not record.startswith(_UNDONE):
        _keep_for_redo(store, record.removeprefix(_BACKGROUND), turn, due)
    staying = apply(copies, reversed_changes(due))
    explained = {top for path in (*staying, *dict(left)) for top in ancestors(path)}
    left += [
        (path, "it holds a repository, or files from elsewhere") for path in staying if path not in explained
    ]
    return Undone(
        turn, tuple(merged(change for change in (*moved, *due) if change.path not in staying)), tuple(left)
    )


def _due_and_edited(changes: list[Change]) -> tuple[list[Change], list[str]]:
    """The first have what is there now as their "after"."""
    own, due, edited = {change.path for change in changes}, [], []
    for path, before, after in changes:
        # Under a link that this turn made, whatever is found belongs to the link's target.
        folder = os.path.dirname(path)
        links = (
            [top for top in ancestors(path) if os.path.islink(top)]
            if os.path.realpath(folder) != folder
            else []
        )
        now = None if links else version_on_disk(path, after or before)
        if _is_same(now, before) or before == after:
            continue
        is_in_the_way = is_folder(now) and before and not is_folder(before)
        has_others = is_in_the_way and not own.issuperset(map(str, Path(path).rglob("*")))
        if has_others or not own.issuperset(links) or (now and not (after and _is_as_left(now, after))):
            edited.append(path)
        else:
            due.append(Change(path, before, now))
    return due, edited


def _move_back(store: SnapshotStore, changes: list[Change]) -> tuple[list[Change], list[Change]]:
    """A file that is too large to keep can still be moved. Returns what remains to do, and what was done."""
    remaining, done = {change.path: change for change in changes}, []
    came_from = {
        before.digest: path
        for path, before, _ in changes
        if before and re.match(rf"\{UNKEPT}.", before.digest)
    }
    for path, before, after in changes:
        origin = remaining.get(came_from.pop(after.digest, "")) if after else None
        if (
            origin
            and origin.path != path
            and not is_folder(origin.after)
            and can_restore(store, origin.after)
        ):
            os.makedirs(os.path.dirname(origin.path), exist_ok=True)
            os.replace(path, origin.path)
            done += [remaining.pop(origin.path), Change(path, before, after)]
            remaining[path] = Change(path, before, None)
    return list(remaining.values()), done


def _keep_for_redo(store: SnapshotStore, root: str, turn: str, changes: list[Change]) -> None:
    with store.database.transaction(durable=True):
        for path, _, now in changes:
            if now and not can_restore(store, now) and (content := read_content(path, now.mode)) is not None:
                store.keep(digest(content), content)
        store.record(undone_in(root), f"u{turn}", reversed_changes(changes))


def _is_same(now: Version | None, wanted: Version | None) -> bool:
    return now == wanted or bool(now and wanted and is_folder(now) and now.mode == wanted.mode)


def _is_as_left(now: Version, left: Version) -> bool:
    """A new file's permissions are not recorded."""
    has_mode = (
        now.mode == left.mode
        if stat.S_IMODE(left.mode) and not is_folder(left)
        else stat.S_IFMT(now.mode) == stat.S_IFMT(left.mode)
    )
    return has_mode and (is_folder(now) or now.digest == left.digest)


def _changed_at(path: str, clock: str = "st_ctime") -> float:
    try:
        return float(getattr(os.lstat(path), clock))
    except OSError:
        return 0
