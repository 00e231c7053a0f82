"""What a statement claims, so that a repeat or a change can be told from a different fact.

Similarity is never used for this: "likes X" and "dislikes X" are as alike as two sentences can be.
"""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from troth.memory.checks import USERS

USER = "user"
CORE_PROFILE = [f"{USER}|{about}" for about in ("name", "pronouns", "language", "timezone")]
TOPIC_WORDS = {
    "home": "live home city",
    "employer": "work employer job",
    "job": "work job",
    "name": "name call",
}

_LONGEST = 400
_TOKEN = re.compile(r"'s\b|(?:(?<!\w)[-+](?=\d))?\w+(?:[.:/@-]\w+)*[+#]*|[^\w\s.,;:!'\"“”()。、，！-]")
_SPELLINGS = [
    (re.compile(short), full)
    for short, full in (
        (r"\b(?:can'?t|cannot) stand\b", "hate"),
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"(?<=\w)n't\b|(?<=\bdo)nt\b", " not"),
        (r"\bi'?m\b", "i am"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"\bfavourite\b", "favorite"),
        (r"\btime zone\b", "timezone"),
        (r"\bno longer\b", "not"),
    )
]
_VERBS = (
    "like love hate dislike enjoy prefer live work keep use own speak drive run play eat drink want need take"
)
_SAME = {"am": "is", "are": "is", "has": "have"} | {f"{verb}s": verb for verb in _VERBS.split()}
_FILLERS = frozenset({"the", "do", "does", "really", "please", "actually", "also", "still", "btw"})
_OF_TIME = frozenset({"now", "currently", "just", "recently", "anymore", "nowadays", "finally", "new"})
_NEGATIONS = frozenset({"not", "never"})
_FEELINGS = {"love": "like", "enjoy": "like", "hate": "not like", "dislike": "not like"}

_RELATIONS = [
    (about, re.compile(rf"(?P<subject>\S+(?: \S+){{0,3}}?) (?:have )?(?P<no>not )?(?:{verb}) (?P<value>.+)"))
    for about, verb in (
        (
            "home",
            r"live in|(?:is )?(?:living|based) in|(?P<moved>moved|relocated)(?: back| from \S+(?: \S+)?)? to",
        ),
        ("employer", r"work (?:at|for)|is working (?:at|for)|started (?:working |a job )?at|got a job at"),
        ("job", r"work as(?: an?)?"),
        ("name", r"is called|is named|go by"),
        ("age", r"(?:is|turned)(?= \d+ years old$)"),
    )
]
_ATTRIBUTE = re.compile(
    r"(?P<subject>.+?) (?:is|(?P<changed>(?:have )?(?:changed|moved) to)) (?P<no>not )?(?P<value>.+)"
)
_SINGLE_VALUED = re.compile(
    r"\b(?:favorite \w+(?: \w+)?|name|surname|pronouns|birthday|address|email|number|code|plate"
    r"|timezone|username"
    r"|size|editor|shell|title|employer|manager|boss|landlord|dentist|doctor|budget|rent|salary|port|version"
    r"|deadline|branch|(?:native|preferred) language)$"
)
_WHEN = re.compile(
    r" (?:(?:last|this) \w+|yesterday|today|these days|\S+ \w+ ago|(?:in|since) (?:\d{4}|(?:jan|feb|mar"
    r"|apr|may|jun|jul|aug"
    r"|sep|oct|nov|dec)\w*(?: \d{4})?))$"
)
_GOES_ON = re.compile(r" (?:and|but|with|because|for|so|where|which|since|as|on|near|during|when|after) ")
_NO_PLACE = re.compile(
    r"\d|^(?:an?|another|next|step|plan|page|chapter|linux|mac\w*|windows|android|ios|\w*vim|emacs|python|rust|go"
    r"|postgres\w*|git\w*|aws|slack|gmail)\b|\b(?:team|desk|room|role|office|department|branch|folder|server)$"
)
_FIGURE = re.compile(r"\d|\b\w+day\b")


