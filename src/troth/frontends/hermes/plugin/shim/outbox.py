"""Writes wait here as files until troth has stored them, so that they neither block a turn nor get lost."""

import json
import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from .config import log
from .link import Link
from .transports import Refused, Unreachable, in_background

_LONGEST_PAUSE = 60


class Outbox:
    """Several Hermes processes may deliver one file. troth takes it in once."""

    def __init__(self, folder: Path, link: Link) -> None:
        self._folder, self._link = folder, link
        self._changed = threading.Condition()
        self._wanted, self._done = 0, 0  # rounds of delivery
        self._is_started = False

    def put(self, letter: dict[str, Any]) -> None:
        id = uuid.uuid4().hex
        body = json.dumps({**letter, "id": id}, default=str).encode()
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            draft = self._folder / f"{time.time_ns():020}-{id}.draft"
            draft.write_bytes(body)
            draft.rename(draft.with_suffix(".json"))
        except OSError as error:
            self._link.warn(Unreachable(f"Cannot write to {self._folder} ({error})."))
            self._link.send_encoded(body)
        self.wake()

    def wake(self) -> None:
        with self._changed:
            self._wanted += 1
            self._changed.notify_all()
            if not self._is_started:
                self._is_started = True
                in_background(self._deliver_forever)

    def flush(self, seconds: float) -> None:
        """Waits until all that was put has been tried."""
        with self._changed:
            wanted = self._wanted
            self._changed.wait_for(lambda: self._done >= wanted, 0 if self._link.is_stuck else seconds)

    def waiting(self) -> list[Path]:
        try:
            return sorted(self._folder / name for name in os.listdir(self._folder) if name.endswith(".json"))
        except OSError:
            return []

    def _deliver_forever(self) -> None:
        pause: float | None = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted > self._done, pause)
                wanted = self._wanted
            pause = None if self._deliver() else min((pause or 1) * 2, _LONGEST_PAUSE)
            with self._changed:
                self._done = wanted
                self._changed.notify_all()

    def _deliver(self) -> bool:
        """In order within a bank. One bank that the key lacks does not hold up the others."""
        held_up = set()
        for file in self.waiting():
            with suppress(OSError):  # another process has delivered it
                body = file.read_bytes()
                try:
                    if (bank := json.loads(body)["bank"]) not in held_up:
                        self._link.send_encoded(body).result()
                        file.unlink()
                except Unreachable as error:
                    self._link.warn(error)
                    held_up.add(bank)
                except (Refused, ValueError, LookupError, TypeError) as error:
                    kept = file.rename(file.with_suffix(".refused"))
                    log.warning("troth refused a write, which is kept in %s. %s", kept, error)
        return not held_up
