"""What has happened: sessions, traces and the log."""

from datetime import datetime
from pathlib import Path

from textual.content import Content

from troth.agent.trace import seconds_into, stored_events
from troth.base.text import one_line, plural
from troth.frontends.cli.trace import event_detail
from troth.frontends.tui.logbook import Line
from troth.frontends.tui.look import ACCENT, BAD, MUTED, WARNING, clipped, facts, lines, plain
from troth.frontends.tui.panels.panel import ROWS, Panel, Person, Row, action, any_row, when
from troth.store.conversations import Conversation, Conversations
from troth.store.traces import TraceStore, TurnRow

_TURNS_SHOWN = 30
_EVENTS_SHOWN = 1000
_TURNS_SEARCHED = 2000
_TAIL_BYTES = 8000


class Sessions(Panel):
    title, opens_searching = "Sessions", True
    headings = ("LAST USED", "FOLDER", "BEGAN WITH")
    when_empty = "There are no other sessions yet."

    def found(self, query: str) -> list[Row]:
        """It searches all that was said."""
        return [
            Row(each.name, (when(each.updated_at), Path(each.workspace).name, each.opening), each)
            for each in Conversations(self.backend.database).search(query, ROWS)
            if query or each.name != self.backend.session
        ]

    def detail(self, value: Conversation) -> Content:
        turns = TraceStore(self.backend.database).newest(_TURNS_SHOWN, value.name)
        about = facts({"Session": f"{value.name}, {plural(value.turns, 'turn')}", "Folder": value.workspace})
        return lines([about, *(plain("› ", ACCENT) + plain(turn.text) for turn in reversed(turns))])

    @action("enter", "resume", any_row)
    def resume(self, person: Person, session: Conversation) -> None:
        person.afterwards(lambda console: console.chat.switch_to(session.name), closes=True)


class Traces(Panel):
    title = "Traces"
    headings = ("STARTED", "STATUS", "SESSION", "PROMPT")
    when_empty = "There are no traces yet. Each turn leaves one."

    def rows(self) -> list[Row]:
        return [
            Row(turn.id, (when(turn.started_at), turn.status, turn.session, turn.text), turn)
            for turn in TraceStore(self.backend.database).newest(_TURNS_SEARCHED)
        ]

    def detail(self, value: TurnRow) -> Content:
        events = stored_events(self.backend.database, value)
        left = len(events) - _EVENTS_SHOWN
        return lines(
            [
                plain(f"troth trace show {value.id}" + f" has {left:,} earlier events" * (left > 0), MUTED),
                *(
                    plain(f"{seconds_into(value, event):6.2f}s ", MUTED)
                    + plain(f"{event['type']} ", ACCENT)
                    + plain(event_detail(event))
                    for event in events[-_EVENTS_SHOWN:]
                ),
            ]
        )

    @action("enter", "open its session", any_row)
    def resume(self, person: Person, turn: TurnRow) -> None:
        person.afterwards(lambda console: console.chat.switch_to(turn.session), closes=True)


class Logs(Panel):
    title = "Logs"
    headings = ("TIME", "LEVEL", "MESSAGE")
    when_empty = "Nothing has been logged since this console opened."

    def rows(self) -> list[Row]:
        return [
            Row(
                str(line.number),
                (f"{datetime.fromtimestamp(line.at):%H:%M:%S}", line.level, _summary(line)),
                line,
                {"warning": WARNING, "error": BAD}.get(line.level, ""),
            )
            for line in [*self._of_model_server(), *reversed(self.backend.logbook.lines.copy())]
        ]

    def detail(self, value: Line) -> Content:
        return lines([plain(clipped(value.text)), facts(value.fields)])

    def _of_model_server(self) -> list[Line]:
        path = self.backend.settings.cache / "server.log"
        if not path.exists():
            return []
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            tail = self.backend.logbook.masker.mask(file.read().decode(errors="replace"))
        return [Line(-1, path.stat().st_mtime, "file", f"The end of the model server's log\n{tail}", {})]


def _summary(line: Line) -> str:
    named = (str(line.fields[name]) for name in ("tool", "status", "model") if name in line.fields)
    return " ".join([one_line(line.text.partition("\n")[0], 160), *named])
