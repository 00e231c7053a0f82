"""troth for Hermes Agent: a MemoryProvider, hooks on tool calls, and /troth. Standard library only."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

# Hermes loads this file twice under two names, for the provider and for the hooks. They share one shim.
_SHIM = "troth_hermes_shim"


def register(ctx: Any) -> None:
    spec = importlib.util.spec_from_file_location(_SHIM, Path(__file__).parent / "shim/__init__.py")
    assert spec
    sys.modules.setdefault(_SHIM, importlib.util.module_from_spec(spec))
    if hasattr(ctx, "register_memory_provider"):
        ctx.register_memory_provider(importlib.import_module(f"{_SHIM}.provider").TrothProvider())
    if hasattr(ctx, "register_command"):
        importlib.import_module(f"{_SHIM}.hooks").register(ctx)
