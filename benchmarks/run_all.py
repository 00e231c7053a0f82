"""Runs every benchmark, one at a time, after installing the peers and models that it needs.

python benchmarks/run_all.py SCRATCH [NAME ...] [--locomo FOLDER] [--documents FOLDER] [--pages FOLDER]

Each one's output is kept as SCRATCH/results/NAME.txt, and a stopped run goes on where it was. A benchmark
that is named runs again. One that lacks its data or a program is skipped, with the reason.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from supplies import Lacking, Supplies

HERE = Path(__file__).resolve().parent
TROTH = Path(sys.executable).with_name("troth")


def script(name: str, *arguments: object, python: object = sys.executable) -> list[object]:
    return [python, HERE / f"{name}.py", *arguments]


def on_postgres(command: list[object]) -> list[object]:
    if not (os.environ.get("POSTGRES_BIN") or shutil.which("initdb")):
        raise Lacking("PostgreSQL's programs, with pgvector, in POSTGRES_BIN")
    return command


def desktop_tasks(have: Supplies) -> list[object]:
    have.program("soffice")
    return script("task_suite", have.served("smollm2-1.7b"), "--suite", "desktop")


# Quickest first.
BENCHMARKS: dict[str, Callable[[Supplies], list[object]]] = {
    "extraction": lambda have: script("extraction"),
    "overhead": lambda have: script("overhead", "--hermes", have.peer("hermes") / "hermes"),
    "console_start": lambda have: script("console_start", "--hermes", have.peer("hermes") / "hermes"),
    "growth": lambda have: script("growth"),
    "canvases": lambda have: script("canvases"),
    "serve": lambda have: script("serve"),
    "trust": lambda have: script("trust", "--hermes", have.peer("hermes") / "python"),
    "long_session": lambda have: script("long_session", "--tokenizer", have.tokenizer()),
    "long_turn": lambda have: script("long_session", "--tokenizer", have.tokenizer(), "--turns", 1),
    "mcp_prefix": lambda have: script("mcp_prefix", *map(shlex.join, have.mcp_servers())),
    "documents": lambda have: script(
        "documents", have.data("documents"), "--peer", have.peer("markitdown") / "python"
    ),
    "browser": lambda have: script("browser", have.data("pages")),
    "idle": lambda have: on_postgres(script("workers", "idle")),
    "throughput": lambda have: on_postgres(script("workers", "throughput")),
    "chaos": lambda have: on_postgres(script("workers", "chaos")),
    "hermes_plugin": lambda have: script(
        "hermes_plugin", have.data("locomo"), "--troth", TROTH, python=have.peer("hermes") / "python"
    ),
    "fit_ranking": lambda have: script("fit_ranking", have.data("locomo")),
    "recall_quality": lambda have: script(
        "recall_quality", have.data("locomo"), python=have.peer("recall") / "python"
    ),
    "recall_postgres": lambda have: on_postgres(script("recall_postgres", have.data("locomo"))),
    "recall_scale": lambda have: script(
        "recall_scale", have.data("locomo"), have.scratch / "scale", python=have.peer("recall") / "python"
    ),
    "task_suite": lambda have: script("task_suite", have.served("smollm2-1.7b")),
    "longer_tasks": lambda have: script(
        "task_suite", have.served("smollm2-1.7b"), "--suite", "longer", "--loop", "troth"
    ),
    "speculation": lambda have: script(
        "speculation", have.llama_server(), have.weights("smollm2-1.7b"), "--slots", have.slots
    ),
    "desktop_tasks": desktop_tasks,
    "reflection": lambda have: script("reflection", have.served("smollm2-1.7b")),
    "routing": lambda have: script("routing", have.served("smollm2-1.7b"), have.served("smollm3-3b")),
}


def run(name: str, options: argparse.Namespace, result: Path) -> bool:
    """Returns False if it failed."""
    began, progress = time.monotonic(), result.with_suffix(".log")
    with ExitStack() as servers:
        try:
            command = BENCHMARKS[name](Supplies(options, servers))
        except Lacking as lacking:
            print(f"Skipped: it needs {lacking}.")
            return True
        except subprocess.CalledProcessError as error:
            print(f"FAILED in its set-up: {shlex.join(map(str, error.cmd))}")
            return False
        with progress.open("w") as log:
            done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=log, text=True)
    print(done.stdout, end="")
    if done.returncode:
        print(f"FAILED: see {progress}")
        return False
    result.write_text(done.stdout)
    print(f"({time.monotonic() - began:.0f} s)")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=lambda path: Path(path).resolve())
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--locomo", type=Path, help="LoCoMo's conversations, a file each")
    parser.add_argument("--documents", type=Path, help="documents of any types")
    parser.add_argument("--pages", type=Path, help="large saved web pages")
    parser.add_argument("--threads", type=int, help="for llama-server; default: the free cores")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"There is no benchmark {unknown[0]}. Choose from {', '.join(BENCHMARKS)}.")
    (results := options.scratch / "results").mkdir(parents=True, exist_ok=True)
    failed = []
    for name in options.names or BENCHMARKS:
        print(f"\n## {name}", flush=True)
        result = results / f"{name}.txt"
        if result.exists() and not options.names:
            print(result.read_text(), end="")
        elif not run(name, options, result):
            failed.append(name)
    sys.exit(f"\nFailed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
