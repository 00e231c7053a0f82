"""Turning on logs, and spans where they are asked for."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from troth.base.events import Emit
from troth.base.settings import Settings
from troth.frontends.observing.logs import log_event, log_to_stderr


@contextmanager
def observers(settings: Settings) -> Iterator[list[Emit]]:
    log_to_stderr(settings)
    has_collector = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}ENDPOINT") for name in ("", "TRACES_"))
    if not has_collector or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        yield [log_event]
        return
    from troth.frontends.observing.spans import Spans

    with closing(Spans()) as spans:
        yield [log_event, spans]
