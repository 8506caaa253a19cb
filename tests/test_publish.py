"""`publish` and `handoff`: pull requests, merges, commands and messages."""

import pytest

from tests.support.github import calls, outcomes, plans, script, statuses
from tests.support.github_proxy import STORE_THEN_DROP, Answer
from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK, write

REVIEW = [{"agent": "It is right."}]
GIVES_UP = {"give_up": {"reason": "The spec contradicts itself."}}


def fixing(project, maker=(FIX, "Fixed."), **keys):
    project.spec(**{"model": script(project, maker=list(maker)), "verification": QUICK_CHECK} | keys)


def test_three_nights_make_one_branch_and_one_pull_request(project, hub):
    project.commit({"private.txt": "not pushed"})
    project.write({"draft.txt": "not committed"})
    hub.proxy.on("POST .*/pulls", STORE_THEN_DROP)
    for night in "123":
        maker = [write(f"{night}.txt", "x"), f"Night {night}. Fixes #7, says @stranger."]
        fixing(project, maker, verification=REVIEW, publish="pull_request")
        assert statuses(project.run()) == [("pull_request", "published")]

    (pull,) = hub.pulls("all")
    branch = pull["head"]["ref"]
    assert hub.git("branch", "--format=%(refname:short)").split() == [branch, "main"]
    assert project.git("branch", "--list", "loop/*") == branch
    assert hub.git("ls-tree", "--name-only", branch).split() == ["1.txt", "2.txt", "3.txt", "calc.py"]
    assert pull["body"].startswith("Night 3. Fixes issue #7, says `@stranger`.")
    assert "Fixes #7" not in hub.git("log", branch)


def test_a_pull_request_that_needs_nothing_more_is_left_alone(project, hub):
    fixing(project, publish={"pull_request": {"draft": True}})
    project.run()
    again = project.run()
    assert (again["outcome"], calls(again), len(hub.proxy.writes)) == ("no_change", 0, 1)
    assert hub.pulls()[0]["draft"]


def test_each_issue_gets_a_pull_request_that_closes_it(project, hub):
    script(project, {n: [write(f"{n}.txt", "x"), "```\nleft open"] for n in (hub.open(), hub.open())})
    hub.spec(tools=["write_file"], publish="pull_request", items={"github_issues": {}, "parallel": 2})
    assert outcomes(project.run()) == {"1": "done", "2": "done"}
    changed = {hub.git("diff", "--name-only", "main", p["head"]["ref"]): p["body"] for p in hub.pulls()}
    for number in (1, 2):
        assert f"Closes {hub.name}#{number}" in changed[f"{number}.txt"]
        assert "left open\n```\n" in changed[f"{number}.txt"]


def test_a_refused_push_keeps_the_work_and_holds_the_message_back(project, hub):
    project.write({"../remote.git/hooks/pre-receive": "#!/bin/sh\necho Not today.; exit 1\n"})
    fixing(project, publish=["notify", "pull_request"])
    refused = project.run()
    assert (refused["outcome"], "Not today." in refused["reason"]) == ("error", True)
    assert (hub.pulls(), hub.proxy.notifications) == ([], [])
    (hub.remote / "hooks/pre-receive").unlink()
    assert project.receipt("resume")["outcome"] == "done"
    (message,) = hub.proxy.notifications
    assert message["message"].split() == ["Fixed.", hub.pulls()[0]["html_url"]]


def test_nothing_is_published_unless_every_check_passes(project, hub):
    fixing(
        project,
        ["No luck."],
        publish=["pull_request", {"run": "touch ~/ran"}, "notify"],
        budget={"max_turns": 1},
    )
    assert (project.run()["effects"], hub.proxy.writes) == ([], [])
    assert not (project.home / "ran").exists()


def test_a_command_gets_the_verified_files_and_only_the_variables_it_asks_for(broken):
    command = 'cp calc.py ~/got; cat "$LOOPCTL_ANSWER"; echo " $DEPLOY_TO ${OTHER_TOKEN:-none}"'
    fixing(broken, publish={"run": command, "env": ["DEPLOY_TO"]})
    receipt = broken.run(env={"DEPLOY_TO": "s3cr3t-target-1", "OTHER_TOKEN": "other-token-123"})
    assert (broken.home / "got").read_text() == FIXED
    assert receipt["effects"][0]["detail"] == "Fixed. [redacted:DEPLOY_TO] none"


def test_a_command_that_fails_is_an_error_until_a_person_resumes(broken):
    fixing(broken, publish={"run": "echo tried >> ~/ran; test -e ~/ready"})
    assert statuses(broken.run()) == [("run", "failed")]
    (broken.home / "ready").touch()
    assert broken.receipt("resume")["outcome"] == "done"
    assert (broken.home / "ran").read_text() == "tried\n" * 2


