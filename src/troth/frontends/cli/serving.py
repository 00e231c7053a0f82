"""`troth serve` and `troth sidecar`."""

import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress

import click

from troth.base.errors import UsageError
from troth.base.settings import LEVELS, Level, load_settings
from troth.frontends.cli.asking import login_name
from troth.frontends.cli.output import tell

_ATTEMPTED_FILES = 16_384  # each turn holds about ten, and macOS starts with 256


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one."
)
@click.option(
    "--api-key", metavar="KEY", help="An owner's key, for this run. TROTH_SERVE_API_KEY keeps it out of `ps`."
)
@click.option(
    "--cwd", metavar="DIR", default=".", help="The workspace of new sessions. Default: this folder."
)
@click.option("--level", type=click.Choice(LEVELS), help="How much runs unasked. Default: the saved one.")
def serve(host: str, port: int, api_key: str | None, cwd: str, level: Level | None) -> None:
    """Serve the agent over HTTP: an OpenAI-compatible /v1, and troth's own /api.

    Example: troth serve --cwd ~/notes
    """
    from troth.frontends.http.server import run_server
    from troth.trust.workspace import existing_folder

    if api_key is not None and not api_key.strip():
        raise UsageError("--api-key is empty. Give a key, or leave it out to use those of `troth keys`.")
    _allow_many_files()
    run_server(load_settings(serve_api_key=api_key), host, port, str(existing_folder(cwd)), level, tell)


@click.command()
def sidecar() -> None:
    """Serve the agent to a parent program, as JSON lines on stdin and stdout.

    Example: echo '{"kind":"request","id":1,"type":"ping"}' | troth sidecar
    """
    # First, so that whatever a library prints goes to stderr.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    from troth.agent.engine import Engine
    from troth.frontends.observing.observers import observers
    from troth.frontends.sidecar import Sidecar
    from troth.store.database import Database

    _allow_many_files()
    settings = load_settings()
    signals: list[float] = []  # when each came
    with observers(settings) as watching, closing(Database(settings.database)) as database:
        server = Sidecar(Engine(settings, watching), database, output, login_name())
        # Its own reader: at exit, a thread that still waits on sys.stdin would abort the interpreter.
        reader = threading.Thread(
            target=server.read, args=[os.fdopen(os.dup(sys.stdin.fileno()), "rb")], daemon=True
        )
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: signals.append(time.monotonic()))
        reader.start()
        while reader.is_alive() and not (signals or server.has_lost_its_reader):
            reader.join(0.1)
        server.finish(
            lambda: (
                bool(signals) and (len(signals) > 1 or time.monotonic() - signals[0] > settings.drain_seconds)
            )
        )
    with suppress(OSError):
        output.close()


def _allow_many_files() -> None:
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _ATTEMPTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _ATTEMPTED_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
