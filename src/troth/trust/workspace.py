"""The folders that a session may work in, and the places that are never in reach."""

import os
from collections.abc import Sequence
from pathlib import Path

from troth.base.errors import ToolError, UsageError
from troth.base.settings import Settings
from troth.trust.effects import Target

_SECRETS_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".config/gcloud"),
    *(".config/gh", ".netrc", ".git-credentials", ".npmrc", ".pypirc", "Library/Keychains"),
)
_LONGEST_PATH = 4096


class Workspace:
    def __init__(self, root: str | Path, added: Sequence[str | Path], settings: Settings) -> None:
        self.root = existing_folder(root)
        self.added = [existing_folder(folder) for folder in added]
        secrets = (Path.home() / name for name in _SECRETS_IN_HOME)
        places = (settings.home, settings.cache, Path("/proc"), *secrets)
        database = (Path(settings.database + suffix).expanduser() for suffix in ("", "-wal", "-shm"))
        # A workspace that the user put inside one of these places stays usable.
        hidden = (_real(place) for place in (*places, *database))
        self._hidden = [(place, f"{place}{os.sep}".casefold()) for place in hidden]

    def target(self, path: str) -> Target:
        if "\0" in path or len(path) > _LONGEST_PATH:
            raise ToolError("That is not a usable path: it is too long or holds a null character.")
        named = self.root / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on "~name")
        real = _real(named)
        return Target(named, real, escapes=self.contains(named) and not self.contains(real))

    def contains(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in (self.root, *self.added))

    def hides(self, real: Path) -> bool:
        # Compared without case, because macOS opens ~/.SSH as ~/.ssh.
        folded = f"{real}{os.sep}".casefold()
        return any(
            folded.startswith(start) and not (place in self.root.parents and real.is_relative_to(self.root))
            for place, start in self._hidden
        )

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def existing_folder(folder: str | Path) -> Path:
    try:
        path = _real(Path(os.path.expanduser(folder)))  # noqa: PTH111
        if path.is_dir() and str(path).encode():
            return path
    except (OSError, ValueError) as error:
        raise UsageError(
            f"The folder {str(folder)!r} cannot be a workspace ({error}). Choose another."
        ) from error
    raise UsageError(f"{path} is not a folder. Give an existing one as the workspace.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
