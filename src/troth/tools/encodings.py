"""Text files in the encodings and line ends that people have, changed without disturbing either."""

import codecs
from typing import NamedTuple

from troth.base.errors import ToolError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16's, which it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 8192
_UNPRINTABLE = bytes(set(range(32)) - set(b"\t\n\r\f\v\b\a\x1b\x1a"))


class Encoding(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""

    def shown(self, content: bytes) -> str:
        """For reading: damage becomes U+FFFD, and every line ends in \\n."""
        return unix_lines(content.removeprefix(self.mark).decode(self.codec, "replace"))

    def exact(self, content: bytes) -> str:
        """For changing: `encode` gives the same bytes back, damage included."""
        try:
            return content.removeprefix(self.mark).decode(self.codec, self._lossless)
        except UnicodeDecodeError as error:
            raise ToolError(
                f"The file is damaged {self.codec} text, so a change could lose part of it."
            ) from error

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.codec, self._lossless)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is {self.codec} text, which has no {error.object[error.start]!r}. "
                "Nothing changed. Use other characters, or write a new file."
            ) from error

    @property
    def _lossless(self) -> str:
        return "surrogateescape" if self.codec in ("utf-8", "cp1252") else "surrogatepass"


def detect_encoding(content: bytes) -> Encoding | None:
    """None for a binary file. `content` may be only the file's start."""
    for mark, codec in _MARKS:
        if content.startswith(mark):
            return Encoding(codec, mark)
    sample = content[:_SAMPLE]
    if b"\0" in sample:
        return _unmarked_utf16(sample)
    if (
        sample.startswith(b"%PDF-")
        or len(sample) - len(sample.translate(None, _UNPRINTABLE)) > len(sample) / 20 + 1
    ):
        return None
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(content, final=len(content) < _SAMPLE)
    damaged = text.count("\ufffd") - content.count("\ufffd".encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - damaged
    return Encoding("utf-8" if valid >= damaged else "cp1252")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_line_ends_of(original: str, text: str) -> str:
    windows = original.count("\r\n")
    counts = {"\n": original.count("\n") - windows, "\r\n": windows, "\r": original.count("\r") - windows}
    usual = max(counts, key=lambda ending: counts[ending])
    return text if usual == "\n" else unix_lines(text).replace("\n", usual)


def _unmarked_utf16(sample: bytes) -> Encoding | None:
    for codec, high, low in (
        ("utf-16-le", sample[1::2], sample[::2]),
        ("utf-16-be", sample[::2], sample[1::2]),
    ):
        if high.count(0) > len(high) / 3 and low.count(0) <= len(low) / 20:
            text = sample.decode(codec, "ignore")
            if "".join(text.split()).isprintable():
                return Encoding(codec)
    return None
