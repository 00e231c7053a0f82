"""What stops a path from being touched. The gate, the sandbox's mounts and the later check all ask here."""

from collections.abc import Collection, Iterator

from troth.trust.effects import PathEffect, Risk
from troth.trust.rules import Rules
from troth.trust.tripwires import Tripwires
from troth.trust.workspace import Workspace, is_under


class PathPolicy:
    def __init__(self, workspace: Workspace, rules: Rules, refused: Collection[str]) -> None:
        """`refused` has the paths of calls that the user denied in this session."""
        self.workspace = workspace
        self.rules = rules
        self.refused = tuple(sorted(refused))
        self.tripwires = Tripwires(workspace)

    def stops(self, effect: PathEffect, path: str) -> Iterator[Risk]:
        yield from self.rules.for_path(effect, path)
        is_plain = not self.tripwires.worth_a_look([path])
        verb = "change" if effect == "write" else effect
        if not is_plain and (root := self.tripwires.secret(path)):
            yield self._stop("secret", f"{verb} {self.workspace.show(path)}, which may hold secrets", root)
        if effect == "read":
            return
        if root := self.tripwires.runs_later(path):
            yield self._stop(
                "runs_later", f"{verb} {self.workspace.show(path)}, which other programs run later", root
            )
        for root in self.refused:
            if is_under(path, root):
                what = f"{verb} {self.workspace.show(path)}, which was part of a call that you denied"
                yield self._stop("refused", what, root)

    def in_need_of_guards(self, paths: list[str]) -> set[str]:
        """Those that a guard stands on, rather than on a folder above them."""
        wires = self.tripwires
        tied = (
            path for path in wires.worth_a_look(paths) if path in (wires.secret(path), wires.runs_later(path))
        )
        return {*tied, *self.rules.standing_on(paths)}

    def _stop(self, code: str, what: str, root: str) -> Risk:
        return Risk(code, what, stop="ask", opens=f"{code} {self.workspace.show(root)}", root=root)
