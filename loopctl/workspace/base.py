"""Choosing the commit that a run starts from."""

import shutil
from collections.abc import Sequence

from loopctl.adapters.git import nul_joined
from loopctl.errors import UsageError
from loopctl.model import Base
from loopctl.redaction import Redactor
from loopctl.workspace.bounds import looks_like_credentials, within
from loopctl.workspace.copy import BY_PRODUCTS, unfit_to_commit
from loopctl.workspace.dependencies import find_dependencies
from loopctl.workspace.repository import Repository


def untracked_entries(repo: Repository) -> list[str]:
    """What git does not track, ignored or not, with whole folders as one entry."""
    listed = repo.git.entries("ls-files", "-z", "--others", "--directory")
    ignored = repo.git.entries("ls-files", "-z", "--others", "--directory", "--ignored", "--exclude-standard")
    return sorted({entry.rstrip("/") for entry in listed + ignored})


def dependency_folders(repo: Repository) -> tuple[str, ...]:
    return find_dependencies(repo.root, untracked_entries(repo))


def base_at(repo: Repository, revision: str, own_files: Sequence[str]) -> Base:
    commit = repo.commit_id(revision)
    if not commit:
        raise UsageError(f"--base {revision}: this repository has no such commit.")
    return Base(commit=commit, source=revision, left_out=uncommitted(repo, own_files))


def base_as_seen(repo: Repository, own_files: Sequence[str], redact: Redactor) -> Base:
    """The files the user sees. Uncommitted ones go into a commit of their own, made beside their index."""
    head = repo.commit_id("HEAD")
    paths = uncommitted(repo, own_files)
    if head and not paths:
        return Base(commit=head, source="HEAD")

    committed = repo.tree_id(head) if head else repo.empty_tree
    left_out = [
        path
        for path in paths
        if looks_like_credentials(path) or unfit_to_commit(repo, repo.root, path, committed, redact)
    ]
    with repo.scratch_index() as (git, index):
        if repo.index.exists():
            shutil.copy2(repo.index, index)  # for its timestamps: unchanged files are not read again
        git("read-tree", "--reset", "-i", committed)
        taken = nul_joined(sorted(set(paths) - set(left_out)))
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=taken)
        tree = git("write-tree")

    if head and tree == committed:
        return Base(commit=head, source="HEAD", left_out=left_out)
    return Base(
        commit=repo.commit(tree, [head] if head else [], "Uncommitted work at the start of a loopctl run\n"),
        source="working tree",
        uncommitted=[change.path for change in repo.changes(committed, tree)],
        left_out=left_out,
    )


def uncommitted(repo: Repository, own_files: Sequence[str]) -> list[str]:
    rows = repo.git.entries(
        "status", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"
    )
    paths = [
        row[3:]
        for row in rows
        # A trailing slash marks a repository inside this one.
        if not row.endswith("/") and not (row.startswith("??") and BY_PRODUCTS.match_file(row[3:]))
    ]
    paths = [path for path in paths if not within(path, own_files)]
    borrowed = dependency_folders(repo) if paths else ()
    return sorted({path for path in paths if not within(path, borrowed)})
