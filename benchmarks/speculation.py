"""Generation speed on troth's own steps with n-gram drafts of several lengths, against none.

python benchmarks/speculation.py LLAMA_SERVER MODEL.gguf
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from supplies import serving
from task_suite import attempt
from tasks import TASKS

from troth.models.managed.hardware import free_cores
from troth.models.managed.launch import llama_server_tuning

_SAMPLE = ("change-port",)


def tokens_a_second(program: Path, model: str, draft: int, folder: Path) -> float:
    tuning = llama_server_tuning(program, free_cores(), context=4096, draft=draft)
    if draft and "--spec-type" not in tuning:
        sys.exit(f"{program} has no n-gram drafts. Run `troth models update --build`.")
    with serving(program, model, tuning, folder, log := folder / "server.log") as url:
        for task in TASKS:
            if task.name in _SAMPLE:
                with tempfile.TemporaryDirectory() as scratch:
                    attempt(task, "troth", url, "", scratch)
    timings = re.findall(r"(?<!prompt) eval time = +([\d.]+) ms / +(\d+) tokens", log.read_text())
    return sum(int(tokens) for _, tokens in timings) / sum(float(ms) for ms, _ in timings) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("model")
    parser.add_argument("--slots", help="a folder that already holds the saved prefix, to skip computing it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        speeds, slots = {}, Path(options.slots or folder)
        for draft in (0, 3, 7, 16):
            speeds[draft] = tokens_a_second(options.program, options.model, draft, slots)
            print(
                f"draft {draft:2}: {speeds[draft]:.1f} tokens/s, {speeds[draft] / speeds[0]:.2f}x", flush=True
            )


if __name__ == "__main__":
    main()
