"""The loop from end to end, on scripted replies."""

import json

import jsonschema
import pytest

from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK, ROOT, TESTS, bash, says, write

REVIEWED = [*QUICK_CHECK, {"agent": "The fix is general."}]


def transcript(project):
    return project.loopctl("show", "--transcript").stdout


@pytest.mark.cold
def test_five_lines_give_a_branch_a_memory_and_a_receipt(broken):
    broken.spec(model=broken.script([FIX, "Swapped the operator."]))
    receipt = broken.run()

    assert (receipt["outcome"], receipt["turns"]) == ("done", 1)
    assert receipt["branch"] == f"loop/fix/{receipt['run']}"
    assert broken.git("diff", "--name-only", "main", receipt["branch"]) == "calc.py"
    assert broken.git("show", f"{receipt['branch']}:calc.py") == FIXED.strip()
    trailers = broken.git("log", "-1", "--format=%(trailers)", receipt["branch"])
    assert f"Loopctl-Run: {receipt['run']}" in trailers
    assert "Loopctl-Evidence: pytest -q (pytest report: 1 passed" in trailers
    assert "**done**" in (broken.root / ".loopctl/memory/fix.md").read_text()
    assert broken.git("status", "--short") == "?? fix.yaml"
    assert receipt["spending"][0]["scripted"]
    jsonschema.validate(receipt, json.loads((ROOT / "schemas/receipt.schema.json").read_text()))
    page = broken.git("show", f"loopctl/record:runs/{receipt['run'][:2]}/{receipt['run']}.md")
    assert all(
        f"## {title}" in page for title in ("What ran", "What changed", "Checks", "What it cost", "Next")
    )


def test_saying_it_is_finished_does_not_finish_it(broken):
    broken.spec(model=broken.script(["All tests pass now!", FIX, "Really."]))
    receipt = broken.run()

    assert (receipt["outcome"], receipt["turns"]) == ("done", 2)
    opening, _, feedback = transcript(broken).partition("All tests pass now!")
    assert "assert -1 == 5" in opening
    assert "assert -1 == 5" in feedback


def test_green_commands_end_the_run_before_any_model(project):
    project.commit({"calc.py": FIXED, "test_calc.py": TESTS})
    project.spec(model="anthropic/claude-sonnet-4-6")
    assert project.run()["spending"] == []
    done = project.loopctl("run", "fix.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert done.returncode == 0
    assert "no_change: The checks already pass" in done.stdout
    assert "`agent` check" in done.stdout
    assert "pydantic" in done.stderr
    assert "litellm" not in done.stderr


@pytest.mark.parametrize("command", ["no-such-program --all", "pytest -q -k nothing_matches"])
def test_a_check_that_cannot_run_is_an_error_before_any_model(broken, command):
    broken.spec(model=broken.script([FIX, "Done."]), verification=[{"run": command}])
    receipt = broken.run()
    assert (receipt["outcome"], receipt["spending"]) == ("error", [])
    assert "could not run" in receipt["reason"]


def test_a_failure_piped_into_tail_still_fails(broken):
    check = [{"run": "pytest -q | tail -1"}]
    broken.spec(model=broken.script(["Done."]), verification=check, budget={"max_turns": 1})
    assert broken.run()["breaker"] == "max_turns"


def test_a_failing_test_in_uncommitted_work_is_seen(project):
    project.commit({"calc.py": BUGGY})
    project.write({"test_calc.py": TESTS, "deploy.pem": "private", ".env": "A=b"})
    project.spec(model=project.script([FIX, "Done."]))
    receipt = project.run()

    assert receipt["outcome"] == "done"
    assert receipt["base"]["uncommitted"] == ["test_calc.py"]
    assert receipt["base"]["left_out"] == [".env", "deploy.pem"]
    assert project.git("ls-tree", "--name-only", receipt["branch"]).split() == ["calc.py", "test_calc.py"]
    assert [change["path"] for change in receipt["changes"]] == ["calc.py"]


def test_base_names_another_starting_point(broken):
    broken.write({"calc.py": FIXED})
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    receipt = broken.run("--base", "main")
    assert (receipt["outcome"], receipt["base"]["left_out"]) == ("done", ["calc.py"])


def test_a_revise_goes_back_and_the_checker_never_hears_the_maker_think(broken):
    maker = [bash("echo private-musing"), FIX, "First try.", write("NOTES", "why\n"), "Second try."]
    checker = [says("revise", "Explain it in NOTES."), {"read_file": {"path": "NOTES"}}, says("pass")]
    broken.spec(model=broken.script(maker, checker), verification=REVIEWED)
    receipt = broken.run()

    assert (receipt["outcome"], receipt["turns"]) == ("done", 2)
    messages = transcript(broken).split("\nloopctl → ")
    to_checker = "".join(message for message in messages if message.startswith("checker"))
    assert all(
        part in to_checker for part in ("The fix is general.", "+    return a + b", "Second try.", "1\twhy")
    )
    assert "private-musing" not in to_checker
    assert any(message.startswith("maker") and "Explain it in NOTES." in message for message in messages)


def test_the_checker_cannot_write_and_is_not_asked_twice_about_the_same_work(broken):
    checker = [write("calc.py", BUGGY), says("revise", "No."), says("pass")]
    broken.spec(
        model=broken.script([FIX, "Done.", "Done."], checker), verification=REVIEWED, budget={"max_turns": 2}
    )
    assert broken.run()["breaker"] == "max_turns"
    assert "There is no tool called write_file" in transcript(broken)


def test_a_checker_that_only_talks_is_retried_alone_and_then_an_error(broken):
    broken.spec(
        model=broken.script([FIX, "Done."], ["PASS", "Looks fine.", "pass", says("pass")]),
        verification=REVIEWED,
    )
    receipt = broken.run()

    assert (receipt["outcome"], receipt["turns"]) == ("error", 1)
    assert broken.git("show", f"{receipt['ref']}:calc.py") == FIXED.strip()
    resumed = broken.receipt("resume")
    assert (resumed["outcome"], resumed["turns"]) == ("done", 1)


def test_a_diff_too_big_to_read_is_not_passed(broken):
    maker = [FIX, bash("seq 1 700000 > numbers.txt"), "Done."]
    broken.spec(model=broken.script(maker, [says("pass")]), verification=REVIEWED)
    receipt = broken.run()
    assert receipt["outcome"] == "error"
    assert "does not pass what it has not read" in receipt["reason"]
    assert receipt["ref"]


def test_giving_up_hands_over_at_once_and_a_hint_carries_on(broken):
    maker = [{"give_up": {"reason": "Which operator is meant?"}}, FIX, "Used plus."]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK)
    receipt = broken.run()
    assert receipt["outcome"] == "escalated"
    assert "Which operator" in broken.loopctl("status").stdout

    resumed = broken.receipt("resume", "--hint", "It is plus.")
    assert (resumed["outcome"], resumed["run"]) == ("done", receipt["run"])
    assert transcript(broken).count("It is plus.") == 1


