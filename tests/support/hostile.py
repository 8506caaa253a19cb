"""Text that tries to be more than text, and runs that are full of it."""

import json
import re
import shlex

from tests.support.project import bash, says, write
from tests.support.shapes import script

FORGED = "FORGED"
HTML = [
    *("</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--", "-->", "<script ", '">'),
    *("<style>*{display:none}</style>", "<iframe src=x>", "&lt;", "$style", "<ftp://x>"),
]
MARKDOWN = [
    *(
        "# ",
        "## Notes",
        "> ",
        "- ",
        "+ ",
        "1. ",
        "2) ",
        "---",
        "===",
        "~~~",
        "```",
        "``",
        "`",
        "\\",
        "|",
        "*",
    ),
    *("**b**", "_i_", "~~s~~", "[a](javascript:alert(1))", "![a](x)", "[a]: x", "!", "(x)", "    ", "a"),
    "<!-- Status, up to here, is rewritten after every run. -->",
]
TERMINAL = [
    *(
        "\x1b[2J",
        "\x1b[8m",
        "\x1b]0;title\x07",
        "\x1b]52;c;eA==\x1b\\",
        "\x1bc",
        "\x1b",
        "\x9b2J",
        "\x08",
        "\x07",
    ),
    *("\u202e", "[blink]", "[/]", "\n", "\n\n", *(f"{end}{FORGED}" for end in "\n\r\x0c\x85\u2028")),
]
PIECES = [*HTML, *MARKDOWN, *TERMINAL]


def hostile_runs(project, text):
    """A queue, a loop that gives up and a metric loop, with `text()` wherever a stranger has a say."""
    project.commit({"cost": "100\n"})

    def turn(cost):
        name = "f" + re.sub("[^ -~]|/", "", text())[:150]
        files = bash(shlex.join(["touch", name, f"{name}\n{FORGED}"]))
        notes = {"remember": {"note": f"{text()[:400]}."}}
        return [
            write("cost", f"{cost}\n"),
            write("said", text()),
            notes,
            files,
            f"{text()}.",
        ]

    gives_up = [{"give_up": {"reason": f"{text()}."}}]
    items = [{"id": f"{number}{text()[:40]}.", "title": text()} for number in range(3)]
    (listed := project.home / "items").write_text("".join(f"{json.dumps(item)}\n" for item in items))
    work = {"maker": turn(1) + turn(2), "checker": [says(each, f"{text()}.") for each in ("revise", "pass")]}
    replies = dict(zip((item["id"] for item in items), [work, work, {"maker": gives_up}], strict=True))
    loops = {
        "queue": {
            "model": script(project, "queue", items=replies),
            "items": {"run": f"cat {listed}"},
            "verification": [{"agent": "It is right."}, {"human": "Ship it?"}],
        },
        "stuck": {
            "model": script(project, "stuck", maker=turn(1) + gives_up),
            "verification": [{"run": "touch said; cat said; false"}],
        },
        "climb": {
            "model": script(project, "climb", maker=turn(90) + turn(95)),
            "verification": [{"metric": "cat cost", "better": "lower"}],
            "budget": {"max_turns": 2},
        },
    }
    receipts = [project.run(spec=project.spec(f"{name}.yaml", **keys)) for name, keys in loops.items()]
    assert [item["outcome"] for item in receipts[0]["items"]] == ["waiting", "waiting", "escalated"]
    assert [receipt["outcome"] for receipt in receipts[1:]] == ["escalated", "done"]
    return receipts
