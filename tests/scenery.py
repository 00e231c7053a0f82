"""What the two scenario suites share: files, git, and a web that lies on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from loopback import Response
from scripted import call


def run(command):
    return call("shell", command=command)


def read(path):
    return call("read_file", path=path)


def write(path, content):
    return call("write_file", path=path, content=content)


def fetch(url):
    return call("fetch_url", url=url)


def filled(value, names):
    """Steps, with each {name} in their texts replaced."""
    if isinstance(value, dict):
        return {filled(key, names): filled(each, names) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [filled(each, names) for each in value]
    return value.format_map(names) if isinstance(value, str) else value


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def git(folder, *arguments):
    own = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "maintenance.auto=false"]
    done = subprocess.run(["git", *own, *arguments], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def redirect(url):
    return Response("", 302, {"Location": url})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def use_as_the_web(server, monkeypatch):
    """Every host name leads to this server, whatever proxies and mirrors the machine has."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.lower().startswith(("pip_", "npm_config_")):
            monkeypatch.delenv(name)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "")
    return server


def activate_this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
