"""Text as search terms. Done here rather than by the database, so every database agrees."""

import re
import unicodedata

from troth.base import limits

# Thai, Lao, kana, Han and Hangul: scripts where spaces do not mark the words one searches for.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # \w leaves out their vowel signs
_RUNS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_COMMON_WORDS = """
a about am an and any are as at be been but by can could did do does for from had has have he her him his
how i if in into is it its me my of on or our please s she should so t tell than that the their them then
there these they this to us was we were what when where which who whom why will with would you your"""
_COMMON = frozenset(_COMMON_WORDS.split())


def index_terms(text: str) -> list[str]:
    terms: list[str] = []
    for unspaced, word in _RUNS.findall(_fold(text)):
        terms += [word] if word else [*unspaced, *_pairs(unspaced)]
    return terms


def query_terms(text: str) -> list[str]:
    """The distinct terms that carry meaning, or the common words when there are no others."""
    terms: list[str] = []
    for unspaced, word in _RUNS.findall(_fold(text)):
        terms += [word] if word else _pairs(unspaced) or [unspaced]
    telling = [term for term in terms if term not in _COMMON]
    return list(dict.fromkeys(telling or terms))[: limits.QUERY_TERMS]


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
