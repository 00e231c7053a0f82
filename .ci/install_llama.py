"""Installs conda-forge's llama.cpp into a folder. It is slow, but enough for a 135M model."""

import asyncio
import sys

import rattler


async def install(prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["llama.cpp * cpu*"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(sys.argv[1]))
