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

_LONGEST = 400
_TOKEN = re.compile(r"'s\b|(?:(?<!\w)[-+](?=\d))?\w+(?:[.:/@-]\w+)*[+#]*|[^\w\s.,;:!'\"“”()。、，！-]")
# Flags, relative paths and units, where case and dots matter.
_EXACT = re.compile(r"(?<!\S)(?:--?[A-Za-z]+|\.{1,2}/)|(?<=\d) ?[kKmMgGT][bB]\b")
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
        (r"\b(my|'s) new\b", r"\1"),
    )
]
_VERBS = (
    "like love hate dislike enjoy prefer live work keep use own speak drive run play eat drink want need take"
)
_SAME = {"am": "is", "are": "is", "has": "have"} | {f"{verb}s": verb for verb in _VERBS.split()}
_FILLERS = frozenset({"the", "do", "does", "really", "please", "actually", "also", "still", "btw"})
_OF_TIME = frozenset({"now", "currently", "just", "recently", "anymore", "nowadays", "finally"})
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
_ONE_VALUED = """
name surname pronouns birthday address email number code plate timezone username size editor shell title
employer manager boss landlord dentist doctor budget rent salary port version deadline branch"""
_SINGLE_VALUED = re.compile(
    rf"\b(?:favorite \w+(?: \w+)?|(?:native|preferred) language|{'|'.join(_ONE_VALUED.split())})$"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*"
_WHEN = re.compile(
    rf" (?:(?:last|this) \w+|yesterday|today|these days|\S+ \w+ ago|(?:in|since) (?:\d{{4}}"
    rf"|{_MONTH}(?: \d{{4}})?))$"
)
_GOES_ON = re.compile(r" (?:and|but|with|because|for|so|where|which|since|as|on|near|during|when|after) ")
_SOFTWARE = """
linux mac macos windows android ios ubuntu debian fedora arch nixos vim neovim emacs vscode python rust go
typescript postgres postgresql mysql sqlite git github gitlab aws azure gcp docker kubernetes slack teams
gmail outlook firefox chrome safari obsidian notion jira signal"""
_NO_PLACE = re.compile(
    rf"\d|^(?:next|step|plan|page|chapter|{'|'.join(_SOFTWARE.split())})\b"
    r"|\b(?:team|desk|room|role|office|department|branch|folder|server)$"
)
_FIGURE = re.compile(r"(?:(?:at|on|in|about|port) )?(?:\W ?)?(?:\d|\w+day\b|\S+@)")
_NO_NAME = re.compile(
    r"(?:an?|another|home|night|free|fun|tomorrow|later|back|soon|due|\w+(?:day|ing|lled))\b"
)


class Claim(NamedTuple):
    fingerprint: str
    slot: str | None = None
    value: str = ""
    shape: str = ""  # "name", "figure" or "word". Only a value of the same shape can take its place
    is_negated: bool = False
    is_whole: bool = True  # the statement says nothing else
    is_exclusive: bool = True  # another value in this slot cannot be true as well
    exact: str = ""

    def restates(self, other: "Claim") -> bool:
        same = all(
            getattr(self, name) == getattr(other, name) for name in ("slot", "value", "is_negated", "exact")
        )
        return same and bool(self.value) and self.is_whole and other.is_whole

    def contradicts(self, earlier: "Claim") -> bool:
        if self.slot is None or self.slot != earlier.slot:
            return False
        if self.value == earlier.value:
            return self.is_negated != earlier.is_negated and self.exact == earlier.exact
        is_alternative = bool(self.shape) and self.shape == earlier.shape and self.is_exclusive
        return is_alternative and not (self.is_negated or earlier.is_negated)


def claim_of(text: str, speaker: str | None) -> Claim:
    person = USER if speaker is None or speaker.casefold() in USERS else speaker.casefold()
    if len(text) > _LONGEST:
        return Claim(_digest(person + text.strip()))
    tokens, exact = _tokens(text, person), "".join(_EXACT.findall(text))
    fingerprint = _digest((" ".join(tokens) or text) + exact)
    if not tokens:
        return Claim(fingerprint)
    timeless = " ".join(token for token in tokens if token not in _OF_TIME)
    timeless = re.sub(r"^(?:you can )?call me ", lambda _: f"{person} is called ", timeless)
    claim = _relation(timeless, text) or _attribute(timeless, text, "now" in tokens) or _statement(timeless)
    is_exclusive = claim.is_exclusive and not re.search(r"\b(?:also|too|as well)\b", text, re.IGNORECASE)
    return claim._replace(fingerprint=fingerprint, exact=exact, is_exclusive=is_exclusive)


def _tokens(text: str, person: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    for short, full in _SPELLINGS:
        text = short.sub(full, text)
    own = {"i": [person], "my": [person, "'s"]}
    tokens = (part for token in _TOKEN.findall(text) for part in own.get(token, [token]))
    return [_SAME.get(token, token) for token in tokens if token not in _FILLERS]


def _relation(words: str, text: str) -> Claim | None:
    for about, pattern in _RELATIONS:
        if not (found := pattern.fullmatch(words)):
            continue
        value, *rest = _GOES_ON.split(_WHEN.sub("", found["value"]), maxsplit=1)
        shape = "word" if about in ("job", "age") else _shape(value, text)
        if about not in ("job", "age") and (shape != "name" or (about == "home" and _NO_PLACE.search(value))):
            return None
        subject = USER if found["subject"] == "we" else found["subject"]
        return Claim("", f"{subject}|{about}", value, shape, bool(found["no"]), not rest)
    return None


def _shape(value: str, text: str) -> str:
    if _FIGURE.match(value):
        return "figure"
    if _NO_NAME.match(value) and text.islower():
        return ""
    is_capitalised = any(
        word[0].isupper() and value.startswith(word.casefold()) for word in re.findall(r"\w\w+", text)
    )
    if is_capitalised or (text.islower() and value.count(" ") <= 1):
        return "name"
    return "" if " " in value else "word"


def _attribute(words: str, text: str, says_now: bool) -> Claim | None:
    if not (found := _ATTRIBUTE.fullmatch(words)):
        return None
    subject, value, is_negated = found["subject"], found["value"], bool(found["no"])
    is_whole, shape = " and " not in value and " but " not in value, _shape(value, text)
    if _SINGLE_VALUED.search(subject):
        owner, _, about = re.sub(r"(?:native|preferred) (?=language)", "", subject).rpartition(" 's ")
        return Claim(
            "", f"{owner}|{about}", value, "word" if "favorite" in about else shape, is_negated, is_whole
        )
    # "The standup is now at 10" replaces "is at 9", and leaves "is on Zoom" true.
    is_change = says_now or bool(found["changed"])
    return Claim("", f"is|{subject}", value, shape * (shape == "figure"), is_negated, is_whole, is_change)


def _statement(words: str) -> Claim:
    tokens = " ".join(_FEELINGS.get(token, token) for token in words.split()).split()
    core = " ".join(token for token in tokens if token not in _NEGATIONS and token != "always")
    return Claim(
        "", f"says|{_digest(core)}", is_negated=sum(token in _NEGATIONS for token in tokens) % 2 == 1
    )


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
