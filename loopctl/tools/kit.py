"""From the names in a spec to tools that work on one copy."""

from collections.abc import Callable, Collection

from loopctl.tools.files import Files
from loopctl.tools.search import search
from loopctl.tools.shell import bash
from loopctl.tools.tool import AnyTool
from loopctl.workspace.copy import Copy
from loopctl.workspace.workspace import Site

READ_ONLY = ("read_file", "search")


def workspace_tools(
    names: Collection[object], copy: Callable[[], Copy], site: Site, *, network: bool = False
) -> list[AnyTool]:
    every = [
        *Files(copy, site.bounds).tools(),
        search(copy, site.redact, site.clock),
        bash(copy, site.redact, network=network),
    ]
    return [tool for tool in every if tool.name in names]