class Claim(NamedTuple):
    fingerprint: str
    slot: str | None = None
    value: str = ""
    is_negated: bool = False
    is_whole: bool = True  # the statement says nothing else
    is_exclusive: bool = True  # another value in this slot cannot be true as well

    def restates(self, other: "Claim") -> bool:
        same = (self.slot, self.value, self.is_negated) == (other.slot, other.value, other.is_negated)
        return same and bool(self.value) and self.is_whole and other.is_whole

    def contradicts(self, earlier: "Claim") -> bool:
        if self.slot is None or self.slot != earlier.slot:
            return False
        if self.value == earlier.value:
            return self.is_negated != earlier.is_negated
        if self.is_negated or earlier.is_negated or not self.is_exclusive:
            return False
        is_attribute = self.slot.startswith("is|")  # "the standup is now at 10" leaves "is on Zoom" true
        return not is_attribute or bool(_FIGURE.search(self.value) and _FIGURE.search(earlier.value))


def claim_of(text: str, speaker: str | None) -> Claim:
    person = USER if speaker is None or speaker.casefold() in USERS else speaker.casefold()
    tokens = _tokens(text, person)
    fingerprint = _digest(" ".join(tokens) or text)
    if len(text) > _LONGEST or not tokens:
        return Claim(fingerprint)
    timeless = " ".join(token for token in tokens if token not in _OF_TIME)
    if named := re.fullmatch(r"(?:you can )?call me (\S+(?: \S+)?)", timeless):
        return Claim(fingerprint, f"{person}|name", named[1])
    claim = _relation(timeless, text, "also" in text.casefold()) or _attribute(timeless, "now" in tokens)
    return (claim or _statement(timeless))._replace(fingerprint=fingerprint)


def _tokens(text: str, person: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    for short, full in _SPELLINGS:
        text = short.sub(full, text)
    own = {"i": [person], "my": [person, "'s"]}
    tokens = (part for token in _TOKEN.findall(text) for part in own.get(token, [token]))
    return [_SAME.get(token, token) for token in tokens if token not in _FILLERS]


def _relation(words: str, text: str, is_addition: bool) -> Claim | None:
    for about, pattern in _RELATIONS:
        if not (found := pattern.fullmatch(words)):
            continue
        said = _WHEN.sub("", found["value"])
        value, *rest = _GOES_ON.split(said, maxsplit=1)
        if found.groupdict().get("moved") and not _is_place(value, text):
            return None
        if about == "employer" and re.match(r"\d|(?:home|night|free|weekends?|fun)\b", value):
            return None
        subject = USER if found["subject"] == "we" else found["subject"]
        return Claim("", f"{subject}|{about}", value, bool(found["no"]), not rest, not is_addition)
    return None


def _is_place(value: str, text: str) -> bool:
    is_name = text.islower() or any(
        word[0].isupper() and word.casefold() in value for word in re.findall(r"\w\w+", text)
    )
    return is_name and len(value.split()) <= 3 and not _NO_PLACE.search(value)


def _attribute(words: str, says_now: bool) -> Claim | None:
    if not (found := _ATTRIBUTE.fullmatch(words)):
        return None
    subject, value = found["subject"], found["value"]
    is_whole = " and " not in value and " but " not in value
    if _SINGLE_VALUED.search(subject):
        owner, _, about = re.sub(r"(?:native|preferred) (?=language)", "", subject).rpartition(" 's ")
        return Claim("", f"{owner}|{about}", value, bool(found["no"]), is_whole)
    return Claim("", f"is|{subject}", value, bool(found["no"]), is_whole, says_now or bool(found["changed"]))


def _statement(words: str) -> Claim:
    tokens = " ".join(_FEELINGS.get(token, token) for token in words.split()).split()
    core = " ".join(token for token in tokens if token not in _NEGATIONS and token != "always")
    return Claim("", f"says|{_digest(core)}", "", sum(token in _NEGATIONS for token in tokens) % 2 == 1)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