def test_a_message_holds_no_secret_and_is_never_sent_twice(project, hub):
    fixing(project, [FIX, f"Fixed with {hub.token}, <!channel>."], publish="notify")
    project.run()
    (message,) = hub.proxy.notifications
    assert message["message"] == "Fixed with [redacted:GITHUB_TOKEN], <\u200b!channel>."

    hub.proxy.on("/notify", STORE_THEN_DROP)
    assert project.run()["outcome"] == "escalated"
    assert statuses(project.receipt("resume")) == [("notify", "unknown")]
    assert len(hub.proxy.notifications) == 2


@pytest.mark.parametrize("urls", ["", "nonsense://secret-part"])
def test_a_missing_or_malformed_url_is_refused_before_any_work(broken, urls):
    fixing(broken, publish={"notify": "CHAT"})
    receipt = broken.run(env={"CHAT": urls})
    assert (receipt["outcome"], calls(receipt), "CHAT" in receipt["reason"]) == ("error", 0, True)
    assert "secret-part" not in receipt["reason"]


@pytest.fixture
def awaiting_merge(project):
    project.commit({"calc.py": BUGGY})
    check = {"run": "grep -q 'a + b' calc.py && test ! -e poison"}
    fixing(project, verification=[check, {"human": "Merge this?"}], publish={"merge": "main"})
    project.commit({})
    assert project.run()["outcome"] == "waiting"
    return project


def test_a_merge_is_verified_again_when_the_base_has_moved(awaiting_merge):
    project = awaiting_merge
    project.commit({"new.txt": "x"})
    project.write({"new.txt": "edited"})
    (merged,) = project.crash("approve")["effects"]
    assert (merged["status"], "verified again" in merged["detail"]) == ("published", True)
    assert ((project.root / "calc.py").read_text(), project.git("status", "--short")) == (FIXED, "M new.txt")


@pytest.mark.parametrize(
    ("how", "files", "reason"),
    [
        ("commit", {"poison": "x"}, "merged with it"),
        ("commit", {"calc.py": "pass\n"}, "now conflicts"),
        ("write", {"calc.py": "# mine\n"}, "main was left as it is"),
    ],
)
def test_a_merge_that_would_break_or_overwrite_something_is_refused(awaiting_merge, how, files, reason):
    getattr(awaiting_merge, how)(files)
    receipt = awaiting_merge.receipt("approve")
    assert (receipt["outcome"], reason in receipt["reason"]) == ("error", True)


def test_a_handoff_opens_one_unverified_draft_which_verified_work_closes(project, hub):
    keys = {"handoff": ["notify", "draft_pr"], "publish": "pull_request"}
    for attempt in "12":
        fixing(project, [write(f"{attempt}.txt", "x"), GIVES_UP], **keys)
        receipt = project.run()
        assert statuses(receipt) == [("draft_pr", "published"), ("notify", "published")]

    (draft,) = hub.pulls()
    assert (draft["draft"], draft["title"].startswith("Unverified:")) == (True, True)
    assert all(said in draft["body"] for said in ("**Unverified.**", "The spec contradicts itself."))
    message = hub.proxy.notifications[-1]["message"]
    assert all(said in message for said in ("contradicts", f"resume {receipt['run']}", draft["html_url"]))
    fixing(project, **keys)
    project.run()
    assert [pull["draft"] for pull in hub.pulls()] == [False]


def test_a_tripped_breaker_is_told_once_however_often_the_loop_is_refused(project, hub):
    fixing(project, ["No luck."], handoff="notify", budget={"max_turns": 1, "max_failed_runs": 1})
    first = project.run()
    project.receipt("resume")
    assert [project.run()["breaker"] for _ in range(2)] == ["max_failed_runs"] * 2
    assert [each["title"].partition(" (")[0] for each in hub.proxy.notifications] == [
        "fix needs you: stopped"
    ] * 2
    assert first["run"] in hub.proxy.notifications[0]["title"]


def test_a_queue_hands_over_in_one_message(project, hub):
    script(project, {hub.open(): [GIVES_UP], hub.open(): plans(2), hub.open(): [GIVES_UP]})
    hub.spec(handoff="notify")
    project.run(), project.run()
    (message,) = hub.proxy.notifications
    assert [f"#{n} " in message["message"] for n in (1, 2, 3)] == [True, False, True]


def test_a_handoff_that_fails_does_not_hide_the_ending(project, hub):
    hub.proxy.on("POST .*/pulls", Answer(403))
    fixing(project, [GIVES_UP], handoff="draft_pr")
    receipt = project.run()
    assert (receipt["outcome"], statuses(receipt)) == ("escalated", [("draft_pr", "failed")])
