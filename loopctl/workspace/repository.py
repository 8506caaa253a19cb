"""The user's repository. We read it, add objects to it and move our own refs; nothing else."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from loopctl.adapters.git import Git, GitError, forget_inherited_repository, nul_joined
from loopctl.errors import LoopctlError, UsageError
from loopctl.model import Change
from loopctl.receipt import Result

SUBMODULE = "160000"
_STATUS: dict[str, Literal["added", "deleted"]] = {"A": "added", "D": "deleted"}


class Entry(NamedTuple):
    mode: str
    id: str


class Repository:
    def __init__(self, start: Path) -> None:
        forget_inherited_repository()
        questions = ("--show-toplevel", "--git-common-dir", "--git-path", "index", "--show-object-format")
        try:
            answers = Git(start)("rev-parse", "--path-format=absolute", *questions).split("\n")
        except GitError as error:
            if "not a git repository" in str(error):
                raise UsageError(
                    f"{start} is not in a git repository. Run `git init` there, or name one with -C DIR."
                ) from None
            raise
        self.root, self.git_dir, self.index = map(Path, answers[:3])
        self.object_format = answers[3]
        self.git = Git(self.root)
        self.state = self.git_dir / "loopctl"
        """Journals and locks, which should live and die with the repository."""
        self._first_listed: tuple[str, dict[str, Entry]] | None = None
        self.entries = lru_cache(maxsize=4)(self._entries)

    @cached_property
    def cache(self) -> Path:
        """Workspaces. Under the checkout, tools would climb out of them and find the user's files."""
        key = hashlib.sha256(os.fsencode(self.git_dir)).hexdigest()[:10]
        return cache_root() / key

    def relative(self, path: Path) -> str | None:
        """`path` as git would name it, or None if it is outside the checkout."""
        path = path.resolve()
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def commit_id(self, revision: str) -> str | None:
        return self.git.maybe("rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")

    def tree_id(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None if they conflict."""
        return self.git.maybe("merge-tree", "--write-tree", "--no-messages", ours, theirs)

    def worktrees(self) -> dict[Path, str | None]:
        """Each checkout, with the branch that it has out."""
        listed = self.git("worktree", "list", "--porcelain").split("\n\n")
        blocks = [dict(line.partition(" ")[::2] for line in block.splitlines()) for block in listed if block]
        return {Path(block["worktree"]): block.get("branch") for block in blocks}

    def checkout_of(self, branch: str) -> Path | None:
        return next((path for path, ref in self.worktrees().items() if ref == f"refs/heads/{branch}"), None)

    @cached_property
    def empty_tree(self) -> str:
        return self.git("mktree")

    def _entries(self, tree: str) -> dict[str, Entry]:
        """A run's trees differ little, so all but the first are worked out from it and share its memory."""
        if self._first_listed:
            fields = self.git.entries("diff-tree", "-r", "-z", "--no-renames", self._first_listed[0], tree)
            entries = dict(self._first_listed[1])
            for meta, path in zip(fields[::2], fields[1::2], strict=True):
                _, mode, _, blob, status = meta.split()
                entries[path] = Entry(mode, blob)
                if status == "D":
                    del entries[path]
            return entries
        rows = (row.split("\t", 1) for row in self.git.entries("ls-tree", "-r", "-z", tree))
        entries = {path: Entry(sys.intern(meta[:6]), meta.rpartition(" ")[2]) for meta, path in rows}
        self._first_listed = tree, entries
        return entries

    def changes(self, old: str, new: str) -> list[Change]:
        if old == new:
            return []
        fields = self.git.entries("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return [Change(path=path, status=_STATUS.get(letter, "modified")) for letter, path in pairs]

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git.raw("diff-tree", "-r", "-p", "-M", *options, old, new)

    def patch(self, result: Result, *options: str) -> bytes:
        """A run's own change, without the uncommitted work that it started from."""
        return self.diff(*self._ends_of(result), *options)

    def _ends_of(self, result: Result) -> tuple[str, str]:
        assert result.commit and result.base
        if not self.commit_id(result.commit):
            raise LoopctlError(f"This clone lacks the run's work. Fetch {result.branch or result.ref}.")
        return result.base.commit, result.commit

    def apply(self, result: Result) -> bool:
        """Merge a run's change into the working tree, wholly or not at all. False if it is there already."""
        base, commit = self._ends_of(result)
        with self.scratch_index() as (git, _):
            git("read-tree", base)
            paths = nul_joined(change.path for change in result.changes if not self._is_folder(change.path))
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
            yours = git("write-tree")
        merged = self.merged_tree(self.commit(yours, [base], "Your files\n"), commit)
        if not merged:
            raise LoopctlError(
                "The change conflicts with your files, so nothing was applied. To resolve it by hand, "
                f"commit your work and run: git cherry-pick {commit}"
            )
        if merged != yours:
            self.git("apply", "--whitespace=nowarn", stdin=self.diff(yours, merged, "--binary"))
        return merged != yours

    def _is_folder(self, path: str) -> bool:
        return (self.root / path).is_dir() and not (self.root / path).is_symlink()

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files, and those of the submodules that are checked out here."""
        if not self.commit_id(commit):
            raise LoopctlError(f"The submodule {self.root} lacks {commit[:10]}. Run: git submodule update")
        with self.scratch_index() as (git, _):
            git("read-tree", commit)
            git("checkout-index", "--all", "--force", f"--prefix={folder}/")
        for path, inner in self.submodules(self.tree_id(commit)).items():
            Repository(self.root / path).export(inner, folder / path)

    def submodules(self, tree: str) -> dict[str, str]:
        """Those that are checked out here, each with the commit that `tree` wants."""
        links = ((path, entry.id) for path, entry in self.entries(tree).items() if entry.mode == SUBMODULE)
        return {path: commit for path, commit in links if (self.root / path / ".git").exists()}

    def edit_tree(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """`tree` with each path set to its entry, or removed."""
        if not edits:
            return tree
        removed = Entry("0", "0" * len(tree))
        rows = (f"{' '.join(entry or removed)}\t{path}" for path, entry in edits.items())
        with self.scratch_index() as (git, _):
            git("read-tree", tree)
            git("update-index", "-z", "--index-info", stdin=nul_joined(rows))
            return git("write-tree")

    def with_files(self, tree: str, files: Mapping[str, bytes | None]) -> str:
        def entry(path: str, content: bytes) -> Entry:
            old = self.entries(tree).get(path)
            mode = old.mode if old and old.mode == "100755" else "100644"
            return Entry(mode, self.git("hash-object", "-w", "--stdin", stdin=content))

        edits = {path: None if content is None else entry(path, content) for path, content in files.items()}
        return self.edit_tree(tree, edits)

    def take_paths(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """`tree` with these paths as they are in `source`."""
        return self.edit_tree(tree, {path: self.entries(source).get(path) for path in paths})

    @contextmanager
    def scratch_index(self) -> Iterator[tuple[Git, Path]]:
        with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:
            index = Path(folder, "index")
            yield self.git.with_env(GIT_INDEX_FILE=index), index

    @cached_property
    def author(self) -> tuple[str, str]:
        """The user's identity, or loopctl's where git has none."""
        ident = self.git.maybe("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        name, _, rest = (ident or "loopctl <loopctl@localhost>").partition(" <")
        return name, rest.partition(">")[0]

    def commit(self, tree: str, parents: Sequence[str], message: str, *, date: str | None = None) -> str:
        name, email = self.author
        identity = {"NAME": name, "EMAIL": email} | ({"DATE": date} if date else {})
        env = {
            f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in identity.items()
        }
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git.with_env(**env)(
            "commit-tree", "--no-gpg-sign", *options, tree, stdin=os.fsencode(message)
        )

    def set_ref(self, ref: str, commit: str) -> None:
        self.git("update-ref", ref, commit)

    def advance_branch(self, name: str, commit: str) -> bool:
        """Create it or fast-forward it. False if it is checked out, or holds commits that would be lost."""
        tip = self.commit_id(f"refs/heads/{name}")
        if tip and self.is_ancestor(commit, tip):
            return True
        if tip and (not self.is_ancestor(tip, commit) or self.checkout_of(name)):
            return False
        self.git("update-ref", f"refs/heads/{name}", commit, tip or "")
        return True

    def require_branch_room(self, name: str) -> None:
        """Git cannot hold both `loop` and `loop/x`; better to learn that before spending."""
        for parent in Path(name).parents[:-1]:
            if self.commit_id(f"refs/heads/{parent}"):
                raise LoopctlError(
                    f"The branch {parent} is in the way of {name}. Rename it: git branch -m {parent} NEW"
                )


def cache_root() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("loopctl").resolve()
