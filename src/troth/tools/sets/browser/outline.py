"""From Playwright's ARIA tree to lines of text, with the controls in their places and tables as rows."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from urllib.parse import urljoin

from troth.base.text import one_line, well_formed
from troth.tools.sets.browser.controls import CHECKABLE, FIELDS, ROLES, Control, Line, goes_on
from troth.tools.sets.browser.passwords import Passwords
from troth.tools.sets.browser.tree import (
    LONGEST_NAME,
    Box,
    Kind,
    Node,
    acts_as_control,
    has_no_area,
    is_only,
    is_small,
    nodes_in,
    squeezed,
    text_of,
)

_INLINE = {"code", "emphasis", "strong", "superscript", "subscript", "time", "mark", "deletion", "insertion"}
_PROSE = {"paragraph", "heading", "term", "caption", *_INLINE}
_SURROUNDINGS = {"navigation", "complementary", "contentinfo"}
_ANNOUNCED = {"dialog", "alertdialog", "alert", "iframe"}
_CAPTIONED = {"figure", "table", "group"}  # Playwright may keep a caption or legend only as their name
_STATES = ("checked", "pressed", "selected", "expanded", "disabled", "required", "invalid")
_SHORT_SURROUNDINGS = 12  # controls
_LONGEST_ROW = 3_000
_START_OF_A_TEXT = 60  # names a control whose text is too long for that, and so follows it


def outline(tree: list[Node], url: str, kinds: Mapping[Box, Kind], passwords: Passwords) -> list[Line]:
    """Dialogs come first and long menus last, so that a long page's first part has what matters."""
    writer = _Writer(kinds, passwords)
    body = writer.lines_of({"children": tree}, url)
    return [*writer.dialogs, *body, *writer.surroundings]


