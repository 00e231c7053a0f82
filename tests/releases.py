"""What each release wrote, kept in released/VERSION as it was written. Nothing there is ever edited.

state.zip is a state folder, backup.zip and export.jsonl were made from it, and answers.json has what
each command printed with --json on it.
"""

import json
import os
import zipfile
from pathlib import Path

RELEASED = Path(__file__).with_name("released")
RELEASES = sorted(folder for folder in RELEASED.iterdir() if folder.is_dir())


def unpack_state(release):
    with zipfile.ZipFile(release / "state.zip") as archive:
        archive.extractall(os.environ["TROTH_HOME"])


def answers_of(release):
    return json.loads((release / "answers.json").read_text("utf-8"))
