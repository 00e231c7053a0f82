"""A Hermes home, and the real Hermes running in it."""

import json
import os
import pty
import re
import select
import subprocess
from pathlib import Path

CONFIG = """\
# My own notes.
model:
  provider: custom
  default: scripted
  base_url: {url}/v1
  api_key: unused
  context_length: 128000
model_catalog: {{enabled: false}}
security: {{allow_lazy_installs: false, tirith_enabled: false}}
"""
# Hermes asks the web about models, and must reach nothing but the tests' own servers.
ONLY_LOOPBACK = """\
import sys
def guard(event, args):
    if event == "socket.connect" and isinstance(args[1], str):  # Hermes' own socket, for execute_code
        return
    host = args[1][0] if event == "socket.connect" else args[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise OSError("only loopback servers may be contacted")
sys.addaudithook(guard)
"""


class HermesHome:
    def __init__(self, path, programs, model_url="http://127.0.0.1:9"):
        self.path, self._programs, self._hosts = path, programs, []
        (path / "guard").mkdir(parents=True)
        (path / "guard/sitecustomize.py").write_text(ONLY_LOOPBACK)
        (path / "config.yaml").write_text(CONFIG.format(url=model_url))

    @property
    def environment(self):
        own = {name: value for name, value in os.environ.items() if name.startswith(("TROTH_", "XDG_"))}
        return own | {
            "HOME": os.environ["HOME"],
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HERMES_HOME": str(self.path),
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTHONPATH": str(self.path / "guard"),
        }

    def configure(self, **settings):
        file = self.path / "troth.json"
        file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))

    def answer(self, arguments, *dialogue):
        """On a terminal with no cursor keys, where Hermes numbers its choices. Gives all that it showed."""
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        environment = self.environment | {"TERM": "unknown"}
        process = subprocess.Popen([self._programs / "hermes", *arguments], env=environment, **streams)
        os.close(theirs)
        shown = ""
        try:
            for question, answer in (*dialogue, ("Start a new session", None)):
                start = len(shown)
                while not (
                    question in shown[start:] and (answer is None or shown.endswith((": ", ": \x1b[0m")))
                ):
                    assert select.select([ours], [], [], 60)[0], shown
                    shown += os.read(ours, 65536).decode(errors="replace")
                if answer is not None:
                    choice = re.search(rf"(\d+)\. {re.escape(answer)}", shown[start:]) if answer else None
                    os.write(ours, f"{choice[1] if choice else answer}\n".encode())
        finally:
            process.kill()
            process.wait()
            os.close(ours)
        return shown

    def run(self, *arguments):
        done = subprocess.run(
            [self._programs / "hermes", *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def host(self, session="first", **known):
        self._hosts.append(host := Host(self._programs / "python", self.environment))
        host.begin(session, **known)
        return host

    def close(self):
        for host in self._hosts:
            host.kill()


class Host:
    """Each method of hermes_host.py, and of Hermes' memory manager."""

    def __init__(self, python, environment):
        self.process = subprocess.Popen(
            [python, "-P", Path(__file__).with_name("hermes_host.py")],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, name):
        def call(*arguments, **options):
            print(json.dumps([name, arguments, options]), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())

        return call

    def end(self, messages=()):
        self.on_session_end(messages)
        self.shutdown_all()
        self.process.communicate()

    def kill(self):
        self.process.kill()
        self.process.wait()