def test_a_checker_can_escalate(broken):
    broken.spec(model=broken.script([FIX, "Done."], [says("escalate", "Ask legal.")]), verification=REVIEWED)
    receipt = broken.run()
    assert receipt["outcome"] == "escalated"
    assert "Ask legal." in receipt["reason"]


def test_an_answer_is_a_result_only_while_it_is_new(broken):
    def outcome(answer):
        model = broken.script([answer], [says("pass")])
        broken.spec(model=model, tools=None, verification=[{"agent": "It names the bug."}])
        return broken.run()["outcome"]

    answers = ["add subtracts.", "add subtracts.", "No change needed.", "add has no types."]
    assert [outcome(answer) for answer in answers] == ["done", "no_change", "no_change", "done"]


def test_a_command_maker_needs_no_model(broken):
    broken.spec(maker={"run": "sed -i 's/-/+/' calc.py; echo fixed"}, tools=None, verification=QUICK_CHECK)
    assert broken.run()["outcome"] == "done"
    broken.commit({"calc.py": FIXED})
    done = broken.loopctl("run", "fix.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.strip().startswith("no_change")
    assert "litellm" not in done.stderr


@pytest.mark.parametrize("command", ["no-such-program", "echo broken; exit 3"])
def test_a_command_maker_that_fails_is_not_no_change(broken, command):
    broken.spec(maker={"run": command}, tools=None, verification=[{"run": "test -f calc.py"}])
    assert broken.run()["outcome"] == "error"


def test_inputs_reach_prose_as_text_and_commands_as_variables(broken):
    value = "$(touch pwned); {{ date }}"
    broken.spec(
        goal="Write {{ inputs.word }} down.",
        inputs={"word": None},
        tools=None,
        maker={"run": 'printf %s "$LOOPCTL_INPUT_WORD" > word'},
        verification=[{"run": "test -s word"}],
    )
    assert "--input word=VALUE" in broken.loopctl("run", "fix.yaml").stderr
    receipt = broken.run("--input", f"word={value}")
    assert receipt["goal"] == f"Write {value} down."
    assert [change["path"] for change in receipt["changes"]] == ["word"]
    assert broken.git("show", f"{receipt['branch']}:word") == value


def test_the_maker_knows_its_instructions_context_checks_and_budget(broken):
    broken.commit({"AGENTS.md": "Use tabs.\n"})
    maker = {"instructions": "Be brief.", "context": "AGENTS.md"}
    broken.spec(model=broken.script([FIX, "Done."]), maker=maker, verification=QUICK_CHECK)
    broken.run()
    text = transcript(broken)
    assert all(
        part in text
        for part in ("Be brief.", "Use tabs.", "grep -q", "$2.00", "turn 1 of at most 20", "give_up")
    )


def test_observing_leaves_a_receipt_and_a_ref_and_nothing_else(broken):
    maker = [FIX, {"remember": {"note": "Plus adds."}}, "Done."]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK)
    done = broken.loopctl("run", "fix.yaml", "--dry-run")
    receipt = json.loads(broken.loopctl("show", "--json").stdout)

    assert "+    return a + b" in done.stdout
    assert (done.returncode, receipt["outcome"], receipt["observed"], receipt["branch"]) == (
        0,
        "done",
        True,
        None,
    )
    assert broken.git("show", f"{receipt['ref']}:calc.py") == FIXED.strip()
    assert broken.git("branch", "--list", "loop/*") == ""
    assert not (broken.root / ".loopctl").exists()
    assert "memory.md" not in broken.git("ls-tree", "-r", "--name-only", "loopctl/record")
    assert broken.run()["branch"]


def test_a_missing_model_is_never_guessed_from_a_key(broken):
    broken.spec()
    done = broken.loopctl("run", "fix.yaml", env={"OPENAI_API_KEY": "sk-forgotten-0123456789"})
    assert done.returncode == 2
    assert "--model" in done.stderr
    model = broken.script([FIX, "Done."])
    assert broken.run(env={"LOOPCTL_MODEL": model})["outcome"] == "done"
