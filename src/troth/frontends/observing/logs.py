"""One JSON object a line, on stderr. It holds ids and counts, not what was said."""

import json
import logging
import sys
from datetime import UTC, datetime

from troth.base.events import Event, Notice, TurnFailed
from troth.base.masking import Masker
from troth.base.settings import Settings
from troth.base.text import new_id

_LOGGED = (
    *("session", "sequence", "trace", "id", "call", "tool", "status", "verification", "model", "seconds"),
    *("prompt_tokens", "cached_tokens", "completion_tokens", "cost"),
)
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


def log_to_stderr(settings: Settings) -> None:
    handler = logging.StreamHandler(sys.stderr)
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
