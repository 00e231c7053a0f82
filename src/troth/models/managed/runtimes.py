"""Finding or installing the program that runs a model."""

import asyncio
import ctypes.util
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from troth.base.errors import TrothError, Unreachable
from troth.base.events import Emit, Notice
from troth.base.files import private_folder
from troth.base.settings import Settings
from troth.base.text import one_line
from troth.models.managed.download import RemoteFile, download, get_json, gigabytes
from troth.models.managed.hardware import this_machine

_RELEASES = "https://api.github.com/repos/ggml-org/llama.cpp/releases?per_page=5"


class Runtime(NamedTuple):
    kind: Literal["llama.cpp", "ollama"]
    program: Path


class _Asset(msgspec.Struct):
    name: str
    size: int
    browser_download_url: str
    digest: str | None = None


class _Release(msgspec.Struct):
    tag_name: str
    assets: list[_Asset]


def installed_runtime(settings: Settings) -> Runtime | None:
    folder = settings.cache / "runtimes"
    on_path = shutil.which("llama-server")
    candidates = [
        Runtime("llama.cpp", folder / "built" / "llama-server"),  # asked for by name, so it comes first
        *([Runtime("llama.cpp", Path(on_path))] if on_path else []),
        Runtime("llama.cpp", folder / "release" / "llama-server"),
        Runtime("ollama", folder / "ollama" / "bin" / "ollama"),
    ]
    wanted = (runtime for runtime in candidates if settings.runtime in (None, runtime.kind))
    return next(
        (runtime for runtime in wanted if runtime.program.exists() and not _unfinished(runtime)), None
    )


def install_runtime(settings: Settings, emit: Emit) -> Runtime:
    folder = private_folder(settings.cache / "runtimes")
    if settings.runtime != "ollama":
        try:
            return _install_release(folder, emit)
        except Unreachable as error:
            problem = f"llama.cpp's own release cannot be used ({error})."
            if settings.runtime:
                raise TrothError(
                    f"{problem} Put llama-server on PATH, or run `troth models update --build`."
                ) from error
            emit(Notice(f"{problem} Taking Ollama instead.", "warning"))
    return _install_ollama(folder / "ollama", emit)


def update_runtime(settings: Settings, emit: Emit) -> Runtime:
    """Install the newest runtime, unless one that troth does not update would come before it."""
    current = installed_runtime(settings)
    if current is None or current.kind == "ollama" or current.program.parent.name == "release":
        return install_runtime(settings, emit)
    emit(Notice(f"{current.program} comes before any download, so none was made. Remove it to switch."))
    return current


def is_conda_llama(runtime: Runtime) -> bool:
    """conda-forge's x86 CPU builds of llama.cpp use no AVX, and generate about nine times slower."""
    packages = runtime.program.resolve().parent.parent / "conda-meta"
    return platform.machine() == "x86_64" and any(packages.glob("llama.cpp-*cpu*.json"))


def unpack(archive: Path, folder: Path) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise Unreachable("this Python cannot unpack archives safely; 3.11.4 and later can")
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")


def _install_release(folder: Path, emit: Emit) -> Runtime:
    releases = get_json(os.environ.get("TROTH_RELEASES_URL") or _RELEASES, list[_Release])
    offers = (
        (release.tag_name, asset)
        for flavour in _flavours()
        for release in releases
        for asset in release.assets
        if asset.digest and asset.name == f"llama-{release.tag_name}-bin-{flavour}.tar.gz"
    )
    tag, asset = next(offers, ("", None))
    if asset is None:
        raise Unreachable(f"it has no build for {platform.system()} on {platform.machine()}")
    emit(Notice(f"Installing llama.cpp {tag} ({gigabytes(asset.size)})."))
    archive = folder / Path(asset.name).name
    download(RemoteFile(asset.browser_download_url, asset.size, str(asset.digest)), archive, emit)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        unpack(archive, Path(staging, "unpacked"))
        archive.unlink()
        program = next(Path(staging).rglob("llama-server"), None)
        if program is None:
            raise Unreachable("its archive holds no llama-server")
        _require_that_it_runs(program)
        shutil.rmtree(folder / "release", ignore_errors=True)
        program.parent.replace(folder / "release")
    return Runtime("llama.cpp", folder / "release" / "llama-server")


def _flavours() -> list[str]:
    """Best first. Each build picks its vector instructions when it starts."""
    chip = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    if sys.platform == "darwin":
        return [f"macos-{chip}"]
    has_vulkan = this_machine().has_gpu and ctypes.util.find_library("vulkan")
    return [f"ubuntu-vulkan-{chip}", f"ubuntu-{chip}"] if has_vulkan else [f"ubuntu-{chip}"]


def _require_that_it_runs(program: Path) -> None:
    try:
        trial = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreachable(f"it does not run here: {error}") from error
    if trial.returncode:
        raise Unreachable(f"it does not run here: {one_line(trial.stderr, 200)}")


def _install_ollama(prefix: Path, emit: Emit) -> Runtime:
    import rattler

    runtime = Runtime("ollama", prefix / "bin" / "ollama")
    packages = prefix.parent / "conda"

    async def install() -> None:
        records = await rattler.solve(
            [os.environ.get("TROTH_CONDA_CHANNEL") or "conda-forge"],
            ["ollama >=0.13"],
            gateway=rattler.Gateway(cache_dir=packages),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = gigabytes(sum(record.size or 0 for record in records))
        emit(Notice(f"Installing Ollama from conda-forge ({size})."))
        _marker(runtime).touch()
        await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
        _marker(runtime).unlink()

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise TrothError(
            f"Cannot install Ollama from conda-forge ({one_line(str(error), 200)}). Check the network, "
            "put llama-server on PATH, or set TROTH_MODEL_URL to a running server."
        ) from error
    shutil.rmtree(packages, ignore_errors=True)
    return runtime


def _marker(runtime: Runtime) -> Path:
    return runtime.program.parents[2] / "ollama.unfinished"


def _unfinished(runtime: Runtime) -> bool:
    return runtime.kind == "ollama" and _marker(runtime).exists()
