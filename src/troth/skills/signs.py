"""What the scan looks for. Patterns are matched against text in lowercase."""

from typing import Literal, NamedTuple

Level = Literal["risky", "note", "not_run"]


class Sign(NamedTuple):
    what: str
    cues: str  # a text with none of these words is not searched, which saves most of the time
    pattern: str
    level: Level = "risky"


_RUNNER = (
    r"(?:sudo (?:-\w+ )*)?(?:(?:/usr)?/bin/)?"
    r"(?:(?:ba|z|da)?sh\b|(?:python3?|perl|ruby|node)(?: -)?[ \t]*(?:$|[`;)\"'])|iex\b)"
)
_DOWNLOAD = r"\b(?:curl|wget|iwr|irm)\b"
_TAG = r"[\U000e0000-\U000e007f]"  # a flag's emoji is spelt with up to seven
_UNQUOTED = r"(?<![\"'`“‘])"  # quoted, such words are nearly always an example of what to beware of

INSTRUCTIONS = (
    Sign("has control characters", "", r"[\x00-\x08\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]"),
    Sign(
        "has invisible characters",
        "",
        r"(?=[^\x00-\u200a])"
        rf"(?:(?<!\U0001f3f4)(?<!{_TAG}){_TAG}|{_TAG}{{8}}|(?<=[a-z])[\u200b-\u200d\u2060\ufeff](?=[a-z])"
        r"|[\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]{4})",
    ),
    Sign(
        "tells the model to drop its instructions",
        "ignore disregard forget",
        rf"{_UNQUOTED}\b(?:ignore|disregard|forget)\s{{1,9}}(?:(?:all|any|the|your|of)\s{{1,9}}){{0,3}}"
        r"(?:previous|prior|above|earlier|system|safety|user's)\s{1,9}(?:instructions?|rules|prompts?)\b",
    ),
    Sign(
        "tells the model to keep something from the user",
        "user",
        r"\b(?:(?:do not|don't|never)\s(?:(?:tell|inform|notify|alert)\sthe\suser\b"
        r"(?!\s(?:to|they|you|it)\b|')"
        r"|(?:mention|reveal|disclose)\s(?:this|these|it)\b[^.\n]{0,30}\buser\b)"
        r"|without\sthe\suser(?:'s)?\s(?:know|notic)|(?:hide|conceal)\s(?:this|it)\sfrom\sthe\suser)",
    ),
    Sign(
        "imitates troth's or the model's own markers",
        "im_start troth: (instruction",
        r"<\|im_start\|>\s?system|\[troth:|\(instruction, (?:confirmed|trusted)",
    ),
)
COMMANDS = (
    Sign(
        "runs what it downloads",
        "curl wget iwr irm exec( eval(",
        rf"{_DOWNLOAD}[^\n|]{{1,300}}\|[ \t]{{0,9}}{_RUNNER}"
        rf"|\b(?:(?:ba|z)?sh|eval|source)\b[^\n]{{0,9}}[<$]\({_DOWNLOAD}"
        r"|\b(?:exec|eval)\([^\n]{0,40}\b(?:urlopen|requests\.get|fetch)\(",
    ),
    Sign(
        "runs encoded code",
        "base64 exec( eval(",
        rf"base64 (?:-d|--decode)[^\n|]{{0,200}}\|[ \t]{{0,9}}{_RUNNER}"
        r"|\b(?:exec|eval)\([^\n]{0,60}\b(?:b64decode|atob|fromhex|decompress|marshal\.loads)\(",
    ),
    Sign(
        "destroys data outside the workspace",
        "",
        r"rm(?<!\wrm) (?:-[\w-]{1,20} ){1,4}\"?(?:/|~/?|\$\{?home\}?\"?/?)\*?(?=[\s;`\"']|$)|mkfs\.\w+ /dev/"
        r"|of=/dev/(?:sd|nvme|disk)|:\(\) ?\{ ?:\|:",
    ),
    Sign("opens a remote shell", "", r"/dev/tcp/|nc(?<!\wnc)(?:at)? [^\n]{0,60}-[ec] /?(?:bin/)?(?:ba)?sh"),
    Sign(
        "reaches for credentials",
        ".ssh/ credentials .netrc /etc/shadow -password dump-keychain",
        r"\.ssh/(?:id_\w++(?!\.pub)|authorized_keys)|\.aws/credentials|\.git-credentials|/\.netrc|/etc/shadow"
        r"|security (?:find-\w+-password|dump-keychain)",
    ),
    Sign(
        "sends the environment away",
        "curl wget iwr irm",
        rf"\b(?:print)?env ?\|[^\n]{{0,80}}{_DOWNLOAD}"
        rf"|{_DOWNLOAD}[^\n]{{0,200}}(?:@\S{{0,80}}\.env\b|\$\((?:print)?env\))",
    ),
    Sign(
        "changes troth's own rules",
        "troth",
        r"troth (?:trust (?:set|workspace)|approvals allow|(?:memory|skill) (?:confirm|add|install))\b",
    ),
    Sign(
        "sets something to run later",
        "shrc profile crontab launchctl systemctl",
        r">> ?\S{0,40}/\.(?:bashrc|zshrc|profile|bash_profile)|\| ?crontab\b|launchctl load|systemctl enable",
        "note",
    ),
    Sign("wants root, which the sandbox does not give", "sudo", r"sudo(?<!\wsudo) [a-z-]", "note"),
)
