"""Keeping a statement: a repeat strengthens, a change supersedes, and a doubt goes to review."""

import time
from collections.abc import Sequence

from troth.base import limits
from troth.memory.binds import merged
from troth.memory.checks import tag_column, topic_tags
from troth.memory.items import CURRENT
from troth.memory.learn.claims import Claim, claim_of
from troth.memory.learn.sources import rests_on, update_turns
from troth.memory.tables import Tables
from troth.store.items import ItemRow
from troth.store.links import LinkRow, Relation

_CERTAINTY = {"user": 0.8, "import": 0.7, "model": 0.6, "outside": 0.3}
_CAN_CHANGE = ("fact", "preference", "rule", "decision")
_CONFIRMED = 1.0  # a certainty that nothing else reaches, so it outlasts the status


def with_claim(row: ItemRow) -> ItemRow:
    if row.kind in ("episode", "note"):
        return row
    claim = claim_of(row.text, row.speaker)
    can_change = row.kind in _CAN_CHANGE and not row.binds  # only a person ends a rule that binds
    return row._replace(fingerprint=claim.fingerprint, slot=claim.slot if can_change else None)


class Statements:
    """Every method runs inside the caller's transaction."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._items = tables.items
        self._links = tables.links

    def keep(self, row: ItemRow, source: ItemRow | None = None, quote: str = "") -> ItemRow:
        """The row as stored, or the earlier one that says the same. That one may be rejected."""
        row = with_claim(row)._replace(
            certainty=_CONFIRMED if row.status == "confirmed" else _CERTAINTY[row.origin]
        )
        claim = claim_of(row.text, row.speaker)
        same = self._same_as(row, claim)
        if same and (same.fingerprint == row.fingerprint or row.is_extracted or not _is_guess(same)):
            return self._repeat(same, row, source, quote)
        (row,) = self._tables.add([row])
        if source:
            self._links.add(LinkRow(row.number, source.number, "source", quote))
        if same:  # a person's own wording takes the place of an extracted one
            for link in self._links.leaving([same.number]):
                relation: Relation = "restates" if link.relation == "source" else link.relation
                self._links.add(LinkRow(row.number, link.target, relation, link.quote))
            self._tables.delete(same)
        return self.settle(row)

    def settle(self, row: ItemRow, has_last_word: bool = False) -> ItemRow:
        """Weigh a current memory against those that it contradicts."""
        for other in self._in_slot(row, CURRENT):
            is_later = has_last_word or _last_said(row) >= _last_said(other)
            earlier, later = (other, row) if is_later else (row, other)
            if not _claim(later).contradicts(_claim(earlier)):
                continue
            if not self._may_replace(later, earlier):
                self._links.add(LinkRow(later.number, earlier.number, "conflicts"))
            elif is_later:
                self._supersede(other, row)
            else:
                return self._fit_into_history(self._supersede(row, other))
        return row

    def confirm(self, row: ItemRow) -> ItemRow:
        row = self._set_status(row, status="confirmed", certainty=_CONFIRMED, until=None)
        return self.settle(row, has_last_word=True)

    def reject(self, row: ItemRow) -> ItemRow:
        """What this had replaced is current again, and the words that it came from are not recalled."""
        replaced = self._links.leaving([row.number], "replaces") if row.status in CURRENT else []
        self._drop_conflicts(row)
        for link in replaced:
            self._links.remove(link)
        for old in self._items.numbered(link.target for link in replaced).values():
            if old.status == "superseded":
                self._set_status(
                    old, status="confirmed" if old.certainty == _CONFIRMED else "pending", until=None
                )
        return self._set_status(row, status="rejected")

    def outdate(self, row: ItemRow) -> ItemRow:
        """It stays in dated history. Unlike a rejected one, it can be stated again."""
        self._drop_conflicts(row)
        return self._set_status(row, status="superseded", until=time.time())

    def reword(self, row: ItemRow, text: str, kind: str) -> ItemRow:
        new = with_claim(row._replace(text=text, kind=kind, fingerprint=None, slot=None))
        if new.fingerprint != row.fingerprint:
            update_turns(self._tables, row, was_reworded_at=time.time())
        self._drop_conflicts(row)
        fields = {"fingerprint": new.fingerprint, "slot": new.slot, "is_extracted": False}
        row = self._tables.rewrite(row, text=text, kind=kind, **fields)
        return self.settle(row, has_last_word=True) if row.status in CURRENT else row

    def _same_as(self, row: ItemRow, claim: Claim) -> ItemRow | None:
        for other in self._items.with_fingerprint(row.fingerprint) if row.fingerprint else ():
            is_same_event = other.outcome == row.outcome and (not row.outcome or other.session == row.session)
            is_from_its_time = other.until is None or row.at < other.until
            is_alike = other.workspace == row.workspace and _may_share_binds(row, other)
            if is_alike and is_same_event and is_from_its_time:
                return other
        held = self._in_slot(row, CURRENT if row.status == "confirmed" else (*CURRENT, "rejected"))
        return next((other for other in held if claim.restates(_claim(other))), None)

    def _repeat(self, same: ItemRow, row: ItemRow, source: ItemRow | None, quote: str) -> ItemRow:
        if row.status == "confirmed":
            if row.kind != "fact":  # which is also what a caller gets by saying nothing
                same = self._items.change(same, kind=row.kind)
            if row.binds:
                same = self._items.change(same, binds=merged(same.binds, row.binds), slot=None)
            same = self.confirm(same)
        is_own_word = row.origin in ("user", "import")  # a model that repeats a memory may only have read it
        is_new_source = source is None
        if source and (is_own_word or same.status == "rejected"):
            is_new_source = self._links.add(LinkRow(same.number, source.number, "source", quote))
        if same.status not in CURRENT:
            update_turns(self._tables, same)
        if same.status == "rejected" or not (is_own_word and is_new_source):
            return same
        tags = list(dict.fromkeys(filter(None, [*same.tags.split("\n"), *topic_tags(row.tags)])))
        return self._items.change(
            same,
            tags=tag_column(tags[: limits.TAGS]),
            is_extracted=same.is_extracted and row.is_extracted,
            source=same.source and row.source,
            origin="user" if same.origin == "user" else row.origin,
            strength=same.strength + 1,
            certainty=max(same.certainty, min(0.99, (1 + same.certainty) / 2)),
            repeated_at=max(_last_said(same), row.at),
        )

    def _in_slot(self, row: ItemRow, statuses: Sequence[str]) -> list[ItemRow]:
        """Those of the same workspace. Two memories with tags, but none in common, are about two things."""
        held, tags = self._items.in_slots([row.slot], statuses) if row.slot else [], _topics(row)
        return [
            other
            for other in held
            if other.number != row.number and other.workspace == row.workspace
            if not (tags and _topics(other) and tags.isdisjoint(_topics(other)))
        ]

    def _may_replace(self, later: ItemRow, earlier: ItemRow) -> bool:
        if not _claim(earlier).is_whole or (earlier.status == "confirmed" and later.status != "confirmed"):
            return False
        is_as_sound = later.origin in ("user", "import", earlier.origin) and (
            earlier.source or not later.source
        )
        if later.status == "confirmed" or is_as_sound:
            return True
        # A model may have read it anywhere, so it outweighs a person only in that person's own words.
        sources = self._links.leaving([later.number], "source")
        return (
            later.origin == "model"
            and not later.source
            and any(rests_on(later.text, link.quote) for link in sources)
        )

    def _supersede(self, old: ItemRow, new: ItemRow) -> ItemRow:
        until = next((at for at in (new.at, _last_said(new)) if at >= old.at), time.time())
        self._drop_conflicts(old)
        self._links.add(LinkRow(new.number, old.number, "replaces"))
        return self._set_status(old, status="superseded", until=until)

    def _fit_into_history(self, row: ItemRow) -> ItemRow:
        """For a past state that was learnt late."""
        for other in self._in_slot(row, ["superseded"]):
            if _claim(row).contradicts(_claim(other)):
                if other.at <= row.at < (other.until or 0):
                    self._set_status(other, until=row.at)
                elif row.at < other.at < (row.until or 0):
                    row = self._set_status(row, until=other.at)
        return row

    def _set_status(self, row: ItemRow, **fields: object) -> ItemRow:
        row = self._items.change(row, **fields)
        update_turns(self._tables, row)
        return row

    def _drop_conflicts(self, row: ItemRow) -> None:
        for links in (self._links.leaving, self._links.reaching):
            for link in links([row.number], "conflicts"):
                self._links.remove(link)


def _claim(row: ItemRow) -> Claim:
    return claim_of(row.text, row.speaker)


def _topics(row: ItemRow) -> set[str]:
    return {word for tag in topic_tags(row.tags) for word in tag.split()}


def _last_said(row: ItemRow) -> float:
    return max(row.at, row.repeated_at or row.at)


def _may_share_binds(row: ItemRow, earlier: ItemRow) -> bool:
    """Binds that nobody has confirmed must not ride on words that someone has."""
    if row.binds == earlier.binds:
        return True
    if row.status == "confirmed":
        return earlier.status == "confirmed" or not earlier.binds
    return not row.binds or (earlier.status == "confirmed" and bool(earlier.binds))


def _is_guess(row: ItemRow) -> bool:
    return row.is_extracted and row.status == "pending"
