"""Asking troth, with a time limit. A troth that hangs costs one wait, not one for each question."""

import json
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from .config import MODES, Config, log
from .transports import Bridge, Refused, Reply, Server, Unreachable


class Link:
    def __init__(self, config: Config, folder: Path) -> None:
        self._config, self._mode_file = config, folder / "receipts"
        self._transport = Server(config) if config.url else Bridge(config, folder / "troth.log")
        self._overdue: dict[str, Future[Reply]] = {}  # by kind of request
        self._probe: Future[Reply] | None = None
        self._warning = threading.Lock()
        self._troths_mode = config.environment.get("TROTH_RECEIPTS", "off")
        with suppress(OSError, ValueError):
            self._troths_mode = self._mode_file.read_text().strip()

    @property
    def mode(self) -> str:
        """Of receipts. troth's last word on it outlasts this process."""
        return next(
            mode for mode in reversed(MODES) if mode in (self._config.receipts, self._troths_mode, "off")
        )

    @property
    def enforces(self) -> bool:
        return self.mode == "enforce"

    @property
    def is_stuck(self) -> bool:
        """Since a question timed out, troth has not even answered a greeting."""
        return self._probe is not None and not self._probe.done()

    def send(self, request: dict[str, Any]) -> "Future[Reply]":
        return self.send_encoded(json.dumps(request, default=str).encode())

    def send_encoded(self, body: bytes) -> "Future[Reply]":
        try:
            if self._config.problem:
                raise Unreachable(self._config.problem)
            reply = self._transport.send(body)
        except Unreachable as error:
            reply = Future()
            reply.set_exception(error)
        reply.add_done_callback(self._note_mode)
        return reply

    def greet(self) -> "Future[Reply]":
        return self.send({"op": "hello", "bank": self._config.bank, "visit": {"runtime": "hermes"}})

    def ask(self, request: dict[str, Any], seconds: float | None = None) -> Reply:
        """Raises Unreachable or Refused."""
        kind, seconds = request["op"], self._config.timeout if seconds is None else seconds
        late = Unreachable(f"troth did not answer within {self._config.timeout:g} seconds.")
        try:
            # Each call that could be checked is: only a troth that answers nothing at all is skipped.
            is_behind = kind != "check" and kind in self._overdue and not self._overdue[kind].done()
            if self.is_stuck or is_behind:
                raise late
            reply = self.send(request)
            try:
                return reply.result(seconds)
            except TimeoutError:
                self._overdue[kind], self._probe = reply, self.greet()
                raise late from None
        except (Unreachable, Refused) as error:
            self.warn(error)
            raise

    def warn(self, error: Exception) -> None:
        is_first = self._warning.acquire(blocking=False)
        then = "Tool calls are blocked" if self.enforces else "Hermes goes on without its recall and rules"
        (log.warning if is_first else log.debug)(
            "%s %s until it is back. Writes are kept for it.", error, then
        )

    def _note_mode(self, reply: "Future[Reply]") -> None:
        mode = None if reply.exception() else reply.result().get("receipts")
        if mode in MODES and mode != self._troths_mode:
            self._troths_mode = mode
            with suppress(OSError):
                self._mode_file.parent.mkdir(mode=0o700, exist_ok=True)
                self._mode_file.write_text(mode)
