"""What the benchmarks need: peers, models and servers. Each is installed at its first use."""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2

from troth.base.settings import load_settings
from troth.models.hub import repository_files
from troth.models.managed.download import download
from troth.models.managed.hardware import free_cores
from troth.models.managed.launch import llama_server_tuning
from troth.models.managed.runtimes import installed_runtime

CHECKOUT = Path(__file__).resolve().parents[1]
PEERS = {
    "hermes": ["hermes-agent==0.19.0"],
    "markitdown": ["markitdown[pdf,docx,xlsx,xls,pptx,outlook]"],
    "recall": ["-e", str(CHECKOUT), "lancedb", "mem0ai", "fastembed"],
    "mcp": ["mcp-server-git", "mcp-server-time"],
}
NODE_SERVERS = {
    "mcp-server-github": "@modelcontextprotocol/server-github",
    "notion-mcp-server": "@notionhq/notion-mcp-server",
    "mcp-server-everything": "@modelcontextprotocol/server-everything",
    "mcp-server-filesystem": "@modelcontextprotocol/server-filesystem",
    "mcp-server-memory": "@modelcontextprotocol/server-memory",
}


class Lacking(Exception):
    """Names what the user must supply."""


class Supplies:
    def __init__(self, options: argparse.Namespace, servers: ExitStack) -> None:
        self._options, self._servers = options, servers
        self.scratch: Path = options.scratch
        self.slots = self.scratch / "slots"
        self.slots.mkdir(exist_ok=True)

    def data(self, name: str) -> Path:
        folder: Path | None = getattr(self._options, name)
        if not (folder and folder.is_dir()):
            raise Lacking(f"--{name} FOLDER")
        return folder.resolve()

    def program(self, name: str) -> str:
        if not (found := shutil.which(name)):
            raise Lacking(f"{name} on the PATH")
        return found

    def peer(self, name: str) -> Path:
        """The programs of an environment that has it."""
        folder = self.scratch / name
        if not (folder / "installed").exists():
            _run(sys.executable, "-m", "venv", "--without-pip", folder)
            _run(sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", *PEERS[name])
            (folder / "installed").touch()
        return folder / "bin"

    def mcp_servers(self) -> list[list[str]]:
        folder = self.scratch / "node"
        _run(self.program("npm"), "install", "--silent", "--prefix", folder, *NODE_SERVERS.values())
        programs = [folder / "node_modules/.bin" / name for name in NODE_SERVERS]
        programs += [self.peer("mcp") / name for name in PEERS["mcp"]]
        return [[str(each), *[str(folder)] * each.name.endswith("filesystem")] for each in programs]

    def tokenizer(self) -> Path:
        if not (file := self.scratch / "tokenizer.json").exists():
            remote = repository_files("HuggingFaceTB/SmolLM2-1.7B-Instruct")[file.name]
            download(remote, file, lambda event: None)
        return file

    def weights(self, model: str) -> str:
        return _run(sys.executable, "-m", "troth", "models", "pull", model).strip()

    def llama_server(self) -> Path:
        runtime = installed_runtime(load_settings(runtime="llama.cpp"))
        if not runtime:
            raise Lacking("llama-server: run `troth models update --build`")
        return runtime.program

    def served(self, model: str) -> str:
        """The URL of a llama-server that lasts for this benchmark."""
        program, log = self.llama_server(), self.scratch / f"{model}.log"
        weights = self.weights(model)
        tuning = llama_server_tuning(program, self._options.threads or free_cores(), context=8192)
        return self._servers.enter_context(serving(program, weights, tuning, self.slots, log))


@contextmanager
def serving(program: Path, weights: str, tuning: list[str], slots: Path, log: Path) -> Iterator[str]:
    """Gives the URL of a llama-server, once that has loaded its model."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [str(program), "--model", weights, "--port", str(port), "--slot-save-path", str(slots), *tuning]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not _is_ready(url):
                if server.poll() is not None:
                    raise subprocess.CalledProcessError(server.returncode, command)
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def _is_ready(url: str) -> bool:
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def _run(*command: str | os.PathLike[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
