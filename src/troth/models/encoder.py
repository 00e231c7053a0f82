"""A small transformer in ONNX form, from a folder or a model hub."""

import atexit
import os
import re
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from troth.base.errors import ModelError, Unreachable, explain_os_error
from troth.base.events import Emit, Notice
from troth.base.files import private_folder, write_atomically
from troth.base.threads import started

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_RETRY_DOWNLOAD_AFTER = 600


class Encoder:
    def __init__(self, name: str, cache: Path, emit: Emit) -> None:
        folder = _fetched(name, cache, emit)
        is_own = folder.parent == cache / "encoders"
        try:
            tokenizer = started(lambda: _load_tokenizer(folder / _TOKENIZER))
            self._session = _load_session(folder / _weights_in(folder), is_own)
            self.tokenizer = tokenizer.result()
        except Exception as error:  # the libraries raise types of their own
            if not is_own:
                raise ModelError(f"{folder} holds no usable ONNX model ({error}). Export it again") from error
            shutil.rmtree(folder, ignore_errors=True)
            raise ModelError(f"its files were damaged ({error}), and will be downloaded again") from error
        self._inputs = [each.name for each in self._session.get_inputs()]

    def run(self, ids: Sequence[Sequence[int]], types: Sequence[Sequence[int]] = ()) -> NDArray[np.float32]:
        """The model's first output, for sequences of one length."""
        tokens = np.array(ids, np.int64)
        given = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.array(types, np.int64) if types else np.zeros_like(tokens),
        }
        with _running:
            output: NDArray[np.float32] = self._session.run(
                None, {name: given[name] for name in self._inputs}
            )[0]
        return output


# The interpreter aborts if it ends while a background thread is inside the runtime.
_running = threading.RLock()
atexit.register(_running.acquire)


def _load_session(weights: Path, is_own: bool) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with _running:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = min(4, _cores())
        # A thread that spins while it waits takes a core from the keyword search, or from the chat model.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Optimising takes longer than loading, so the result is kept.
        kept = weights.with_name(f"optimised-{onnxruntime.__version__}-{weights.stat().st_mtime_ns}")
        draft = kept.with_name(f"{kept.name}.{os.getpid()}")
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_DISABLE_ALL if kept.exists() else levels.ORT_ENABLE_EXTENDED
        )
        if is_own and not kept.exists() and os.access(weights.parent, os.W_OK):
            options.optimized_model_filepath = str(draft)
        source = kept if kept.exists() else weights
        session = onnxruntime.InferenceSession(str(source), options, providers=["CPUExecutionProvider"])
        if draft.exists():
            draft.replace(kept)
        return session


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _load_tokenizer(file: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()  # before 1.0, which other packages still pin
    tokenizer.no_truncation()
    return tokenizer


def _weights_in(folder: Path) -> str:
    return next((name for name in _WEIGHTS if (folder / name).is_file()), "")


def _is_complete(folder: Path) -> bool:
    return bool(_weights_in(folder)) and (folder / _TOKENIZER).is_file()


def _fetched(name: str, cache: Path, emit: Emit) -> Path:
    is_repository = _REPOSITORY.fullmatch(name) is not None
    folder = cache / "encoders" / name.replace("/", "--") if is_repository else Path(name).expanduser()
    if _is_complete(folder):
        return folder
    if not is_repository:
        raise ModelError(f"{name} is neither OWNER/MODEL nor a folder with model.onnx and {_TOKENIZER}")
    import filelock

    failure = private_folder(folder) / "last-failure"
    with filelock.FileLock(folder / "lock"):
        # Remembered on disk: without a network, every new process would otherwise wait for a time-out.
        if failure.exists() and 0 <= time.time() - failure.stat().st_mtime < _RETRY_DOWNLOAD_AFTER:
            raise Unreachable(failure.read_text("utf-8"))
        try:
            _download(name, folder, emit)
        except Unreachable as error:
            problem = (
                f"{name} cannot be downloaded ({error}). Check the network, then run `troth memory reindex`"
            )
            with suppress(OSError):  # a full disk is not the cause
                write_atomically(failure, problem.encode(), durable=False)
            raise Unreachable(problem) from error
        except OSError as error:
            raise ModelError(f"{name} cannot be saved in {folder}. {explain_os_error(error)}") from error
    return folder


def forget_download_failures(cache: Path) -> None:
    for failure in cache.glob("encoders/*/last-failure"):
        failure.unlink(missing_ok=True)


def _download(name: str, folder: Path, emit: Emit) -> None:
    from troth.models.hub import repository_files
    from troth.models.managed.download import download, gigabytes

    if _is_complete(folder):
        return  # another process held the lock
    files = repository_files(name)
    if "onnx" in files:
        files |= repository_files(name, "onnx")
    weights = next((path for path in _WEIGHTS if path in files), None)
    if weights is None or _TOKENIZER not in files:
        lacking = "model.onnx" if weights is None else _TOKENIZER
        raise ModelError(f"{name} has no {lacking}. Export it to ONNX, and give that folder instead")
    emit(Notice(f"Downloading {name} ({gigabytes(files[weights].size)}) into {folder}."))
    for path in (_TOKENIZER, weights):
        download(files[path], folder / path, emit)
