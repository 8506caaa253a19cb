"""What tests/test_shipped.py needs to run the metric, backlog, panel, debate and memory loops."""

import random
from datetime import date, timedelta

from tests.support.model_server import call, verdict
from tests.support.project import BUGGY, FIX, FIXED, TESTS, says, write

OUT_OF_IDEAS = {"give_up": {"reason": "No idea is left."}}
AREAS = ("billing", "deploy", "database", "search", "login", "cache", "email", "export")


def optimize(project, request):
    bench = "print(len(open('calc.py').read()))\n"
    project.commit({"calc.py": f"{FIXED}\n\nUNUSED = 1\n", "test_calc.py": TESTS, "bench.py": bench})
    return project.script([FIX, "Drop what is unused.", OUT_OF_IDEAS], [says("pass")])


def coverage(project, request):
    code = f"{FIXED}\n\ndef neg(a):\n    return -a\n"
    project.commit({"calc.py": code, "conftest.py": "", "tests/test_calc.py": TESTS})
    test = "from calc import neg\n\n\ndef test_neg():\n    assert neg(2) == -2\n"
    return project.script([write("tests/test_neg.py", test), "Test neg."], [says("pass")])


def backlog(project, request):
    project.commit({"calc.py": BUGGY, "test_calc.py": TESTS, "TODO.md": "- [ ] Fix add\n"})
    return project.script([FIX, "Done."], [says("pass")])


def _serve(project, request, maker):
    server = request.getfixturevalue("server")
    server.answers(maker=maker, checker=[verdict()])
    project.env |= {"OPENAI_API_BASE": f"{server.url}/v1", "ANTHROPIC_API_BASE": server.url}
    project.commit({"calc.py": BUGGY})


def panel(project, request):
    ruling = call("submit_answer", scores=[9, 7, 5], answer="calc.py:2 subtracts.")
    _serve(project, request, lambda asked: ruling if "submit_answer" in asked.tools else "See calc.py.")


def debate(project, request):
    opening = call("submit_position", agree=False, message="It subtracts.", answer="Fix calc.py:2.")
    _serve(project, request, [opening, call("submit_position", agree=True, message="So it does.")])


def daily_logs(days=30, lines=45):
    """Made-up logs of about 100 KB: routine progress, a decision a day, and some boxes that stay open."""
    chance, logs = random.Random(0), {}
    for day in range(days):
        routine = [
            f"- {9 + n // 6}:{n % 6}0 ran the {chance.choice(AREAS)} suite on build "
            f"{chance.randrange(9999)}; all green, nothing to report"
            for n in range(lines)
        ]
        decision = f"- Decided: the {AREAS[day % len(AREAS)]} timeout is {day + 5} seconds."
        boxes = [f"- [ ] Follow up on ticket {day}"] + [f"- [x] Follow up on ticket {day - 1}"] * (
            day % 3 > 0
        )
        logs[f"memory/logs/{date(2026, 12, 1) + timedelta(day)}.md"] = "\n".join(
            [*routine, decision, *boxes, ""]
        )
    return logs


def folded(days=30, lose=None):
    """What a maker that follows the instructions would write for `daily_logs`."""
    decisions = {AREAS[day % len(AREAS)]: day + 5 for day in range(days)}
    still_open = [day for day in range(days) if (day % 3 == 2 or day == days - 1) and day != lose]
    index = f"Folded through: {date(2026, 12, 1) + timedelta(days - 1)}\n\n- timeouts.md\n- open.md\n"
    return [
        write(
            "memory/topics/timeouts.md", "".join(f"- {area}: {n} seconds\n" for area, n in decisions.items())
        ),
        write("memory/topics/open.md", "".join(f"- [ ] Follow up on ticket {day}\n" for day in still_open)),
        write("memory/MEMORY.md", index),
        "Folded.",
    ]


def consolidate(project, request):
    project.commit(daily_logs())
    return project.script(folded(), [says("pass")])
