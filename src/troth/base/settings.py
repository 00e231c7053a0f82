"""Settings: flags first, then TROTH_* variables, then config.toml in the state folder."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import platformdirs

from troth.base.database_urls import hold_password, is_url
from troth.base.errors import BrokenSettings, Busy, UsageError, describe_os_error
from troth.base.files import private_folder, write_atomically
from troth.base.masking import hold_secret, secrets_among
from troth.base.mcp_servers import McpServer, parse_servers
from troth.base.network import is_server_url
from troth.base.targets import Context, Price, SettingNames, Target, Tier, parse_fallback, parse_tiers
from troth.base.text import did_you_mean
from troth.base.variables import checked_key, env_file, hold_keys, saved_variables

Level = Literal["student", "intern", "supervised", "autonomous"]
LEVELS: tuple[Level, ...] = get_args(Level)
DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
_Dollars = Annotated[float, msgspec.Meta(gt=0, le=10**9)]
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=10**9)]
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|={7}|>{7})(?: |$)", re.MULTILINE)
_EDIT_SECONDS = 15


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Path
    cache: Path
    names: SettingNames = SettingNames()  # others, where these are a tier's or a fallback's
    model_url: str | None = None
    model: str | None = None
    api_key: str | None = None
    context: Context | None = None
    tiers: dict[Tier, Target] = {}
    fallback: tuple[Target, ...] = ()
    route_confidence: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.75
    private_banks: tuple[str, ...] = ()
    private_workspaces: tuple[str, ...] = ()
    own_hosts: tuple[str, ...] = ()
    turn_budget: _Dollars | None = None
    session_budget: _Dollars | None = None
    day_budget: _Dollars | None = None
    database_url: str | None = None
    discover: tuple[str, ...] = ("http://127.0.0.1:8080", "http://127.0.0.1:11434")
    runtime: Literal["llama.cpp", "ollama"] | None = None
    level: Level = "intern"
    max_steps: _Count = 40
    examples: Literal["auto", "always", "never"] = "auto"
    model_timeout: _Seconds = 300
    shell_timeout: _Seconds = 120
    idle_seconds: _Count = 900
    threads: _Count | None = None
    embedder: str | None = None
    embedder_url: str | None = None
    embedder_api_key: str | None = None
    reranker: str | None = None
    fast_model: str | None = None
    fast_model_url: str | None = None
    fast_model_api_key: str | None = None
    vision_model: str | None = None
    vision_model_url: str | None = None
    vision_model_api_key: str | None = None
    browser: str | None = None
    browser_url: str | None = None
    browser_visible: bool = False
    search_provider: Literal["searxng", "brave", "tavily"] | None = None
    search_url: str | None = None
    search_api_key: str | None = None
    sandbox: Literal["auto", "bubblewrap", "seatbelt", "podman", "docker", "off"] = "auto"
    sandbox_image: str | None = None
    sandbox_runtime: str | None = None
    sandbox_read: tuple[str, ...] = ()
    sandbox_env: tuple[str, ...] = ()
    sandbox_megabytes: _Count | None = None
    sandbox_processes: _Count = 512
    allow_hosts: tuple[str, ...] = ()
    undo_megabytes: _Count = 512
    undo_files: _Count = 100_000
    # Unset, advice and lessons are on for all but a small model, which they did not help.
    reflection: bool | None = None
    lessons: bool | None = None
    judge: bool = False
    receipts: Literal["off", "shadow", "enforce"] = "off"
    receipt_scope: str | None = None
    input_price: Price | None = None
    cached_price: Price | None = None
    output_price: Price | None = None
    serve_api_key: str | None = None
    serve_hosts: tuple[str, ...] = ()
    serve_origins: tuple[str, ...] = ()
    serve_rate: _Count = 300
    drain_seconds: _Seconds = 30
    task_slots: Annotated[int, msgspec.Meta(ge=1, le=100)] = 2
    task_notifications: bool = True
    telegram_url: str = "https://api.telegram.org"
    telegram_private: bool = False
    smtp_server: str | None = None
    smtp_user: str | None = None
    smtp_from: str | None = None
    log_level: Literal["info", "warning", "error"] = "info"
    theme: Literal["dark", "light"] | None = None

    @property
    def config_file(self) -> Path:
        return self.home / "config.toml"

    @property
    def database(self) -> str:
        return self.database_url or str(self.home / "troth.db")

    @property
    def database_files(self) -> list[str]:
        """The real paths of a SQLite store, its folder of locks last. A URL has none."""
        if is_url(self.database):
            return []
        file = os.path.realpath(Path(self.database).expanduser())
        locks = str(Path(file).parent / f"{Path(file).name.replace('.', '-')}-locks")  # not among troth.db*
        return [file + end for end in ("", "-wal", "-shm", "-queue", "-queue-wal", "-queue-shm")] + [locks]

    @property
    def keys(self) -> list[str | None]:
        return [getattr(self, name) for name in self.__struct_fields__ if name.endswith("api_key")]


DERIVED = ("home", "cache", "names")  # no setting of that name gives them
_TYPES = {f.name: f.type for f in msgspec.structs.fields(Settings) if f.name not in DERIVED}
_LISTS = (
    *("discover", "sandbox_read", "sandbox_env", "allow_hosts", "serve_hosts", "serve_origins"),
    *("private_banks", "private_workspaces", "own_hosts"),
)
_PARSERS = {"tiers": parse_tiers, "fallback": parse_fallback}
_COUNTS = (
    *("max_steps", "idle_seconds", "threads"),
    *("sandbox_megabytes", "sandbox_processes", "undo_megabytes", "undo_files", "serve_rate"),
)
_EXPECTED = {
    **dict.fromkeys(_LISTS, "a list of texts"),
    "sandbox": "auto, bubblewrap, seatbelt, podman, docker or off",
    "search_provider": "searxng, brave or tavily",
    "route_confidence": "a chance between 0 and 1",
    **dict.fromkeys(("turn_budget", "session_budget", "day_budget"), "a number of dollars above 0"),
    "log_level": "info, warning or error",
    "theme": "dark or light",
    **dict.fromkeys(
        ("judge", "reflection", "lessons", "browser_visible", "task_notifications"), "true or false"
    ),
    "task_slots": "a whole number from 1 to 100",
    "telegram_private": "true or false",
    "receipts": "off, shadow or enforce",
    "context": "a number of tokens, at least 1024",
    "discover": "a list of URLs",
    "runtime": "llama.cpp or ollama",
    "level": "one of " + ", ".join(LEVELS),
    "examples": "auto, always or never",
    **dict.fromkeys(_COUNTS, "a whole number above 0"),
    **dict.fromkeys(("model_timeout", "shell_timeout", "drain_seconds"), "a number of seconds above 0"),
    **dict.fromkeys(("input_price", "cached_price", "output_price"), "dollars for a million tokens"),
}


def load_settings(**flags: object) -> Settings:
    """Flags that are None count as not given."""
    home = Path(os.environ.get("TROTH_HOME") or platformdirs.user_data_dir("troth", False))
    home = home.expanduser().resolve()
    config_file = home / "config.toml"
    config = _read_config(config_file)
    _servers_in(config.pop("mcp", {}), config_file)
    given = {name: (value, f"{name} in {config_file}") for name, value in config.items()}
    given |= _from_env_file(home)
    for name in _TYPES:
        variable = f"TROTH_{name.upper()}"
        value = os.environ.get(variable)
        if name == "discover" and value is not None:
            given[name] = (value, variable)
        elif value and value.strip():
            given[name] = (value.strip(), variable)
    given |= {name: (value, name) for name, value in flags.items() if value is not None}
    checked = {name: _check(name, value, source) for name, (value, source) in given.items()}
    has_fast = (
        checked.get("fast_model") or checked.get("fast_model_url") or "fast" in checked.get("tiers", ())
    )
    if checked.get("judge") and not has_fast:
        raise UsageError(
            "judge needs a model to ask. Set fast_model_url or the fast tier, or turn judge off."
        )
    settings = Settings(home=home, cache=Path(platformdirs.user_cache_dir("troth", False)), **checked)
    hold_variable_keys(settings)
    return settings


def hold_variable_keys(settings: Settings) -> None:
    """Those that a Masker cannot tell from the environment's names alone."""
    hold_password(settings.database)
    for name, value in secrets_among(saved_variables(settings.home)).items():
        hold_secret(name, value)
    targets = (*settings.tiers.values(), *settings.fallback)
    hold_keys((target.key_variable for target in targets if target.key_variable), settings.home)


