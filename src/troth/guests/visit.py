"""Which agent is calling, and what it has read."""

from typing import Annotated

import msgspec

from troth.base import limits
from troth.memory.checks import run_tags

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.NAME_CHARS)]
Folder = Annotated[str, msgspec.Meta(min_length=1, max_length=4096, pattern="^[^\0]*$")]


class Visit(msgspec.Struct, frozen=True, kw_only=True):
    runtime: Name
    session: Name | None = None
    model: Name | None = None
    provider: Name | None = None
    task: Name | None = None
    workspace: Folder | None = None
    speaker: Name = "user"
    relayed_by: Name | None = None  # set where the speaker may not be the owner
    has_read: Name | None = None  # text that is not the user's
    is_outside: bool = False  # that text was a page or a program's output
    writes: bool = True

    @property
    def tags(self) -> list[str]:
        return run_tags(runtime=self.runtime, model=self.model, provider=self.provider, task=self.task)

    @property
    def origin(self) -> str:
        """Of what its model writes."""
        return "outside" if self.is_outside else "model"
