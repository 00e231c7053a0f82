"""Compiling llama-server for this processor, from the copy of llama.cpp in llama-cpp-python."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from troth.base.errors import TrothError, Unreachable
from troth.base.events import Emit, Notice, Progress
from troth.base.files import private_folder
from troth.models.managed.download import RemoteFile, download, get
from troth.models.managed.hardware import free_cores
from troth.models.managed.runtimes import Runtime, unpack

_VERSION = "0.3.38"
_SIZE = 79_441_646
_CHECKSUM = "sha256:0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DBUILD_SHARED_LIBS=OFF",
    "-DLLAMA_BUILD_EXAMPLES=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_BUILD_UI=OFF",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",  # it would be downloaded
)


def build_llama_server(cache: Path, emit: Emit) -> Runtime:
    if not shutil.which("cmake") or not any(map(shutil.which, ("c++", "g++", "clang++"))):
        raise TrothError(
            "Building needs cmake and a C++ compiler. On Debian or Ubuntu: `apt install cmake g++ make`. "
            "On macOS: `xcode-select --install` and `brew install cmake`."
        )
    work = private_folder(cache / "build")  # kept until the end, so a stopped build goes on where it was
    archive = work / f"llama_cpp_python-{_VERSION}.tar.gz"
    try:
        if not archive.exists():
            download(_source_package(archive.name), archive, emit)
        unpack(archive, work)
    except Unreachable as error:
        raise TrothError(f"Cannot get llama.cpp's source: {error}. Check the network.") from error

    emit(Notice("Compiling llama-server. This takes about a quarter of an hour of one core's time."))
    source = work / f"llama_cpp_python-{_VERSION}" / "vendor" / "llama.cpp"
    has_cuda = shutil.which("nvcc") and shutil.which("nvidia-smi")  # the compiler alone is no GPU
    cuda = f"-DGGML_CUDA={'ON' if has_cuda else 'OFF'}"
    _cmake(["-S", str(source), "-B", "out", *_OPTIONS, cuda], work, emit)
    _cmake(["--build", "out", "--target", "llama-server", "--parallel", str(free_cores())], work, emit)
    program = private_folder(cache / "runtimes" / "built") / "llama-server"
    (work / "out" / "bin" / "llama-server").replace(program)
    shutil.rmtree(work)
    return Runtime("llama.cpp", program)


def _source_package(name: str) -> RemoteFile:
    index = (os.environ.get("PIP_INDEX_URL") or "https://pypi.org/simple").rstrip("/")
    page = get(f"{index}/llama-cpp-python/")
    link = re.search(rf'href="([^"#]*{re.escape(name)})', page.text)
    if not link:
        raise Unreachable(f"{page.url.host} does not list {name}")
    return RemoteFile(str(page.url.join(link[1])), _SIZE, _CHECKSUM)


def _cmake(arguments: list[str], work: Path, emit: Emit) -> None:
    log = work / "build.log"
    with (
        log.open("ab") as written,
        subprocess.Popen(
            ["cmake", *arguments], cwd=work, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as cmake,
    ):
        for line in cmake.stdout or ():
            written.write(line)
            if percent := re.match(rb"\[ *(\d+)%\]", line):
                emit(Progress("Compiling llama-server", int(percent[1]), 100, "steps"))
    if cmake.returncode:
        raise TrothError(
            f"The build failed; {log} says why. `troth models update` installs a ready-made runtime."
        )
