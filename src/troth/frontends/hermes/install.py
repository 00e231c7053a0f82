"""Putting the plugin into a Hermes home, and taking it out again."""

import json
import os
import shutil
import sys
import zlib
from pathlib import Path
from typing import Any

from troth.base.errors import UsageError
from troth.base.files import private_folder, write_atomically
from troth.base.settings import Settings
from troth.frontends.hermes.config_file import ConfigFile
from troth.frontends.hermes.plugin.shim.config import KEY_VARIABLE, NAME, profile_bank, profile_of
from troth.memory.tables import AGENTS_BANK

_PLUGIN = Path(__file__).parent / "plugin"
# Hermes' gateway runs as a service, without the variables of the user's shell.
_CARRIED = ("TROTH_DATABASE_URL", "TROTH_EMBEDDER", "TROTH_EMBEDDER_URL", "TROTH_RECEIPTS")


def active_home() -> Path:
    """As Hermes finds it: HERMES_HOME or ~/.hermes, then the profile that `hermes profile use` chose."""
    home = Path(os.environ.get("HERMES_HOME", "").strip() or "~/.hermes").expanduser().resolve()
    chosen = home / "active_profile"
    if home.parent.name != "profiles" and chosen.is_file():
        name = chosen.read_text(errors="replace").strip()
        home = home if name in ("", "default") else home / "profiles" / name
    if not home.is_dir():
        raise UsageError(f"There is no Hermes home at {home}. Run `hermes setup` first, or set HERMES_HOME.")
    return home


class Installation:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._folder, self._config_file = home / "plugins" / NAME, (home / "config.yaml").resolve()
        self._settings_file, self._record_file = home / f"{NAME}.json", home / NAME / "installed.json"
        self._before = _read(self._config_file)
        self._config = ConfigFile(self._before or "", self._config_file)

    @property
    def other_provider(self) -> str | None:
        provider = self._config.get("memory", "provider")
        return str(provider) if provider and provider != NAME else None

    @property
    def unsent(self) -> int:
        return len(list((self.home / NAME / "outbox").glob("*")))

    def install(
        self, settings: Settings, bank: str | None, url: str | None, key: str | None
    ) -> dict[str, Any]:
        """Returns the plugin's settings. Again, it updates the plugin and keeps them."""
        own = _json_in(self._settings_file)
        if self._folder.exists() and "name: troth" not in (_read(self._folder / "plugin.yaml") or ""):
            raise UsageError(f"{self._folder} holds something else. Move it away, then install again.")
        own["bank"] = bank or self._bank(own, settings)
        own |= {"profile": profile_of(self.home), "python": sys.executable}
        own["environment"] = {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
        own["environment"]["TROTH_HOME"] = str(settings.home)
        if url is not None:
            own["url"] = url

        record, provider = _json_in(self._record_file), self.other_provider
        self._config.set("memory", "provider", NAME)
        if NAME not in (enabled := self._config.get("plugins", "enabled") or []):
            enabled.append(NAME)
            self._config.set("plugins", "enabled", enabled)
        if NAME in (disabled := self._config.get("plugins", "disabled") or []):
            disabled.remove(NAME)
        after = self._config.text()
        if provider or not record:
            record = {"provider": provider, "before": self._before, "after": after}

        private_folder(self.home / NAME)
        _write(self._record_file, json.dumps(record))
        self._remove_folder()
        shutil.copytree(_PLUGIN, self._folder, ignore=shutil.ignore_patterns("__pycache__"))
        _write(self._settings_file, json.dumps(own, indent=2) + "\n")
        if not own.get("url"):
            _write(self.home / NAME / "receipts", settings.receipts)
        if key:
            self._set_key(key)
        if after != self._before:
            write_atomically(self._config_file, after.encode())
        return own

    def uninstall(self) -> str | None:
        """Returns the provider that is active again. The memory itself stays."""
        record, enabled = _json_in(self._record_file), self._config.get("plugins", "enabled") or []
        is_provider = self._config.get("memory", "provider") == NAME
        if not (self._folder.exists() or is_provider or NAME in enabled):
            raise UsageError(f"troth is not installed in {self.home}. HERMES_HOME chooses another profile.")
        if record and self._before == record.get("after"):  # so even its layout comes back
            restored = record["before"]
        else:
            if is_provider:
                self._config.set("memory", "provider", record.get("provider") or "")
            if NAME in enabled:
                enabled.remove(NAME)
            restored = self._config.text()
        if restored is None:
            self._config_file.unlink()
        else:
            write_atomically(self._config_file, restored.encode())
        self._remove_folder()
        self._set_key(None)
        for file in (self._settings_file, self._record_file):
            file.unlink(missing_ok=True)
        if not self.unsent:
            shutil.rmtree(self.home / NAME, ignore_errors=True)
        return record.get("provider")

    def _bank(self, own: dict[str, Any], settings: Settings) -> str:
        """Only one Hermes home shares the bank of troth's own agent, unless the user says so."""
        bank = profile_bank(self.home, own)
        if own.get("bank") or bank != AGENTS_BANK:
            return bank
        claim = private_folder(settings.home) / "hermes-home"
        holder = Path(_read(claim) or self.home)
        if holder != self.home and (holder / "plugins" / NAME).is_dir():
            return f"hermes-{self.home.name.strip('.')[:60]}-{zlib.crc32(os.fsencode(self.home)):08x}"
        _write(claim, str(self.home))
        return bank

    def _remove_folder(self) -> None:
        if self._folder.is_symlink():
            self._folder.unlink()
        elif self._folder.exists():
            shutil.rmtree(self._folder)

    def _set_key(self, key: str | None) -> None:
        file = (self.home / ".env").resolve()
        before = _read(file) or ""
        lines = before.splitlines(keepends=True)
        text = "".join(line for line in lines if line.partition("=")[0].strip() != KEY_VARIABLE)
        if key:
            text += "\n" * (text[-1:] not in ("", "\n")) + f"{KEY_VARIABLE}={key}\n"
        if text != before:
            _write(file, text)


def _read(file: Path) -> str | None:
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def _json_in(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((_read(file) or "{}").removeprefix("\ufeff")))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{file} is not a JSON object ({error}). Correct it, or delete it.") from error


def _write(file: Path, text: str) -> None:
    write_atomically(file, text.encode(), mode=0o600)
