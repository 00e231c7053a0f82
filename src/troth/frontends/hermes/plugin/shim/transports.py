"""The two ways to troth. Each gives a future at once, so that no caller waits longer than it chooses."""

import http.client
import itertools
import json
import os
import queue
import shutil
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .config import KEY_VARIABLE, Config

Reply = dict[str, Any]

_HERMES_OWN = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
_SOCKET_SECONDS = 30
_LOG_BYTES = 1_000_000


class Unreachable(Exception):
    """troth is slow, broken or not there. A later try may work."""


class Refused(Exception):
    """troth will never take this request."""


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="troth", daemon=True).start()


def troth_command(config: Config) -> list[str] | None:
    if config.python:
        python = shutil.which(Path(config.python).expanduser())
        return [python, "-P", "-m", "troth"] if python else None
    found = shutil.which("troth", path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
    return [found] if found else None


class Bridge:
    """troth's own interpreter, as a child. It ends when its input does, so also when Hermes is killed."""

    def __init__(self, config: Config, log_file: Path) -> None:
        self._config, self._log_file = config, log_file
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._lines: queue.SimpleQueue[bytes | None] | None = None
        self._waiting: dict[int, Future[Reply]] = {}

    def send(self, body: bytes) -> "Future[Reply]":
        reply: Future[Reply] = Future()
        with self._lock:
            self._lines = self._lines or self._start()
            self._waiting[number := next(self._numbers)] = reply
            self._lines.put(b"%d %s\n" % (number, body))
        return reply

    def _start(self) -> "queue.SimpleQueue[bytes | None]":
        if (command := troth_command(self._config)) is None:
            what = self._config.python or "the troth command"
            raise Unreachable(f"Cannot find {what}. Run `troth hermes install`.")
        inherited = {name: value for name, value in os.environ.items() if name not in _HERMES_OWN}
        try:
            self._log_file.parent.mkdir(mode=0o700, exist_ok=True)
            is_long = self._log_file.exists() and self._log_file.stat().st_size > _LOG_BYTES
            with self._log_file.open("wb" if is_long else "ab") as log:
                start = log.tell()
                process = subprocess.Popen(
                    [*command, "hermes", "bridge"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self._log_file.parent,
                    env=self._config.environment | inherited,
                    start_new_session=True,  # Ctrl-C is for Hermes' turn
                )
        except (OSError, ValueError) as error:
            raise Unreachable(f"Cannot start troth ({error}). Run `troth hermes install`.") from error
        lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        in_background(_write, process, lines)
        in_background(self._read, process, lines, start)
        return lines

    def _read(
        self, process: "subprocess.Popen[bytes]", lines: "queue.SimpleQueue[bytes | None]", log_start: int
    ) -> None:
        for line in process.stdout or ():
            number, _, body = line.partition(b" ")
            with suppress(ValueError, KeyError):  # not a reply
                _settle(self._waiting.pop(int(number)), body)
        lines.put(None)
        said = ""
        with suppress(OSError):
            said = (
                self._log_file.read_bytes()[log_start:].decode(errors="replace").strip().rpartition("\n")[2]
            )
        with self._lock:
            self._lines, waiting, self._waiting = None, self._waiting, {}
        for reply in waiting.values():
            reply.set_exception(Unreachable(f"troth stopped. {said[:500] or '`troth doctor` checks it.'}"))
        process.wait()


class Server:
    """A shared `troth serve`. No proxy or redirect is followed, so the key goes to that server alone."""

    def __init__(self, config: Config) -> None:
        self._url, self._key = urlsplit(config.url), config.key
        self._idle: queue.SimpleQueue[http.client.HTTPConnection] = queue.SimpleQueue()

    def send(self, body: bytes) -> "Future[Reply]":
        if not (self._key.isascii() and self._key.isprintable() and self._key):
            raise Unreachable(f"The server needs a key. Put {KEY_VARIABLE} in this profile's .env.")
        reply: Future[Reply] = Future()
        in_background(self._exchange, body, reply)
        return reply

    def _exchange(self, body: bytes, reply: "Future[Reply]") -> None:
        try:
            status, answer = self._post(body)
        except (OSError, http.client.HTTPException) as error:
            reply.set_exception(
                Unreachable(f"Cannot reach {self._url.netloc} ({error}). Start `troth serve`.")
            )
            return
        if status == 200:
            _settle(reply, answer)
            return
        message = f"{self._url.netloc} answered with status {status}."
        with suppress(ValueError, LookupError, TypeError):
            message += f" {json.loads(answer)['error']['message']}"
        reply.set_exception((Refused if status in (400, 413, 422) else Unreachable)(message))

    def _post(self, body: bytes) -> tuple[int, bytes]:
        # The server may have closed a connection that sat idle. It has not read the request then.
        with suppress(queue.Empty, ConnectionError):
            return self._post_on(self._idle.get_nowait(), body)
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        return self._post_on(kind(self._url.netloc, timeout=_SOCKET_SECONDS), body)

    def _post_on(self, connection: http.client.HTTPConnection, body: bytes) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        try:
            connection.request("POST", f"{self._url.path.rstrip('/')}/hermes", body, headers)
            response = connection.getresponse()
            answer = response.status, response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.put(connection)
        return answer


def _write(process: "subprocess.Popen[bytes]", lines: "queue.SimpleQueue[bytes | None]") -> None:
    assert process.stdin
    with suppress(OSError), process.stdin:
        for line in iter(lines.get, None):
            process.stdin.write(line)
            process.stdin.flush()


def _settle(reply: "Future[Reply]", body: bytes) -> None:
    try:
        answer = dict(json.loads(body))
    except (ValueError, TypeError):
        answer = {"error": "What answered is not troth."}
    if "error" in answer:
        reply.set_exception((Refused if answer.get("is_final") else Unreachable)(str(answer["error"])))
    else:
        reply.set_result(answer)
