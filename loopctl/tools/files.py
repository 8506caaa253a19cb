"""Reading and editing files. These run outside the sandbox, so they confine themselves."""

import difflib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from loopctl import redaction
from loopctl.text import count, fenced, listing
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError
from loopctl.workspace.bounds import Bounds, within
from loopctl.workspace.copy import Copy

MAX_FILE_BYTES = 20_000_000
PAGE_CHARACTERS = 24_000
LINE_CHARACTERS = 2_000


class ReadFile(Arguments):
    """Read a text file, or list a folder. Long files come a page at a time."""

    path: str
    line: int = Field(default=1, ge=1, description="The line to start at.")
    limit: int = Field(default=500, ge=1, description="How many lines.")


class WriteFile(Arguments):
    """Create a file, or replace all of it."""

    path: str
    content: str


class EditFile(Arguments):
    """Replace `old`, which must occur exactly once in the file, with `new`. Leave out line numbers."""

    path: str
    old: str = Field(min_length=1)
    new: str


class Files:
    def __init__(self, copy: Callable[[], Copy], bounds: Bounds) -> None:
        self._copy = copy
        self._bounds = bounds

    def tools(self) -> list[AnyTool]:
        return [
            Tool("read_file", ReadFile, self.read),
            Tool("write_file", WriteFile, self.write),
            Tool("edit_file", EditFile, self.edit, repeatable=False),
        ]

    def read(self, given: ReadFile) -> str:
        with _explained(given.path):
            path = locate(self._copy(), given.path)
            if path.is_dir():
                names = sorted(f"{each.name}/" if each.is_dir() else each.name for each in path.iterdir())
                return _page([name for name in names if name != ".git/"], given) or "(empty folder)"
            lines = self._text(path, given.path).removesuffix("\n").split("\n")
        if given.line > len(lines):
            raise ToolError(f"{given.path} has only {count(len(lines), 'line')}.")
        return _page(
            [f"{number}\t{line.removesuffix(chr(13))}" for number, line in enumerate(lines, 1)], given
        )

    def write(self, given: WriteFile) -> str:
        with _explained(given.path):
            path = self._writable(given.path)
            is_new = not path.exists()
            if not is_new and not path.is_file():
                raise ToolError(f"{given.path} is not a regular file.")
            old = "" if is_new else path.read_bytes().decode(errors="surrogateescape")
            _save(path, old, _with_line_ends_of(old, given.content))
        if is_new and self._copy().is_ignored(path.relative_to(self._copy().path).as_posix()):
            return (
                f"Wrote {given.path}, but git ignores that path: the checks will not see it, nor is it kept."
            )
        return f"Wrote {given.path}."

    def edit(self, given: EditFile) -> str:
        with _explained(given.path):
            path = self._writable(given.path)
            text = self._text(path, given.path)
            old, new = (_with_line_ends_of(text, part) for part in (given.old, given.new))
            if old not in text:
                raise ToolError(f"`old` is not in {given.path}. {_nearest(text, old)}")
            if (times := text.count(old)) > 1:
                raise ToolError(
                    f"`old` occurs {times} times in {given.path}. Add lines around it until it is unique."
                )
            _save(path, text, text.replace(old, new))
        return f"Edited {given.path} at line {text.count(chr(10), 0, text.index(old)) + 1}."

    def _writable(self, name: str) -> Path:
        copy = self._copy()
        path = locate(copy, name)
        relative = path.relative_to(copy.path).as_posix()
        if within(relative, copy.supplied):
            raise ToolError(f"{name} is a dependency or a local file, and changes to it are not kept.")
        if why := self._bounds.refusal(relative):
            raise ToolError(f"{name} {why}. If the goal cannot be met without changing it, call give_up.")
        return path

    def _text(self, path: Path, name: str) -> str:
        if not path.exists():
            files = self._copy().visible_files()
            similar = [file for file in files if file.rpartition("/")[2] == path.name]
            similar = similar or difflib.get_close_matches(name, files[:5000], cutoff=0.75)
            advice = f"Did you mean {listing(similar, 3)}?" if similar else "Read a folder to list it."
            raise ToolError(f"{name} does not exist. {advice}")
        if not path.is_file():
            raise ToolError(f"{name} is not a regular file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{name} is over {MAX_FILE_BYTES // 1_000_000} MB. Search it instead.")
        content = path.read_bytes()
        if b"\0" in content:
            raise ToolError(f"{name} is a binary file of {len(content):,} bytes.")
        return content.decode(errors="surrogateescape")  # so that an edit keeps bytes that are not UTF-8


def locate(copy: Copy, name: str) -> Path:
    """The real place of a path that a model gave, which may be absolute as its shell shows it."""
    if "\0" in name:
        raise ToolError("A path cannot hold a NUL character.")
    given = Path(name)
    inside = given.relative_to(copy.shell.root) if given.is_relative_to(copy.shell.root) else given
    path = Path(os.path.realpath(copy.path / inside))
    if not path.is_relative_to(copy.path):
        raise ToolError(f"{name} leads outside the workspace. Give a path relative to the repository's root.")
    if ".git" in (part.lower() for part in path.relative_to(copy.path).parts):
        raise ToolError("File tools do not reach into .git.")
    return path


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"{name}: {error.strerror}.") from None
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a surrogate pair, which cannot be saved.") from None


def _page(lines: list[str], given: ReadFile) -> str:
    page: list[str] = []
    room = PAGE_CHARACTERS
    for line in lines[given.line - 1 : given.line - 1 + given.limit]:
        page.append(line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]} [… line cut …]")
        if (room := room - len(page[-1])) < 0:
            break
    if (following := given.line + len(page)) <= len(lines):
        page.append(f"[{len(lines):,} lines in all. Go on with line={following}.]")
    return "\n".join(page)


def _with_line_ends_of(file: str, text: str) -> str:
    """Models write \\n, and are shown \\n, whatever the file uses."""
    is_crlf = "\r\n" in file and file.count("\r\n") == file.count("\n")
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_crlf else text


def _save(path: Path, old: str, new: str) -> None:
    if new.count(redaction.MARK) > old.count(redaction.MARK):
        raise ToolError(f"{redaction.MARK}…] stands for a secret that you were not shown. Edit around it.")
    content = new.encode(errors="surrogateescape")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _nearest(text: str, old: str) -> str:
    lines = text.splitlines()
    wanted = old.strip().splitlines() or [""]
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    close = difflib.get_close_matches(wanted[0].strip()[:200], stripped, n=1, cutoff=0.6)
    if not close:
        return "Read the file again and copy the text exactly."
    at = stripped.index(close[0])
    excerpt = "\n".join(lines[at : at + min(len(wanted), 20)])[:LINE_CHARACTERS]
    return f"It must match exactly, spaces included. The nearest text is at line {at + 1}:\n{fenced(excerpt)}"
