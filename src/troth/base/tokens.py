"""A guess at a text's tokens, with no tokenizer. It errs on the high side."""

_PROSE = bytes(range(97, 123)) + b" "
_ASCII = bytes(range(128))


def guess_tokens(text: str) -> int:
    """Digits, capitals and signs count for most: hashes, tables and base64 cost about a token a byte."""
    data = text.encode(errors="replace")
    not_prose = data.translate(None, _PROSE)
    wide = len(not_prose.translate(None, _ASCII))
    return int((len(data) - len(not_prose)) / 4 + (len(not_prose) - wide) * 0.8 + wide / 2.5) + 1


def within_tokens(text: str, tokens: int) -> str:
    """Its start."""
    while (size := guess_tokens(text)) > max(tokens, 1):
        text = text[: len(text) * max(tokens, 0) // size]
    return text
