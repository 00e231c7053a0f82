"""Moving, copying and deleting files, all of which can be undone."""

import stat
from pathlib import Path

from troth.base.errors import ToolError
from troth.tools.disk import require_file, whole_file
from troth.tools.tool import Context, Output, tool, writes_path
from troth.trust.effects import Effects, Target


def _destination(context: Context, path: str, to: str) -> Target:
    is_folder = to.endswith("/") or context.workspace.target(to).real.is_dir()
    return context.workspace.target(str(Path(to, Path(path).name)) if is_folder else to)


def _moves(context: Context, path: str, to: str) -> Effects:
    return Effects(writes=(context.workspace.target(path), _destination(context, path, to)))


def _copies(context: Context, path: str, to: str) -> Effects:
    return Effects(reads=(context.workspace.target(path),), writes=(_destination(context, path, to),))


@tool(_moves)
def move_file(context: Context, path: str, to: str) -> Output:
    """Move or rename a file."""
    source = _not_a_link(context, path)
    output = _copy(context, path, to, "Moved")
    if not output.failed:
        output.verification = context.journal.put(source, None)
    return output


@tool(_copies)
def copy_file(context: Context, path: str, to: str) -> Output:
    """Copy a file."""
    return _copy(context, path, to, "Copied")


@tool(writes_path)
def delete_file(context: Context, path: str) -> Output:
    """Delete a file."""
    file = _not_a_link(context, path)
    require_file(context.workspace, file)
    return Output(f"Deleted {context.workspace.show(file)}.", verification=context.journal.put(file, None))


def _copy(context: Context, path: str, to: str, verb: str) -> Output:
    source, copy = context.workspace.target(path).real, _destination(context, path, to).real
    content = whole_file(context.workspace, source)
    if copy.exists():
        raise ToolError(f"{context.workspace.show(copy)} already exists. Nothing changed. To move text, use edit_file and append_file.")
    verification = context.journal.put(copy, content, stat.S_IMODE(source.stat().st_mode))
    if verification != "verified":
        return Output(f"{context.workspace.show(copy)} does not hold what was written.", True, verification)
    return Output(
        f"{verb} {context.workspace.show(source)} to {context.workspace.show(copy)}.", False, verification
    )


def _not_a_link(context: Context, path: str) -> Path:
    target = context.workspace.target(path)
    if target.named.is_symlink():  # acting on the real path would remove what it points to
        raise ToolError(f"{path} is a symbolic link. Use a shell command for it.")
    return target.real
