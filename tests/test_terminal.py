"""Help, completion, colour, width and pipes."""

import re
import shlex
import subprocess

import pexpect
import pytest
import typer

from loopctl.cli.main import app
from tests.support.project import FIX, LOOPCTL, QUICK_CHECK

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_and_has_an_example_that_parses(project, name):
    text = project.loopctl(name, "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    _, command, *arguments = shlex.split(re.search("Example:\n(.*)", text)[1])
    assert COMMANDS[command].make_context(command, arguments).info_name == name


def test_the_overview_gives_each_command_one_line_in_a_group(project):
    text = project.loopctl("--help").stdout.partition("Write a loop:")[2]
    assert re.findall(r"(?m)^  (\w+)  +[A-Z]", text) == [*COMMANDS]
    assert not re.search(r"(?m)^ {4}", text)


def test_the_shell_completes_commands_and_options(project):
    def completed(line):
        env = {
            "_LOOPCTL_COMPLETE": "complete_bash",
            "COMP_WORDS": line,
            "COMP_CWORD": str(len(line.split()) - 1),
        }
        return project.loopctl(env=env).stdout.split()

    assert completed("loopctl ap") == ["approve", "apply"]
    assert completed("loopctl run --obs") == ["--observe"]


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}])
def test_a_terminal_of_eighty_columns_gets_colour_unless_it_asks_for_none(broken, env):
    broken.spec(model=broken.script([FIX, "A long answer. " * 20]), verification=QUICK_CHECK)
    broken.run()
    options = {"cwd": broken.root, "env": broken.env | env | {"TERM": "xterm"}, "dimensions": (24, 80)}
    shown = "".join(
        pexpect.spawn(LOOPCTL, [each], encoding="utf-8", **options).read()
        for each in ("status", "log", "show")
    )
    assert bool(re.search(r"\x1b\[[\d;]*3\dm", shown)) == (not env)
    assert max(map(len, re.sub(r"\x1b\[[\d;]*m|script:\S+", "", shown).splitlines())) <= 80


def test_a_pipe_that_closes_early_is_no_error(broken):
    broken.spec(maker={"run": "seq 200000 > big"}, verification=[{"run": "test -s big"}])
    broken.run()
    done = subprocess.run(
        f"{LOOPCTL} show --diff | head -1", shell=True, cwd=broken.root, env=broken.env, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"diff --git a/big b/big\n", b"")


def test_the_log_labels_a_run_within_eighty_columns_and_show_its_answer(broken):
    broken.spec(name="ask-for-reproduction", model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    broken.run("--observe")
    assert "observed, scripted" in broken.loopctl("log").stdout[:80]
    assert "  answer\n    Done.\n" in broken.loopctl("show").stdout
