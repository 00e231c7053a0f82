"""Bytes as text, the same for the scan, the user and the model."""

import difflib
import json

_SAMPLE = 8192


def decoded(content: bytes, errors: str = "replace") -> str | None:
    """None for a binary file, and with `strict` errors for one that is not Unicode."""
    try:
        text = content.decode(json.detect_encoding(content), errors)  # by its mark, or its zero bytes
    except UnicodeDecodeError:
        return None
    start = text[:_SAMPLE]
    if "\0" in start or start.count("\ufffd") > len(start) / 4 + 8:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")  # DOS's end-of-file mark


def difference(old: str, new: str, old_label: str, new_label: str) -> str:
    return "\n".join(
        difflib.unified_diff(old.splitlines(), new.splitlines(), old_label, new_label, lineterm="")
    )
