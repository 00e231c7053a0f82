"""Reading a page, with all its frames, into lines."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import Error, Frame, Page

from troth.base.errors import ToolError
from troth.tools.sets.browser import limits
from troth.tools.sets.browser.controls import Control, Line
from troth.tools.sets.browser.outline import outline
from troth.tools.sets.browser.passwords import Passwords
from troth.tools.sets.browser.scripts import SCRIPTS
from troth.tools.sets.browser.tree import Box, Kind, nodes_in

_MORE_THAN_THEIR_ROLE = (
    "input:is([type=password], [type=date], [type=time], [type=datetime-local], [type=month], [type=week], "
    "[type=color], [type=file]), [contenteditable]:not([contenteditable=false]), summary, [onclick], pre"
)


@dataclass
class Snapshot:
    document: int
    url: str
    title: str
    lines: list[Line]
    focus: str = ""  # Playwright's reference
    is_partial: bool = False  # the browser had not read the document to its end

    @property
    def controls(self) -> list[Control]:
        return [control for line in self.lines for control in line.controls]


async def take_snapshot(page: Page, document: int, passwords: Passwords) -> Snapshot:
    """Its controls have no references yet."""
    if not page.url.removeprefix("blob:").startswith(("http://", "https://", "about:blank")):
        raise ToolError("This tab shows no web page. Call browser_open, or browser_back.")
    if not await page.locator("body, frameset, :root:not(html)").count():  # Playwright would wait for one
        return Snapshot(document, page.url, "", [])
    await asyncio.gather(*(_wake(frame) for frame in page.frames[1:] if not frame.url))
    is_partial = await page.evaluate("document.readyState") == "loading"
    # When this runs out, Playwright leaves out a frame that has not answered.
    tree = await page.aria_snapshot_json(mode="ai", boxes=True, timeout=limits.SNAPSHOT_SECONDS * 750)
    kinds: dict[Box, Kind] = {}
    await asyncio.gather(*(_read_kinds(frame, kinds, passwords) for frame in page.frames if frame.url))
    focused = [node.get("ref", "") for node in nodes_in({"children": tree}) if node.get("active")]
    lines = outline(tree, page.url, kinds, passwords)
    return Snapshot(document, page.url, await page.title(), lines, (focused or [""])[-1], is_partial)


async def _wake(frame: Frame) -> None:
    with suppress(Error):
        await (await frame.frame_element()).evaluate(SCRIPTS["wake"])


async def _read_kinds(frame: Frame, kinds: dict[Box, Kind], passwords: Passwords) -> None:
    with suppress(Error):  # the frame is gone
        for box, kind, text in await frame.locator(_MORE_THAN_THEIR_ROLE).evaluate_all(SCRIPTS["kinds"]):
            kinds[tuple(box)] = Kind(kind, text if kind == "verbatim" else "")
            passwords.add(text if kind == "password" else "")
