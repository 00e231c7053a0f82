"""The public Memory class."""

import os
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Self

from troth.base import limits
from troth.base.errors import UsageError
from troth.base.settings import load_settings
from troth.base.text import new_id, required_text, well_formed
from troth.memory.bank import Bank
from troth.memory.items import Hit, Item
from troth.store.database import Database
from troth.store.items import ItemRow

_TURN_KEYS = ("session", "speaker", "text", "at", "ref")


class Memory:
    """One bank of episodes and memories. Safe to share between threads.

    With no `database`, this is the user's own memory, the one the agent uses.
    """

    def __init__(self, database: str | os.PathLike[str] | None = None, bank: str = "default") -> None:
        bank = required_text(bank, "The bank's name", limits.NAME_CHARS)
        self._database = Database(load_settings().database if database is None else os.fspath(database))
        self._bank = Bank(self._database, bank)

    def record(
        self, *, session: str, speaker: str, text: str, at: datetime | None = None, ref: str | None = None
    ) -> Item:
        """Keep one turn of a conversation, verbatim. A naive `at` is local time."""
        turn = {"session": session, "speaker": speaker, "text": text, "at": at, "ref": ref}
        return self._bank.add_episodes([_episode(turn)])[0]

    def record_many(self, turns: Iterable[Mapping[str, Any]]) -> list[Item]:
        """Keep all of the turns or, if one is wrong, none."""
        rows = []
        for number, turn in enumerate(turns, 1):
            try:
                rows.append(_episode(turn))
            except UsageError as error:
                raise UsageError(f"Turn {number}: {error} Nothing was recorded.") from None
        return self._bank.add_episodes(rows)

    def remember(self, text: str, *, kind: str = "fact", confirmed: bool = False) -> Item:
        """Keep a statement. Pass `confirmed` only for what a person has vouched for."""
        return self._bank.remember(text, kind=kind, confirmed=confirmed)

    def recall(self, query: str, k: int = 5) -> list[Hit]:
        """Up to `k` episodes and memories, best first."""
        if not isinstance(k, int) or not 1 <= k <= limits.RECALL_HITS:
            raise UsageError(f"k must be a whole number from 1 to {limits.RECALL_HITS:,}, not {k!r}.")
        if not isinstance(query, str) or len(query) > limits.MESSAGE_CHARS:
            raise UsageError(f"The query must be a string of at most {limits.MESSAGE_CHARS:,} characters.")
        return self._bank.recall(well_formed(query), k)

    def get(self, id: str) -> Item:
        return self._bank.get(id)

    def memories(self, *, status: str | None = None) -> list[Item]:
        """The bank's memories, oldest first, without its episodes."""
        if status not in (None, "pending", "confirmed", "rejected", "superseded"):
            raise UsageError(f"status must be pending, confirmed, rejected or superseded, not {status!r}.")
        return self._bank.memories(status)

    def confirm(self, id: str) -> Item:
        """A person vouches for this: from now on it is an instruction."""
        return self._bank.set_status(id, "confirmed")

    def reject(self, id: str) -> Item:
        """Stop recalling this. `confirm` brings it back."""
        return self._bank.set_status(id, "rejected")

    def forget(self, id: str) -> None:
        """Erase this for good."""
        self._bank.erase(id)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _episode(turn: Mapping[str, Any]) -> ItemRow:
    if not isinstance(turn, Mapping) or turn.keys() - _TURN_KEYS:
        raise UsageError(f"A turn is a dict with only these keys: {', '.join(_TURN_KEYS)}.")
    speaker = required_text(turn.get("speaker"), "speaker", limits.NAME_CHARS)
    ref = turn.get("ref")
    return ItemRow(
        id=new_id("e"),
        kind="episode",
        text=required_text(turn.get("text"), "text", limits.MESSAGE_CHARS),
        status="pending",
        origin="model" if speaker == "assistant" else "user",
        at=_timestamp(turn.get("at")),
        session=required_text(turn.get("session"), "session", limits.NAME_CHARS),
        speaker=speaker,
        ref=None if ref is None else required_text(ref, "ref", limits.MESSAGE_CHARS),
    )


def _timestamp(at: object) -> float:
    if at is None:
        return time.time()
    if not isinstance(at, datetime):
        raise UsageError(f"at must be a datetime, not {type(at).__name__}.")
    try:
        return datetime.fromtimestamp(at.timestamp(), UTC).timestamp()
    except (OverflowError, ValueError, OSError) as error:
        raise UsageError(f"at is outside the range of dates that can be stored: {at}.") from error
