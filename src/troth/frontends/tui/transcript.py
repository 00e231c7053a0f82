"""A session's events on the screen, as they happen or as they were stored."""

from collections.abc import Awaitable, Callable

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from troth.base import events
from troth.base.text import one_line, plural
from troth.frontends.tui.entries import Call, Fold, Reply, Said
from troth.frontends.tui.look import BAD, GOOD, MUTED, WARNING, lines, plain
from troth.frontends.tui.working import start

ENTRIES_KEPT = 150

Explain = Callable[[events.MemoryRecalled], Awaitable[tuple[str, Content] | None]]

_STEP_STYLES = {"done": GOOD, "running": "", "pending": MUTED}


class Transcript(VerticalScroll, can_focus=False):
    def __init__(self, explain: Explain) -> None:
        super().__init__()
        self._explain = explain
        self._entries: list[Widget] = []
        self._unmounted: list[Widget] = []
        self._calls: dict[tuple[str, str], Call] = {}
        self._plans: dict[str, Static] = {}
        self._reply: Reply | None = None  # of this step
        self._is_unfolded = False

    def compose(self) -> list[Widget]:
        return [Static(plain("Earlier turns are in /traces.", MUTED), id="earlier")]

    def on_mount(self) -> None:
        self.anchor()

    @property
    def last_reply(self) -> str:
        return next((each.text for each in reversed(self._entries) if isinstance(each, Reply)), "")

    def add(self, entry: Widget) -> None:
        if isinstance(entry, Fold) and self._is_unfolded:
            entry.unfold(True)
        is_small = isinstance(entry, Fold) or entry.has_class("line")
        if not (is_small and self._entries and self._entries[-1].has_class("small")):
            entry.add_class("apart")
        self._entries.append(entry.set_class(is_small, "small"))
        if not self._unmounted:
            self.call_later(self._mount_new)
        self._unmounted.append(entry)

    def say(self, text: str | Content, style: str = MUTED) -> None:
        if isinstance(text, str):
            text = plain(text, style)
        self.add(Static(text, classes="line"))

    def clear(self, has_earlier: bool = False) -> None:
        self.remove_children([each for each in self._entries if each.parent])
        self._entries, self._unmounted, self._calls, self._plans, self._reply = [], [], {}, {}, None
        self.set_class(has_earlier, "cut")
        self.anchor()

    def toggle_folds(self) -> None:
        self._is_unfolded = not self._is_unfolded
        for fold in (each for each in self._entries if isinstance(each, Fold)):
            fold.unfold(self._is_unfolded)

    def show(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted() | events.TurnResumed():
                self._reply = None
            case events.TextDelta() if self._reply:
                self._reply.add(event.text)
            case events.TextDelta() | events.AssistantReply() if event.text.strip():
                if isinstance(event, events.TextDelta) or not self._reply:
                    self._reply = Reply(event.text)
                    self.add(self._reply)
            case events.ToolCallStarted():
                self._reply = None
                if (event.session, event.call) not in self._calls:  # after an approval it starts again
                    self.add(self._calls.setdefault((event.session, event.call), Call(event)))
            case events.ToolCallResult():
                if (call := self._calls.pop((event.session, event.call), None)) is None:
                    self.add(call := Call(events.ToolCallStarted(event.call, event.tool, {})))
                call.finish(event)
            case events.MemoryRecalled():
                self.add(fold := Fold(plain(f"recalled {plural(len(event.ids), 'item')}", MUTED), Content))
                start(self, self._give_reasons, fold, event)
            case events.BlueprintChanged():
                self._show_plan(event)
            case events.Reflected():
                self._reply = None
                self.say(one_line(event.text, 300), WARNING)
            case events.CanvasChanged() if event.kind not in ("terminal", "orchestration"):  # shown as calls
                self.say(f"The {event.kind} “{event.title}” is at version {event.version}, in /canvases.")
            case events.Routed():
                self.say(f"Tier {event.tier}, {event.model}: {event.reason}")
            case events.FilesAttached():
                self.say(f"Read {', '.join(event.paths)}")
            case events.Compacted():
                self.say(
                    f"Compacted the history, from {event.tokens_before:,} tokens to {event.tokens_after:,}."
                )
            case events.Notice():
                self.say(event.text, WARNING if event.level == "warning" else MUTED)
            case events.TurnFailed():
                self.say(
                    events.explain_failure(event, "/continue"), BAD if event.reason == "error" else WARNING
                )

    def end_reply(self) -> None:
        self._reply = None

    def show_said(self, text: str) -> Said:
        self.add(said := Said(text))
        self.anchor()
        return said

    def _mount_new(self) -> None:
        """In one go, and only what is kept."""
        dropped, self._entries = self._entries[:-ENTRIES_KEPT], self._entries[-ENTRIES_KEPT:]
        new, self._unmounted = self._unmounted[-ENTRIES_KEPT:], []
        if dropped:
            self.add_class("cut")
            self.remove_children([each for each in dropped if each.parent])
        self.mount_all(new)

    async def _give_reasons(self, fold: Fold, recall: events.MemoryRecalled) -> None:
        if found := await self._explain(recall):
            gist, reasons = found
            head = plain("recalled", "bold") + plain(f" {len(recall.ids)}  {gist}", MUTED)
            fold.set(head, lambda: reasons)

    def _show_plan(self, plan: events.BlueprintChanged) -> None:
        if plan.id not in self._plans:
            self.add(self._plans.setdefault(plan.id, Static()))
        steps = (
            plain(f"{step.status:<8}", _STEP_STYLES.get(step.status, WARNING))
            + plain(f" {step.id}. {step.specialist}: {one_line(step.task, 160)}")
            for step in plan.steps
        )
        self._plans[plan.id].update(lines([plain(f"Plan: {one_line(plan.goal, 160)}", "bold"), *steps]))
