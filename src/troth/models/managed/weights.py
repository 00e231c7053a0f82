"""Getting a catalogue model onto the disk, as one GGUF file."""

import shutil
from pathlib import Path

from troth.base.errors import TrothError, Unreachable, UsageError
from troth.base.events import Emit, Notice
from troth.base.settings import Settings
from troth.models.hub import repository_files
from troth.models.managed.catalogue import CATALOGUE, Entry, entry_named, suited_to, weights_path
from troth.models.managed.download import RemoteFile, download, gigabytes, require_space
from troth.models.managed.hardware import this_machine

_CONVERSION_INPUTS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def local_weights(name: str | None, settings: Settings, emit: Emit) -> tuple[Path, Entry | None]:
    """The named model or, with no name, the best one to be had. Fetches it if need be."""
    if name and name.endswith(".gguf"):
        return checked_gguf(name), None
    if name:
        return pull(entry_named(name), settings.cache, emit), entry_named(name)
    if entry := downloaded_choice(settings.cache):
        return weights_path(entry, settings.cache), entry
    return pull_best(settings.cache, emit)


def downloaded_choice(cache: Path) -> Entry | None:
    """The best model on the disk; one that suits this machine comes first."""
    usable = [
        *suited_to(this_machine()),
        *(entry for entry in reversed(CATALOGUE) if not entry.for_tests_only),
    ]
    return next((entry for entry in usable if weights_path(entry, cache).exists()), None)


def pull_best(cache: Path, emit: Emit) -> tuple[Path, Entry]:
    for entry in suited_to(this_machine()):
        try:
            return pull(entry, cache, emit), entry
        except Unreachable as error:
            emit(Notice(str(error), "warning"))
    raise TrothError(
        "No model could be downloaded. Check the network, set HF_ENDPOINT to a mirror, "
        "run `troth models use FILE.gguf`, or set TROTH_MODEL_URL to a running server."
    )


def pull(entry: Entry, cache: Path, emit: Emit) -> Path:
    target = weights_path(entry, cache)
    if target.exists():
        return target
    staging = cache / "downloads" / entry.name
    try:
        files = _files_of(entry)
        size = sum(file.size for file in files.values())
        had = sum(path.stat().st_size for path in staging.glob("*"))
        require_space(target.parent, size * (1 if isinstance(entry.source, str) else 1.6) - had)
        emit(Notice(f"Downloading {entry.name} ({gigabytes(size)}) into {target.parent}."))
        for name, file in files.items():
            download(file, staging / name, emit)
    except Unreachable as error:
        raise Unreachable(f"{entry.name} cannot be downloaded: {error}.") from error
    if isinstance(entry.source, str):
        (staging / entry.source).replace(target)
    else:
        from troth.models.managed.convert import convert

        convert(staging, staging / "converted.gguf", entry.name, entry.source, emit)
        (staging / "converted.gguf").replace(target)
    shutil.rmtree(staging)
    return target


def checked_gguf(name: str) -> Path:
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Correct the path, or choose from `troth models list`.")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF model. Download it again, or choose another.")
    return path


def _files_of(entry: Entry) -> dict[str, RemoteFile]:
    files = {
        path: file for path, file in repository_files(entry.repository).items() if _is_needed(path, entry)
    }
    if not any(name.endswith((".gguf", ".safetensors")) for name in files):
        raise Unreachable(f"{entry.repository} no longer holds its weights")
    return files


def _is_needed(path: str, entry: Entry) -> bool:
    if isinstance(entry.source, str):
        return path == entry.source
    return path in _CONVERSION_INPUTS or (path.endswith(".safetensors") and Path(path).name == path)