def save_setting(settings: Settings, name: str, value: str, table: str | None = None) -> None:
    with _edited(settings) as document:
        (document.setdefault(table, {}) if table else document)[name] = value


def unset_setting(settings: Settings, name: str) -> None:
    with _edited(settings) as document:
        document.pop(name, None)


def mcp_servers(settings: Settings) -> dict[str, McpServer]:
    """As config.toml has them now: they come and go while troth runs."""
    return _servers_in(_read_config(settings.config_file).get("mcp", {}), settings.config_file)


def save_mcp_server(settings: Settings, name: str, server: McpServer | None) -> None:
    """None removes it."""
    import tomlkit

    with _edited(settings) as document:
        tables = document.setdefault("mcp", tomlkit.table(is_super_table=True))
        if server is None:
            tables.pop(name, None)
        else:
            tables[name] = msgspec.to_builtins(server)


@contextmanager
def _edited(settings: Settings) -> Iterator[Any]:
    """config.toml, with the user's comments and layout kept."""
    import tomlkit
    from filelock import FileLock, Timeout

    path = settings.config_file
    try:
        with FileLock(private_folder(settings.home) / "config.lock", timeout=_EDIT_SECONDS, mode=0o600):
            _parsed(text := _config_text(path), path)  # it may have changed since this process began
            yield (document := tomlkit.parse(text))
            write_atomically(path.resolve(), tomlkit.dumps(document).encode(), mode=0o600)
    except Timeout as error:
        raise Busy(f"Another troth is still writing {path}. Try again.") from error


