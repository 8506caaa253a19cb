"""Turns, stalls, time and failed runs, on scripted replies."""

import time

from tests.support.project import FIX, FIXED, QUICK_CHECK, bash, write


def test_max_turns_keeps_the_work_and_resume_takes_more(broken):
    maker = [write("half.py", "pass\n"), "Halfway.", FIX, "Done."]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK, budget={"max_turns": 1})
    receipt = broken.run()

    assert (receipt["outcome"], receipt["breaker"]) == ("stopped", "max_turns")
    assert broken.git("log", "-1", "--format=%s", receipt["ref"]).startswith("Unverified: ")
    assert broken.receipt("resume")["breaker"] == "max_turns"
    resumed = broken.receipt(*receipt["next"][-1].split()[1:])
    assert [change["path"] for change in resumed["changes"]] == ["calc.py", "half.py"]
    assert resumed["outcome"] == "done"
    assert broken.loopctl("resume").returncode == 2


def test_max_steps_ends_the_turn_and_the_checks_still_judge(broken):
    maker = [bash("echo 1"), FIX, bash("echo never")]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK, budget={"max_steps": 2})
    receipt = broken.run()
    assert (receipt["outcome"], receipt["spending"][0]["calls"]) == ("done", 2)


def test_a_repeated_failing_call_ends_turns_and_then_the_run(broken):
    maker = [{"read_file": {"path": "nowhere.py"}}] * 100
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK, budget={"max_stalled_turns": 2})
    receipt = broken.run()
    assert (receipt["breaker"], receipt["spending"][0]["calls"]) == ("max_stalled_turns", 10)


def test_going_back_and_forth_is_a_stall(broken):
    maker = [write("calc.py", "A\n"), "Now.", write("calc.py", "B\n"), "Now."] * 10
    check = [{"run": "cat calc.py; grep -q 'a + b' calc.py"}]
    broken.spec(model=broken.script(maker), verification=check, budget={"max_stalled_turns": 2})
    receipt = broken.run()
    assert (receipt["breaker"], receipt["turns"]) == ("max_stalled_turns", 4)


def test_output_that_differs_only_in_timings_is_a_stall_and_resume_gives_it_another_go(broken):
    check = [{"run": "echo failed in 0.$RANDOM\\s at $(date +%T), id $(date +%N); grep -q 'a + b' calc.py"}]
    maker = [bash("echo 1 >> notes"), "Now.", bash("echo 2 >> notes"), "Now.", FIX, "Done."]
    broken.spec(model=broken.script(maker), verification=check, budget={"max_stalled_turns": 2})
    assert broken.run()["breaker"] == "max_stalled_turns"
    assert broken.receipt("resume")["outcome"] == "done"


def test_fewer_failures_are_progress(project):
    tests = "import pytest\nfrom level import LEVEL\n\n@pytest.mark.parametrize('n', range(7))\n"
    project.commit(
        {"level.py": "LEVEL = 0\n", "test_level.py": tests + "def test_it(n):\n    assert n < LEVEL\n"}
    )
    maker = [reply for level in (3, 5, 7) for reply in (write("level.py", f"LEVEL = {level}\n"), "Better.")]
    project.spec(model=project.script(maker), budget={"max_stalled_turns": 1})
    receipt = project.run()
    assert receipt["outcome"] == "done"
    assert [len(turn["checks"][0]["failing"]) for turn in receipt["history"]] == [4, 2, 0]


def test_time_running_out_mid_edit_keeps_the_edit(broken):
    maker = [bash("sed -i 's/-/+/' calc.py; trap '' TERM; sleep 100"), "Done."]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK, budget={"max_time": "5s"})
    started = time.monotonic()
    receipt = broken.run()

    assert time.monotonic() - started < 60
    assert receipt["breaker"] == "max_time"
    assert broken.git("show", f"{receipt['ref']}:calc.py") == FIXED.strip()
    assert broken.receipt("resume")["breaker"] == "max_time"
    assert broken.receipt("resume", "--max-time", "5m")["outcome"] == "done"


def test_failed_runs_in_a_row_stop_the_next_until_a_person_acts(broken):
    budget = {"max_turns": 1, "max_failed_runs": 2}
    broken.spec(model=broken.script(["No luck."]), verification=QUICK_CHECK, budget=budget)
    assert [broken.run()["breaker"] for _ in range(2)] == ["max_turns"] * 2
    refused = broken.run()
    assert (refused["breaker"], refused["spending"]) == ("max_failed_runs", [])

    broken.script([FIX, "Done."])
    assert broken.receipt("resume")["outcome"] == "done"
    assert broken.run()["inherited"]["failed_runs"] == 0


def test_a_limit_on_the_command_line_is_held_to_the_same_rules(broken):
    broken.spec(model=broken.script([]))
    done = broken.loopctl("run", "fix.yaml", "--max-time", "30")
    assert done.returncode == 2
    assert "max_time" in done.stderr
