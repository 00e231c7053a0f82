"""A call's result: the page, or what changed on it, and all else that happened meanwhile."""

from urllib.parse import urldefrag

from troth.base.errors import ToolError
from troth.base.text import one_line, plural
from troth.tools.sets.browser import limits, views
from troth.tools.sets.browser.brevity import shorten_links
from troth.tools.sets.browser.controls import Line
from troth.tools.sets.browser.snapshot import Snapshot
from troth.tools.sets.browser.tab import Tab, question_of
from troth.tools.sets.browser.window import Window
from troth.tools.tool import Output
from troth.trust.destinations import origin_of
from troth.trust.provenance import Source

_BESIDE_THE_PAGE = 900  # bytes, for the title, the notes and the list of parts
_SMALLEST_PART = 600
STILL_LOADING = "The page is still loading. browser_read may show more of it."


class Report:
    def __init__(self, window: Window, room: int) -> None:
        self._window = window
        self._size = max(_SMALLEST_PART, min(limits.PART_BYTES, room - _BESIDE_THE_PAGE))

    async def part(self, number: int, only_controls: bool = False) -> Output:
        now = await self._window.tab.snapshot()
        parts = (
            views.parts_of(views.without_prose(now.lines), self._size) if only_controls else self._parts(now)
        )
        return await self._showing(
            now, views.show_part(parts, number, ", only_controls=true" * only_controls)
        )

    async def matches(self, sought: str) -> Output:
        now = await self._window.tab.snapshot()
        return await self._showing(now, views.show_matches(self._parts(now), sought, self._size))

    async def other_tab(self, number: int, close: bool) -> Output:
        window = self._window
        if not 1 <= number <= len(window.tabs):
            raise ToolError(f"There is no tab {number}. {self._tabs()}")
        tab = window.tabs[number - 1]
        if close:
            await window.close_tab(tab)
            if window.tab.page.url == "about:blank":
                return Output("Closed the tab. No page is open now.")
        else:
            window.current = tab
            await tab.page.bring_to_front()
        return self.dialog() if window.tab.dialog else await self.part(1)

    async def change(self, now: Snapshot, known: Snapshot | None) -> Output:
        """`known` is what the model last saw of this tab."""
        if now.url == "about:blank" and not now.lines:  # as after opening a download's address
            return await self._showing(
                now, "" if self._window.arriving else "The tab is empty.", has_title=False
            )
        if known is None or known.document != now.document:
            return await self._showing(now, self._page(now))
        new, gone = views.difference(known.lines, now.lines)
        is_other_page = known.url != now.url and (len(new) > len(now.lines) // 2 or not (new or gone))
        if is_other_page:
            return await self._showing(now, self._page(now))
        is_same = (known.url, known.title) == (now.url, now.title)
        return await self._showing(now, views.show_changes(new, gone, self._size), has_title=not is_same)

    def dialog(self) -> Output:
        tab = self._window.tab
        assert tab.dialog is not None
        tab.shown_dialog = tab.dialog
        message = one_line(question_of(tab.dialog), 1000)
        typing = ', or browser_type("dialog", text)' * (tab.dialog.type == "prompt")
        way_on = f'It waits for browser_click("OK") or browser_click("Cancel"){typing}.'
        text = f'A dialog asks: "{message}"\n{way_on}'
        return Output("\n".join([*self.news(), text]), source=Source(tab.page.url, True, is_private=False))

    def news(self) -> list[str]:
        window, traffic = self._window, self._window.traffic
        news = [*(f"Sent: {one_line(each, 200)}" for each in dict.fromkeys(traffic.sent)), *traffic.notes]
        traffic.sent, traffic.notes = [], []
        for tab in window.tabs:
            news += [f'An alert said: "{one_line(message, 500)}"' for message in tab.alerts]
            tab.alerts = []
        return [one_line(each, 2500) for each in news]

    def _page(self, now: Snapshot) -> str:
        parts = self._parts(now)
        return views.show_part(parts, views.part_in_view(parts) if urldefrag(now.url).fragment else 1)

    def _parts(self, now: Snapshot) -> list[list[Line]]:
        shorten_links(now.controls, now.url)
        return views.parts_of(now.lines, self._size)

    async def _showing(self, now: Snapshot, text: str, has_title: bool = True) -> Output:
        window, tab = self._window, self._window.tab
        tab.shown = now
        title = f"Page: {one_line(now.title, 120) or '(no title)'} - {one_line(now.url, 300)}"
        heading = [title, self._tabs() * (len(window.tabs) > 1)] if has_title else []
        lines = [
            *self.news(),
            *await window.finish_downloads(),
            *heading,
            text,
            STILL_LOADING * now.is_partial,
        ]
        return Output("\n".join(filter(None, lines)), source=await self._source(tab, now))

    def _tabs(self) -> str:
        window = self._window
        names = (
            f"{number} " + ("(this one)" if tab is window.current else one_line(_name_of(tab), 50))
            for number, tab in enumerate(window.tabs, 1)
        )
        return f"{plural(len(window.tabs), 'tab')}: {', '.join(names)}"

    async def _source(self, tab: Tab, now: Snapshot) -> Source:
        url = now.url.removeprefix("blob:")
        if not url.startswith("http"):
            return Source("a page with no address", is_outside=True)
        # Unlike fetch_url, the browser may be logged in, and then the page is the user's private matter.
        is_private = origin_of(url).is_private or any(
            cookie.get("httpOnly") for cookie in await self._window.context.cookies(url)
        )
        links = () if tab.influence.may_echo else (url, *(each.url for each in now.controls if each.url))
        return Source(url, is_outside=True, is_private=is_private, links=tuple(dict.fromkeys(links)))


def _name_of(tab: Tab) -> str:
    return (tab.newest and tab.newest.document == tab.document and tab.newest.title) or tab.page.url
