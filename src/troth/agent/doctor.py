"""Checks of the set-up, each with its fix. Nothing is installed or started."""

import asyncio
from collections.abc import Iterator
from contextlib import closing

from troth.agenda.book import Book
from troth.agenda.roster import NO_WORKER, has_worker
from troth.agent.checks.check import Check, Missing
from troth.agent.checks.stores import audit_checks, store_check, undo_checks, vault_checks
from troth.agent.checks.tools import tool_checks
from troth.base.errors import TrothError
from troth.base.settings import Settings, load_settings
from troth.base.text import plural
from troth.memory.bank import Bank
from troth.memory.parts import Parts
from troth.memory.tables import AGENTS_BANK
from troth.models.chat import ChatRequest, UserMessage
from troth.models.connect import find_running
from troth.models.lineup import Candidate, fallbacks_of, tiers_of
from troth.models.managed.catalogue import entry_named, suited_to, weights_path
from troth.models.managed.download import gigabytes
from troth.models.managed.hardware import this_machine
from troth.models.managed.runtimes import installed_runtime, is_conda_llama
from troth.models.managed.service import running_server
from troth.models.managed.weights import checked_gguf, downloaded_choice
from troth.store.database import Database
from troth.trust.receipts import load_manifest
from troth.trust.sandbox.choice import choose_sandbox
from troth.trust.workspace import Workspace

_COMFORTABLE_CONTEXT = 4096
_USUAL_BACKLOG = 32


def run_checks() -> Iterator[Check]:
    try:
        settings = load_settings()
    except TrothError as error:
        yield Check("settings", "failed", str(error))
        return
    source = settings.config_file if settings.config_file.exists() else f"no {settings.config_file}"
    yield Check("settings", "ok", f"level {settings.level}; {source}")
    yield (store := store_check(settings))
    if store.status == "ok":
        yield _memory(settings)
        yield from _tasks(settings)
        yield from audit_checks(settings)
    yield from undo_checks(settings)
    yield from vault_checks(settings)
    yield sandbox_check(settings)
    yield from tool_checks(settings)
    if settings.receipts != "off":
        yield _manifest(settings)
    for candidate in tiers_of(settings):
        yield from _model_checks(candidate, f"tier {candidate.tier}" if candidate.tier else "model")
    for candidate in fallbacks_of(settings):
        yield from _model_checks(candidate, "fallback")


def _model_checks(candidate: Candidate, role: str) -> Iterator[Check]:
    try:
        server = asyncio.run(_server(settings := candidate.with_key()))
        for check in [server] if server else managed_checks(settings):
            yield check._replace(name=role) if check.name == "model" else check
    except TrothError as error:
        yield Check(role, "failed", str(error))


def sandbox_check(settings: Settings) -> Check:
    workspace = Workspace(".", [], settings)
    backend, problem = choose_sandbox(settings, workspace)
    if backend is None:
        return Check("sandbox", "warning", f"none, so each command counts as risk 4. {problem}")
    engines = [
        name for name in ("podman", "docker") if backend.uses_host_programs and workspace.program(name)
    ]
    offer = (
        f'. {engines[0]} is installed: sandbox = "{engines[0]}" with a sandbox_image uses it'
        if engines
        else ""
    )
    return Check("sandbox", "ok", backend.name + offer)


def _manifest(settings: Settings) -> Check:
    try:
        version = load_manifest(settings).version
    except TrothError as error:
        return Check("receipts", "failed" if settings.receipts == "enforce" else "warning", str(error))
    return Check("receipts", "ok", f"{settings.receipts}, manifest version {version}")


def _memory(settings: Settings) -> Check:
    try:
        with closing(Database(settings.database)) as database:
            status = Bank(database, AGENTS_BANK, Parts(settings), lambda event: None).status()
    except TrothError as error:
        return Check("memory", "failed", str(error))
    if status.failed_jobs:
        cause = f"{plural(len(status.failed_jobs), 'job')} failed. {status.failed_jobs[-1].error}"
        return Check("memory", "warning", f"{cause} `troth memory consolidate` tries again.")
    if status.without_vectors > _USUAL_BACKLOG:
        cause = f"{status.without_vectors:,} items can be found only by keywords"
        return Check("memory", "warning", f"{cause}. Run `troth memory reindex`.")
    held = f"{plural(status.episodes, 'episode')}, {status.memories:,} remembered"
    return Check("memory", "ok", f"{held}; embedder {status.embedder or 'none'}")


def _tasks(settings: Settings) -> Iterator[Check]:
    try:
        with closing(Database(settings.database)) as database:
            tasks = Book(database, settings).newest(only_live=True)
            active = sum(task.row.status == "active" for task in tasks)
            if active and not has_worker(database, settings):
                yield Check("tasks", "warning", NO_WORKER)
            elif stuck := next((task for task in tasks if task.row.note), None):
                yield Check("tasks", "warning", f"Task {stuck.id} paused itself. {stuck.row.note}")
            elif tasks:
                yield Check("tasks", "ok", f"{active:,} active, {len(tasks) - active:,} paused")
    except TrothError as error:
        yield Check("tasks", "failed", str(error))


async def _server(settings: Settings) -> Check | None:
    model = await find_running(settings, lambda event: None)
    if model is None:
        return None
    try:
        if not model.holds_one_prompt:  # only a real request shows that the key and the name are right
            greeting = [UserMessage("Say OK.")]
            request = ChatRequest(system="Be brief.", tools=(), messages=greeting)
            await model.complete(request, lambda event: None)
    finally:
        await model.close()
    detail = f"{model.name} at {model.url} ({model.kind}), context {model.context:,}"
    if model.context < _COMFORTABLE_CONTEXT:
        return Check(
            "model", "warning", f"{detail}. That is too small for most tasks: give the server 8,192 or more."
        )
    return Check("model", "ok", detail)


def managed_checks(settings: Settings) -> Iterator[Check]:
    runtime = installed_runtime(settings)
    if runtime is None:
        yield Missing(
            "runtime", "warning", "none yet. The first run installs one, as does `troth models update`."
        )
    elif is_conda_llama(runtime):
        fix = "`troth models update --build` makes one that is about nine times faster."
        yield Check("runtime", "warning", f"{runtime.program} uses no vector instructions. {fix}")
    else:
        yield Check("runtime", "ok", f"{runtime.kind} at {runtime.program}")

    if running := running_server(settings.cache):
        yield Check(
            "model", "ok", f"{running.model} is running at {running.url}, {plural(running.threads, 'thread')}"
        )
    elif settings.model and settings.model.endswith(".gguf"):
        yield Check("model", "ok", f"{checked_gguf(settings.model)} starts with the next run")
    else:
        chosen = entry_named(settings.model) if settings.model else downloaded_choice(settings.cache)
        entry = chosen or suited_to(this_machine())[0]
        if weights_path(entry, settings.cache).exists():
            yield Check("model", "ok", f"{entry.name} starts with the next run")
        else:
            detail = f"none yet. The first run downloads {entry.name} ({gigabytes(entry.download)})"
            yield Missing("model", "warning", f"{detail}, as does `troth models pull`.")
