"""Writing files so that a crash leaves the old content or the new, never a mix."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from troth.base.errors import TrothError, describe_os_error


def write_atomically(path: Path, content: bytes, mode: int | None = None, durable: bool = True) -> None:
    """Replace `path`, keeping its owner and, unless `mode` is given, its permissions."""
    old = path.stat() if path.exists() else None
    if mode is None and old:
        mode = stat.S_IMODE(old.st_mode)
    draft = path.with_name(f".troth-{secrets.token_hex(6)}")
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if old and hasattr(os, "chown"):
            with suppress(PermissionError):  # only root may give a file away
                os.chown(draft, old.st_uid, old.st_gid)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def private_folder(path: Path) -> Path:
    try:
        for folder in (*reversed(path.parents), path):  # parents=True would leave the parents public
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise TrothError(
            f"Cannot create the folder {path} ({describe_os_error(error)}). Use a folder you can write to."
        ) from error
    return path
