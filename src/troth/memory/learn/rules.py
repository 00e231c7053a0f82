"""Finding what is worth keeping, without a model. English only, and in doubt nothing: the episode remains."""

import re
from typing import NamedTuple

from troth.memory.learn.sentences import statements


class Found(NamedTuple):
    quote: str
    kind: str


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


_LONGEST = 300
_MOST_IN_A_TURN = 8

_OPENER = _pattern(
    r"(?:(?:ok(?:ay)?|oh|also|and|but|so|well|hey|hi|hello|thanks|yes|yeah|no|nope|btw|by the way"
    r"|actually|anyway"
    r"|fyi|just fyi|for context|context|for reference|heads up|just so you know|for the record"
    r"|correction|update"
    r"|good news|big news|quick note|one more thing|please|pls|honestly|personally|since|because"
    r"|[-*•])[,:!.]?\s+)*"
)
_TOLD_TO_KEEP = _pattern(
    r"(?:remember|(?:keep|bear) in mind|(?:don'?t|do not) forget|for future reference|note to self"
    r"|make a note"
    r"|note(?= that|:))(?: that| this)?[,:]?\s+(?!(?:when|what|how|the time|that time|me|it)\b)"
)
_PASSING = _pattern(
    r"\b(?:today|tonight|right now|rn|at the moment|atm|this (?:morning|afternoon|evening|time|once)|for now"
    r"|all day|just now|in a (?:minute|sec|bit)|lol|lmao|haha\w*|ugh|literally|killing me|be the death)\b"
)
_ADVERB = (
    r"(?:(?:really|also|still|now|just|recently|finally|mostly|mainly|usually|always|never|only|generally"
    r"|normally|currently|actually|absolutely|much|strongly|all|no longer|don'?t|do not) )*"
)
_POINTS_AT_CHAT = (
    r"(?!(?:it|this|that|these|those|them|you|your|u|how|what|when|where|the (?:\w+ )?(?:idea|way|sound"
    r"|look|one|first"
    r"|second|third|last|answer|version|option|draft)|option|version|both|to (?:know|see|hear|think"
    r"|say)|a good)\b)"
)
_PEOPLE = (
    r"wife|husband|partner|spouse|girlfriend|boyfriend|fianc[eé]e?|sons?|daughters?|kids?|children|child|twins|baby"
    r"|mother|mum|mom|father|dad|parents|sisters?|brothers?|grand\w+|aunt|uncle|cousin|niece|nephew|\w+-in-law"
    r"|boss|manager|landlord|landlady|doctor|gp|dentist|vet|accountant|therapist|neighbou?r|roommate|flatmate"
    r"|co-?founder|best friend|colleague|coworker|team lead|dogs?|cats?|puppy|kitten|horse|rabbit"
)
_ATTRIBUTES = (
    r"name|surname|pronouns|birthday|anniversary|address|e-?mail|number|plate|time ?zone|username"
    r"|handle|size|type"
    r"|language|editor|shell|job|title|role|employer|company|team|office|bank|budget|rent|salary|rate|hours|stack"
    r"|domain|website|blog|branch|port|deadline|standup|major|thesis|hometown|gym|pharmacy|airport|currency"
)
_THINGS = (
    r"laptop|desktop|machine|computer|phone|server|nas|router|car|bike|house|flat|apartment|repos?|projects?|notes"
    r"|files|photos|backups?|dotfiles|database|db|app|api|backend|frontend|ci|vault|invoices|passport|lease|insurance"
)
_CONDITIONS = (
    r"allergic|vegetarian|vegan|pescatarian|diabetic|co?eliac|\w+[ -]intolerant|colou?r-? ?blind"
    r"|dyslexic|autistic"
    r"|(?:left|right)[ -]handed|deaf|hard of hearing|married|engaged|divorced|retired|pregnant"
    r"|self-employed|sober"
)
_NOT_A_CALLING = (
    r"bit|little|lot|tad|idiot|moron|fool|dummy|genius|mess|wreck|zombie|disaster|failure|fraud|goner|total|complete"
    r"|absolute|terrible|horrible|bad|awful|few|couple|step|minute|day|week|hour|dead|happy|new (?:man"
    r"|woman|person)"
)
_SPECIFIC = r"(?:(?-i:[A-Z][a-z]|[A-Z]{2})|\d|[~/]\S*/|\w\.\w)"  # a name, a number, a path or a host
_HABIT = (
    r"\b(?:every (?:other )?(?:\w*day|morning|evening|night|week(?:end)?|month|year)|(?:mon|tues|wednes"
    r"|thurs|fri"
    r"|satur|sun)days|week(?:days|ends)|(?:times|once|twice|days|hours) a (?:day|week|month)|daily|weekly)\b"
)
_COUNT = r"(?:an?|one|two|three|four|five|\d+)"

