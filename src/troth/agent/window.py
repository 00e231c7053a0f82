"""How much of the model's context is left, and whether the server honours it."""

from troth.base import limits

_BYTES_PER_TOKEN = 3  # low for prose, about right for code and data
_SMALLEST_PAGE = 600


class Window:
    def __init__(self, tokens: int) -> None:
        self._tokens = tokens
        self._counted_size = 0
        self._counted_tokens = 0
        self._has_warned = False

    def result_size(self, prompt_size: int, results: int) -> int:
        """Bytes to show of each result. Together they take at most a third of the room left."""
        used = self._counted_tokens + (prompt_size - self._counted_size) // _BYTES_PER_TOKEN
        share = (self._tokens - used) * _BYTES_PER_TOKEN // 3 // max(results, 1)
        return max(_SMALLEST_PAGE, min(share, limits.RESULT_CHARS_SHOWN))

    def message_size(self, prompt_size: int) -> int:
        """Bytes to show of one message from the user: two thirds of the room left."""
        return max(_SMALLEST_PAGE, (self._tokens * _BYTES_PER_TOKEN - prompt_size) * 2 // 3)

    def observe(self, prompt_size: int, counted_tokens: int) -> str | None:
        """Take the server's count. Returns a warning, once, if it must have dropped part of the prompt."""
        likely_tokens = prompt_size // 4
        if counted_tokens >= likely_tokens / 2:
            self._counted_size, self._counted_tokens = prompt_size, counted_tokens
            return None
        if self._has_warned or not counted_tokens or likely_tokens < 2000:
            return None
        self._has_warned = True
        return (
            f"About {likely_tokens:,} tokens were sent, but the server counted {counted_tokens:,}. "
            "Its context is probably too small, so the model saw a truncated prompt. "
            "Raise the server's context size, and set TROTH_CONTEXT to match."
        )
