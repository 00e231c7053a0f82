"""A command's variables, and the package registries that its tools would go to."""

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path

from troth.base.errors import ToolError
from troth.base.masking import without_secret_values
from troth.base.settings import Settings
from troth.trust.destinations import Origin, origin_of, urls_in

_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"}
_UNATTENDED |= {"TERM": "dumb", "NO_COLOR": "1"}
# A list of what goes in, because a secret can have any name.
_PASSED = re.compile(
    r"PATH|USER|LOGNAME|LANG(?:UAGE)?|LC_\w+|TZ|CI|CC|CXX|(?:C|CXX|CPP|LD|MAKE|RUST)FLAGS|(?:LD_LIBRARY|PKG_CONFIG)_PATH"
    r"|VIRTUAL_ENV|GO(?:ROOT|PROXY|FLAGS|TOOLCHAIN)|JAVA_HOME|SDKROOT|DEVELOPER_DIR|SSL_CERT_\w+|\w+_CA_BUNDLE"
    r"|GIT_(?:AUTHOR|COMMITTER)_\w+|GIT_SSL_CAINFO|(?i:npm_config_)\w+|PYTHON\w*"
    r"|(?:PIP|UV|PYENV|CONDA|NODE|NVM|VOLTA|COREPACK|CARGO|RUSTUP|ASDF|MISE|RBENV)_\w+"
)
_CACHES = {
    "XDG_CACHE_HOME": "cache",
    "XDG_STATE_HOME": "state",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
}
_QUIET = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "npm_config_update_notifier": "false", "UV_LINK_MODE": "copy"}
_REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com", "index.crates.io"),
    *("static.crates.io", "proxy.golang.org", "sum.golang.org", "rubygems.org", "index.rubygems.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "conda.anaconda.org"),
)
_MIRRORS = re.compile(r"(?i:(?:pip|uv)_(?:extra_|default_)?index(?:_url)?|npm_config_registry)|GOPROXY")


def outside_environment() -> dict[str, str]:
    kept = without_secret_values(os.environ)
    return {name: value for name, value in kept.items() if not name.startswith("TROTH_")} | _UNATTENDED


def base_environment(caches: str) -> dict[str, str]:
    own = {name: f"{caches}/{folder}" for name, folder in _CACHES.items()}
    return _UNATTENDED | _QUIET | own | {"MAVEN_OPTS": f"-Dmaven.repo.local={caches}/maven"}


def inherited_environment(settings: Settings, home: str) -> dict[str, str]:
    given = _configured_mirrors(home) | {
        name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)
    }
    chosen = {name: os.environ[name] for name in settings.sandbox_env if name in os.environ}
    return without_secret_values(given) | chosen | {"HOME": home}


def is_registry(origin: Origin) -> bool:
    return origin.host in _REGISTRIES and (origin.scheme, origin.port) == ("https", 443)


def mirrors(environment: dict[str, str]) -> set[Origin]:
    """Those that the user configured, but for the public registries, to which anyone can upload."""
    found = set()
    for url in urls_in(" ".join(value for name, value in environment.items() if _MIRRORS.fullmatch(name))):
        with suppress(ToolError):
            found.add(origin_of(url.partition(",")[0]))
    return {origin for origin in found if not is_registry(origin)}


def _configured_mirrors(home: str) -> dict[str, str]:
    """The files that name them can hold passwords, so only the addresses are carried in."""
    found = {}
    pip = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, ValueError):
        pip.read(["/etc/pip.conf", f"{home}/.pip/pip.conf", f"{home}/.config/pip/pip.conf"])
    for name in ("index-url", "extra-index-url", "trusted-host"):
        if value := pip.get("global", name, fallback=None):
            found[f"PIP_{name.upper().replace('-', '_')}"] = value
    with suppress(OSError):
        if npm := re.search(
            r"^registry *= *(\S+)", Path(home, ".npmrc").read_text(errors="replace"), re.MULTILINE
        ):
            found["npm_config_registry"] = npm[1]
    return {name: value for name, value in found.items() if name.upper() not in map(str.upper, os.environ)}
