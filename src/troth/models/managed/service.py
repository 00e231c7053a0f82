"""The managed model server: one for the user, outliving each run so that it stays warm."""

import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import httpx2
import msgspec
import psutil

from troth.base.errors import ModelError, TrothError, describe_os_error
from troth.base.events import Emit, Notice
from troth.base.files import private_folder, write_atomically
from troth.base.network import client_options
from troth.base.settings import Settings
from troth.base.text import one_line, plural
from troth.models.managed.catalogue import entry_named, weights_path
from troth.models.managed.hardware import free_cores
from troth.models.managed.launch import Plan, llama_server_command, ollama_command, register_with_ollama
from troth.models.managed.runtimes import install_runtime, installed_runtime, is_conda_llama
from troth.models.managed.weights import checked_gguf, local_weights

_START_SECONDS = 300
_OWN_MODEL_CONTEXT = 8192
_INHERITED = re.compile(
    r"PATH|HOME|TMPDIR|LANG|(DY)?LD_LIBRARY_PATH|(CUDA|GGML|HIP|HSA|ROCR|VK|OMP)_\w+|XDG_RUNTIME_DIR"
)


class Running(msgspec.Struct):
    url: str
    api_key: str
    runtime: str
    model: str
    weights: str
    threads: int
    context: int
    pid: int
    started_at: float  # tells this process from a later one with the same pid
    is_ready: bool = False


def running_server(cache: Path) -> Running | None:
    try:
        running = msgspec.json.decode((cache / "server.json").read_bytes(), type=Running)
        process = psutil.Process(running.pid)
        is_alive = (
            abs(process.create_time() - running.started_at) < 2 and process.status() != psutil.STATUS_ZOMBIE
        )
    except (OSError, msgspec.MsgspecError, psutil.Error):
        return None
    return running if is_alive else None


def ensure_running(settings: Settings, emit: Emit) -> Running:
    """Install, download and start whatever is missing."""
    if settings.model:  # a wrong name fails before anything is installed
        _named_weights(settings)
    with exclusively(settings.cache, emit):
        running = running_server(settings.cache)
        if running and _serves(running, settings):
            return running
        runtime = installed_runtime(settings) or install_runtime(settings, emit)
        if is_conda_llama(runtime):
            slow = "is conda-forge's build, which is slow. `troth models update --build` makes a fast one."
            emit(Notice(f"{runtime.program} {slow}", "warning"))
        weights, entry = local_weights(settings.model, settings, emit)
        stop_server(settings.cache)
        plan = Plan(
            runtime,
            weights,
            entry,
            name=entry.name if entry else re.sub(r"[^\w.-]", "-", weights.stem, flags=re.ASCII).lower()[:70],
            port=_free_port(),
            api_key=secrets.token_urlsafe(24),
            threads=settings.threads or free_cores(),
            context=settings.context or (entry.context if entry else _OWN_MODEL_CONTEXT),
            idle_seconds=settings.idle_seconds,
            cache=settings.cache,
        )
        emit(Notice(f"Starting {plan.name} on {runtime.kind} with {plural(plan.threads, 'thread')}."))
        try:
            return _start(plan)
        except BaseException:
            stop_server(settings.cache)
            raise


def stop_server(cache: Path) -> bool:
    """False when none was running."""
    running = running_server(cache)
    if running:
        with suppress(psutil.NoSuchProcess):
            server = psutil.Process(running.pid)
            family = [server, *server.children(recursive=True)]
            server.terminate()
            deadline = time.monotonic() + 5
            while running_server(cache) and time.monotonic() < deadline:
                time.sleep(0.05)
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    (cache / "server.json").unlink(missing_ok=True)
    return running is not None


@contextmanager
def exclusively(cache: Path, emit: Emit) -> Iterator[None]:
    """One process at a time installs, downloads or starts."""
    try:
        lock = filelock.FileLock(private_folder(cache) / "setup.lock")
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            emit(Notice("Waiting for another troth that is setting up the model."))
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise TrothError(
            f"Cannot set up the model ({describe_os_error(error)}). Check the disk of {cache}."
        ) from error


def _named_weights(settings: Settings) -> Path:
    name = str(settings.model)
    return checked_gguf(name) if name.endswith(".gguf") else weights_path(entry_named(name), settings.cache)


def _serves(running: Running, settings: Settings) -> bool:
    return (
        running.is_ready
        and (not settings.model or running.weights == str(_named_weights(settings)))
        and settings.runtime in (None, running.runtime)
        and settings.context in (None, running.context)
        and settings.threads in (None, running.threads)
    )


def _start(plan: Plan) -> Running:
    is_ollama = plan.runtime.kind == "ollama"
    command, variables = ollama_command(plan) if is_ollama else llama_server_command(plan)
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    log = plan.cache / "server.log"
    with log.open("wb") as output:
        process = psutil.Popen(
            command,
            env=inherited | variables,
            cwd=plan.cache,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    running = Running(
        url=plan.url,
        api_key=plan.api_key,
        runtime=plan.runtime.kind,
        model=plan.name,
        weights=str(plan.weights),
        threads=plan.threads,
        context=plan.context,
        pid=process.pid,
        started_at=process.create_time(),
    )
    _record(running, plan.cache)  # at once, so that a start cut short leaves no server unaccounted for
    _wait_until_it_answers(f"{plan.url}/{'api/version' if is_ollama else 'health'}", process, log)
    if is_ollama:
        register_with_ollama(plan)
    running.is_ready = True
    _record(running, plan.cache)
    return running


def _wait_until_it_answers(url: str, process: psutil.Popen, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx2.Client(timeout=5, **client_options(url)) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.HTTPError):
                if client.get(url).is_success:
                    return
            time.sleep(0.1)
    lines = log.read_text(errors="replace").splitlines() or ["it wrote nothing"]
    cause = next((line for line in lines if "error" in line.lower()), lines[-1])
    raise ModelError(
        f"The model server did not start ({one_line(cause, 200)}). Its log is {log}. "
        "Try a smaller model from `troth models list`, or `troth models update`."
    )


def _record(running: Running, cache: Path) -> None:
    write_atomically(cache / "server.json", msgspec.json.encode(running), mode=0o600)


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])
