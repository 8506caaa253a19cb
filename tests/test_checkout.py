"""Your checkout is yours. `Project.run` compares it before and after every run."""

import os
import subprocess

import pytest

from tests.support.project import BUGGY, FIX, FIXED, QUICK_CHECK, bash


def fixes(project, *before):
    project.spec(model=project.script([*before, FIX, "Done."]), verification=QUICK_CHECK)
    receipt = project.run()
    assert receipt["outcome"] == "done", receipt["reason"]
    assert project.git("show", f"{receipt['branch']}:calc.py") == FIXED.strip()
    return receipt


@pytest.mark.parametrize("sandbox", ["auto", "none"])
@pytest.mark.parametrize(
    "vandalism",
    [
        "git commit -qam fix && git branch -M other && git tag t",
        "git stash -q && git stash apply -q && git stash clear && git config user.name X",
        "git update-index --assume-unchanged calc.py && git reset -q --soft HEAD~1",
        "rm -rf .git",
    ],
)
def test_what_the_maker_does_to_git_neither_hides_its_work_nor_reaches_ours(broken, vandalism, sandbox):
    broken.commit({"notes": "one\n"})
    broken.write({"notes": "stashed\n"})
    broken.git("stash")
    broken.write({"notes": "staged\n"})
    broken.git("add", "notes")
    broken.write({"notes": "unstaged\n"})
    broken.spec(
        maker={"run": f"sed -i 's/-/+/' calc.py && {vandalism}"}, tools=None, verification=QUICK_CHECK
    )
    receipt = broken.run("--sandbox", sandbox)
    assert (receipt["outcome"], receipt["changes"]) == ("done", [{"path": "calc.py", "status": "modified"}])
    assert broken.git("show", f"{receipt['branch']}:notes") == "unstaged"


def test_commands_see_history_but_not_other_branches_the_stash_or_the_record(broken):
    broken.git("tag", "v1")
    broken.git("checkout", "-qb", "private")
    broken.commit({"plan": "merger-plan\n"})
    broken.git("checkout", "-q", "main")
    fixes(broken)
    fixes(broken, bash("git describe --tags; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'"))
    told = broken.loopctl("show", "--transcript").stdout
    assert "  v1\n" in told
    assert "merger-plan" not in told
    assert "Loopctl-Run" not in told


def test_a_repository_made_inside_the_workspace_is_taken_as_files(broken):
    receipt = fixes(broken, bash("git init -q vendor/lib && echo x > vendor/lib/x"))
    assert broken.git("show", f"{receipt['branch']}:vendor/lib/x") == "x"


def test_failing_hooks_and_signing_prompts_are_not_met(broken):
    hooks = ("pre-commit", "commit-msg", "reference-transaction", "post-checkout", "post-index-change")
    broken.write({f".git/hooks/{hook}": "#!/bin/sh\ntouch hooked; exit 1\n" for hook in hooks})
    broken.write({".git/gpg": "#!/bin/sh\nsleep 1000\n"})
    broken.git("config", "commit.gpgsign", "true")
    broken.git("config", "gpg.program", str(broken.root / ".git/gpg"))
    receipt = fixes(broken)
    assert broken.git("log", "-1", "--format=%an", receipt["branch"]) == "loopctl"


def test_no_commits_yet(project):
    project.write({"calc.py": BUGGY})
    assert fixes(project)["base"]["uncommitted"] == ["calc.py"]


def test_a_shallow_detached_clone(broken, tmp_path):
    broken.commit({"second": ""})
    broken.git("clone", "-q", "--depth=1", f"file://{broken.root}", str(tmp_path / "shallow"))
    broken.root = tmp_path / "shallow"
    broken.git("checkout", "-q", "--detach")
    fixes(broken, bash("git log --oneline"))


def test_a_linked_worktree_a_subfolder_and_inherited_git_variables(broken, tmp_path):
    broken.git("worktree", "add", "-q", str(tmp_path / "linked"))
    broken.root = tmp_path / "linked"
    broken.commit({"src/empty": ""})
    fixes(broken)
    done = broken.loopctl(
        "-C", "src", "run", "../fix.yaml", env={"GIT_DIR": "/nowhere", "GIT_INDEX_FILE": "x"}
    )
    assert done.returncode == 0, done.stderr


def test_sha256(project):
    subprocess.run(["rm", "-rf", project.root / ".git"], check=True)
    project.git("init", "-q", "-b", "main", "--object-format=sha256")
    project.commit({"calc.py": BUGGY})
    assert len(fixes(project, bash("git status"))["commit"]) == 64


def test_submodules_are_there_for_the_checks(broken, tmp_path):
    broken.git("clone", "-q", ".", str(tmp_path / "library"))
    broken.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "library"), "lib")
    broken.commit({})
    broken.spec(
        model=broken.script([FIX, "Done."]), verification=[{"run": "test -f lib/calc.py"}, *QUICK_CHECK]
    )
    receipt = broken.run()
    assert (receipt["outcome"], len(receipt["changes"])) == ("done", 1)

    broken.write({"lib/calc.py": FIXED})  # the branch could not hold this, so it must not help
    broken.spec(
        maker={"run": "touch x"}, verification=[{"run": "grep -q + lib/calc.py"}], budget={"max_turns": 1}
    )
    receipt = broken.run()
    assert (receipt["outcome"], receipt["base"]["left_out"]) == ("stopped", ["lib"])


def test_an_uncommitted_test_is_never_left_out_quietly(broken):
    broken.write({".env": "AUTH_USER_MODEL=accounts.User\nAPI_KEY=abc123-def456\n"})
    broken.write({"test_calc.py": "MODEL = 'accounts.User'\n"})
    assert fixes(broken)["base"]["uncommitted"] == ["test_calc.py"]
    broken.write({"test_new.py": "KEY = 'abc123-def456'\n"})
    assert "test_new.py holds the secret API_KEY" in broken.run()["reason"]


def test_names_that_are_not_utf8(broken):
    (broken.root / os.fsdecode(b"caf\xe9.txt")).write_text("x")
    broken.git("config", "user.name", os.fsdecode(b"Ren\xe9"))
    broken.git("config", "user.email", "rene@example.com")
    assert fixes(broken)["base"]["left_out"] == ["caf?.txt"]


def test_a_reused_workspace_holds_nothing_from_the_run_before(broken):
    broken.commit({".gitignore": "cache/\n", "src/a": ""})
    fixes(broken, bash("mkdir -p cache src/.git locked/in; touch cache/x src/.git/x; chmod 0 locked"))
    check = [{"run": "test -f clean"}]
    broken.spec(
        maker={"run": "test ! -e cache -a ! -e src/.git -a ! -e locked; touch clean"}, verification=check
    )
    assert broken.run()["changes"] == [{"path": "clean", "status": "added"}]


def test_a_branch_in_the_way_is_named_before_any_spending(broken):
    broken.git("branch", "loop")
    broken.spec(model=broken.script([FIX, "Done."]), verification=QUICK_CHECK)
    receipt = broken.run()
    assert ("git branch -m loop" in receipt["reason"], receipt["spending"]) == (True, [])


def test_outside_a_repository(project):
    done = project.loopctl("status", "-C", str(project.home))
    assert (done.returncode, "git init" in done.stderr) == (2, True)
