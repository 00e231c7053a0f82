"""What a call would do. The gate decides from this alone."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec


class Target(NamedTuple):
    named: Path  # absolute, as the model gave it
    real: Path  # after symlinks and ".."
    escapes: bool  # it starts inside the workspace and ends outside


class Effects(msgspec.Struct, frozen=True, kw_only=True):
    reads: tuple[Target, ...] = ()
    writes: tuple[Target, ...] = ()
    command: str | None = None
    origin: str | None = None  # scheme, host and port contacted
    memory: Literal["read", "write"] | None = None
    retires_confirmed: str | None = None  # the text of a confirmed memory

    @property
    def changes_nothing(self) -> bool:
        return not (self.writes or self.command is not None or self.memory == "write")
