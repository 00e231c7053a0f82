"""Files that a message names, shown with it. A small model would otherwise change them unseen."""

import re
from typing import NamedTuple

from troth.base.errors import ToolError
from troth.base.text import well_formed
from troth.tools.files import read_file
from troth.tools.tool import Context, Output

_FILE_NAME = re.compile(r"""["'`]([^"'`\n]{1,200}\.\w{1,10})["'`]|(?<![\w./:-])([\w./-]{0,200}\w)""")
_WORDS_SEARCHED = 2_000
_ROOM = 3_000  # bytes in all; a larger file is left for the model to read or search


class Attachments(NamedTuple):
    texts: list[str]
    seen: dict[str, str]


def attach_named_files(message: str, context: Context) -> Attachments:
    """Only what every level may read: files inside the workspace."""
    workspace, room = context.workspace, _ROOM
    names = (quoted or bare for quoted, bare in _FILE_NAME.findall(message[:_WORDS_SEARCHED]))
    attached = Attachments([], {})
    for name in dict.fromkeys(name for name in names if not name.isalpha() or not name.islower()):
        try:
            file = workspace.target(name).real
            if not workspace.contains(file) or workspace.hides(file) or str(file) in attached.seen:
                continue
            if not file.is_file() or (size := file.stat().st_size) > room:
                continue
            output = read_file.run(context, path=name)
        except (ToolError, OSError):
            continue
        assert isinstance(output, Output)
        room -= size
        attached.texts.append(well_formed(output.text))
        attached.seen.update(output.seen)
    return attached
