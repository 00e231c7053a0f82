"""The check on what a command really changed, for what no mount could prevent."""

import os
import re
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

from troth.base import limits
from troth.base.text import plural
from troth.store.snapshots import Change, SnapshotStore, Version
from troth.trust.effects import Command, Risk
from troth.trust.policy import PathPolicy
from troth.trust.risks import MASS_DELETION, mass_deletion
from troth.trust.snapshots.journal import unified_diff
from troth.trust.snapshots.versions import (
    ReadOnce,
    apply,
    can_restore,
    folders_of,
    is_deletion,
    is_folder,
    opened,
    reversed_changes,
)
from troth.trust.workspace import Workspace, ancestors

_MOVES_BETWEEN_COMMITS = ("checkout", "switch", "merge", "pull", "rebase", "stash", "cherry-pick", "revert")
# All that `git init` and `git clone` write. None of it can start a program.
_PLAIN_GIT_SETTING = re.compile(
    r'\[(?:core|user|extensions|init|remote|branch)(?: "[\w./@+-]+")?\]|'
    r"(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|name|email"
    r"|url|fetch|remote|merge|tagopt|objectformat|defaultbranch) *= *(?!ext::)[^\\]*|",
    re.IGNORECASE,
)
_GIT_HISTORY = re.compile(r"/\.git/(?:HEAD$|objects/(?:pack|[0-9a-f]{2})/)")
_FILES_DIFFED = 20


class Breach(NamedTuple):
    risks: list[Risk]
    changes: list[Change]  # those to take back


def find_breach(
    changes: Sequence[Change],
    command: Command | None,
    policy: PathPolicy,
    opens: Collection[str],
    store: SnapshotStore,
) -> Breach:
    """With no `command`, the changes may be the user's own, and deleting much is no breach."""
    risks, offending = [], set()
    for change in changes:
        stops = policy.stops("delete" if is_deletion(change) else "write", change.path)
        for risk in (
            risk for risk in stops if risk.opens not in opens and not _is_harmless(change, risk, store)
        ):
            risks.append(risk)
            offending.add(change.path)
    if command and MASS_DELETION not in opens and (lost := _lost_in_bulk(changes, command, policy.workspace)):
        risks.append(mass_deletion(lost, policy.workspace))
        offending |= {change.path for change in changes if is_deletion(change)}
    emptied = tuple(
        f"{c.path}/" for c in changes if c.path in offending and is_deletion(c) and is_folder(c.after)
    )
    offending |= {change.path for change in changes if change.path.startswith(emptied)}  # a file's place
    offending |= {top for path in offending for top in ancestors(path)}
    return Breach(risks, [change for change in changes if change.path in offending])


def take_back(store: SnapshotStore, changes: Sequence[Change], spare_new: bool) -> list[str]:
    """What was written is renamed, not removed, if `spare_new` or it has no copy. Returns what is lost."""
    copies = ReadOnce(store)
    with opened(folders_of(changes)):
        for path, before, after in changes:
            is_replaced = after and not is_folder(after) and can_restore(copies, before)
            if is_replaced and (spare_new or not can_restore(store, after)) and os.path.lexists(path):
                names = (f"{path}{f'.{number}' * bool(number)}.troth-held" for number in count())
                os.rename(path, next(name for name in names if not os.path.lexists(name)))
    apply(copies, reversed_changes(change for change in changes if can_restore(copies, change.before)))
    return [change.path for change in changes if not can_restore(copies, change.before)]


def summary(changes: Sequence[Change], workspace: Workspace) -> str:
    groups: dict[str, list[str]] = {"created": [], "changed": [], "deleted": []}
    for path, before, after in changes:
        if not is_folder(after or before) or (before and before.digest and not after):
            groups["deleted" if after is None else "changed" if before else "created"].append(
                workspace.show(path)
            )
    return "; ".join(
        f"{verb} {', '.join(sorted(paths)) if len(paths) <= 3 else plural(len(paths), 'file')}"
        for verb, paths in groups.items()
        if paths
    )


def shown_changes(changes: Sequence[Change], workspace: Workspace, store: SnapshotStore) -> str:
    def text(version: Version | None) -> str | None:
        content = store.content(version.digest) if version else None
        return None if version is None else (content or b"(not kept)\n").decode(errors="replace")

    files = [change for change in changes if not is_folder(change.after or change.before)]
    written = [change for change in files if change.after]
    diffs = [unified_diff(workspace.show(path), text(before), text(after)) for path, before, after in written]
    deleted = [f"delete {workspace.show(path)}\n" for path, _, after in files if not after]
    more = [f"and {len(deleted) - _FILES_DIFFED:,} more\n"] * (len(deleted) > _FILES_DIFFED)
    return "".join([*diffs, *deleted[:_FILES_DIFFED], *more])


def _is_harmless(change: Change, risk: Risk, store: SnapshotStore) -> bool:
    path, before, after = change
    is_link = bool(after and stat.S_ISLNK(after.mode))
    if risk.code == "secret":
        return before is None
    if risk.code != "runs_later" or is_link:
        return False
    if all(is_folder(each) for each in (before, after) if each) or re.search(r"/hooks/[\w-]+\.sample$", path):
        return True
    if path.endswith("/.git/config") and after and (content := store.content(after.digest)) is not None:
        return all(
            _PLAIN_GIT_SETTING.fullmatch(line.strip())
            for line in content.decode(errors="replace").split("\n")
        )
    return after is None and "/.git/" in path  # the repository went with it, which is weighed as a whole


def _lost_in_bulk(changes: Sequence[Change], command: Command, workspace: Workspace) -> list[str]:
    made = Counter(after.digest for _, before, after in changes if after and not before)
    lost = []
    for path, before, after in changes:
        if (
            before
            and is_deletion(Change(path, before, after))
            and not is_folder(before)
            and not workspace.is_generated(path)
        ):
            made[before.digest] -= 1
            lost += [path] * (made[before.digest] < 0)  # else it only moved
    own = [path for path in lost if "/.git/" not in path]
    history = [path for path in lost if _GIT_HISTORY.search(path)]
    programs = [program for program in command.programs if program[0] != "cd"]
    is_git = bool(programs) and not command.is_obscure and all(program[0] == "git" for program in programs)
    if is_git and not any(program[1:2] in (("clean",), ("rm",)) for program in programs):
        was_repacked = any(_GIT_HISTORY.search(path) and not before for path, before, _ in changes)
        history = [] if was_repacked else history
        own = [] if any(program[1] in _MOVES_BETWEEN_COMMITS for program in programs if program[1:]) else own
    return own + history if history or len(own) >= limits.MASS_DELETION_FILES else []
