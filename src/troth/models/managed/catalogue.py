"""The models that troth can fetch, best first."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from troth.base.errors import UsageError
from troth.base.text import did_you_mean

if TYPE_CHECKING:
    from troth.models.managed.hardware import Machine

_GB = 10**9


class Conversion(NamedTuple):
    architecture: str
    pre_tokenizer: str
    quantization: str


class Entry(NamedTuple):
    name: str
    repository: str
    source: str | Conversion  # a GGUF file in the repository, or how to make one from its safetensors
    download: float  # bytes, roughly
    memory: float  # bytes the machine should have, its other programs allowed for
    cores: int  # the fewest that are quick enough without a GPU
    context: int
    empty_thought: str = ""  # opens each answer of a model that would otherwise think aloud
    for_tests_only: bool = False

    def fits(self, machine: "Machine") -> bool:
        return machine.memory >= self.memory and (machine.has_gpu or machine.cores >= self.cores)


# fmt: off
CATALOGUE = (
    Entry("qwen3-30b-a3b", "unsloth/Qwen3-30B-A3B-Instruct-2507-GGUF",
          "Qwen3-30B-A3B-Instruct-2507-Q4_K_M.gguf", 18.6 * _GB, 30 * _GB, 6, 32768),
    Entry("qwen3-8b", "unsloth/Qwen3-8B-GGUF",
          "Qwen3-8B-Q4_K_M.gguf", 5.0 * _GB, 15 * _GB, 12, 16384, "<think>\n\n</think>\n\n"),
    Entry("qwen3-4b", "bartowski/Qwen_Qwen3-4B-Instruct-2507-GGUF",
          "Qwen_Qwen3-4B-Instruct-2507-Q4_K_M.gguf", 2.5 * _GB, 7.5 * _GB, 4, 16384),
    Entry("qwen3-1.7b", "unsloth/Qwen3-1.7B-GGUF",
          "Qwen3-1.7B-Q4_K_M.gguf", 1.1 * _GB, 3.5 * _GB, 1, 8192, "<think>\n\n</think>\n\n"),
    Entry("smollm3-3b", "HuggingFaceTB/SmolLM3-3B",
          Conversion("smollm3", "smaug-bpe", "Q4_0"), 6.2 * _GB, 7.5 * _GB, 4, 16384,
          "<think>\n\n</think>\n"),
    Entry("smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct",
          Conversion("llama", "smollm", "Q4_0"), 3.4 * _GB, 0, 1, 8192),
    Entry("smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct",
          Conversion("llama", "smollm", "Q8_0"), 0.27 * _GB, 0, 1, 8192, for_tests_only=True),
)
# fmt: on


def suited_to(machine: "Machine") -> list[Entry]:
    return [entry for entry in CATALOGUE if entry.fits(machine) and not entry.for_tests_only]


def is_managed_name(name: str) -> bool:
    return name.endswith(".gguf") or any(entry.name == name for entry in CATALOGUE)


def entry_named(name: str) -> Entry:
    for entry in CATALOGUE:
        if entry.name == name:
            return entry
    hint = did_you_mean(name, (entry.name for entry in CATALOGUE))
    raise UsageError(
        f"The catalogue has no model {name!r}.{hint} See `troth models list`, give the path of a .gguf file, "
        "or set TROTH_MODEL_URL, or the url of that tier or fallback, to the server that has it."
    )


def weights_path(entry: Entry, cache: Path) -> Path:
    return cache / "models" / f"{entry.name}.gguf"
