"""A turn's events on a plain terminal, or as JSON lines."""

import json
import sys
from typing import Any

import click

from troth.base import events
from troth.base.text import dollars, one_line, plural
from troth.frontends.cli.output import print_json, printable, tell


def call_summary(tool: str, arguments: dict[str, Any]) -> str:
    shown = (
        f"{name}={one_line(json.dumps(value, ensure_ascii=False), 60)}" for name, value in arguments.items()
    )
    return one_line(f"{tool} {' '.join(shown)}", 160)


_LIMITS = {
    "step_limit": " --max-steps raises the limit.",
    "budget": " A turn's own budget then starts again; the --max options set it.",
}


class View:
    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._line_is_open = False
        self._cost = 0.0
        self._bar: Any = None
        self._steps: dict[str, dict[str, str]] = {}  # each blueprint's statuses, as last shown

    def __call__(self, event: events.Event) -> None:
        if self._as_json:
            print_json(event)
            if isinstance(event, events.TurnFailed) or getattr(event, "level", "") == "warning":
                self._describe(event)
        elif isinstance(event, events.TextDelta):
            self._close_bar()
            click.echo(printable(event.text), nl=False)
            self._line_is_open = not event.text.endswith("\n")
        elif isinstance(event, events.Progress):
            self._advance(event)
        else:
            self._close_bar()
            if self._line_is_open:
                click.echo()
                self._line_is_open = False
            self._describe(event)

    def _describe(self, event: events.Event) -> None:
        match event:
            case events.MemoryRecalled():
                tell(f"· recalled {plural(len(event.ids), 'item')} from memory", dim=True)
            case events.ModelCall():
                self._cost += event.cost or 0
            case events.Routed():
                tell(f"· tier {event.tier}, {event.model}: {event.reason}", dim=True)
            case events.FilesAttached():
                tell(f"· read {', '.join(event.paths)}", dim=True)
            case events.ToolCallStarted():
                tell(f"· {call_summary(event.tool, event.arguments)}", dim=True)
            case events.ToolCallResult() if event.status != "ok":
                output, *notes = event.text.split("\n[troth: ")
                tell(f"  {event.tool} {event.status}: {one_line(output, 200)}", "yellow")
                for note in notes[-2:]:
                    tell(f"  {one_line(note.removesuffix(']'), 300)}", "yellow")
                if event.changes:
                    tell(f"  {one_line(event.changes, 200)}", "yellow")
            case events.ToolCallResult(verification="verified"):
                tell(f"  {one_line(event.changes or event.text, 200)} (verified)", "green")
            case events.Compacted():
                sizes = f"about {event.tokens_before:,} tokens to {event.tokens_after:,}"
                tell(f"· compacted the history, from {sizes}", dim=True)
            case events.Reflected():
                tell(f"· {one_line(event.text, 300)}", "yellow")
            case events.BlueprintChanged():
                self._show_steps(event)
            case events.CanvasChanged() if event.kind not in ("orchestration", "terminal"):
                tell(f"  troth canvas show {event.id}", dim=True)
            case events.Notice(level="warning"):
                tell(f"Warning: {event.text}", "yellow")
            case events.Notice():
                tell(event.text)
            case events.AssistantReply() if self._cost:
                tell(f"· {dollars(self._cost)}", dim=True)
            case events.TurnFailed():
                text = events.explain_failure(event, "`troth run --continue`")
                tell("Error: " * (event.reason == "error") + text + _LIMITS.get(event.reason, ""), "red")

    def _show_steps(self, blueprint: events.BlueprintChanged) -> None:
        """All of them at first, and then each one's news."""
        if blueprint.id not in self._steps:
            tell(f"Blueprint {blueprint.id}:")
            for step in blueprint.steps:
                after = f", after {', '.join(step.after)}" * bool(step.after)
                tell(f"  {step.id}. {step.specialist}{after}: {one_line(step.task, 160)}")
        known = self._steps.setdefault(blueprint.id, {})
        for step in blueprint.steps:
            if known.get(step.id, "pending") != step.status:
                colour = {"done": "green", "running": None}.get(step.status, "yellow")
                tell(
                    f"Step {step.id} {step.status}{': ' * bool(step.result)}{one_line(step.result, 160)}",
                    colour,
                )
            known[step.id] = step.status

    def _advance(self, progress: events.Progress) -> None:
        if progress.done >= progress.total > 0:
            self._close_bar()
            return
        from tqdm import tqdm

        if self._bar is None or (self._bar.desc, self._bar.total) != (progress.label, progress.total):
            self._close_bar()
            is_bytes = progress.unit == "bytes"
            self._bar = tqdm(
                desc=progress.label,
                total=progress.total,
                initial=progress.done,
                unit="B" if is_bytes else f" {progress.unit}",
                unit_scale=is_bytes,
                leave=False,
                disable=is_bytes and progress.total < 10**7,
                delay=0.3 if progress.unit == "items" else 0,
                mininterval=0.2 if sys.stderr.isatty() else 10,
            )
            self._bar.desc = progress.label  # a disabled bar keeps none
        self._bar.update(progress.done - self._bar.n)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
