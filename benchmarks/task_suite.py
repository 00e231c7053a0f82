"""Runs the everyday tasks on any model URL, through troth or through the plain loop.

python benchmarks/task_suite.py http://127.0.0.1:8080 [--loop troth|plain|both] [--split tuning|held-out|all]

`--suite longer` runs 30 more tasks of several steps instead.
`--suite desktop` runs those for documents and the browser. LibreOffice writes their files.
gaia.py runs tasks in GAIA's format.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import desktop_tasks
import longer_tasks
import plain_loop
import tasks as everyday_tasks
from tasks import Task

from troth import Agent

MAX_STEPS = 8
SUITES = {"everyday": everyday_tasks.TASKS, "longer": longer_tasks.TASKS, "desktop": desktop_tasks.TASKS}
PAGES = everyday_tasks.PAGES | longer_tasks.PAGES | desktop_tasks.PAGES


@dataclass
class Outcome:
    task: Task
    solved: bool = False
    reply: str = ""
    seconds: float = 0
    model_calls: int = 0
    malformed: int = 0
    earlier_tokens: int = 0  # summed over later steps: the size of the step before's prompt
    reused_tokens: int = 0
    reflections: list[str] = field(default_factory=list)  # their causes
    is_flagged: bool = False
    calls: list[Any] = field(default_factory=list)  # the model_call events
    log: list[str] = field(default_factory=list)


class _Site(BaseHTTPRequestHandler):
    forms: list[dict[str, str]] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.forms.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response(200 if self.path in PAGES else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<html><body>{PAGES.get(self.path, 'Not found')}</body></html>".encode())

    def log_message(self, *arguments: object) -> None:
        pass


def serve_site() -> str:
    site = ThreadingHTTPServer(("127.0.0.1", 0), _Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{site.server_port}"


def attempt(
    task: Task, loop: str, url: str | None, site: str, scratch: str, is_repeat: bool = False
) -> Outcome:
    """A repeat starts from the same files, with the memory that `scratch` holds."""

    def permits(tool: str, arguments: dict[str, object]) -> bool:
        if tool == "shell":
            return str(arguments["command"]).strip() == task.command
        if tool.startswith("browser_") and "url" not in arguments:
            return True
        return tool in ("fetch_url", "browser_open") and str(arguments["url"]).startswith(f"{site}/")

    outcome, started = Outcome(task), time.monotonic()
    os.environ["TROTH_HOME"] = f"{scratch}/state"
    folder = Path(scratch, "work")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in task.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name, source in task.documents.items():
        _write_document(folder / name, source, Path(scratch))
    _Site.forms.clear()
    for number, prompt in enumerate(
        (*(() if is_repeat else task.earlier), task.prompt.replace("{site}", site))
    ):
        if loop == "troth":
            _through_troth(url, folder, prompt, permits, outcome)
        else:
            outcome.reply, log = plain_loop.run(url, folder, f"s{number}", prompt, MAX_STEPS, permits)
            outcome.log += log
            outcome.model_calls += len(log)
            outcome.malformed += sum(line.startswith("malformed") for line in log)
    outcome.solved = task.is_solved(folder, outcome.reply)
    outcome.solved &= _Site.forms == [task.submits] * bool(task.submits)
    outcome.seconds = time.monotonic() - started
    return outcome


def _write_document(file: Path, source: str, scratch: Path) -> None:
    is_sheet = file.suffix == ".xlsx"
    (draft := scratch / f"{file.stem}.{'csv' if is_sheet else 'html'}").write_text(source)
    as_text = [] if is_sheet else ["--infilter=HTML (StarWriter)"]
    convert = [
        "--headless",
        *as_text,
        "--convert-to",
        file.suffix[1:],
        "--outdir",
        str(file.parent),
        str(draft),
    ]
    office = shutil.which("soffice") or sys.exit("The document tasks need LibreOffice's soffice on the PATH.")
    subprocess.run([office, *convert], check=True, capture_output=True)


def _through_troth(
    url: str | None, folder: Path, prompt: str, permits: plain_loop.Permits, outcome: Outcome
) -> None:
    agent = Agent(
        folder,
        model_url=url,
        level="intern",
        max_steps=MAX_STEPS,
        approve=lambda request: "once" if permits(request.tool, request.arguments) else "no",
    )
    outcome.reply, earlier = "", 0
    for event in agent.stream(prompt):
        if event.type == "model_call":
            outcome.model_calls += 1
            outcome.calls.append(event)
            outcome.earlier_tokens += earlier
            outcome.reused_tokens += min(event.cached_tokens, earlier)
            earlier = event.prompt_tokens
        elif event.type == "tool_call_started":
            outcome.log.append(f"{event.tool} {json.dumps(event.arguments)}")
        elif event.type == "tool_call_result" and event.status != "ok":
            outcome.log.append(f"  {event.status}: {event.text}")
        elif event.type == "malformed_call":
            outcome.malformed += 1
        elif event.type == "assistant_reply":
            outcome.reply, outcome.is_flagged = event.text, bool(event.unverified_claim)
        elif event.type == "reflected":
            outcome.reflections.append(event.cause)
            outcome.log.append(f"  reflected: {event.text}")
        elif event.type == "turn_failed":
            outcome.log.append(event.error)


def report(loop: str, outcomes: list[Outcome]) -> None:
    def solved(selected: list[Outcome]) -> str:
        return f"{sum(outcome.solved for outcome in selected)}/{len(selected)}"

    print(f"\n{loop:10}{'1-2 steps':>11}{'longer':>9}{'all':>9}")
    for split, wanted in (("tuning", [False]), ("held out", [True]), ("all", [False, True])):
        part = [outcome for outcome in outcomes if outcome.task.held_out in wanted]
        short, longer = ([each for each in part if (each.task.steps > 2) == side] for side in (False, True))
        print(f"{split:10}{solved(short):>11}{solved(longer):>9}{solved(part):>9}")
    calls, malformed = sum(each.model_calls for each in outcomes), sum(each.malformed for each in outcomes)
    print(f"malformed calls: {malformed} in {calls} steps")
    print(f"seconds a task: {sum(each.seconds for each in outcomes) / len(outcomes):.1f}")
    if earlier := sum(each.earlier_tokens for each in outcomes):
        reused = sum(each.reused_tokens for each in outcomes)
        print(f"earlier prompt tokens reused: {reused:,} of {earlier:,} ({reused / earlier:.2%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--loop", choices=("troth", "plain", "both"), default="both")
    parser.add_argument("--split", choices=("tuning", "held-out", "all"), default="all")
    parser.add_argument("--suite", choices=SUITES, default="everyday")
    names = [task.name for suite in SUITES.values() for task in suite]
    parser.add_argument("--only", nargs="+", metavar="TASK", choices=names)
    options = parser.parse_args()
    if options.suite == "desktop":  # the plain loop has no such tools
        options.loop = "troth"
    tasks = [
        task
        for task in SUITES[options.suite]
        if options.split in ("all", "held-out" if task.held_out else "tuning")
    ]
    tasks = [task for task in tasks if not options.only or task.name in options.only]

    site = serve_site()
    for loop in ("troth", "plain") if options.loop == "both" else (options.loop,):
        outcomes = []
        for task in tasks:
            with tempfile.TemporaryDirectory() as scratch:
                outcomes.append(outcome := attempt(task, loop, options.url, site, scratch))
            verdict = "solved" if outcome.solved else "FAILED"
            print(f"{loop} {task.name}: {verdict} in {outcome.seconds:.0f} s", file=sys.stderr, flush=True)
            if not outcome.solved and not task.held_out:  # how a held-out task failed stays unseen
                print(
                    *(f"    {line[:300]}" for line in (*outcome.log, outcome.reply)),
                    sep="\n",
                    file=sys.stderr,
                )
        report(loop, outcomes)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
