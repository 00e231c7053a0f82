"""A page's lines and controls, and the short references that stay with a control."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from troth.base.text import one_line
from troth.tools.sets.browser import limits

FIELDS = frozenset({"textbox", "searchbox", "spinbutton", "slider", "combobox", "listbox"})
CHECKABLE = frozenset({"checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"})
ROLES = FIELDS | CHECKABLE | {"link", "button", "menuitem", "option", "tab", "treeitem"}


@dataclass(eq=False)
class Control:
    handle: str  # Playwright's own reference; empty for one that takes no click, such as a hidden checkbox
    role: str
    name: str
    kind: str = ""  # where the role says too little: password, date, file
    value: str = ""
    states: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    url: str = ""
    label: str = ""  # the words before it, for a field with no name
    item: str = ""  # how its table row or list item begins
    row: str = ""  # all of that row's text
    twins: list["Control"] = field(default_factory=list, repr=False)  # all like it with no handle, in order
    ref: str = ""
    brief: str | None = None  # what stands for it in the page's text, where that is less than the whole

    def __str__(self) -> str:
        if self.role == "link":
            end = self.url.partition("?")[0].rstrip("/").rpartition("/")[2][:30]
            return f"[{self.ref} {self.name or f'link: {end}'.rstrip(': ')}]"
        text = f"{self.ref} {self.kind or self.role}" + (f": {self.name}" if self.name else "")
        if self.value:
            text += f' = "{one_line(self.value, limits.VALUE_CHARS)}"'
        if self.states:
            text += f" ({', '.join(self.states)})"
        if self.options:
            shown = [one_line(option, 60) for option in self.options[: limits.OPTIONS_SHOWN]]
            more = len(self.options) - len(shown)
            text += f"; options: {' | '.join(shown)}" + (f" | {more:,} more" if more else "")
        return f"[{text}]"

    @property
    def in_words(self) -> str:
        name = one_line(self.name or self.label, 80)
        what = "field" if self.role in ("textbox", "searchbox", "spinbutton") else self.role
        return f'{what} "{name}"' if name else f"{what} {self.ref}"

    @property
    def destination(self) -> str:
        """Links to one address do the same, as with a "Next" above a table and another below it."""
        return self.url if self.url.startswith("http") else self.ref

    @property
    def identity(self) -> tuple[object, ...]:
        """With the row, since a script may reuse one row's button for another row."""
        if self.handle:
            return self.handle, self.item
        return *self.looks, self.twins.index(self), len(self.twins)

    @property
    def looks(self) -> tuple[str, ...]:
        return self.role, self.name or self.label, self.url, self.item


@dataclass(eq=False)
class Line:
    pieces: list[str | Control] = field(default_factory=list)
    top: int | None = None  # in the window, where known
    heading: str = ""
    header: "Line | None" = None  # of the table that this is a row of

    @cached_property
    def text(self) -> str:
        """Not before the controls have their references."""
        return joined([str(piece) for piece in self.pieces])

    @cached_property
    def brief(self) -> str:
        return joined(
            [str(each) if isinstance(each, str) or each.brief is None else each.brief for each in self.pieces]
        )

    @property
    def controls(self) -> list[Control]:
        return [piece for piece in self.pieces if isinstance(piece, Control)]

    @property
    def words(self) -> str:
        return joined([piece if isinstance(piece, str) else piece.name for piece in self.pieces])


def joined(texts: list[str]) -> str:
    """The snapshot has dropped the spaces around each piece, and most but not all belong back."""
    whole = ""
    for text in filter(None, texts):
        whole += text if not whole or whole[-1] in "(“" or goes_on(text) else f" {text}"
    return whole


def goes_on(text: str) -> bool:
    """It begins with punctuation that belongs to the words before."""
    return text.startswith(tuple(".,;:!?)”")) and not text[1:2].isalnum()


class References:
    """No reference is given out twice, so one from an earlier page cannot hit a control on this one."""

    def __init__(self) -> None:
        self._given: list[tuple[str, str]] = []

    def assign(self, controls: list[Control], earlier: list[Control]) -> None:
        """`earlier` are those of the same document's last snapshot."""
        same = {each.identity: each.ref for each in earlier}
        for control in controls:
            control.ref = same.pop(control.identity, "")
        taken = {control.ref for control in controls}
        left = [each for each in earlier if each.ref not in taken]
        new = [each for each in controls if not each.ref]
        # A script may also draw a control anew. It is the same if nothing else looks like it.
        before, now = Counter(each.looks for each in earlier), Counter(each.looks for each in controls)
        redrawn = {each.looks: each.ref for each in left if before[each.looks] == now[each.looks] == 1}
        for control in new:
            control.ref = redrawn.get(control.looks) or self._new(control)

    def once_was(self, number: int) -> tuple[str, str] | None:
        """The role and name."""
        return self._given[number - 1] if 0 < number <= len(self._given) else None

    def _new(self, control: Control) -> str:
        self._given.append((control.role, control.name or control.label))
        return f"e{len(self._given)}"
