"""What `hermes memory setup` asks, and what `hermes memory status` shows."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .config import KEY_VARIABLE, MODES, NAME, load_config, profile_of, read_saved
from .profile import Profile
from .transports import Refused, Unreachable

_LOCAL, _SHARED = "beside Hermes", "a shared server"
_STATUS_SECONDS = 10


def questions(home: Path) -> list[dict[str, Any]]:
    config = load_config(home)

    def switch(key: str, description: str, is_on: bool) -> dict[str, Any]:
        choices = ["on", "off"]
        return {"key": key, "description": description, "choices": choices, "default": choices[not is_on]}

    return [
        {
            "key": "runs",
            "description": "Where does troth run?",
            "choices": [_LOCAL, _SHARED],
            "default": _SHARED if config.url else _LOCAL,
        },
        {
            "key": "python",
            "description": "The Python that troth is installed in (blank: use the troth command on PATH)",
            "default": config.python,
            "when": {"runs": _LOCAL},
        },
        {
            "key": "url",
            "description": "The URL of troth serve",
            "default": config.url or "http://127.0.0.1:8765",
            "when": {"runs": _SHARED},
        },
        {
            "key": "key",
            "description": "Its key, from `troth keys create`",
            "secret": True,
            "env_var": KEY_VARIABLE,
            "when": {"runs": _SHARED},
        },
        {"key": "bank", "description": "This profile's bank", "default": config.bank},
        switch("auto_recall", "Recall for each message?", config.auto_recall),
        switch("auto_capture", "Keep each turn?", config.auto_capture),
        {
            "key": "receipts",
            "description": "Action receipts, unless troth's own setting is stricter",
            "choices": list(MODES),
            "default": config.receipts,
        },
    ]


def save(values: dict[str, Any], home: Path) -> None:
    saved: dict[str, Any] = {}
    with suppress(ValueError):  # setup is a way to mend a damaged file
        saved = read_saved(home)
    saved |= {name: value for name, value in values.items() if name not in ("runs", "key")}
    if values.get("runs") == _LOCAL:
        saved.pop("url", None)
    if "bank" in values:
        saved["profile"] = profile_of(home)
    draft = home / f".{NAME}.json.draft"
    draft.touch(0o600)
    draft.write_text(json.dumps(saved, indent=2) + "\n")
    draft.replace(home / f"{NAME}.json")
    _enable_hooks()


def status(home: Path) -> dict[str, object]:
    profile = Profile(home)
    config = profile.config
    try:
        request = profile.passing_session().request("hello") | {"counts": True}
        state = profile.link.send(request).result(_STATUS_SECONDS)["text"]
    except (Unreachable, Refused, TimeoutError, KeyError) as error:
        state = f"NOT WORKING. {str(error) or 'It does not answer.'}"
    shown: dict[str, object] = {
        "troth": state,
        "runs": f"at {config.url}" if config.url else _LOCAL,
        "auto_recall": "on" if config.auto_recall else "off",
        "auto_capture": "on" if config.auto_capture else "off",
        "rules": "on" if are_hooks_enabled() else f"OFF. Run `hermes plugins enable {NAME}`.",
        "receipts": profile.link.mode,
    }
    if waiting := len(profile.outbox.waiting()):
        shown["writes that wait"] = waiting
    return shown


def are_hooks_enabled() -> bool:
    from hermes_cli.config import load_config as load_hermes_config

    plugins = load_hermes_config().get("plugins") or {}
    return NAME in (plugins.get("enabled") or ()) and NAME not in (plugins.get("disabled") or ())


def _enable_hooks() -> None:
    """Hermes gives a memory provider no hooks unless it is also enabled as a plugin."""
    from hermes_cli.config import load_config as load_hermes_config
    from hermes_cli.config import save_config

    config = load_hermes_config()
    plugins = config["plugins"] = config.get("plugins") or {}
    if NAME not in [*(plugins.get("enabled") or ()), *(plugins.get("disabled") or ())]:
        plugins["enabled"] = [*(plugins.get("enabled") or ()), NAME]
        save_config(config)