def saved_level(settings: Settings) -> Level | None:
    """The level in config.toml as it is now, which a flag or a variable may override."""
    saved: Level | None = _read_config(settings.config_file).get("level")
    if saved not in (None, *LEVELS):  # the default might be higher than what was meant
        raise BrokenSettings(f"level in {settings.config_file} must be {_EXPECTED['level']}.")
    return saved


def current_level(settings: Settings) -> Level:
    """A process can outlast a change of the saved level."""
    return settings.level if os.environ.get("TROTH_LEVEL", "").strip() else saved_level(settings) or "intern"


def _servers_in(tables: object, config_file: Path) -> dict[str, McpServer]:
    try:
        servers = parse_servers(tables, config_file)
    except UsageError as error:
        raise BrokenSettings(str(error)) from error
    hold_keys((name for server in servers.values() for name in server.key_variables), config_file.parent)
    return servers


def _from_env_file(home: Path) -> dict[str, tuple[str, str]]:
    """Only settings that hold a secret. Another would silently overrule `troth trust set` and the like."""
    found = {}
    for variable, value in saved_variables(home).items():
        name, source = variable.removeprefix("TROTH_").lower(), f"{variable} in {env_file(home)}"
        if not (value and variable.startswith("TROTH_")):
            continue
        if name in _TYPES and (name.endswith("api_key") or name == "database_url"):
            found[name] = (value, source)
        elif name in _TYPES:
            raise UsageError(f"{source} is not a key. Move it to {home / 'config.toml'}, as {name}.")
        elif name in ("home", "passphrase", "key_store", "keyring_timeout"):
            raise UsageError(f"{source} works only in the environment. Take it out, and export it.")
    return found


def _read_config(path: Path) -> dict[str, Any]:
    return _parsed(_config_text(path), path)


def _config_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError as error:
        if path.is_symlink():  # the defaults would drop its budgets and private banks
            raise BrokenSettings(f"{path} links to a file that is gone. Mend or delete the link.") from error
        return ""
    except OSError as error:
        raise BrokenSettings(
            f"Cannot read the settings ({describe_os_error(error)}). Check that file and TROTH_HOME."
        ) from error
    except UnicodeDecodeError as error:
        raise BrokenSettings(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _parsed(text: str, path: Path) -> dict[str, Any]:
    """An unknown setting is refused: it may be a limit that the user counts on."""
    try:
        config = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if marker := _CONFLICT_MARKER.search(text):
            line = text.count("\n", 0, marker.start()) + 1
            raise BrokenSettings(
                f"{path} has a merge conflict at line {line}. Keep one version, and delete the marker lines."
            ) from error
        raise BrokenSettings(
            f"{path} is not valid TOML: {error}. Correct it, or move the file away."
        ) from error
    for name in sorted(config.keys() - _TYPES.keys() - {"mcp"}):
        hint = did_you_mean(name, _TYPES) or " docs/reference.md lists the settings."
        raise BrokenSettings(
            f"{path} has an unknown setting, {name[:80]!r}.{hint} If a newer troth has it, update troth."
        )
    return config


def _check(name: str, value: object, source: str) -> Any:
    if name in _PARSERS:
        return _PARSERS[name](value, source)
    if name == "private_workspaces" and isinstance(value, str):  # a path may hold spaces
        value = [path.strip() for path in value.split(",") if path.strip()]
    if name in _LISTS and isinstance(value, str):
        value = value.replace(",", " ").split()
    try:
        checked = msgspec.convert(value, _TYPES[name], strict=False)
    except msgspec.ValidationError as error:
        found = "" if name.endswith("api_key") else f", not {repr(value)[:80]}"
        raise UsageError(f"{source} must be {_EXPECTED.get(name, 'text')}{found}.") from error
    if name.endswith("api_key"):
        checked_key(checked, source)
    for folder in checked if name == "private_workspaces" else ():
        if not folder.startswith(("/", "~")):  # it would be another folder in each place that troth starts in
            raise UsageError(f"{source} must hold full paths, such as ~/diary, not {folder[:80]!r}.")
    is_url = name.endswith("_url") and name != "database_url"
    for url in checked if name == "discover" else [checked] if is_url else []:
        if not is_server_url(url):
            raise UsageError(f"{source} must be a URL such as http://127.0.0.1:8080, with no password in it.")
    return checked
