"""Llama-shaped safetensors to a quantized GGUF file, with numpy and a few megabytes at a time."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

from troth.base.errors import TrothError
from troth.base.events import Emit, Progress
from troth.models.managed.catalogue import Conversion
from troth.models.managed.hardware import this_machine

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_ROWS_AT_ONCE = 128


class _Tensor(NamedTuple):
    name: str
    values: Any  # mapped from the disk, not loaded
    quantization: Any


def convert(source: Path, target: Path, name: str, how: Conversion, emit: Emit) -> None:
    writer = gguf.GGUFWriter(target, how.architecture)
    try:
        config = _read_json(source / "config.json")
        _describe_model(writer, name, config, how)
        _describe_tokenizer(writer, source, config, how)
        _write_tensors(writer, list(_tensors(source, config, how)), config, f"Converting {name}", emit)
    except (KeyError, ValueError) as error:
        raise TrothError(
            f"Cannot convert {name}: its files are not laid out as expected ({error!r}). "
            "Choose another model from `troth models list`."
        ) from error
    finally:
        writer.close()


def _describe_model(writer: Any, name: str, config: dict[str, Any], how: Conversion) -> None:
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{how.quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: Any, source: Path, config: dict[str, Any], how: Conversion) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    settings = _read_json(source / "tokenizer_config.json")
    known = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        known[added["id"]] = (added["content"], kind)
    tokens = [
        known.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(config["vocab_size"])
    ]
    texts = [text for text, _ in tokens]
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    template = source / "chat_template.jinja"

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(how.pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types([int(kind) for _, kind in tokens])
    writer.add_token_merges(merges)
    writer.add_eos_token_id(texts.index(settings["eos_token"]))
    if isinstance(config.get("bos_token_id"), int):
        writer.add_bos_token_id(config["bos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template.read_text("utf-8") if template.exists() else settings["chat_template"])


def _tensors(source: Path, config: dict[str, Any], how: Conversion) -> Iterator[_Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    types = gguf.GGMLQuantizationType
    for file in sorted(source.glob("*.safetensors")):
        # Read by hand, because safetensors' own numpy loader refuses bfloat16.
        with file.open("rb") as opened:
            header_size = int.from_bytes(opened.read(8), "little")
            header = json.loads(opened.read(header_size))
        header.pop("__metadata__", None)
        for stored_name, layout in header.items():
            name = names.get_name(stored_name, try_suffixes=(".weight",))
            if name is None:
                raise KeyError(stored_name)
            start = 8 + header_size + layout["data_offsets"][0]
            values = np.memmap(file, _STORED_AS[layout["dtype"]], "r", start, tuple(layout["shape"]))
            if values.ndim == 1:
                yield _Tensor(name, values, types.F32)
            else:  # the embeddings are also the output layer, where coarse weights cost the most
                yield _Tensor(name, values, types.Q8_0 if "token_embd" in name else types[how.quantization])


def _write_tensors(
    writer: Any, tensors: list[_Tensor], config: dict[str, Any], label: str, emit: Emit
) -> None:
    for tensor in tensors:
        shape = gguf.quant_shape_to_byte_shape(tensor.values.shape, tensor.quantization)
        writer.add_tensor_info(
            tensor.name, shape, np.dtype(np.uint8), int(np.prod(shape)), tensor.quantization
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with ThreadPoolExecutor(this_machine().cores) as pool:
        for done, tensor in enumerate(tensors, 1):
            writer.write_tensor_data(_quantized(tensor, config, pool))
            emit(Progress(label, done, len(tensors), "steps"))


def _quantized(tensor: _Tensor, config: dict[str, Any], pool: ThreadPoolExecutor) -> Any:
    values = np.asarray(tensor.values)
    if values.ndim == 1:
        return _as_float32(values)
    if ".attn_q." in tensor.name or ".attn_k." in tensor.name:
        # llama.cpp rotates neighbouring pairs, where the checkpoint rotates each head's two halves.
        heads = config["num_attention_heads" if ".attn_q." in tensor.name else "num_key_value_heads"]
        values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    slices = (values[start : start + _ROWS_AT_ONCE] for start in range(0, len(values), _ROWS_AT_ONCE))
    return np.concatenate(
        list(pool.map(lambda rows: gguf.quantize(_as_float32(rows), tensor.quantization), slices))
    )


def _as_float32(values: Any) -> Any:
    if values.dtype == np.uint16:  # bfloat16 is the top half of a float32
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
