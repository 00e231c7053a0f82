"""The task suite with reflection and lessons on and off, each task twice with the memory of its first try.

python benchmarks/reflection.py http://127.0.0.1:8080
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict

from task_suite import Outcome, attempt, serve_site
from tasks import TASKS, Task

from troth import Memory

# Each turns off one more part than the one before.
SETTINGS = {"both": ("true", "true"), "reflection alone": ("true", "false"), "neither": ("false", "false")}


def twice(task: Task, setting: str, url: str, site: str) -> tuple[list[Outcome], bool]:
    """Also returns whether the first try left a lesson."""
    os.environ["TROTH_REFLECTION"], os.environ["TROTH_LESSONS"] = SETTINGS[setting]
    with tempfile.TemporaryDirectory() as scratch:
        first = attempt(task, "troth", url, site, scratch)
        with Memory() as memory:
            has_lesson = bool(memory.memories(kind="lesson"))
        tries = [first, attempt(task, "troth", url, site, scratch, is_repeat=True)]
    marks = [
        f"{'solved' if each.solved else 'FAILED'} {each.reflections} {each.seconds:.0f} s" for each in tries
    ]
    print(
        f"{task.name}, {setting}: {'; '.join(marks)}{'; a lesson' * has_lesson}", file=sys.stderr, flush=True
    )
    for each in () if task.held_out else (each for each in tries if each.reflections or not each.solved):
        print(*(f"    {line[:300]}" for line in (*each.log, each.reply)), sep="\n", file=sys.stderr)
    return tries, has_lesson


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    url, site = parser.parse_args().url, serve_site()
    outcomes: dict[str, list[list[Outcome]]] = defaultdict(list)
    for task in TASKS:
        # Decoding is greedy, so turning off a part that never acted would give the same run again.
        tries, has_lesson = twice(task, "both", url, site)
        outcomes["both"].append(tries)
        tries = twice(task, "reflection alone", url, site)[0] if has_lesson else tries
        outcomes["reflection alone"].append(tries)
        has_reflected = any(each.reflections for each in tries)
        outcomes["neither"].append(twice(task, "neither", url, site)[0] if has_reflected else tries)
    for setting, pairs in outcomes.items():
        for number, tries in enumerate(zip(*pairs, strict=True), 1):
            short, held_out = (
                [each for each in tries if each.task.steps <= 2],
                [each for each in tries if each.task.held_out],
            )
            solved = (f"{sum(each.solved for each in part)}/{len(part)}" for part in (tries, short, held_out))
            print(
                f"{setting:17} try {number}: solved {{}}, short {{}}, held out {{}};".format(*solved),
                f"{sum(bool(each.reflections) for each in tries)} reflected,",
                f"{sum(each.is_flagged for each in tries)} flagged,",
                f"{sum(each.model_calls for each in tries)} model calls",
            )


if __name__ == "__main__":
    main()
