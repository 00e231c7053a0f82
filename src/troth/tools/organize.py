"""Moving, copying and deleting files, all of which can be undone."""

import stat
from pathlib import Path

from troth.base.errors import ToolError
from troth.tools.disk import require_file, whole_file
from troth.tools.tool import Context, Output, tool
from troth.trust.effects import Effects, Target


def _destination(context: Context, source: str, destination: str) -> Target:
    is_folder = destination.endswith("/") or context.workspace.target(destination).real.is_dir()
    return context.workspace.target(str(Path(destination, Path(source).name)) if is_folder else destination)


def _moves(context: Context, source: str, destination: str) -> Effects:
    original = (context.workspace.target(source),)
    return Effects(reads=original, writes=(_destination(context, source, destination),), deletes=original)


def _copies(context: Context, source: str, destination: str) -> Effects:
    return Effects(
        reads=(context.workspace.target(source),), writes=(_destination(context, source, destination),)
    )


@tool(_moves)
def move_file(context: Context, source: str, destination: str) -> Output:
    """Move or rename a file."""
    original = _not_a_link(context, source)
    output = _copy(context, source, destination, "Moved")
    context.journal.put(original, None)
    return output


@tool(_copies)
def copy_file(context: Context, source: str, destination: str) -> Output:
    """Copy a file."""
    return _copy(context, source, destination, "Copied")


@tool(lambda context, path: Effects(deletes=(context.workspace.target(path),)))
def delete_file(context: Context, path: str) -> Output:
    """Delete a file."""
    file = _not_a_link(context, path)
    require_file(context.workspace, file)
    context.journal.put(file, None)
    return Output(f"Deleted {context.workspace.show(file)}.")


def _copy(context: Context, source: str, destination: str, verb: str) -> Output:
    original, copy = context.workspace.target(source).real, _destination(context, source, destination).real
    if not original.exists() and copy.is_file():
        raise ToolError(f"{source} does not exist, but {destination} does. Are the two the wrong way round?")
    content = whole_file(context.workspace, original)
    if copy.exists():
        raise ToolError(
            f"{context.workspace.show(copy)} already exists. To move text, use edit_file and append_file."
        )
    context.journal.put(copy, content, stat.S_IMODE(original.stat().st_mode))
    return Output(f"{verb} {context.workspace.show(original)} to {context.workspace.show(copy)}.")


def _not_a_link(context: Context, path: str) -> Path:
    target = context.workspace.target(path)
    if target.named.is_symlink():  # acting on the real path would remove what it points to
        raise ToolError(f"{path} is a symbolic link. Use a shell command for it.")
    return target.real
