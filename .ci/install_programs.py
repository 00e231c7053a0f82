"""Installs bubblewrap and llama.cpp from conda-forge into a folder. That llama.cpp is slow, but enough."""

import asyncio
import sys

import rattler


async def install(prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], ["bubblewrap", "llama.cpp * cpu*"], virtual_packages=machine
    )
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(sys.argv[1]))
