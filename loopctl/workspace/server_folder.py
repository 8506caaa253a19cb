"""Where MCP servers are started: a copy of what the maker may see, so that `.` is never the checkout."""

from loopctl.workspace.base import dependency_folders
from loopctl.workspace.sandbox.paths import clear_place, has_room
from loopctl.workspace.workspace import Workspace


class ServerFolder:
    def __init__(self, workspace: Workspace) -> None:
        repo = workspace.site.repo
        self._copy = workspace.stage_to_read(workspace.base_tree)
        self.path = self._copy.path
        self._copy.supplied = [name for name in dependency_folders(repo) if has_room(self.path, name)]
        for name in self._copy.supplied:  # a server is often one of the project's dependencies
            clear_place(self.path, name).symlink_to(repo.root / name)
        # `uv run` would point the user's environment at this copy.
        self.variables = {"UV_NO_SYNC": "1"} if ".venv" in self._copy.supplied else {}

    def changed(self) -> dict[str, int]:
        """The paths that servers have touched, each with when."""
        files = {name: self.path / name for name in self._copy.touched()}
        return {name: file.stat().st_mtime_ns if file.exists() else 0 for name, file in files.items()}
