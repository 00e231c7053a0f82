"""What every kind of sandbox is given, and what it must do with that."""

from dataclasses import dataclass
from typing import Protocol

from troth.trust.commands.process import Launch
from troth.trust.sandbox.mounts import Mount
from troth.trust.sandbox.network import Network


@dataclass(frozen=True, kw_only=True)
class Plan:
    shell: str
    command: str
    folder: str
    mounts: list[Mount]
    home: str
    temporary: str  # the folder that stands for /tmp
    empty: str  # a folder that stays so
    environment: dict[str, str]
    megabytes: int
    processes: int
    network: Network


class Backend(Protocol):
    name: str
    uses_host_programs: bool

    def launch(self, plan: Plan) -> Launch: ...


def proxy_variables(port: int) -> dict[str, str]:
    upper = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), f"http://127.0.0.1:{port}")
    upper["NO_PROXY"] = "localhost,127.0.0.1,::1"  # the command's own servers
    return upper | {name.lower(): value for name, value in upper.items()} | {"NODE_USE_ENV_PROXY": "1"}
