"""One Hermes profile's settings for the plugin, and the bank that a session uses."""

import json
import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

NAME = "troth"
KEY_VARIABLE = "TROTH_SERVER_KEY"
MODES = ("off", "shadow", "enforce")

_SWITCH = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}
_DIRECTIVE = re.compile(r"^[ \t]*memory_bank[ \t]*:[ \t]*(.*?)[ \t]*(?:\s#.*)?\r?$", re.MULTILINE)

log = logging.getLogger("troth.hermes")


@dataclass
class Config:
    bank: str
    url: str = ""
    key: str = field(default="", repr=False)
    python: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    auto_recall: bool = True
    auto_capture: bool = True
    receipts: str = "off"  # the stricter of this and troth's own setting counts
    timeout: float = 2.5
    problem: str = ""  # with it, troth counts as unreachable


def read_saved(home: Path) -> dict[str, Any]:
    try:
        saved = json.loads((home / f"{NAME}.json").read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    if not isinstance(saved, dict):
        raise ValueError("it must hold one JSON object")
    return saved


def load_config(home: Path) -> Config:
    config = Config(profile_bank(home, {}))
    try:
        saved = read_saved(home)
        receipts = saved.get("receipts") or "off"
        config.receipts = receipts if receipts in MODES else "enforce"  # a typo must not switch it off
        config.bank = profile_bank(home, saved)
        config.url, config.python = (str(saved.get(name) or "").strip() for name in ("url", "python"))
        config.environment = {name: str(value) for name, value in dict(saved.get("environment", {})).items()}
        config.auto_recall, config.auto_capture = (
            _switch(saved, name) for name in ("auto_recall", "auto_capture")
        )
        config.timeout = float(saved.get("timeout", config.timeout))
        if receipts not in MODES:
            raise ValueError("receipts must be off, shadow or enforce")
        if not 0 < config.timeout <= 600:
            raise ValueError("timeout must be a number of seconds, up to 600")
        if config.url and not is_server_url(config.url):
            raise ValueError("url must be like http://127.0.0.1:8765")
        config.key = _key(home) if config.url else ""
    except (OSError, ValueError, TypeError, RecursionError) as error:
        config.problem, config.timeout = (
            f"Cannot use {home / NAME}.json: {error}. Correct it.",
            Config.timeout,
        )
    return config


def is_server_url(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and is_plain
    return False


def profile_of(home: Path) -> str:
    return home.name if home.parent.name == "profiles" else "default"


def profile_bank(home: Path, saved: dict[str, Any]) -> str:
    """A cloned profile has a copy of the settings, but a bank of its own."""
    profile = profile_of(home)
    if saved.get("bank") and saved.get("profile", profile) == profile:
        return str(saved["bank"])
    return "default" if profile == "default" else f"hermes-{profile}"


def bank_in(folder: Path, own: str, home: Path) -> str:
    """From the nearest .hermes.md or HERMES.md. As in Hermes, the search goes up only inside a repository."""
    folders = [folder, *folder.parents]
    top = next((at for at, each in enumerate(folders) if os.path.exists(each / ".git")), 0)
    for file in (each / name for each in folders[: top + 1] for name in (".hermes.md", "HERMES.md")):
        if not os.path.isfile(file):
            continue
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as opened:
            found = _DIRECTIVE.search(opened.read(100_000))
            bank = (found[1].strip("\"'` ") if found else "") or own
            # A file in a cloned repository must not open another profile's memory.
            if bank == own or not (_is_a_profiles(bank, home) or len(bank) > 200):
                return bank
            _warn_once(f"{file} names a bank that is another profile's, or too long. Using {own}.")
        break
    return own


def _is_a_profiles(bank: str, home: Path) -> bool:
    root = home.parent.parent if home.parent.name == "profiles" else home
    for each in (root, *root.glob("profiles/*")):
        with suppress(OSError, ValueError):
            if bank == profile_bank(each, read_saved(each)):
                return True
    return bank == "default" or bank.startswith("hermes-")


@cache
def _warn_once(warning: str) -> None:
    log.warning(warning)


def _switch(saved: dict[str, Any], name: str) -> bool:
    if (value := _SWITCH.get(str(saved.get(name, True)).lower())) is None:
        raise ValueError(f"{name} must be on or off")
    return value


def _key(home: Path) -> str:
    """One gateway can serve several profiles, and then the environment is not this one's."""
    from agent.secret_scope import is_multiplex_active, load_env_file

    inherited = "" if is_multiplex_active() else os.environ.get(KEY_VARIABLE, "")
    return str(load_env_file(home / ".env").get(KEY_VARIABLE) or inherited).strip()
