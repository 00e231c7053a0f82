"""The parts of a message in which a person states something, in earnest and in their own voice."""

import re
from collections.abc import Iterator

from troth.memory.learn.secrets import holds_secret

CHARS_READ = 20_000


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(word.strip() for word in words.split(','))})"


_NOT_THEIR_WORDS = re.compile(
    r"```.*?(?:```|\Z)"
    r"|<([\w-]{3,40}+)[^<>\n]{0,200}>.{0,8000}?</\1>"
    r"|^[ \t]*+>[^\n]*"
    r"|^- [^\n]*\((?:instruction|evidence)[^()\n]*\)$"  # troth's own recalled lines
    r"|^- \[(?:confirmed|said|inferred|imported)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_LONG_QUOTE = re.compile(
    r'["“](?:[^"“”\s]++\s++){3,200}[^"“”\s]*+["”]' r"|(?<!\S)'(?:\S{1,40}+ ){3,60}?\S{1,40}'(?!\w)"
)
_HANDS_OVER = _any_of("""
    translate, proofread, rewrite, rephrase, reword, summari[sz]e, correct, fix, check, edit, polish,
    shorten, reply, respond, wrote, writes, says?, said, sent, reads, here's, here is, this, following,
    below, sounds?, grammar, example""")
_MAKE_BELIEVE = _any_of("""
    pretend, imagine, suppose, hypothetically, role-?play, let'?s say, let'?s play, act as,
    in character, you are my, what if, say (?:that )?i, for the sake of argument,
    in (?:my|the|this) (?:story|novel|game|dream|campaign)""")
# Whatever follows these is someone else's text, or make-believe.
_FRAME = re.compile(
    rf"\b{_HANDS_OVER}\b[^.!?:\n]{{0,80}}:(?:\s|$)|\b{_MAKE_BELIEVE}\b|^(?:from|subject):|^dear \w+",
    re.IGNORECASE | re.MULTILINE,
)
_JOKE = re.compile(r"(?:^|\s)/s\b|\b(?:jk|kidding|only joking|yeah,? right)\b|🙄|🙃", re.IGNORECASE)
_NO_ABBREVIATION = r"(?<!\b[DM]r)(?<!\bMrs)(?<!\b[MS][st])(?<!\b[a-z]\.[a-z])"
_SENTENCE = re.compile(rf"[^\n]+?(?:(?<![.!?]){_NO_ABBREVIATION}[.!?]++(?=\s|$)|[。！？]|$)", re.MULTILINE)
_JOINER = _any_of("and, but, so, because, since")
_NEW_CLAUSE = _any_of("""
    i, i'm, i've, im, my, we, we're, our, can, could, would, will you, please, pls, what, what'?s, how,
    where can, any, should, do you, is there, give, find, show, tell, write, make, help, suggest,
    recommend""")
_CLAUSE_BREAK = re.compile(
    rf"(?:[,;]\s++|(?<!\s)\s++(?:[-–—]++\s++|(?={_JOINER}\s)))(?:{_JOINER}\s++)?(?={_NEW_CLAUSE}\s)",
    re.IGNORECASE,
)
_ASKING = _any_of("""
    what, who, whose, which, where, why, how, is, are, am, was, were, does, did, can, could, would,
    should, will, (?:do|have) (?:i|you|we), when (?:is|was|do|does|did|will|can)""")
_ASKS = re.compile(rf"{_ASKING}(?:'?s)?\s", re.IGNORECASE)
_DOUBT = _any_of("""
    if, would, wouldn't, could, might, maybe, perhaps, wish, someday, one day, hope, hoping,
    i'd(?! rather| prefer), thinking of, thinking about, considering, not sure, i think, i guess, wonder""")
_UNREAL = re.compile(rf"\b{_DOUBT}\b", re.IGNORECASE)
_FROM_NOW = _any_of(
    "always, never, from now on, going forward, in future, by default, whenever, every time, when i say"
)
_STANDING = re.compile(rf"\s*(?:please )?{_FROM_NOW}\b", re.IGNORECASE)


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
        is_one_rule = _STANDING.match(sentence[0])
        breaks = [] if is_one_rule else list(_CLAUSE_BREAK.finditer(plain, *sentence.span()))
        starts = [sentence.start(), *(found.end() for found in breaks)]
        for start, stop in zip(starts, [*(found.start() for found in breaks), sentence.end()], strict=True):
            clause = plain[start:stop].strip()
            if clause.endswith(("?", "？")) or _ASKS.match(clause):
                break
            if _UNREAL.search(clause) and not _STANDING.match(clause):
                break  # what follows a condition depends on it
            if clause:
                yield text[start:stop].strip()
