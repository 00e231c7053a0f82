"""The files of a repository on a model hub."""

import os

import msgspec

from troth.models.managed.download import RemoteFile, get_json


class _LargeFile(msgspec.Struct):
    oid: str


class _HubFile(msgspec.Struct):
    path: str
    oid: str
    size: int = 0
    lfs: _LargeFile | None = None


def repository_files(repository: str, folder: str = "") -> dict[str, RemoteFile]:
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    listing = get_json(f"{hub}/api/models/{repository}/tree/main/{folder}".rstrip("/"), list[_HubFile])
    return {
        file.path: RemoteFile(
            f"{hub}/{repository}/resolve/main/{file.path}",
            file.size,
            f"sha256:{file.lfs.oid}" if file.lfs else f"git:{file.oid}",
        )
        for file in listing
    }
