"""What a session keeps beside its messages. None of it is lost in a compaction."""

import msgspec

from troth.base.settings import Level
from troth.base.targets import Tier
from troth.models.chat import ToolSpec, UserMessage
from troth.models.routing.demand import Demand
from troth.trust.provenance import Provenance

_CHANGES_KEPT = 40


class Amounts(msgspec.Struct, omit_defaults=True):
    """As a budget, 0 is no limit."""

    calls: int = 0
    seconds: float = 0
    tokens: int = 0
    dollars: float = 0


class Route(msgspec.Struct, omit_defaults=True):
    pinned: Tier | None = None  # by the user, for this turn
    tier: Tier | None = None
    began_at: int = 0  # the position at which that tier took the turn
    # The rest outlasts the turn.
    demand: Demand | None = None
    model: str = ""  # the last to have the session
    answered_at: float = 0


class Gauge(msgspec.Struct, omit_defaults=True):
    """What the server has shown of its tokens and its window."""

    rate: float = 1  # its tokens for each guessed one, where it counts more
    overshoot: int = 0  # how far the guess for this history is above its count
    limit: int = 0  # a size that it refused
    pause: int = 0  # steps until a compaction that can wait is tried again


class Circling(msgspec.Struct, omit_defaults=True):
    """Since the user last spoke, or carried the turn on."""

    steps: int = 0
    # By digest of a call and its result: in how many steps, and the last.
    seen: dict[str, tuple[int, int]] = {}
    latest: dict[str, int] = {}  # by tool, its highest such count in the newest step


class Setback(msgspec.Struct, omit_defaults=True):
    tool: str
    target: str
    step: str
    error: str
    times: int = 1
    since: list[str] = []  # the changes made after it
    fix: str = ""


class Record(msgspec.Struct, omit_defaults=True):
    """What one turn was seen to do."""

    changed: list[str] = []  # files, and accounts of what commands changed
    earlier: list[str] = []  # likewise, in earlier turns; for a specialist, in earlier steps
    has_acted: bool = False
    is_partial: bool = False  # it may have changed more than was seen
    missed: list[str] = []  # files that a call failed to change
    setbacks: list[Setback] = []
    was_sent_back: bool = False

    @property
    def every_change(self) -> list[str]:
        return [*dict.fromkeys([*self.earlier, *self.changed])][-_CHANGES_KEPT:]


class Setup(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What another process needs to carry the newest turn on."""

    added_folders: list[str]
    level: Level
    max_steps: int
    turn: str = ""
    episode: str | None = None
    spoken_at: float = 0  # when the user last spoke
    tools: list[str] | None = None  # the only ones allowed
    delegates: bool = False  # the turn is to open with a blueprint
    budget: Amounts = msgspec.field(default_factory=Amounts)
    spent: Amounts = msgspec.field(default_factory=Amounts)
    circling: Circling = msgspec.field(default_factory=Circling)
    record: Record = msgspec.field(default_factory=Record)
    task: str = ""  # what its cost is counted under
    is_scheduled: bool = False  # a task's run, which memory learns nothing from: it would come back daily
    route: Route = msgspec.field(default_factory=Route)
    # The rest outlasts the turn.
    unsent: list[UserMessage] = []  # stored before there was a model to hear them
    parts_left: list[str] = []  # of the newest message, for a small model
    described: list[str] = []  # the folders that the model was last told of
    instructions: str = ""  # the calling program's, as the model was last told them
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    salt: str = ""  # of the masks on secrets
    compacted_at: int = 0  # the position of the newest compaction
    gauge: Gauge = msgspec.field(default_factory=Gauge)
    in_doubt: list[str] = []  # digests of calls whose outcome is unknown
    plan: list[str] = []
    loaded: dict[str, ToolSpec | None] = {}  # on-demand tools that it was told of; a server's with its spec
    cued: dict[str, int] = {}  # by toolset that came with a message, `compacted_at` then
