"""One commit of a git repository. It is never checked out, so no hook, filter or submodule can run."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from troth.base.errors import TrothError, UsageError
from troth.base.limits import MIB
from troth.base.text import one_line
from troth.skills.bundle import MOST_ENTRIES, Entry, Tree, is_left_out

_SECONDS = 300
_DOWNLOAD_BYTES = 512 * MIB
_URL = re.compile(r"(?:https?|ssh|file)://[^\s-]\S*|\w[\w.-]*@\w[\w.-]*:[^\s:]\S*")
_REF = re.compile(r"\w[\w./+@-]{0,200}")
_LOGIN = re.compile(r"(https?://)[^/\s]*@")
_KINDS: dict[str, Literal["program", "link", "submodule"]] = {
    "100755": "program",
    "120000": "link",
    "160000": "submodule",
}
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_UNATTENDED = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:file",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_PASSED = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG", "GIT_EXEC_PATH")  # others could point at another repository


def is_git_url(source: str) -> bool:
    return source.isprintable() and _URL.fullmatch(source) is not None


def without_login(text: str) -> str:
    return _LOGIN.sub(r"\1", text)


def git_tree(url: str, ref: str, scratch: Path) -> Tree:
    """It can be read for as long as `scratch` exists."""
    if not _REF.fullmatch(ref):
        raise UsageError(f"{one_line(ref, 80)!r} is no git ref. Give a branch, a tag or a whole commit hash.")
    repository = Path(tempfile.mkdtemp(dir=scratch))
    _git(repository, "init", "--quiet", "--bare", "--template=")
    options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
    try:
        _git(repository, "fetch", *options, "--", url, ref)
    except TrothError as error:
        raise TrothError(
            f"Cannot fetch {ref} from {without_login(url)}. {error} Check the URL, and that --ref is a "
            "branch, a tag or a whole commit hash. Or clone it, and install from the folder."
        ) from error
    commit = _git(repository, "rev-parse", "--verify", "FETCH_HEAD^{commit}").decode().strip()
    listing = _git(repository, "ls-tree", "-r", "-l", "-z", commit).split(b"\0", MOST_ENTRIES)
    if listing.pop():
        raise UsageError(
            f"It holds over {MOST_ENTRIES:,} files. Clone it, and install from a skill's folder."
        )
    entries, objects = {}, {}
    for line in map(os.fsdecode, listing):
        details, _, path = line.partition("\t")
        mode, _, id, size = details.split()
        if not is_left_out(path):
            entries[path], objects[path] = Entry(_KINDS.get(mode, "file"), int(size.strip("-") or 0)), id

    def read(paths: list[str]) -> list[bytes]:
        wanted = "".join(f"{objects[path]}\n" for path in paths)
        output = _git(repository, "cat-file", "--batch", given=wanted) if paths else b""
        contents, at = [], 0
        for path in paths:
            at = output.index(b"\n", at) + 1
            contents.append(output[at : at + entries[path].size])
            at += entries[path].size + 1
        return contents

    return Tree(entries, read, commit)


def _git(repository: Path, *arguments: str, given: str = "") -> bytes:
    if (program := shutil.which("git")) is None:
        raise UsageError("git is not installed. Install it, or download the skill and give its folder.")
    kept = {
        name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith(_PASSED)
    }
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    # Output goes to files in the repository, so that one limit covers it and the download.
    with (repository / "out").open("w+b") as output, (repository / "err").open("w+b") as errors:
        (repository / "in").write_text(given)
        with (repository / "in").open("rb") as wanted:
            process = subprocess.Popen(
                [program, *settings, *arguments],
                cwd=repository,
                env=kept | _UNATTENDED | {"GIT_DIR": str(repository)},
                stdin=wanted,
                stdout=output,
                stderr=errors,
                start_new_session=True,  # with no terminal, ssh cannot ask either
            )
        _wait(process, repository)
    if process.returncode:
        said = without_login((repository / "err").read_bytes()[:2000].decode(errors="replace"))
        raise TrothError(f"git says: {one_line(said, 300).rstrip('.')}.")
    return (repository / "out").read_bytes()


def _wait(process: "subprocess.Popen[bytes]", repository: Path) -> None:
    deadline = time.monotonic() + _SECONDS
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
                return
            if time.monotonic() > deadline:
                raise TrothError(f"git took over {_SECONDS} seconds.")
            with suppress(FileNotFoundError):  # git renames files as it goes
                if sum(file.stat().st_size for file in repository.rglob("*")) > _DOWNLOAD_BYTES:
                    raise TrothError(f"It is over the limit of {_DOWNLOAD_BYTES // MIB} MiB.")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
