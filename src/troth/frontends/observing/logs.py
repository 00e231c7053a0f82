"""One JSON object a line, on stderr. It holds ids and counts, not what was said."""

import json
import logging
import os
import queue
import threading
from contextlib import suppress
from datetime import UTC, datetime

from troth.base.events import Event, Notice, TurnFailed
from troth.base.masking import Masker
from troth.base.settings import Settings
from troth.base.text import new_id

_LOGGED = (
    *("session", "sequence", "trace", "id", "call", "tool", "status", "verification", "model", "seconds"),
    *("prompt_tokens", "cached_tokens", "completion_tokens", "cost"),
)
_LINES_WAITING = 5000
_log = logging.getLogger("troth")


class _AsJson(logging.Formatter):
    def __init__(self, masker: Masker) -> None:
        super().__init__()
        self._masker = masker

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": self._masker.mask(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self._masker.mask(self.formatException(record.exc_info))
        return json.dumps(line)


class _ToStderr(logging.Handler):
    """Drops lines rather than hold up every turn, should nobody read them."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_LINES_WAITING)
        threading.Thread(target=self._write_all, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def flush(self) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, timeout=1)

    def _write_all(self) -> None:
        while True:
            line = f"{self._lines.get()}\n".encode()
            with suppress(OSError):
                while line:
                    line = line[os.write(2, line) :]
            self._lines.task_done()


def log_to_stderr(settings: Settings) -> None:
    handler = _ToStderr()
    handler.setFormatter(_AsJson(Masker(new_id(""), settings.keys)))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _log.setLevel(settings.log_level.upper())


def log_event(event: Event) -> None:
    if event.type in ("text_delta", "progress"):
        return
    level, message = logging.INFO, event.type
    if isinstance(event, TurnFailed):
        level, message = logging.WARNING, f"turn_failed: {event.error}"
    elif isinstance(event, Notice) and event.level == "warning":
        level, message = logging.WARNING, f"notice: {event.text}"
    if _log.isEnabledFor(level):
        fields = {name: value for name in _LOGGED if (value := getattr(event, name, None)) is not None}
        _log.log(level, "%s", message, extra={"fields": {"event": event.type, **fields}})
