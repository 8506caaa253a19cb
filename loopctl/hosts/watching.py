"""Noticing at once what a tick would find later: an edited loop file, a commit, a tag, an event."""

from collections.abc import Iterator
from pathlib import Path

from loopctl.spec.files import find_specs
from loopctl.workspace.repository import Repository


def changes(repo: Repository, inbox: Path, specs: list[Path]) -> Iterator[None]:
    """No folder is watched with all that is below it, which in a checkout could be a million files."""
    import watchfiles

    (repo.git_dir / "refs/loopctl").mkdir(exist_ok=True)
    folders = {
        (path if path.is_dir() else path.parent).resolve()
        for path in (*specs, *find_specs(specs, may_be_empty=True))
    }
    own = repo.index.parent  # a linked worktree has a HEAD of its own
    folders |= {
        inbox,
        own,
        own / "logs",
        *(repo.git_dir / name for name in ("", "refs/tags", "refs/loopctl")),
    }

    def matters(_: object, path: str) -> bool:
        if Path(path).is_relative_to(repo.git_dir):
            return not path.endswith((".lock", "/index"))
        return path.lower().endswith((".yaml", ".yml"))

    options = {"recursive": False, "step": 5, "debounce": 200, "rust_timeout": 500, "yield_on_timeout": True}
    batches = watchfiles.watch(*filter(Path.is_dir, folders), watch_filter=matters, **options)  # type: ignore[arg-type]
    for number, batch in enumerate(batches):
        if batch or not number:  # the first is for what happened before the watch began
            yield
