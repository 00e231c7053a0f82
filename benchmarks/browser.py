"""Tokens of the browser's snapshots, beside Playwright's raw ARIA snapshots of the same pages.

python benchmarks/browser.py FOLDER [--keep FOLDER]

Each .html file under FOLDER is served on loopback, with its scripts and all other hosts blocked. A scripted
model opens it and reads every part, and then every part with only_controls. A control is reached from a view
if a target that the view shows, a reference or words, surely picks it or a link to the same address.
"Every reference" is all parts again, with no link shortened or left out.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import statistics
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.async_api import Page, async_playwright
from tokenizers import Tokenizer

from troth import Agent
from troth.base.errors import ToolError
from troth.base.settings import load_settings
from troth.tools.sets.browser import limits, views
from troth.tools.sets.browser.aiming import place_of
from troth.tools.sets.browser.brevity import shorten_links
from troth.tools.sets.browser.controls import ROLES, Control, References
from troth.tools.sets.browser.passwords import Passwords
from troth.tools.sets.browser.programs import find_browser
from troth.tools.sets.browser.report import STILL_LOADING
from troth.tools.sets.browser.tab import Tab
from troth.tools.sets.browser.targets import resolve
from troth.trust.workspace import Workspace

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ONLY_HERE = "default-src 'self' data: 'unsafe-inline'; script-src 'none'; frame-src 'none'"
COLUMNS = (
    "plain",
    "with refs",
    "all parts",
    "only controls",
    "first call",
    "bare text",
    "every reference",
    "controls",
    "reached from the text",
    "reached from only controls",
    "words",
    "words shown",
)


class Handler(SimpleHTTPRequestHandler):
    """Serves the pages, plays the model, and refuses as the proxy for every other host."""

    call: tuple[str, dict] | None = None

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self._send({"data": [{"id": "scripted"}]})
        elif self.path.startswith("/"):
            super().do_GET()
        else:
            self.send_error(403)

    def do_POST(self) -> None:
        request, message = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            {"content": "Done."},
        )
        if Handler.call and "tools" in request:  # the rest is the memory's side work
            call, Handler.call = Handler.call, None
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            message = {"tool_calls": [{"id": "c", "type": "function", "function": function}]}
        self._send({"choices": [{"message": message, "finish_reason": "stop"}]})

    def guess_type(self, path: str) -> str:
        return "text/html; charset=utf-8" if path.endswith(".html") else super().guess_type(path)

    def end_headers(self) -> None:
        self.send_header("Content-Security-Policy", ONLY_HERE)
        super().end_headers()

    def _send(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments: object) -> None:
        pass


def results_for(url: str, server: str) -> tuple[list[str], list[str]]:
    """Of a new session that reads all parts of the page, and then all with only_controls."""
    agent = Agent(model_url=server, level="supervised")

    def call(tool: str, **arguments: object) -> str:
        Handler.call = tool, arguments
        events = list(agent.stream(f"Read {url}"))
        result = next((event for event in events if event.type == "tool_call_result"), None)
        assert result and result.status == "ok", events
        return result.text

    def all_parts(first: str, **arguments: object) -> list[str]:
        parts = int((re.findall(r"\(Part 1 of (\d+)", first) or [1])[0])
        return [first, *(call("browser_read", part=number, **arguments) for number in range(2, parts + 1))]

    first = call("browser_open", url=url)
    while first.endswith(STILL_LOADING):
        first = call("browser_read")
    whole = all_parts(first)
    return whole, all_parts(call("browser_read", only_controls=True), only_controls=True)


def picked(view: str, controls: list[Control], references: References) -> set[str]:
    """The destinations of what the view's targets pick."""
    shown = set(re.findall(r"\[(e\d+) ", view))
    in_words = {each.brief for each in controls if each.brief and each.brief in view}
    found = (resolve(words, controls, references) for words in in_words)
    by_words = {each.control.destination for each in found if each and each.match == "high"}
    return by_words | {each.destination for each in controls if each.ref in shown}