_KINDS = [
    (kind, _pattern(expression))
    for kind, expression in (
        (
            "rule",
            r"(?:from now on|going forward|in (?:the )?future|from here on|as a rule|by default),? \S+ \S+",
        ),
        ("rule", r".{8,} (?:from now on|going forward)\W*$"),
        (
            "rule",
            r"(?:(?:in|for|on) [\w ./-]{3,30},? )?(?:you (?:should|must) )?(?:always|never(?: ever)?"
            r"|(?:don'?t|do not) ever) "
            r"(?!(?:mind|again|been|a|an|the|so|too|good|nice|great|happy|gonna|in|say never|thought"
            r"|knew|seen|heard"
            r"|had|got|done|\w{3,}ed|\w+ing|\w+[^s]s)\b)\w+ \S+",
        ),
        ("rule", r"(?:whenever|every time|any ?time) (?:i (?:ask|say|mention|paste|send)|you \w+)\b.{12,}"),
        ("rule", r"when i (?:say|ask for) .{3,}\b(?:mean|always|never)\b"),
        ("rule", r"(?:ask|check with|confirm with)(?: me)?(?: first)? before \w+"),
        ("rule", r"(?:don'?t|do not) .{5,} (?:without (?:asking|checking|my)|unless i)\b"),
        (
            "fact",
            r"(?:you can |just )?call me (?!(?:back|at|on|when|if|later|crazy|old|a|an"
            r"|in)\b)\w+(?: \w+)?\W*(?:$|,)",
        ),
        ("fact", r"(?:my name'?s|i go by) \w+"),
        (
            "decision",
            r"(?:i|we)(?:'ve| have)? (?:finally )?(?:decided (?:to|on|against|that)|settled on|agreed "
            r"(?:to|on|that)"
            rf"|(?:switched|migrated) (?:over )?(?:to|from)) {_POINTS_AT_CHAT}\S+",
        ),
        ("decision", rf"(?:we'?re|we are) (?:going|sticking) with {_POINTS_AT_CHAT}\S+|decision: \S+ \S+"),
        (
            "preference",
            rf"i {_ADVERB}(?:prefer|like|love|enjoy|hate|dislike|can'?t stand"
            rf"|cannot stand) {_POINTS_AT_CHAT}\w+",
        ),
        ("preference", r"my (?:least )?(?:favou?rite|preferred|go-to) (?!part\b)[\w ]{2,30} (?:is|are) \S+"),
        (
            "preference",
            r"i (?:don'?t|do not|never|can'?t|cannot) (?:eat|drink|smoke|drive)\b(?! (?:it|that|this)\b)",
        ),
        (
            "next_step",
            r"(?:i|we) (?:still )?(?:need to|have to|must|promised(?: \w+)? to) (?!know|see|understand).{8,}"
            r"\b(?:by|before) (?:the )?(?:end of|next|\d|\w+day\b|jan|feb|mar|apr|may|jun|jul|aug|sep"
            r"|oct|nov|dec)",
        ),
        ("next_step", r"(?:the |our |my )?next step is \S+ \S+|to-?do: \S+ \S+"),
        (
            "fact",
            rf"(?:i|we) {_ADVERB}(?:live (?:in|at|near|with|alone|on)|work (?:at|for|as|in|on|from"
            r"|remotely|nights|part)"
            r"|keep (?!\w+ing\b)\w+|(?:own|speak|teach|study|use|drive|manage|volunteer|commute|deploy"
            rf"|host) {_POINTS_AT_CHAT}\w+"
            r"|run an? \w+|play (?:the )?\w+ (?:on|every|in|at)|take \d+ ?mg)\b"
            r"(?! (?:mysterious|hope|fear|denial|a (?:world|society|constant)|the moment)\b)",
        ),
        (
            "fact",
            r"(?:i|we) (?:usually|always|normally|never) (?!(?:\w+ed|forget|get|knew|said|thought|know"
            rf"|seem|mess|do|feel)\b)\w+ {_POINTS_AT_CHAT}\S+ \S+",
        ),
        (
            "fact",
            rf"(?:i|we)(?:'ve| have)? {_ADVERB}(?:(?:moved|relocated) (?:back )?(?:to"
            r"|from) (?!the next\b)\w+|was born"
            r"|grew up in|got (?:married|engaged|promoted|a (?:new )?job)|started (?:working|a "
            r"(?:new )?job|at)\b"
            r"|quit (?:my job|smoking|drinking)|adopted an?|(?:was|been) diagnosed|graduated)",
        ),
        (
            "fact",
            rf"(?:i'?m|i am) {_ADVERB}(?:not )?(?:(?:an? )?(?:\w+ly )?(?:{_CONDITIONS})\b(?! to "
            r"(?:mondays|work|mornings|meetings))"
            r"|(?:based|living) in \w+|(?:originally )?from (?-i:[A-Z])|\d\d(?: years old|\W*$)"
            rf"|an? (?!(?:{_NOT_A_CALLING})\b)\w{{3,}}"
            r"|(?:training for|studying|learning) (?!(?:a lot|so|that|how|to|from|more)\b)\w+)",
        ),
        (
            "fact",
            rf"(?:i|we)(?: have|'ve got| have got) (?:{_COUNT} (?:[\w-]+ ){{0,3}}(?:{_PEOPLE}|allergy)\b"
            r"|(?:type \d )?(?:diabetes|asthma|adhd|dyslexia|epilepsy|arthritis|co?eliac"
            r"|high blood pressure))",
        ),
        (
            "fact",
            rf"(?:my|our) (?:[\w-]+ )?(?:{_PEOPLE})(?:,? (?-i:[A-Z])\w+,?)? (?:(?:is|are) (?:called"
            r"|named|allergic|vegetarian|vegan"
            rf"|diabetic|\d|an? (?!(?:{_NOT_A_CALLING}|pain|nightmare|jerk|menace)\b)|(?-i:[A-Z]))"
            r"|(?:lives?|works?|studies|teaches|goes to) )",
        ),
        (
            "fact",
            rf"(?:my|our) (?:[\w'-]+ ){{0,3}}(?:{_ATTRIBUTES}) (?:is|are|changed to) "
            r"(?!(?:\w+ing|not|so|too|very|really|down|broken|wrong|slow|full|gone|dead|a (?:mess|joke"
            r"|nightmare))\b)\S+",
        ),
        (
            "fact",
            rf"(?:all )?(?:my|our) (?:[\w'-]+ ){{0,2}}(?:{_THINGS}) (?:(?:is|are) (?:called|named|hosted"
            r"|kept|stored|written in"
            r"|(?:in|at|under) [~/\d]|an? (?-i:[A-Z\d]))|(?:lives?|runs?|uses?) (?!(?:out|slow|hot|fine"
            r"|too|so)\w*\b)|expires)",
        ),
        (
            "fact",
            rf"(?:i|we) {_ADVERB}(?!(?:\w+ed|was|were|had|got|feel|keep|need|want|hate|wake"
            rf"|forget)\b)\w+ .*{_HABIT}",
        ),
        (
            "fact",
            r"(?:i|we)(?:'ve| have) (?:been|lived|worked) (?!\w+ing (?:to|this|it"
            r"|you)\b).{3,}\b(?:for \w+ years|since \d{4})",
        ),
        (
            "fact",
            rf"(?:i|we)(?: have|'ve got| got| bought| joined) {_COUNT} [\w -]{{2,30}},? (?:called|named) \w+",
        ),
        (
            "fact",
            r"i (?:can'?t|cannot) (?:take|digest|tolerate) (?!(?:it|this|that|any|much|the|another|a)\b)\w+",
        ),
        ("fact", r"(?:i'?m|i am) (?:terrified|scared|afraid) of (?!(?:what|how|this|that|\w+ing)\b)\w+"),
        (
            "fact",
            r"(?-i:[A-Z])\w+(?: (?-i:[A-Z])\w+)? (?<!This )(?<!That )(?<!Here )(?:is|are) (?:my|our) "
            rf"(?:\w+ )?(?:{_PEOPLE})\b",
        ),
        (
            "fact",
            rf"(?:my|our) (?:[\w-]+ )?(?:{_PEOPLE})(?:,? (?-i:[A-Z])\w+,?)? (?:has (?!(?:been|to|just"
            r"|not|\w+ed)\b)|turns \d|can'?t (?:eat|have)|(?:only )?(?:speaks|eats|prefers|hates|loves) )",
        ),
        (
            "fact",
            rf"(?:all )?(?:my|our|the (?:staging|prod\w*|dev|home|team|office|work|main)) (?:[\w'-]+ ){{1,3}}"
            r"(?:is|are|lives?|runs?|uses?|expires|renews|starts) (?!\w+ing\b)(?:(?:an?|at|in|on|under"
            rf"|with|now|the|called|port) ){{0,3}}{_SPECIFIC}",
        ),
        (
            "preference",
            r"(?:keep|i (?:want|need)) (?:all )?(?:your |my |the )?(?:answers|replies|responses"
            r"|explanations|summaries) \w+",
        ),
        ("preference", r"(?:i'?m|i am) (?:not )?an? (?:big |huge )?fan of \w+"),
    )
]


def found_by_rules(message: str) -> list[Found]:
    return [found for clause in statements(message) if (found := _in_clause(clause))][:_MOST_IN_A_TURN]


def without_opener(clause: str) -> tuple[str, bool]:
    """The clause from its first telling word, and whether the user asked for it to be kept."""
    plain = clause.replace("’", "'")
    start = opener.end() if (opener := _OPENER.match(plain)) else 0
    told = _TOLD_TO_KEEP.match(plain, start)
    return clause[told.end() if told else start :].rstrip(",;: "), told is not None


def _in_clause(clause: str) -> Found | None:
    quote, was_told = without_opener(clause)
    plain = quote.replace("’", "'")
    if len(plain) > _LONGEST or " " not in plain:
        return None
    kind = next((kind for kind, pattern in _KINDS if pattern.match(plain)), None)
    if was_told and plain.lower().startswith("to "):
        return Found(quote[3:], "next_step")
    if was_told:
        return Found(quote, kind or "fact")
    return Found(quote, kind) if kind and not _PASSING.search(plain) else None
