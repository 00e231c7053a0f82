"""How each runtime is told to serve one model on loopback."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import httpx2

from troth.base.errors import ModelError
from troth.base.files import private_folder
from troth.base.network import client_options
from troth.base.text import one_line
from troth.models.managed.catalogue import Entry
from troth.models.managed.hardware import this_machine
from troth.models.managed.runtimes import Runtime

# Drafts come from the prompt, which every step copies from. Longer ones cost more than they save.
DRAFT_TOKENS = 3

_SAVED_PREFIXES = 4  # each takes a few hundred megabytes


class Plan(NamedTuple):
    runtime: Runtime
    weights: Path
    entry: Entry | None
    name: str
    port: int
    api_key: str
    threads: int
    context: int
    idle_seconds: int
    cache: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def llama_server_command(plan: Plan) -> tuple[list[str], dict[str, str]]:
    slots = private_folder(plan.cache / "prefixes")
    for stale in sorted(slots.glob("*.bin"), key=lambda path: -path.stat().st_atime)[_SAVED_PREFIXES:]:
        stale.unlink()
    command = [str(plan.runtime.program), "--model", str(plan.weights), "--alias", plan.name]
    command += ["--host", "127.0.0.1", "--port", str(plan.port), "--slot-save-path", str(slots)]
    command += llama_server_tuning(plan.runtime.program, plan.threads, plan.context, plan.idle_seconds)
    return command, {"LLAMA_API_KEY": plan.api_key}


def llama_server_tuning(
    program: Path, threads: int, context: int, idle_seconds: int = 0, draft: int = DRAFT_TOKENS
) -> list[str]:
    """The options that decide its speed and memory, as far as this build has them. The benchmarks' too."""
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, errors="replace").stdout
    wanted = {
        "--no-webui": True,
        "--cache-ram 0": True,  # the saved prefix does this job, without a copy of every old prompt
        f"--sleep-idle-seconds {idle_seconds}": idle_seconds,
        f"--spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m {draft} --spec-type ngram-simple": draft,
        "--flash-attn off": _skips_flash_attention(context) and "--flash-attn [on|off" in usage,
    }
    options = [option for option, is_wanted in wanted.items() if is_wanted and option.split()[0] in usage]
    return " ".join([f"--threads {threads} --ctx-size {context} --parallel 1", *options]).split()


def ollama_command(plan: Plan) -> tuple[list[str], dict[str, str]]:
    home = private_folder(plan.cache / "ollama")
    variables = {
        "HOME": str(home),  # it writes a key pair there
        "OLLAMA_HOST": f"127.0.0.1:{plan.port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NUM_PARALLEL": "1",
        "OLLAMA_KEEP_ALIVE": f"{plan.idle_seconds}s",
    }
    if plan.entry:  # from 0.30, Ollama would prefer the template in the weights to troth's
        variables["OLLAMA_GO_TEMPLATE"] = "1"
    if _skips_flash_attention(plan.context):
        variables["OLLAMA_FLASH_ATTENTION"] = "0"
    return [str(plan.runtime.program), "serve"], variables


def register_with_ollama(plan: Plan) -> None:
    """Make the weights a model of troth's own Ollama, without a second copy where the disk allows."""
    with plan.weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    blob = private_folder(plan.cache / "ollama" / "models" / "blobs") / f"sha256-{digest}"
    if not blob.exists():
        try:
            os.link(plan.weights, blob)
        except OSError:
            Path(shutil.copyfile(plan.weights, blob.with_suffix(".part"))).replace(blob)
    body = {
        "model": plan.name,
        "files": {plan.weights.name: f"sha256:{digest}"},
        "parameters": {"num_thread": plan.threads},
        "stream": False,
    } | ({"template": _chatml(plan.entry)} if plan.entry else {})
    try:
        reply = httpx2.post(f"{plan.url}/api/create", json=body, timeout=600, **client_options(plan.url))
        problem = "" if reply.is_success else reply.text
    except httpx2.HTTPError as error:
        problem = repr(error)
    if problem:
        raise ModelError(
            f"Ollama cannot load {plan.weights} ({one_line(problem, 200)}). "
            "Choose another model, or get llama.cpp with `troth models update --build`."
        )


def _skips_flash_attention(context: int) -> bool:
    """On a CPU it slows generation by about a quarter, but a long context needs the memory that it saves."""
    return context <= 8192 and not this_machine().has_gpu


def _chatml(entry: Entry) -> str:
    """Every catalogue model speaks ChatML. Old answers open as the new one does, which keeps the cache."""
    thought = entry.empty_thought
    return (
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n"
        f'{{{{ if eq .Role "assistant" }}}}{thought}{{{{ end }}}}'
        "{{ .Content }}<|im_end|>\n{{ end }}"
        f"<|im_start|>assistant\n{thought}"
    )
