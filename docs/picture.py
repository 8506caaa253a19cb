"""Records `loopctl demo` in a terminal, and draws what it showed as docs/demo.svg.

.venv/bin/python docs/picture.py
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

import pexpect
import pyte
from pyte.screens import Char

COLUMNS, ROWS = 100, 100
CELL_WIDTH, CELL_HEIGHT, MARGIN, TITLE_HEIGHT = 8.4, 19, 20, 36
COLOURS = {
    "default": "#e7e8ea",
    "brightblack": "#9da3ad",
    "red": "#ff8a80",
    "green": "#5cc98a",
    "brown": "#eab04f",
    "magenta": "#bd92e3",
    "cyan": "#6cc7dd",
}
FONTS = "ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"


def record() -> pyte.Screen:
    """With a home of its own, so that nothing of this machine's settings shows."""
    programs = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": f"{programs}:{os.defpath}", "HOME": home, "LANG": "C.UTF-8", "TERM": "xterm"}
        options = {"cwd": home, "env": env, "dimensions": (ROWS, COLUMNS), "encoding": "utf-8"}
        output, code = pexpect.run(f"{programs}/loopctl demo", timeout=120, withexitstatus=True, **options)
    assert code == 0, output
    folder = re.search(r"/\S*/loopctl-demo-\w+", output)[0]
    shutil.rmtree(folder)
    output = output.replace(folder, "$TMPDIR/loopctl-demo")
    screen = pyte.Screen(COLUMNS, ROWS)
    # pyte has no faint text, so grey stands in for it.
    pyte.Stream(screen).feed(
        "\x1b[32m$\x1b[0;1m loopctl demo\x1b[0m\r\n" + output.replace("\x1b[2m", "\x1b[90m")
    )
    return screen


def line(cells: list[Char], y: int) -> Iterator[str]:
    """Each piece is fitted to its cells, so the columns hold in whichever font the reader has."""
    column = 0
    for (colour, bold), group in groupby(cells, lambda cell: (cell.fg, cell.bold)):
        text = "".join(cell.data for cell in group)
        for piece in re.finditer(r"\S+( \S+)*", text):
            x, width = MARGIN + (column + piece.start()) * CELL_WIDTH, len(piece[0]) * CELL_WIDTH
            style = f'fill="{COLOURS[colour]}"' + (' font-weight="bold"' if bold else "")
            yield f'<text x="{x:g}" y="{y}" textLength="{width:g}" {style}>{escape(piece[0])}</text>'
        column += len(text)


def picture(screen: pyte.Screen) -> str:
    rows = range(screen.cursor.y)
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, TITLE_HEIGHT + len(rows) * CELL_HEIGHT + 2 * MARGIN
    title = "loopctl demo: the model is scripted, and the rest is real"
    cells = ([screen.buffer[row][column] for column in range(COLUMNS)] for row in rows)
    top = TITLE_HEIGHT + MARGIN + 12
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" role="img"'
            f' viewBox="0 0 {width:g} {height}" font-family="{FONTS}" font-size="14">',
            f"<title>{title}</title>",
            '<rect width="100%" height="100%" rx="10" fill="#1d2026"/>',
            f'<path d="M0 {TITLE_HEIGHT}H{width:g}" stroke="#30343d"/>',
            f'<text x="50%" y="23" text-anchor="middle" fill="{COLOURS["brightblack"]}">{title}</text>',
            *(text for row, each in enumerate(cells) for text in line(each, top + row * CELL_HEIGHT)),
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    drawn = picture(record())
    assert "The model is scripted" in drawn
    Path(__file__).with_name("demo.svg").write_text(drawn, encoding="utf-8")
