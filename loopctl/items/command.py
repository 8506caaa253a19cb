"""`items: {run: COMMAND}`: a queue printed as JSON lines."""

import json
import os
from pathlib import Path

from loopctl.adapters import process
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.items.source import View
from loopctl.model import Effect, Item, Mark
from loopctl.text import clip, one_line, storable

TIMEOUT_SECONDS = 300


class CommandSource:
    """It is the user's own command and runs none of the maker's code, so it runs as if they had typed it."""

    def __init__(self, command: str, root: Path, env: dict[str, str], clock: Clock) -> None:
        self._command = command
        self._root = root
        self._env = env
        self._clock = clock

    def listing(self) -> list[Item]:
        done = process.run(
            ["bash", "-eo", "pipefail", "-c", self._command],
            cwd=self._root,
            env={**os.environ, **self._env},
            timeout=TIMEOUT_SECONDS,
            clock=self._clock,
            errors_apart=True,
        )
        if done.exit_code:
            how = f"ran over {TIMEOUT_SECONDS} seconds" if done.timed_out else f"exited {done.exit_code}"
            raise LoopctlError(f"items.run {how}. {clip(done.errors, 1000)}".strip())
        if done.truncated:
            raise LoopctlError(f"items.run printed over {2 * process.KEPT_BYTES // 1_000_000} MB.")
        items: dict[str, Item] = {}
        for number, line in enumerate(done.output.removeprefix("\ufeff").split("\n"), 1):
            if line.strip() and items.setdefault((item := _item(line, number)).id, item) != item:
                raise LoopctlError(f"items.run, line {number}: another item has the id {one_line(item.id)}.")
        return list(items.values())

    def view(self, item: Item) -> View:
        return View(item=item, text=clip(json.dumps(item.fields, indent=1, ensure_ascii=False), 30_000))

    def reopened(self, item: Item, mark: Mark, *, awaits_reply: bool) -> str | Mark:
        return mark

    def mark_after(self, view: View, earlier: Mark, effects: list[Effect]) -> Mark:
        return earlier


def _item(line: str, number: int) -> Item:
    try:
        fields = storable(json.loads(line))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        advice = " For an array, add `| jq -c '.[]'`." if line.lstrip().startswith("[") else ""
        raise LoopctlError(f"items.run, line {number}: not one JSON object: {one_line(line, 80)}{advice}")
    if type(fields.get("id")) not in (str, int) or not str(fields["id"]).strip():
        raise LoopctlError(f"items.run, line {number}: it needs an `id`, as text or a whole number.")
    return Item(id=str(fields["id"]), title=str(fields.get("title") or ""), fields=fields)