async def reach(page: Page, controls: list[Control], *picks: set[str]) -> tuple[int, ...]:
    """How many controls Playwright finds by role, and how many of those each set of destinations has."""
    await page.evaluate("window.destinations = new Map(), 0")
    for control in controls:
        try:
            place = await place_of(page, control)
        except ToolError:
            continue
        # A click on a part of a link is a click on it, and a list's options are chosen through the list.
        await place.evaluate(
            "(it, to) => [it, it.closest('a, button'), ...it.options ?? []]"
            ".forEach(each => destinations.set(each, to))",
            control.destination,
        )
    found = [
        destination
        for role in sorted(ROLES)
        for destination in await page.get_by_role(role).evaluate_all(
            "all => all.map(each => destinations.get(each))"
        )
    ]
    return len(found), *(sum(each in pick for each in found) for pick in picks)


def words_shown(text: str, view: str) -> tuple[int, int]:
    """How many words the page's text has, and how many of them the view has as often."""
    theirs, ours = (Counter(re.findall(r"[^\W\d_]{2,}", each.casefold())) for each in (text, view))
    return theirs.total(), (theirs & ours).total()


async def measure(folder: Path, server: str, tokenizer: Any, keep: Path | None) -> list[tuple]:
    def tokens(text: str) -> int:
        return len(tokenizer.encode(text).ids)

    settings, rows = load_settings(), []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=find_browser(settings, Workspace(".", [], settings)),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        for file in sorted(folder.rglob("*.html")):
            name = file.relative_to(folder).as_posix()
            results, controls = await asyncio.to_thread(results_for, f"{server}/{name}", server)
            gc.collect()  # which ends that session's browser
            page, shown, brief = await browser.new_page(), "\n".join(results), "\n".join(controls)
            await page.goto(f"{server}/{name}")
            texts = [
                await page.aria_snapshot(),
                await page.aria_snapshot(mode="ai"),
                shown,
                brief,
                results[0],
            ]
            if not texts[0]:
                print(f"| {name} | shows nothing without its scripts |")
                continue
            texts.append(" ".join((await page.inner_text("body")).split()))
            snapshot = await Tab(page, references := References(), Passwords(), lambda: None).snapshot()
            parts, title = views.parts_of(snapshot.lines, limits.PART_BYTES), shown.partition("\n")[0]
            texts.append("\n".join(f"{title}\n{views.show_part(parts, n + 1)}" for n in range(len(parts))))
            shorten_links(snapshot.controls, snapshot.url)
            picks = [picked(view, snapshot.controls, references) for view in (shown, brief)]
            reached = await reach(page, snapshot.controls, *picks)
            rows.append((*map(tokens, texts), *reached, *words_shown(texts[5], shown)))
            print(f"| {name} |", *(f"{each:,} |" for each in rows[-1]), flush=True)
            if keep:
                (keep / f"{file.stem}.txt").write_text(shown)
            await page.close()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--keep", type=lambda path: Path(path).resolve(), help="write the snapshots here")
    arguments = parser.parse_args()
    if not any(arguments.folder.rglob("*.html")):
        parser.error(f"{arguments.folder} has no .html file. Give a folder of saved pages.")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=arguments.folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as workspace:
        os.chdir(workspace)
        os.environ |= {"TROTH_HOME": state, "TROTH_EMBEDDER": "none", "TROTH_CONTEXT": "1000000"}
        os.environ |= {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}
        print("| page |", *(f"{each} |" for each in COLUMNS), "\n|" + "---|" * (len(COLUMNS) + 1))
        rows = asyncio.run(measure(arguments.folder, url, tokenizer, arguments.keep))
    sums = [sum(column) for column in zip(*rows, strict=True)]
    for ours in (2, 3, 4, 5, 6):
        for theirs in (0, 1):
            ratios = [row[ours] / row[theirs] for row in rows]
            print(
                f"{COLUMNS[ours]} / {COLUMNS[theirs]}: {sums[ours] / sums[theirs]:.3f} in all, median "
                f"{statistics.median(ratios):.3f}, worst {max(ratios):.3f}, "
                f"{sum(ratio <= 1 / 3 for ratio in ratios)} of {len(rows)} pages at most 1/3"
            )
    for part, whole in ((8, 7), (9, 7), (11, 10)):
        print(f"{COLUMNS[part]}: {sums[part]:,} of {sums[whole]:,} {COLUMNS[whole]}")


if __name__ == "__main__":
    main()
