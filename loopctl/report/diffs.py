"""The changes of many runs, from two git processes rather than two for each."""

import re
from collections.abc import Callable, Iterable

from loopctl.receipt import Result
from loopctl.text import visible
from loopctl.workspace.repository import Repository

MOST_IN_ONE = 100_000
MOST_IN_ALL = 20_000_000
_HEADING = re.compile(r"^([0-9a-f]{40,64} [0-9a-f]{40,64})\n", re.MULTILINE)

Ends = tuple[str, str]


class Diffs:
    """Ask for the newest first: they get the room that there is."""

    def __init__(self, repo: Repository, redact: Callable[[str], str]) -> None:
        self._git = repo.git
        self._redact = redact
        self._room = MOST_IN_ALL
        self._loaded: dict[Ends, str] = {}

    def load(self, parts: Iterable[Result]) -> None:
        wanted = [ends for part in parts if self._room > 0 and (ends := _ends(part))]
        trees = self._trees({commit for ends in wanted for commit in ends})
        pairs = {
            (old, new): f"{trees[old]} {trees[new]}" for old, new in wanted if {old, new} <= trees.keys()
        }
        command = "-c", "core.bigFileThreshold=1m", "diff-tree", "--stdin", "-r", "-p", "-M"
        output = self._git.raw(*command, stdin=_lines({*pairs.values()})) if pairs else b""
        _, *pieces = _HEADING.split(output.decode(errors="replace"))
        patches = dict(zip(pieces[::2], pieces[1::2], strict=True))
        self._loaded = {ends: patches[pair] for ends, pair in pairs.items()}

    def of(self, part: Result) -> dict[str, str]:
        """The diff of a part that was just loaded, and a note if that is not the whole of it."""
        if not (ends := _ends(part)):
            return {}
        if self._room <= 0:
            return {"diff_note": "The diffs of newer runs took all the room in this report."}
        if ends not in self._loaded:
            return {"diff_note": f"This clone lacks the work. Fetch {part.branch or part.ref}."}
        masked = self._redact(self._loaded[ends])  # before the cut, which could halve a secret
        whole = visible(masked)
        self._room -= min(len(whole), MOST_IN_ONE)
        notes = ["Secrets are masked, and may hide changes."] if masked != self._loaded[ends] else []
        if len(whole) > MOST_IN_ONE:
            notes.append(f"These are the first {MOST_IN_ONE:,} of {len(whole):,} characters.")
        return {"diff": whole[:MOST_IN_ONE], "diff_note": " ".join(notes)}

    def _trees(self, commits: set[str]) -> dict[str, str]:
        """Of the commits that this clone has."""
        names = [commit for commit in commits if re.fullmatch("[0-9a-f]+", commit)]
        question = _lines(f"{commit}^{{tree}}" for commit in names)
        answer = self._git("cat-file", "--batch-check=%(objectname)", stdin=question) if names else ""
        found = zip(names, answer.splitlines(), strict=True)
        return {commit: tree for commit, tree in found if " " not in tree}


def _ends(part: Result) -> Ends | None:
    return (part.base.commit, part.commit) if part.base and part.commit else None


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
