"""Recognising credentials, which are never kept as facts or shown to a model unasked."""

import re

from troth.base.masking import TOKEN_SHAPES

_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]{0,8000}"
    rf"|{TOKEN_SHAPES}|\[secret:[0-9a-f]{{6}}\]"
    r"|(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)"
    r"|\b\d{3}-\d{2}-\d{4}\b"
)
_CARD = re.compile(r"(?<![\d+])[2-6]\d{3}(?:[ -]?\d){11,12}(?!\d)")
_NAMES = (
    r"pass(?:word|phrase|code|wd)s?|pwd?|pin|cvv|secret|token|bearer|ssn|(?:card|social security) number"
    r"|(?:api|access|secret|private|licen[cs]e)[ _-]?keys?|(?:seed|recovery) (?:phrase|codes?|words)"
)
_NO_VALUE = "in|on|at|the|a|an|to|that|not|too|stored|kept|saved|expired|wrong|required|set"
# "my password for the NAS is anything at all"
_STATED = re.compile(
    rf"(?<![a-z])(?:{_NAMES})(?: (?:for|to|on|of|code|number|i use)\b[\w' .@-]{{0,40}}?)?"
    r"(?:\s{0,3}[:=]\s{0,3}|(?: is| was| are|'s)(?: now)?:? )"
    rf"(?!(?:{_NO_VALUE})(?:\s|[.,!?]?$))(\S{{3,}}[^.\n]{{0,80}})",
    re.IGNORECASE,
)
# "my github password hunter22", and any long code after the word "key"
_NEAR_A_NAME = re.compile(
    rf"(?<![a-z])(?:{_NAMES})\b(?: [\w']{{1,20}}){{0,4}}? (?!\d+[a-z]{{0,2}}\b)((?=\S{{0,60}}\d)[^\s/]"
    rf"{{6,}})(?!\S)"
    r"|\bkey\b(?: [\w']{1,20}){0,4}?:? ((?=\S{0,60}\d)[\w+=-]{20,})",
    re.IGNORECASE,
)


def holds_secret(text: str) -> bool:
    return without_secrets(text) != text


def without_secrets(text: str) -> str:
    text = _CARD.sub(lambda found: "[secret]" if _is_card(found[0]) else found[0], text)
    for pattern in (_BY_SHAPE, _STATED, _NEAR_A_NAME):
        text = pattern.sub(
            lambda found: found[0].removesuffix(found[found.lastindex or 0]) + "[secret]", text
        )
    return text


def _is_card(number: str) -> bool:
    """In groups of four, or passing Luhn's check."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(digit * 2, 10)) for digit in digits[1::2])
    return total % 10 == 0 or len(number) == 19
