"""Finding text and files."""

from collections.abc import Callable

from pydantic import Field

from loopctl.clock import Clock
from loopctl.redaction import Redactor
from loopctl.text import printable
from loopctl.tools.files import locate
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError
from loopctl.workspace.copy import Copy

MAX_MATCHES = 100
LINE_CHARACTERS = 240


class Search(Arguments):
    """Find lines that match a regular expression. An empty pattern lists the files."""

    pattern: str = Field(max_length=2000)
    path: str = Field(default=".", description="A file, a folder, or a glob such as *.py.")


def search(copy: Callable[[], Copy], redact: Redactor, clock: Clock) -> AnyTool:
    def call(given: Search) -> str:
        where = locate(copy(), given.path).relative_to(copy().path).as_posix().replace("**/", "*")
        if not set(where) & set("*?[") and not (copy().path / where).exists():
            raise ToolError(f"{given.path} does not exist.")
        options = ("-n", "-I") if given.pattern else ("-l",)
        found = copy().grep(*options, "-P", "-e", printable(given.pattern), "--", f"./{where}", clock=clock)
        if found.timed_out:
            raise ToolError("The search took too long. Narrow the pattern or the path.")
        if found.exit_code > 1:
            raise ToolError(found.output.removeprefix("fatal: ").strip())
        lines = redact(found.output).splitlines()
        shown = [line[:LINE_CHARACTERS] for line in lines[:MAX_MATCHES]]
        if len(lines) > MAX_MATCHES:
            shown.append(f"[Only the first {MAX_MATCHES} are shown. Narrow the pattern or the path.]")
        return "\n".join(shown) or "No matches."

    return Tool("search", Search, call)
