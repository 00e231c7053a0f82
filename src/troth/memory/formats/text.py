"""Turning a file's bytes into text."""

import io
import json
import re
from pathlib import Path
from typing import IO, TextIO

from troth.base.errors import UsageError
from troth.base.limits import MIB

_SAMPLE = 64 * 1024
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")


def open_text(path: Path) -> TextIO:
    """Every line ends in \\n, and a damaged byte becomes U+FFFD."""
    with path.open("rb") as stream:
        encoding = _encoding(stream)
    if encoding is None:
        raise UsageError(f"{path} is not text. Save it as UTF-8 text.")
    return path.open(encoding=encoding, errors="replace")


def read_text(path: Path, limit: int) -> str:
    if path.stat().st_size > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // MIB} MiB. Split it.")
    with open_text(path) as stream:
        return stream.read().replace("\0", "").removesuffix("\x1a")  # DOS's end-of-file mark


def is_text(path: Path) -> bool:
    with path.open("rb") as stream:
        return _encoding(stream) is not None


def _encoding(stream: IO[bytes]) -> str | None:
    sample = stream.read(_SAMPLE)
    unicode = json.detect_encoding(sample)  # by the byte-order mark, else by where the zero bytes fall
    start = sample.decode(unicode, "replace")
    if start.startswith("%PDF-") or len(_CONTROL.findall(start)) > len(start) / 20 + 1:
        return None
    if unicode != "utf-8":
        odd = sum(c == "\ufffd" or not (c.isprintable() or c.isspace()) for c in start[:1024])
        return unicode if odd <= len(start[:1024]) / 20 + 1 else None
    while sample and sample.isascii():
        sample = stream.read(_SAMPLE)
    sample += stream.readline(io.DEFAULT_BUFFER_SIZE)  # so as not to end inside a character
    text = sample.decode("utf-8", "replace")
    damaged = text.count("\ufffd") - sample.count("\ufffd".encode())
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "utf-8" if damaged <= beyond_ascii / 2 else _code_page(sample)


def _code_page(sample: bytes) -> str | None:
    # Detection is unreliable where accents are few, and such text is nearly always Western.
    if not re.search(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){4}", sample):
        return "cp1252"
    from charset_normalizer import from_bytes

    pages = ["cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]
    best = from_bytes(sample, cp_isolation=pages).best()
    return best.encoding if best else None
