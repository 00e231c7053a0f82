"""Recognising credentials, which are never kept as facts or shown to a model unasked."""

import re

_SECRET = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]{0,8000}"
    r"|(?<![\w-])(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|AIza)(?=[\w-]*[\dA-Z])[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]+"
    r"|(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)"
    r"|(?i:\bbearer )(?=\S*\d)\S{16,}"
    r"|\b\d{4}[ -]\d{4}[ -]\d{4}[ -]\d{4}\b|\b\d{3}-\d{2}-\d{4}\b"
)
_NAMED_SECRET = re.compile(
    r"(?<![a-z])(?:pass(?:word|phrase|code|wd)|pwd?|pin|cvv|secret|token|ssn|(?:card|social security) number"
    r"|(?:api|access|secret|private|licen[cs]e)[ _-]?key|(?:seed|recovery) (?:phrase|codes?|words))"
    r"(?: (?:for|to|on|of|code|number)\b[\w' .@-]{0,40}?)?(?:\s{0,3}[:=]\s{0,3}|(?: is| was| are"
    r"|'s)(?: now)?:? )"
    r"(?!(?:in|on|at|the|a|an|to|that|not|too|stored|kept|saved|expired|wrong|required|set)\b)(\S{3,}[^.\n]{0,80})",
    re.IGNORECASE,
)


def holds_secret(text: str) -> bool:
    return bool(_SECRET.search(text) or _NAMED_SECRET.search(text))


def without_secrets(text: str) -> str:
    text = _SECRET.sub("[secret]", text)
    return _NAMED_SECRET.sub(lambda found: found[0].removesuffix(found[1]) + "[secret]", text)