class _Writer:
    def __init__(self, kinds: Mapping[Box, Kind], passwords: Passwords) -> None:
        self._kinds, self._passwords = kinds, passwords
        # Playwright may give a block of code the box of the element around it.
        self._listings = {squeezed(text): text for _, text in kinds.values() if "\n" in text.strip()}
        self.dialogs: list[Line] = []
        self.surroundings: list[Line] = []
        self._lines = [Line()]
        self._last_words = ""
        self._twins: dict[tuple[str, str], list[Control]] = {}
        self._header: Line | None = None

    def lines_of(self, node: Node, base: str) -> list[Line]:
        outer, self._lines = self._lines, [Line()]
        self._content(node, base, node.get("role") in _PROSE)
        lines, self._lines = [line for line in self._lines if line.pieces], outer
        return lines

    def _content(self, node: Node, base: str, in_prose: bool) -> None:
        if "children" not in node:  # the name of an element that nobody sees is data for a program
            is_unseen = node["role"] == "generic" and has_no_area(node)
            self._text(node.get("text") or node.get("name", "") * (not is_unseen))
        for child, following in pairwise([*node.get("children", ()), ""]):
            if isinstance(child, str):
                self._text(child)
            else:
                in_sentence = isinstance(following, str) and goes_on(following)
                self._node(child, node, child.get("baseURI", base), in_prose or in_sentence)

    def _node(self, node: Node, parent: Node, base: str, in_prose: bool) -> None:
        role, box = node["role"], node.get("box", {})
        kind, verbatim = self._kinds.get(tuple(box.values()), Kind())
        if role == "generic" and not in_prose:
            verbatim = verbatim or self._listings.get(squeezed(node.get("text", "")), "")
        if self._lines[-1].top is None:
            self._lines[-1].top = box.get("y")
        if role in ROLES or acts_as_control(node, kind):
            self._control(node, base, kind)
        elif verbatim and is_only(node, verbatim):
            self._place(
                role, [Line([each], box["y"]) for each in self._clean(verbatim).splitlines() if each.strip()]
            )
        elif role == "img":
            self._text(f"(image: {node['name']})" if node.get("name") else "")
        elif role in _INLINE or role == "text" or (role == "generic" and (in_prose or is_small(box, parent))):
            self._content(node, base, in_prose or role in _INLINE)
        else:
            self._header = None if role in ("table", "grid") else self._header
            lines = self._row(node, base) if role == "row" else self._block(node, base)
            if lines and box:
                lines[0].top = box["y"]
            self._place(role, lines)

    def _block(self, node: Node, base: str) -> list[Line]:
        role, lines = node["role"], self.lines_of(node, base)
        if lines and role == "heading":
            lines[0].heading = lines[0].words
            lines[0].pieces.insert(0, "#" * min(node.get("level", 2), 6))
        elif lines and role in ("listitem", "article"):
            _belong_together(lines)
            if not (lines[0].heading or isinstance(lines[0].pieces[0], Control) or lines[0].pieces[0] == "-"):
                lines[0].pieces[:0] = ["-"] * (role == "listitem")
        elif lines and role in _ANNOUNCED:
            name = self._clean(node.get("name", "")) if "children" in node else ""
            lines[0].pieces.insert(0, f"({role.replace('iframe', 'frame')}{': ' * bool(name)}{name})")
        elif role in _CAPTIONED and (caption := self._clean(node.get("name", ""))):
            is_there = squeezed(caption) in squeezed("".join(line.words for line in lines))
            lines[:0] = [] if is_there else [Line([caption])]
        return lines

    def _row(self, node: Node, base: str) -> list[Line]:
        children = [each for each in node.get("children", ()) if not isinstance(each, str)]
        cells = [self.lines_of({"children": [each]}, base) for each in children]
        lines = [line for cell in cells for line in cell]
        only_lays_out = any(each["role"] in ("table", "heading") for each in nodes_in(node))
        if not lines or only_lays_out or sum(len(line.words) for line in lines) > _LONGEST_ROW:
            return lines or self.lines_of(node, base)
        _belong_together(lines)
        row = Line(["|"], header=self._header)
        for cell in cells:
            pieces = (piece for line in cell for piece in line.pieces)
            row.pieces += [
                *(each.replace("|", "\\|") if isinstance(each, str) else each for each in pieces),
                "|",
            ]
        if any(each["role"] == "columnheader" for each in children):
            self._header, row.header = row, None
        return [row]

    def _place(self, role: str, lines: list[Line]) -> None:
        is_menu = role in _SURROUNDINGS and sum(len(line.controls) for line in lines) > _SHORT_SURROUNDINGS
        if role in ("dialog", "alertdialog"):
            self.dialogs += lines
        elif is_menu:
            self.surroundings += [Line([f"({role})"], heading=role), *lines]
        elif lines:
            self._lines += [*lines, Line()]

    def _control(self, node: Node, base: str, kind: str) -> None:
        role, inner = node["role"], list(nodes_in(node))
        handle = next((each["ref"] for each in (node, *inner) if "ref" in each), "")
        name, content = self._clean(node.get("name", "")), self._clean(text_of(node))
        states = tuple(each if node[each] != "mixed" else "mixed" for each in _STATES if node.get(each))
        control = Control(handle, role, name, states=states, label=self._last_words[-60:])
        options = [each for each in inner if each["role"] == "option"]
        holds_more = any(each["role"] in ROLES for each in inner)
        if role in FIELDS or kind == "editable":
            control.role, control.kind = role if role in FIELDS else "textbox", kind * (role == "textbox")
            control.value = "" if holds_more else content
            if control.value and (kind == "password" or text_of(node) in self._passwords):
                control.value, control.states = "", ("filled in", *states)
            if options and not any("ref" in each for each in options):  # a closed list
                control.options = tuple(
                    self._clean(text_of(each) or each.get("name", "")) for each in options
                )
                chosen = zip(control.options, options, strict=True)
                control.value = ", ".join(text for text, each in chosen if each.get("selected"))
                holds_more = False
        else:
            control.role, control.kind = role if role in ROLES else "button", kind * (kind == "file")
            longest = LONGEST_NAME if len(content) <= LONGEST_NAME else _START_OF_A_TEXT
            control.name = name or ("" if holds_more else one_line(content, longest))
            control.label *= role in CHECKABLE
            if node.get("url", "") not in ("", "#", "#!"):  # those are left to a script
                with suppress(ValueError):
                    control.url = urljoin(base, node["url"])
        self._add(control)
        if holds_more:
            self._content(node, base, False)
        elif content not in control.name and control.role not in FIELDS:
            self._text(content)
        if control.role in FIELDS:
            self._lines.append(Line())

    def _add(self, control: Control) -> None:
        pieces = self._lines[-1].pieces
        if control.role in FIELDS | CHECKABLE and pieces and pieces[-1] == control.name:
            pieces.pop()  # its label
        pieces.append(control)
        if not control.handle:
            control.twins = self._twins.setdefault((control.role, control.url or control.name), [])
            control.twins.append(control)
        self._last_words = ""

    def _text(self, text: str) -> None:
        pieces, text = self._lines[-1].pieces, self._clean(text)
        last = pieces[-1] if pieces else None
        if isinstance(last, Control) and last.role in CHECKABLE and text:
            if text == last.name:
                return
            last.label = text[:60]  # a checkbox comes before its words
        if text:
            pieces.append(text)
            self._last_words = text

    def _clean(self, text: str) -> str:
        return self._passwords.hide(well_formed(text))


def _belong_together(lines: list[Line]) -> None:
    """What tells one row's "Delete" from another's."""
    names = (each if isinstance(each, str) else each.name for line in lines for each in line.pieces)
    item, row = next(filter(None, names), "")[:40], " ".join(line.words for line in lines[:6])[:300]
    for control in (control for line in lines for control in line.controls if not control.row):
        control.item, control.row = item, row
