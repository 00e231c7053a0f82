"""The parts of a message in which a person states something, in earnest and in their own voice."""

import re
from collections.abc import Iterator

from troth.memory.learn.secrets import holds_secret

CHARS_READ = 20_000

_NOT_THEIR_WORDS = re.compile(
    r"```.*?(?:```|\Z)|<([\w-]+)[^<>\n]{0,200}>.*?</\1>|^[ \t]*>[^\n]*"
    r"|^- [^\n]*\((?:instruction|evidence)[^()\n]*\)$|^- \[(?:confirmed|said|inferred|imported)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_LONG_QUOTE = re.compile(r"""["“](?:[^"“”\s]+\s+){3,200}[^"“”\s]*["”]|(?<!\w)'(?:\S+ ){3,60}?\S+'(?!\w)""")
# Whatever follows these is someone else's text, or make-believe.
_FRAME = re.compile(
    r"\b(?:translate|proofread|rewrite|rephrase|reword|summari[sz]e|correct|fix|check|edit|polish|shorten|reply"
    r"|respond|wrote|writes|says?|said|sent|reads|here(?:'s| is)|this|following|below|sound\w*|grammar"
    r"|example)"
    r"\b[^.!?:\n]{0,80}:(?:\s|$)"
    r"|\b(?:pretend|imagine|suppose|hypothetically|role-?play|let'?s (?:say|play)|act as|in character"
    r"|you are my"
    r"|what if|say (?:that )?i\b|for the sake of argument|in (?:my|the|this) (?:story|novel|game|dream"
    r"|campaign))"
    r"|^(?:from|subject):|^dear \w+",
    re.IGNORECASE | re.MULTILINE,
)
_JOKE = re.compile(
    r"(?:^|\s)/s\b|\b(?:jk|just kidding|only joking|kidding|yeah,? right)\b|🙄|🙃", re.IGNORECASE
)
_SENTENCE = re.compile(
    r"[^\n]+?(?:(?<!\b[DM]r)(?<!\bMrs)(?<!\b[MS][st])(?<!\b[a-z]\.[a-z])[.!?]+(?=\s|$)|[。！？]|$)", re.M
)
_CLAUSE_BREAK = re.compile(
    r"(?:[,;]\s+|\s+[-–—]+\s+|\s+(?=(?:and|but|so|because|since)\s))(?:(?:and|but|so|because|since|plus)\s+)?"
    r"(?=(?:i|i'm|i've|im|my|we|we're|our|can|could|would|will you|please|pls|what|what's|whats|how"
    r"|where can|any"
    r"|should|do you|is there|give|find|show|tell|write|make|help|suggest|recommend)\s)",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"(?:what|who|whose|which|where|why|how|is|are|am|was|were|does|did|do (?:i|you|we)|can|could|would"
    r"|should|will"
    r"|have (?:i|you|we)|when (?:is|was|do|does|did|will|can))(?:'?s)?\s",
    re.IGNORECASE,
)
_UNREAL = re.compile(
    r"\b(?:if|would|wouldn't|could|might|maybe|perhaps|wish|someday|one day|hope|hoping|i'd(?! "
    r"(?:rather|prefer))"
    r"|thinking (?:of|about)|considering|not sure|i think|i guess|wonder)\b",
    re.IGNORECASE,
)
_STANDING = re.compile(r"\b(?:always|never|from now on|going forward|whenever|every time)\b", re.IGNORECASE)


def statements(message: str) -> Iterator[str]:
    """Verbatim clauses, without questions, hypotheticals, jokes, secrets and pasted or recalled text."""
    text = _LONG_QUOTE.sub("\n", _NOT_THEIR_WORDS.sub("\n", message[:CHARS_READ]))
    plain = text.replace("’", "'")  # of the same length, so that positions carry over
    if _JOKE.search(plain):
        return
    end = frame.start() if (frame := _FRAME.search(plain)) else len(plain)
    for sentence in _SENTENCE.finditer(plain):
        if sentence.end() > end:
            return
        if holds_secret(sentence[0]):
            continue
        breaks = list(_CLAUSE_BREAK.finditer(plain, *sentence.span()))
        starts = [sentence.start(), *(found.end() for found in breaks)]
        for start, stop in zip(starts, [*(found.start() for found in breaks), sentence.end()], strict=True):
            clause = plain[start:stop].strip()
            if clause.endswith(("?", "？")) or _ASKS.match(clause):
                break
            if _UNREAL.search(clause) and not _STANDING.match(clause.removeprefix("Please ")):
                break  # what follows a condition depends on it
            if clause:
                yield text[start:stop].strip()
