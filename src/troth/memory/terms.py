"""Text as search terms. Done here rather than by the database, so every database agrees."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul: spaces there do not mark the words one searches for.
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af{_HAN}"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # \w leaves out their vowel signs
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = rf"(?:[^\W_{_UNSPACED}]|[{_INDIC}])+"
_RUNS = re.compile(rf"([{_UNSPACED}]+)|({_WORD}(?:\+\+|#(?!\w))?|[{_EMOJI}])")
_JOINED = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_./:@][a-z0-9]++)+")
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z0-9]*+(?:[A-Z][a-z0-9]++)+\b")
_SUBJECT = re.compile(
    r"\b([A-Z][a-z]+)(?=['’]s\b| (?:is|was|has|had|will|can|said|told|got|went|and I|[a-z]{2,}(?:s|ed))\b)"
)
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_IS_HAN = re.compile(f"[{_HAN}]")
_LONGEST = 64
_LANGUAGES = (("\u0370", "english"), ("\u0400", "greek"), ("\u0530", "russian"), ("\u0900", "arabic"))

_COMMON_WORDS = """
a about all also am an and any are as at be been being both but by can could d did do does for from had
has have having he her him his how i if in into is it its just ll m me my no not of on or our out please
re really s she should so some such t tell than that the their them then there these they this those to
too up us ve very was we were what when where which who whom why will with would you your"""
_IRREGULAR_FORMS = """
ate:eat became:become began:begin bought:buy broke:break broken:break brought:bring built:build came:come
caught:catch children:child chose:choose chosen:choose drank:drink drew:draw driven:drive drove:drive
felt:feel flew:fly found:find gave:give given:give gone:go got:get grew:grow heard:hear held:hold
kept:keep knew:know lent:lend lost:lose made:make met:meet paid:pay ran:run rode:ride said:say sang:sing
saw:see seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak swam:swim taken:take taught:teach
thought:think told:tell took:take went:go wore:wear written:write wrote:write"""

COMMON = frozenset(_COMMON_WORDS.split())
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def words(text: str) -> list[str]:
    """Folded. A run of a script without spaces counts as one word."""
    return [unspaced or word for unspaced, word in _RUNS.findall(fold(text))]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    language = next((name for end, name in _LANGUAGES if word[0] < end), "hindi")
    return str(Stemmer.Stemmer(language, 0).stemWord(_IRREGULAR.get(word, word)))[:_LONGEST] or word


def content_terms(text: str) -> set[str]:
    return {term for term, word in searched_terms(text).items() if word not in COMMON}


def index_terms(text: str) -> list[str]:
    """Common words stay unstemmed, so that they are still known as such."""
    folded = fold(text)
    terms: list[str] = []
    for unspaced, word in _RUNS.findall(folded):
        if unspaced:
            terms += [*unspaced, *_pairs(unspaced)]
        else:
            terms.append(word if word in COMMON else stem(word))
    for name in _CAMEL_CASE.findall(text):
        terms += [stem(part.lower()) for part in re.findall("[A-Z]?[a-z0-9]+", name)]
    return terms + _identifiers(folded) + [spoken_of(name.lower()) for name in _SUBJECT.findall(text)]


def searched_terms(text: str) -> dict[str, str]:
    """Each distinct term of a query, with the word that it came from."""
    folded = fold(text)
    terms: dict[str, str] = {}
    for unspaced, word in _RUNS.findall(folded):
        if unspaced:  # many Chinese and Japanese words are one character long
            terms |= {part: part for part in (*(_pairs(unspaced) or [unspaced]), *_IS_HAN.findall(unspaced))}
        else:
            terms.setdefault(word if word in COMMON else stem(word), word)
    return terms | {term: term for term in _identifiers(folded)}


def spoken_of(name: str) -> str:
    """The term for a name as a sentence's subject, which a greeting by name does not get."""
    return f"#{stem(name)}"


def _identifiers(folded: str) -> list[str]:
    return [re.sub("[^a-z0-9]", "_", joined)[:_LONGEST] for joined in _JOINED.findall(folded)]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
