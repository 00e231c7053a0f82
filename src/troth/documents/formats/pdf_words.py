"""A PDF page's words, joined into fragments: stretches of one line with no wide gap."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from troth.documents.formats.pdf_direction import RIGHT_TO_LEFT, Letter, in_reading_order

LINE_HYPHEN = "\ufffe"  # PDFium's mark for a hyphen at the end of a line

_WORD = re.compile(f"[^\\s{LINE_HYPHEN}]+{LINE_HYPHEN}?")
_COMPOSED = re.compile("[\ufb00-\ufdcf\ufe70-\ufefc\u2e80-\u2fdf]")  # ligatures, and radicals as characters
_WIDE_GAP = 0.75  # of the line's height
_SAMPLES = 24


class Fragment(NamedTuple):
    text: str
    left: float
    right: float
    top: float  # grows downwards
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def is_level_with(self, other: "Fragment") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.4 * min(self.height, other.height)


def fragments_of(characters: Any) -> list[Fragment]:
    """In the order in which they were drawn, which is nearly always that of reading."""
    text, turns, box = _text_of(characters), _quarter_turns(characters), pdfium.FS_RECTF()

    def edges(index: int) -> tuple[float, float, float, float]:
        pdfium.FPDFText_GetLooseCharBox(characters, index, box)
        left, right, top, bottom = box.left, box.right, -box.top, -box.bottom
        for _ in range(turns):
            left, right, top, bottom = top, bottom, -right, -left
        return left, right, top, bottom

    def letters(word: re.Match[str]) -> list[Letter]:
        return [Letter(text[at], sum(edges(at)[:2]) / 2) for at in range(*word.span())]

    found: list[Fragment] = []
    starts: list[int] = []
    end, has_both_directions = 0, RIGHT_TO_LEFT.search(text)
    for match in _WORD.finditer(text):
        first, last = edges(match.start()), edges(match.end() - 1)
        word = Fragment(match[0], min(first[0], last[0]), max(first[1], last[1]), first[2], first[3])
        if has_both_directions:  # then a word's first and last letters need not be at its ends
            lefts, rights, tops, bottoms = zip(*map(edges, range(*match.span())), strict=True)
            word = Fragment(match[0], min(lefts), max(rights), min(tops), max(bottoms))
        if found and _goes_on(before := found[-1], word, "\n" in text[end : match.start()]):
            left, right = min(before.left, word.left), max(before.right, word.right)
            tallest = before if before.height >= word.height else word
            found[-1] = Fragment(f"{before.text} {word.text}", left, right, tallest.top, tallest.bottom)
        else:
            found.append(word)
            starts.append(match.start())
        end = match.end()
    for at, span in enumerate(pairwise([*starts, end]) if has_both_directions else ()):
        if found[at].height and RIGHT_TO_LEFT.search(found[at].text):
            words = [letters(each) for each in _WORD.finditer(text, *span)]
            found[at] = found[at]._replace(text=in_reading_order(words))
    return [each._replace(text=_plain(each.text)) if not each.text.isascii() else each for each in found]


def share_unmapped(characters: Any) -> float:
    samples = _samples(characters)
    return sum(pdfium.FPDFText_HasUnicodeMapError(characters, at) == 1 for at in samples) / (
        len(samples) or 1
    )


def _goes_on(before: Fragment, word: Fragment, is_new_line: bool) -> bool:
    height = max(before.height, word.height)
    if not height or not before.is_level_with(word):
        return not is_new_line and not before.text.endswith(LINE_HYPHEN) and not height
    return max(word.left - before.right, before.left - word.right) < _WIDE_GAP * height


def _text_of(characters: Any) -> str:
    """One character for each of PDFium's, so that an index serves for both."""
    count = max(pdfium.FPDFText_CountChars(characters), 0)
    units = (ctypes.c_ushort * (2 * count + 1))()
    is_aligned = pdfium.FPDFText_GetText(characters, 0, count, units) == count + 1
    if is_aligned:
        return "".join(map(chr, units[:count]))
    codes = (pdfium.FPDFText_GetUnicode(characters, index) for index in range(count))
    return "".join(LINE_HYPHEN if code == 2 else chr(code if code < 0x110000 else 0xFFFD) for code in codes)


def _quarter_turns(characters: Any) -> int:
    """How most of the text is turned, as on a landscape page."""
    angles = (pdfium.FPDFText_GetCharAngle(characters, index) for index in _samples(characters))
    turns = Counter(round(angle / (math.pi / 2)) % 4 for angle in angles if angle >= 0)
    return turns.most_common(1)[0][0] if turns else 0


def _samples(characters: Any) -> list[int]:
    count = pdfium.FPDFText_CountChars(characters)
    spread = range(0, count, count // _SAMPLES + 1) if count > 0 else ()
    return [index for index in spread if not pdfium.FPDFText_IsGenerated(characters, index)]


def _plain(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _COMPOSED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
