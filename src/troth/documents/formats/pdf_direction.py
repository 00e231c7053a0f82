"""Right-to-left text in the order of reading, from where its letters stand. PDFium's order may be either."""

import re
import unicodedata
from typing import NamedTuple

_SCRIPTS = "\u0590-\u065f\u066a-\u06ef\u06fa-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc"  # without digits
RIGHT_TO_LEFT = re.compile(f"[{_SCRIPTS}]")
_OTHER_LETTER = f"[^\\W\\d_{_SCRIPTS}]"
_RUN = re.compile(f"[{_SCRIPTS}](?:(?:(?!{_OTHER_LETTER}).)*[{_SCRIPTS}])?")
# Other scripts and numbers go from left to right there too.
_PIECE = re.compile(f"{_OTHER_LETTER}(?:[^{_SCRIPTS}]*[^\\W_{_SCRIPTS}])?|\\d+(?:[.,:/٫٬-]\\d+)*%?|.")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


class Letter(NamedTuple):
    text: str
    middle: float


def in_reading_order(words: list[list[Letter]]) -> str:
    """Of one line. It is read in the direction that most of its letters have."""
    ordered = sorted(words, key=lambda word: min(letter.middle for letter in word))
    seen = " ".join(map(_from_the_left, ordered))
    if len(RIGHT_TO_LEFT.findall(seen)) >= len(re.findall(_OTHER_LETTER, seen)):
        return _turned(seen)
    return _RUN.sub(lambda run: _turned(run[0]), seen)


def _from_the_left(word: list[Letter]) -> str:
    bases = [each.middle for each in word if not unicodedata.combining(each.text)]

    def place(letter: Letter) -> tuple[float, bool]:
        """A vowel sign goes with the nearest letter. A ligature's letters keep their order."""
        if not unicodedata.combining(letter.text):
            return letter.middle, True
        nearest = min(bases, key=lambda base: abs(base - letter.middle), default=letter.middle)
        return nearest, nearest == letter.middle

    is_turned = any(RIGHT_TO_LEFT.match(each.text) for each in word)
    return "".join(each.text for each in (sorted(word, key=place) if is_turned else word))


def _turned(seen: str) -> str:
    pieces = _PIECE.findall(seen)[::-1]
    # Some programs record a bracket by its shape, and some by its meaning.
    brackets = [each for each in pieces if each in "()[]{}"]
    if len(brackets) > 1 and brackets[0] in "([{" and brackets[-1] in ")]}":
        return "".join(pieces)
    return "".join(each.translate(_MIRRORED) if len(each) == 1 else each for each in pieces)
